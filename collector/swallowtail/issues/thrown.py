"""Reduces an exception to checksums, by which it is known again further up its stack."""

from functools import lru_cache
from zlib import crc32

from msgspec import Struct

from swallowtail.issues.layers import errors_behind
from swallowtail.model.events import Event
from swallowtail.model.stacks import RaisedError, StackFrame

_MAX_ERRORS = 8
_MAX_FRAMES = 12


class ThrownError(Struct, frozen=True, array_like=True, gc=False):
    """One error of a chain."""

    name: int  # its class, without the module, and the first line of its message
    frames: tuple[int, ...]  # the innermost of all, and then the application's, going outwards
    depth: int  # how many of the application's it has come through


Thrown = tuple[ThrownError, ...]  # the error that was reported, and then its causes


def thrown_by(event: Event) -> Thrown:
    errors = errors_behind(event) if event.traceback else []
    stated = RaisedError(event.error_type, event.error or "", ())
    if not errors or not errors[0].type:  # a Python trace that was cut has lost its inner end
        return (_reduced(stated),)
    return tuple(map(_reduced, errors[:_MAX_ERRORS]))


def is_same_crash(one: Thrown, other: Thrown) -> bool:
    """Return whether one of them shows the other's error, further up the stack or as a cause."""
    return _shows(one, other[0]) or _shows(other, one[0])


def _shows(chain: Thrown, error: ThrownError) -> bool:
    for each in chain:
        shared = min(len(each.frames), len(error.frames))
        if each.name == error.name and each.frames[:shared] == error.frames[:shared]:
            return True
    return False


def _reduced(error: RaisedError) -> ThrownError:
    # A log record names the class alone, where a span names its module too.
    name = (error.type or "").rpartition(".")[2]
    first_line = error.message.strip().partition("\n")[0]
    # A library's frames are left out, since those of the code that records it come and go.
    own = [frame for frame in error.frames[:-1] if frame.in_app]
    inward = [*own[-_MAX_FRAMES:], *error.frames[-1:]]
    frames = map(_frame_checksum, reversed(inward))
    return ThrownError(_checksum(f"{name}: {first_line}"), tuple(frames), len(own))


@lru_cache(maxsize=4096)
def _frame_checksum(frame: StackFrame) -> int:
    return _checksum(f"{frame.path}:{frame.line}:{frame.function}")


def _checksum(text: str) -> int:
    return crc32(text.encode(errors="replace"))
