"""What is known of one gRPC sender's connection from the bytes that pass through it.

grpcio shows a message only once all of it has arrived, and says nothing of one that it refuses for
its size.
"""

import asyncio
from collections.abc import Iterator

from swallowtail.common.errors import SwallowtailError
from swallowtail.otlp.logs import MAX_BODY, TooLargeError
from swallowtail.sources.otlp.intake import Intake
from swallowtail.sources.otlp.refusals import Caller, Cause, RefusalLog

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"  # how every HTTP/2 client begins
MOST_CALLS = 100  # at once, on one connection

# From RFC 9113: a frame begins with its length (3 bytes), type (1), flags (1) and stream (4).
_FRAME_HEAD = 9
_DATA, _HEADERS = 0, 1
_PADDED = 0x8  # the payload then begins with one byte, for the padding's length
_MESSAGE_HEAD = 5  # gRPC's own: whether it is compressed (1 byte), and its length (4)


class GrpcConnection:
    """One sender's connection, and its calls. Only the listener's thread may use this."""

    def __init__(self, address: str, intake: Intake, refusals: RefusalLog) -> None:
        self.caller = Caller(address, "grpc")
        self.calls_being_stored = 0
        self._intake = intake
        self._refusals = refusals
        self._sizes = MessageSizes()
        self._unread = 0  # the bytes that have arrived, and are in no whole message yet
        self._readers: set[asyncio.Timeout] = set()
        self.shortage: str | None = None  # why the readers were last interrupted

    def arrived(self, data: bytes) -> None:
        """Count bytes from the sender. If there is no room for them, interrupt its readers."""
        for size in self._sizes.declared_in(data):
            if size > MAX_BODY:
                self._intake.answers[TooLargeError.http_status] += 1
                self._refusals.note(self.caller, Cause.SIZE)
        self._unread += len(data)
        if not self._readers:
            return
        try:
            self._intake.reserve_room(self, self._unread)
        except SwallowtailError as error:  # domain: info - each reader answers with it
            self.shortage = str(error)
            for deadline in self._readers:
                if not deadline.expired():
                    deadline.reschedule(0)

    def begin_reading(self, deadline: asyncio.Timeout) -> None:
        self._readers.add(deadline)

    def end_reading(self, deadline: asyncio.Timeout, size: int) -> None:
        """Note that a call has its message of `size` bytes, or has given up on it."""
        self._readers.discard(deadline)
        self._unread = max(self._unread - size, 0) if self._readers else 0
        self._intake.release_room(self)  # what is left is reserved again when more arrives


class MessageSizes:
    """Finds the size that each call declares for its message, in a client's HTTP/2 frames."""

    def __init__(self) -> None:
        self._skip = len(_PREFACE)  # the bytes before the next frame
        self._held = b""  # the start of a frame, of which too little has arrived
        self._opened: dict[bytes, None] = {}  # the streams that have had no data yet

    def declared_in(self, data: bytes) -> Iterator[int]:
        data = self._held + data
        at = self._skip
        while len(data) - at >= _FRAME_HEAD:
            length = int.from_bytes(data[at : at + 3])
            frame_type, flags, stream = data[at + 3], data[at + 4], data[at + 5 : at + 9]
            end = at + _FRAME_HEAD + length
            if frame_type == _HEADERS:
                self._open(stream)
            elif frame_type == _DATA and length and stream in self._opened:
                message = at + _FRAME_HEAD + bool(flags & _PADDED)
                if message + _MESSAGE_HEAD <= end:
                    if message + _MESSAGE_HEAD > len(data):
                        break
                    yield int.from_bytes(data[message + 1 : message + _MESSAGE_HEAD])
                del self._opened[stream]
            at = end
        self._held = data[at:]
        self._skip = max(at - len(data), 0)

    def _open(self, stream: bytes) -> None:
        self._opened[stream] = None
        if len(self._opened) > MOST_CALLS:
            del self._opened[next(iter(self._opened))]
