"""Takes an export from its bytes to its commit, whichever transport brought it."""

import asyncio
import ipaddress
import socket
import time
import traceback
from collections import Counter
from collections.abc import Callable, Hashable
from concurrent.futures import Future

from starlette.concurrency import run_in_threadpool

from swallowtail.common.errors import SwallowtailError
from swallowtail.common.request_guards import HttpRefusal
from swallowtail.otlp import progress
from swallowtail.otlp.logs import LARGE, MAX_BODY, TooLargeError
from swallowtail.sources.otlp import requests
from swallowtail.sources.otlp.requests import ExportRequest
from swallowtail.sources.otlp.signals import OtlpSignal
from swallowtail.sources.otlp.source import OtlpSource
from swallowtail.sources.otlp.spans.awaited import AwaitedSpans

# How many bytes of large bodies, and of small ones, may be in memory at once.
_ROOM_FOR_LARGE = 2 * MAX_BODY
_ROOM_FOR_SMALL = 64 << 20
_ALWAYS_FITS = 64 << 10  # a body this small is never turned away for lack of room
_RECHECK_SECONDS = 0.25


class Intake:
    """The room, the decoders and the counts that HTTP and gRPC share.

    Only the listener's thread may use this.
    """

    def __init__(self, source: OtlpSource) -> None:
        self.answers: Counter[int] = Counter()  # by HTTP's status
        self.records = 0
        self.rejected = 0
        self.counts: Counter[str] = Counter()  # of spans and metrics
        self._awaited = AwaitedSpans()
        self._limits = source.limits
        self._queue = source.queue
        self._body_sizes: dict[Hashable, int] = {}  # the bytes that have arrived so far
        self._small_decoders = asyncio.Semaphore(2)
        self._large_decoders = asyncio.Semaphore(1)

    def require_working(self) -> None:
        """Raise if nothing can be stored for now."""
        obstacle = self._queue.obstacle
        if obstacle:
            raise SwallowtailError(obstacle)

    def reserve_room(self, holder: Hashable, size: int) -> None:
        """Note how much of a body has arrived, and raise if there is no room for it.

        Only bytes that have arrived count, so a slow client takes no room from the others.
        """
        self._body_sizes[holder] = size
        if size <= _ALWAYS_FITS:
            return
        sizes = self._body_sizes.values()
        if size > LARGE:
            is_full = sum(each for each in sizes if each > LARGE) > _ROOM_FOR_LARGE
        else:
            is_full = sum(each for each in sizes if each <= LARGE) > _ROOM_FOR_SMALL
        if is_full:
            raise SwallowtailError("The collector is receiving too much at once.")

    def release_room(self, holder: Hashable) -> None:
        self._body_sizes.pop(holder, None)

    async def take(
        self, signal: OtlpSignal, body: bytes, media_type: str, encoding: str, address: str
    ) -> ExportRequest:
        """Return the decoded request once it is committed. `address` is the sender's."""

        def read(limit: int) -> ExportRequest:
            unpacked = requests.unpack(body, encoding, limit)
            return signal.decode(unpacked, media_type, _host_at(address), self._awaited)

        export = await self._decode(read)
        if export.records or export.progress:
            await self.store(export)
        if export.is_ahead:
            raise HttpRefusal(progress.AHEAD, "The store lacks events that it has acknowledged.")
        self.records += len(export.records) - export.counts["endings"]
        self.counts.update(export.counts)
        self.rejected += export.rejected
        return export

    async def store(self, export: ExportRequest) -> None:
        """Wait for a request's commit, or take it back and raise if that cannot come in time."""
        committed: Future[None] = self._queue.submit(export)
        deadline = self._deadline()
        waiting = [asyncio.wrap_future(committed)]
        while not committed.done():
            obstacle = self._queue.obstacle
            if obstacle:
                self._queue.withdraw(committed)
                raise SwallowtailError(obstacle)
            if time.monotonic() > deadline and self._queue.withdraw(committed):
                raise SwallowtailError("The collector is too far behind.")
            await asyncio.wait(waiting, timeout=_RECHECK_SECONDS)

    async def _decode(self, read: Callable[[int], ExportRequest]) -> ExportRequest:
        """Decode a body on a thread. `read` takes the most bytes that it may unpack to."""
        try:
            async with self._small_decoders:
                return await run_in_threadpool(read, LARGE)
        except TooLargeError as error:  # domain: info - large ones take turns, below
            release_frames(error)
        deadline = self._deadline()
        async with self._large_decoders:
            if time.monotonic() > deadline:
                raise SwallowtailError("The collector is busy with other large requests.")
            return await run_in_threadpool(read, MAX_BODY)

    def _deadline(self) -> float:
        return time.monotonic() + self._limits.queue_seconds


def release_frames(error: BaseException | None) -> None:
    """Free an error's frames. They hold the body, in a cycle that may long go uncollected."""
    while error is not None:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


def _host_at(address: str) -> str:
    """Return the host for records that name none: the caller's address, or this machine's name."""
    parsed = ipaddress.ip_address(address.partition("%")[0])
    parsed = getattr(parsed, "ipv4_mapped", None) or parsed
    if parsed.is_loopback:
        return socket.gethostname()
    return str(parsed)
