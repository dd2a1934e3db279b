"""The ids that a pair gives out, such as `I4K7M2QX9`.

Each is worked out from what it names. So both collectors give one thing the same id without a word
between them, and neither can give that id to anything else.
"""

import hashlib
import re
import secrets

import msgspec

# A digit and then a letter, so that it is taken neither for a word nor for a number in any base.
_SYMBOLS = ("123456789", "ACDFGHJKMNPQRSTVWYZ", *["0123456789ABCDEFGHJKMNPQRSTVWXYZ"] * 6)
SHARED = "[1-9][A-Z][0-9A-Z]{6}"  # a pattern for what follows the id's letter, like the next
ANY = f"(?:[0-9]+|{SHARED})"
_SHARED_ID = re.compile(f"[A-Z]{SHARED}")


def derived_id(letter: str, *identity: object) -> str:
    """Return the id of the thing with this identity."""
    number = int.from_bytes(hashlib.sha256(msgspec.json.encode(identity)).digest())
    id = letter
    for symbols in _SYMBOLS:
        number, index = divmod(number, len(symbols))
        id += symbols[index]
    return id


def random_id(letter: str) -> str:
    """Return an id for something that the other collector does not come upon by itself."""
    return derived_id(letter, secrets.token_hex(16))


def is_shared(id: str) -> bool:
    """Return False for a number, such as I7, which means something only in one store."""
    return _SHARED_ID.fullmatch(id) is not None
