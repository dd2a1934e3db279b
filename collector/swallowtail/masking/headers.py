"""The two HTTP headers whose values hold spaces even without quotes."""

import re

from swallowtail.masking import MASK, Span
from swallowtail.masking.names import Label
from swallowtail.masking.values import bare_end, value_end
from swallowtail.masking.words import is_placeholder, is_plain, is_stock

_SCHEMES = {"basic", "bearer", "digest", "token", "negotiate", "ntlm", "oauth", "apikey", "bot"}
_SCHEME = re.compile(rf"({re.escape(MASK)}|[A-Za-z][\w-]{{0,40}}+)(?: {{1,8}}|%20|\+)(?=\S)")
_PARAMETER = re.compile(r"""[\w-]{1,40}+=(?=\\{0,7}["'])""")
_PAIR = re.compile(r"\w+=[^=]")
_NEXT_PARAMETER = re.compile(r", {0,8}(?=[\w-]{1,40}+=)")
_NEXT_COOKIE = re.compile(r"; {0,8}(?=[^\s=;]{1,100}+=)")


def is_scheme(word: str) -> bool:
    return word.lower() in _SCHEMES


def credentials(text: str, start: int, label: Label) -> Span | None:
    """Return what follows a scheme, such as `Basic`. An unknown scheme is masked with it."""
    scheme = _SCHEME.match(text, start)
    if scheme is None:
        return None
    word = text[scheme.end() : bare_end(text, scheme.end(), scheme.end() + 200)]
    if is_stock(word) or is_placeholder(word):
        return None  # "Authorization: Bearer token is missing"
    if label is not Label.AUTHORIZATION and _PAIR.match(word):
        return None  # `auth=basic user=ann`
    if is_scheme(scheme[1]):
        return scheme.end(), _parameters_end(text, scheme.end())
    if label is not Label.AUTHORIZATION:
        return None
    # The first word may be the secret itself, or begin a sentence. Then plain words after it stay.
    is_sentence = scheme[1].islower() and is_stock(scheme[1])
    is_name = scheme[1].isalpha() or is_plain(scheme[1])
    if (is_name and not is_sentence) or not is_plain(word):
        return start, _parameters_end(text, scheme.end())
    return None


def _parameters_end(text: str, start: int) -> int:
    while True:
        parameter = _PARAMETER.match(text, start)
        end = value_end(text, parameter.end() if parameter else start)
        following = _NEXT_PARAMETER.match(text, end)
        if following is None:
            return end
        start = following.end()


def cookies_end(text: str, end: int) -> int:
    """`end` is that of the first cookie."""
    while following := _NEXT_COOKIE.search(text, end, end + 120):
        if text[end : following.start()].strip('"\\'):
            break
        end = bare_end(text, following.end())
    return end
