"""`key=value` text: logfmt, structlog's renderers, and fields after a tag."""

import re
from typing import Any

from swallowtail.masking.early import with_secrets_unspaced

KEY = r"[A-Za-z_@][\w.@-]{0,99}"
STARTS_WITH_KEY = re.compile(KEY + "=")
_NEXT_KEY = re.compile(rf" ({KEY})=")
_QUOTED = re.compile(
    r"""(?:"((?:[^"\\]++|\\.)*+)"|'((?:[^'\\]++|\\.)*+)')"""
    rf"(?=(?: {KEY}){{0,8}}?(?: {{1,40}}{KEY}=|\s*$))"  # logfmt allows keys without values
)
_ESCAPE = re.compile(r"""\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|([nrt\\"'/]))""")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})(\.[0-9]{0,14}[1-9]|\.0)?")
_WORDS = {"true": True, "True": True, "false": False, "False": False, "None": None, "null": None}
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


def read_pairs(text: str) -> dict[str, Any]:
    """`text` starts with a key. An unquoted value runs to the next ` key=` or the end."""
    text = " " + text
    unspaced = with_secrets_unspaced(text)  # so that no secret is split among several fields
    pairs: dict[str, Any] = {}
    key = _NEXT_KEY.match(text)
    while key:
        start = key.end()
        quoted = _QUOTED.match(text, start) if text[start : start + 1] in ("'", '"') else None
        following = _NEXT_KEY.search(unspaced, quoted.end() if quoted else start)
        if quoted:
            pairs[key[1]] = _unescape(quoted[1] if quoted[2] is None else quoted[2])
        else:
            pairs[key[1]] = _typed(text[start : following.start() if following else None].rstrip())
        key = following
    return pairs


def split_fields(message: str) -> tuple[str, dict[str, Any]]:
    """One word followed by pairs is a word and its fields. Anything else is all message."""
    if "=" in message:
        line, newline, more = message.partition("\n")
        word, _, rest = line.partition(" ")
        rest = rest.lstrip()
        if "=" not in word and STARTS_WITH_KEY.match(rest):
            return word + newline + more, read_pairs(rest)
    return message, {}


def split_trailing_fields(message: str) -> tuple[str, dict[str, Any]]:
    """For layouts in which pairs follow a message of any length."""
    key = _NEXT_KEY.search(message)
    if not key:
        return message, {}
    return message[: key.start()].rstrip(), read_pairs(message[key.start() + 1 :])


def _typed(value: str) -> object:
    if value in _WORDS:
        return _WORDS[value]
    if number := _NUMBER.fullmatch(value):
        return float(value) if number[1] else int(value)
    return value


def _unescape(value: str) -> str:
    if "\\" not in value:
        return value
    plain = _ESCAPE.sub(_character, value)
    return plain.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _character(escape: re.Match[str]) -> str:
    code = escape[1] or escape[2]
    return chr(int(code, 16)) if code else _CONTROLS.get(escape[3], escape[3])
