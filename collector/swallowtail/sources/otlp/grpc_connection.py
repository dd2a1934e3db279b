"""What is known of one gRPC sender's connection from the bytes that pass through it.

grpcio shows a message only once all of it has arrived, and says nothing of one that it refuses for
its size or its compression.
"""

import asyncio
from collections.abc import Iterator

from swallowtail.common.errors import SwallowtailError
from swallowtail.otlp.logs import MAX_BODY, TooLargeError
from swallowtail.sources.otlp.intake import Intake
from swallowtail.sources.otlp.refusals import Caller, Cause, RefusalLog

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"  # how every HTTP/2 client begins
MOST_CALLS = 100  # at once, on one connection
# By a message's first byte, since grpcio does not pass its compression on. No export begins so.
ENCODINGS = {b"\x1f": "gzip", b"\x78": "deflate"}

# From RFC 9113: a frame begins with its length (3 bytes), type (1), flags (1) and stream (4).
_FRAME_HEAD = 9
_DATA, _HEADERS = 0, 1
_PADDED = 0x8  # the payload then begins with one byte, for the padding's length
# gRPC's own: whether the message is compressed (1 byte) and its length (4). Then its first byte.
_MESSAGE_HEAD = 6


class GrpcConnection:
    """One sender's connection, and its calls. Only the listener's thread may use this."""

    def __init__(self, address: str, intake: Intake, refusals: RefusalLog) -> None:
        self.caller = Caller(address, "grpc")
        self.calls_being_stored = 0
        self._intake = intake
        self._refusals = refusals
        self._heads = MessageHeads()
        self._unread = 0  # the bytes that have arrived, and are in no whole message yet
        self._readers: list[asyncio.Timeout] = []  # the deadline of each, the oldest first
        self.shortage: str | None = None  # why the readers were last interrupted

    def arrived(self, data: bytes) -> None:
        """Count bytes from the sender. If there is no room for them, interrupt its readers."""
        for head in self._heads.found_in(data):
            self._note_if_refused(head)
        self._unread += len(data)
        if not self._readers:
            return
        try:
            self._intake.reserve_room(self, self._unread)
        except SwallowtailError as error:  # domain: info - each reader answers with it
            self.shortage = str(error)
            self._interrupt_readers()

    def _note_if_refused(self, head: bytes) -> None:
        """Note a message that grpcio will refuse by itself."""
        flag, size, first_byte = head[0], int.from_bytes(head[1:5]), head[5:]
        if flag > 1:  # it is a bare body, as OTLP/HTTP sends over HTTP/2
            self._refusals.note(self.caller, Cause.HTTP_TO_GRPC)
        elif size > MAX_BODY:
            self._intake.answers[TooLargeError.http_status] += 1
            self._refusals.note(self.caller, Cause.SIZE)
        elif flag and first_byte and first_byte not in ENCODINGS:
            self._refusals.note(self.caller, Cause.GRPC_COMPRESSION)

    def _interrupt_readers(self) -> None:
        # Of several, one goes on. Or large messages that share a connection might never arrive.
        spared = 1 if len(self._readers) > 1 else 0
        for deadline in self._readers[spared:]:
            if not deadline.expired():
                deadline.reschedule(0)
        del self._readers[spared:]
        self._unread = min(self._unread, spared * MAX_BODY)

    def begin_reading(self, deadline: asyncio.Timeout) -> None:
        self._readers.append(deadline)

    def end_reading(self, deadline: asyncio.Timeout, size: int) -> None:
        """Note that a call has its message of `size` bytes, or has given up on it."""
        if deadline in self._readers:
            self._readers.remove(deadline)
        self._unread = max(self._unread - size, 0) if self._readers else 0
        self._intake.release_room(self)  # what is left is reserved again when more arrives


class MessageHeads:
    """Finds the first bytes of each call's message, in a client's HTTP/2 frames."""

    def __init__(self) -> None:
        self._skip = len(_PREFACE)  # the bytes before the next frame
        self._held = b""  # the start of a frame, of which too little has arrived
        self._opened: dict[bytes, None] = {}  # the streams that have had no data yet

    def found_in(self, data: bytes) -> Iterator[bytes]:
        data = self._held + data
        at = self._skip
        while len(data) - at >= _FRAME_HEAD:
            length = int.from_bytes(data[at : at + 3])
            frame_type, flags, stream = data[at + 3], data[at + 4], data[at + 5 : at + 9]
            end = at + _FRAME_HEAD + length
            if frame_type == _HEADERS:
                self._open(stream)
            elif frame_type == _DATA and length and stream in self._opened:
                start = at + _FRAME_HEAD + bool(flags & _PADDED)
                stop = min(start + _MESSAGE_HEAD, end)
                if stop > len(data):
                    break
                if start < stop:
                    yield data[start:stop]
                del self._opened[stream]
            at = end
        self._held = data[at:]
        self._skip = max(at - len(data), 0)

    def _open(self, stream: bytes) -> None:
        self._opened[stream] = None
        if len(self._opened) > MOST_CALLS:
            del self._opened[next(iter(self._opened))]
