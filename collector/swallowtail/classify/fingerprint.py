"""Groups the same error across changing numbers, ids and paths."""

import hashlib
import re
from functools import lru_cache

from swallowtail.model.events import Event

# A change to the masking changes the groups, so it needs a new version here.
VERSION = "v1"

# How much counts: of the message and the error together, and of a message that has an error.
LENGTH, MESSAGE_LENGTH = 1000, 500
VARYING = re.compile(
    r"(?P<path>(?<![\w.-])[\w.~-]*+(?::/+|:\\|[/\\])[^\s'\",;)\]]+)"
    r"|(?<![\w.+-])[\w.+-]++@[\w.-]+"
    r"|(?<![\w-])[\w-]*\d(?:[\w-]|[.,:](?=\w))*"
    r"|\b[0-9a-fA-F]{8,}\b"
)
ONE_DIGIT = bytes.maketrans(b"123456789", b"000000000")


def fingerprint(tag: str | None, error_type: str | None, message: str, error: str | None) -> str:
    text = f"{message[:MESSAGE_LENGTH]}\n{error}" if error else message
    # Equal digits first, so that messages which differ only in them share a cache entry.
    return _digest(tag, error_type, text[:LENGTH].encode().translate(ONE_DIGIT))


def fingerprint_of(event: Event) -> str:
    return fingerprint(event.tag, event.error_type, event.message, event.error)


def mask(text: str) -> str:
    return VARYING.sub(lambda found: "<path>" if found["path"] else "#", text[:LENGTH])


@lru_cache(maxsize=8192)
def _digest(tag: str | None, error_type: str | None, message: bytes) -> str:
    parts = "\0".join([tag or "", error_type or "", " ".join(mask(message.decode()).split())])
    return f"{VERSION}:{hashlib.blake2b(parts.encode(), digest_size=8).hexdigest()}"
