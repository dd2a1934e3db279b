"""Writes the `match` and `match_error` that claim one kind of untagged failure and no other.

They leave open what a fingerprint leaves open, so they claim what is listed under one fingerprint.
"""

import re
from collections.abc import Iterator

from swallowtail.classify.claims import exception_line
from swallowtail.classify.fingerprint import LENGTH, MESSAGE_LENGTH, VARYING
from swallowtail.config.registry import NO_ERROR
from swallowtail.masking import MASK

_SPECIAL = re.compile(r"[\\.^$*+?()\[\]{}|]")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_SPACES = re.compile(r"\s{2,}|[^\S ]", re.ASCII)


def claiming_keys(message: str, error_type: str | None, error: str | None) -> dict[str, str]:
    keys = {}
    if message.strip():
        keys["match"] = _pattern(message, MESSAGE_LENGTH if error else LENGTH)
    exception = exception_line(error_type, error)
    room = LENGTH - min(len(message), MESSAGE_LENGTH) - 1
    # A class's name is the same each time, even with a digit in it, as in `S3UploadError`.
    named = _literal(f"{error_type}: " if error and error_type else error_type or "")
    keys["match_error"] = _pattern(error or "", room, named) if exception else NO_ERROR
    return keys


def fixed_words(text: str) -> list[str]:
    """The words that are the same each time, in lower case."""
    fixed = VARYING.sub(" ", text[:LENGTH].replace(MASK, " "))
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*", fixed)]


def _pattern(text: str, limit: int, prefix: str = "") -> str:
    ending = "$"
    if len(text) >= limit:  # the rest plays no part, and the last word may be cut
        text, ending = text[:limit].rpartition(" ")[0] or text[:limit], ""
    parts = ("".join(_pieces(part)) for part in text.split(MASK))
    return f"^{prefix}{re.escape(MASK).join(parts)}{ending}"


def _pieces(text: str) -> Iterator[str]:
    position = 0
    for found in VARYING.finditer(text):
        yield _literal(text[position : found.start()])
        yield _any_like(found)
        position = found.end()
    yield _literal(text[position:])


def _any_like(varying: re.Match[str]) -> str:
    if varying["path"]:
        return r"\S*[/\\]\S*"
    if "@" in varying[0]:
        return r"\S+@\S+"
    return r"\S*\d\S*" if re.search("[0-9]", varying[0]) else r"\S+"


def _literal(text: str) -> str:
    escaped = _SPACES.sub(r"\\s+", _SPECIAL.sub(r"\\\g<0>", text))
    return _UNPRINTABLE.sub(lambda found: f"\\x{{{ord(found[0]):x}}}", escaped)
