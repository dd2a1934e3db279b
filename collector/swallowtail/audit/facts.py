"""What one Python file says. Facts do not depend on the registry, so they can be cached."""

import hashlib
import re
from typing import Literal

from msgspec import Struct

Kind = Literal["except", "except*", "suppress", "guard"]

HOLE = "\0"  # in a message, a part that is known only at run time
# The collector's own rules, which a test keeps in step with these.
TAG_SHAPE = re.compile(r"[^\W\d_](?:[^\W_]|-)*+(?:[_.:]{1,2}(?:[^\W_]|-)++)++")
FAILURE_NOUNS = (
    *("failed", "failure", "fail", "error", "err", "exception", "timeout", "timed_out"),
    *("conflict", "crash", "crashed", "panic", "aborted", "unavailable", "unreachable"),
    *("exhausted", "deadlock", "corrupt", "corrupted", "corruption"),
)
_FAILURE_ENDINGS = tuple(joint + noun for joint in "_.:" for noun in FAILURE_NOUNS)


class Dialect(Struct, frozen=True):
    """The settings that change how a file is read."""

    wrappers: tuple[str, ...] = ()
    tag_fields: tuple[str, ...] = ()


class Marker(Struct, frozen=True, array_like=True, gc=False):
    """A comment that classifies a handler."""

    domain: str
    reason: str | None


class Message(Struct, frozen=True, array_like=True, gc=False):
    """One thing that a logging call may say."""

    text: str
    constant: str | None = None  # the name of a constant that another file may define
    dynamic: bool = False  # its first word looks like a tag that is built at run time
    explicit: bool = False  # it sits where only a tag can, so it need not look like one


class LogCall(Struct, array_like=True, gc=False):
    line: int
    function: str
    messages: list[Message]  # tag fields first, as the collector tries them
    failure: bool  # by its level or its error field
    handler: int | None  # an index into `Facts.handlers`


class Catch(Struct, array_like=True, gc=False):
    line: int
    function: str
    kind: Kind
    caught: tuple[str, ...]
    swallows: bool
    markers: tuple[Marker, ...] = ()


class Problem(Struct, frozen=True, array_like=True, gc=False):
    """Why a file could not be read."""

    line: int | None
    cause: str


class Facts(Struct, array_like=True, gc=False):
    digest: bytes  # of the very bytes that were read; empty when another try may go better
    handlers: list[Catch] = []
    calls: list[LogCall] = []
    constants: dict[str, str] = {}
    problem: Problem | None = None


def access_problem(error: OSError) -> Problem:
    return Problem(None, f"cannot be read: {error.strerror}. Make it readable, or exclude it.")


def digest_of(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


def first_word(text: str) -> str:
    """The candidate tag of a message: its first word, less a trailing `:`, `,` or `.`."""
    words = text.split(None, 1)
    return words[0].rstrip(":,.") if words else ""


def has_only_fields(text: str) -> bool:
    """Whether the first word stands alone or before `key=value` pairs, and so is not prose."""
    return re.match(r"\s*\S+(?:\s*$|\s+[\w.]+=)", text) is not None


def is_tag_shaped(word: str) -> bool:
    return len(word) <= 200 and TAG_SHAPE.fullmatch(word) is not None


def names_a_failure(tag: str) -> bool:
    return tag.lower().endswith(_FAILURE_ENDINGS)
