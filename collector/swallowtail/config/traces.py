"""`[traces]`: where traces can be read, so that a trace id can link to its own."""

import re
from typing import Annotated
from urllib.parse import quote, urlsplit

from pydantic import AfterValidator

from swallowtail.config.values import Section, Url, is_unexpanded

_PLACEHOLDER = "{trace_id}"
# An address that is copied from a browser may have its braces escaped.
_ANY_PLACEHOLDER = re.compile(r"(?i)\{trace_id\}|%7Btrace_id%7D")
_KEPT_IN_ADDRESS = "%/:?#[]@!$&'()*+,;="
# Whatever else a log gives as an id, such as one that was masked or cut, leads to no trace.
_ID = re.compile(r"[0-9A-Za-z][\w=-]{0,99}", re.ASCII)


def _template(url: str) -> str:
    if is_unexpanded(url):
        return url
    if not _ANY_PLACEHOLDER.search(url):
        raise ValueError(
            f'needs {_PLACEHOLDER}. Write it like "https://host/trace/{_PLACEHOLDER}".'
        )
    host = urlsplit(url).netloc
    if _ANY_PLACEHOLDER.search(host):
        raise ValueError(f"would let a log choose the host. Put {_PLACEHOLDER} after the host.")
    if "@" in host:
        raise ValueError("has a user's name or password, which every message would show.")
    return url


class Traces(Section):
    url: Annotated[Url, AfterValidator(_template)]
    """The address of one trace, with {trace_id}."""

    def address(self, trace_id: str) -> str | None:
        """Return the address of a trace. What comes from a log cannot change the rest of it."""
        if is_unexpanded(self.url) or not _ID.fullmatch(trace_id):
            return None
        parts = (quote(part, safe=_KEPT_IN_ADDRESS) for part in _ANY_PLACEHOLDER.split(self.url))
        return quote(trace_id, safe="").join(parts)
