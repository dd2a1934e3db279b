"""Finds the secrets in URLs and connection strings."""

import re
from collections.abc import Iterator

from swallowtail.masking import Span
from swallowtail.masking.words import is_placeholder, is_plain

# All that follows a scheme, up to a space, the end of a quoted string or the next URL.
_URL = re.compile(
    r"""(?::|%3[Aa])(?://|\\/\\/|%2[Ff]%2[Ff])((?:(?!://|['"](?:[,:] ?['"]|[\])}]))\S)*+)"""
)
_USER = re.compile(r"(?:[^/:?#%]|%(?!3[Aa]))*+(?::|%3[Aa])")
_QUERY = re.compile(r"[?&;][\w.-]{1,60}=(?![=@])")
_PORT = re.compile(r"(?:\d{1,5}|port|None|undefined|\$?\{\w*\}|\$\w+)(?![^/?#,;:.'\")\]>\\])")
_WEB_SCHEMES = ("http", "https", "ws", "wss", "docker", "oci", "file")
_REST_AFTER_A_SPACE = re.compile(r"(?: [^\s@/]{1,60}+){1,4}(?=@[\w.-]{1,200}+[:/])")
_CUT_SHORT = re.compile(r"\s?…|\Z")
_KEY_AS_USER = re.compile(r"[\w.~-]++(?=@)")
# Go's MySQL driver, Oracle's clients, and a URL without its scheme.
_WITHOUT_SCHEME = re.compile(
    r"""(?<![^\s'"=(])(?!mailto:|sips?:)[\w.-]{1,60}+:(?!//)(\S{1,200}?)"""
    r"@(?:tcp\(|unix\(|(?!sha\d)[\w.-]{1,200}+:\d{2,5}\b)"
    r"|(?:jdbc:oracle:\w{1,8}:|\b(?:sqlplus|expdp|impdp) )\w{1,60}/(\S{1,200})@"
)
# These names are too common to mean a secret anywhere else.
_IN_QUERY = re.compile(r"(?i)[?&](?:amp;)?(?:key|sig|code|sid|session|ticket)=([\w%.~+/=-]{8,}+)")
QUERY_HINTS = ("key=", "sig=", "code=", "sid=", "session=", "ticket=")


def passwords(text: str) -> Iterator[Span]:
    for url in _URL.finditer(text):
        start, rest = url.start(1), url[1]
        scheme = text[max(url.start() - 6, 0) : url.start()].lower()  # as much as matters
        key = _KEY_AS_USER.match(rest)  # Sentry's DSN, or a token for git
        if key and _is_key(key[0], scheme):
            yield start, start + key.end()
        user = _USER.match(rest)
        if user is None or rest.startswith("["):
            continue
        end = _password_end(text, url, user.end(), is_web=scheme.endswith(_WEB_SCHEMES))
        if end is not None and not is_placeholder(text[start + user.end() : end]):
            yield start + user.end(), end


def _is_key(user: str, scheme: str) -> bool:
    if scheme.endswith(("redis", "rediss")):  # its clients take a lone name for the password
        return True
    return len(user) >= 12 and not is_plain(user, slack=8)


def _password_end(text: str, url: re.Match[str], start: int, *, is_web: bool) -> int | None:
    """A password may hold `/`, `?` and `@`, so it runs to the last `@` before the query."""
    rest = url[1]
    at = "%40" if url[0].startswith("%") else "@"  # a URL in another's query is encoded
    first = rest.find(at, start)
    port = _PORT.match(rest, start)
    # No web server listens below 80, while a random password may well begin with `7/`.
    is_web_port = is_web and port and not (port[0].isdigit() and int(port[0]) < 80)
    if port and (first < 0 or is_web_port or _QUERY.search(rest, start, first)):
        return None  # `https://registry:443/@scope/name`
    if first >= 0:
        query = _QUERY.search(rest, first)
        return url.start(1) + max(first, rest.rfind(at, first, query.start() if query else None))
    if spaced := _REST_AFTER_A_SPACE.match(text, url.end()):
        return spaced.end()
    is_cut = _CUT_SHORT.match(text, url.end()) or rest.endswith(("…", "..."))
    return url.end() if is_cut and at not in rest else None


def passwords_without_scheme(text: str) -> Iterator[Span]:
    for found in _WITHOUT_SCHEME.finditer(text):
        yield found.span(found.lastindex or 0)


def query_values(text: str) -> Iterator[Span]:
    for found in _IN_QUERY.finditer(text):
        if not is_plain(found[1][:200]):
            yield found.span(1)
