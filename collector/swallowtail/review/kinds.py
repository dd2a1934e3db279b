"""Sorts errors into kinds, each with its usual remedy and the test that would have caught it."""

import re
from typing import NamedTuple


class Kind(NamedTuple):
    name: str
    remedy: str
    fault: str  # how a test brings it about


CORRUPTION = Kind(
    "corruption",
    "Copy the damaged files aside as evidence, restore from a backup, and check integrity at "
    "start-up.",
    "Overwrite pages in a copy of the database",
)
CONTENTION = Kind(
    "contention",
    "Find who holds the lock, shorten that transaction, and retry with a bounded wait.",
    "Hold the lock from a second connection",
)
TIMEOUT = Kind(
    "timeout",
    "Find what slowed the dependency before raising its deadline, and bound any retries.",
    "Make the dependency answer after its deadline",
)
EXHAUSTION = Kind(
    "exhaustion",
    "Find what leaks or outgrows the resource, cap it, and alert on its headroom.",
    "Lower the resource's limit until it runs out",
)
CANCELLATION = Kind(
    "cancellation",
    "Let cancellation through the handler: clean up, then raise it again.",
    "Cancel the task in the middle of this step",
)
PROGRAMMING = Kind(
    "programming error",
    "This is a bug, so a retry fails the same way. Narrow the handler, so that bugs surface.",
    "Replay the input that raised this error",
)
OTHER = Kind(
    "other",
    "",
    "Make this step raise the same error",
)
KINDS = (TIMEOUT, CONTENTION, CORRUPTION, EXHAUSTION, CANCELLATION, PROGRAMMING, OTHER)

_PATTERNS = {
    CONTENTION: r"deadlock|\block(ed|error|timeout|notavailable)?\b|busy|conflict"
    r"|could not serialize|serializationfailure|concurrentmodification",
    EXHAUSTION: r"memoryerror|out ?of ?memory|cannot allocate|no space left|disk (is )?full|quota"
    r"|too many (open files|connections|clients|requests)|exhausted|rate.?limit|queuepool limit"
    r"|queue.?full|\b(enospc|emfile|enomem|oom)\b",
    TIMEOUT: r"time.?out|timed.?out|deadline.?exceeded",
    CANCELLATION: r"cancell?(ed|ation)|keyboardinterrupt|interruptedexception|aborterror",
    PROGRAMMING: r"\b(key|type|attribute|name|index|assertion|zerodivision|unboundlocal|import"
    r"|modulenotfound|notimplemented|recursion|reference|syntax|programming|nomethod)error"
    r"|(nullpointer|nullreference|classcast|outofbounds|illegalargument)exception"
    r"|nil pointer|index out of range|object has no attribute",
}
_TESTS = [(kind, re.compile(pattern, re.I)) for kind, pattern in _PATTERNS.items()]


def kind_of_record(
    corruption: str | None, contention: bool, error_type: str | None, text: str, tag: str
) -> Kind:
    if corruption:
        return CORRUPTION
    if contention:
        return CONTENTION
    return kind_of(error_type, text, tag)


def kind_of(error_type: str | None, text: str, tag: str = "") -> Kind:
    """The type speaks first: a KeyError for the key "timeout" is a bug, and no timeout."""
    for clue in (error_type or "", text.partition(":")[0], text, tag.replace("_", " ")):
        for kind, test in _TESTS:
            if test.search(clue):
                return kind
    return OTHER
