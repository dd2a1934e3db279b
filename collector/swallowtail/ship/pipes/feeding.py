"""Hands a shipper's pipes to its reader, and keeps their bytes until they can be classified.

A shipper that has never reached a collector has no registry. A file can wait for that, but a pipe's
writer would block, and its last lines would be lost with this process. So they are kept as they
came, in the state folder, and are read first once there are settings, by this run or the next.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from functools import partial
from itertools import chain
from pathlib import Path

from swallowtail.common.logs import log
from swallowtail.common.text import plural
from swallowtail.ship.backlog import Backlog
from swallowtail.ship.options import ShipOptions
from swallowtail.ship.pipes.replays import ReplayFilter
from swallowtail.ship.reader import ShipReader
from swallowtail.ship.spool import Spool
from swallowtail.sources.files.codecs import UnreadableError
from swallowtail.sources.stdin.pipe_input import PipeInput
from swallowtail.sources.stdin.source import IngestedPipe

KEPT_FILES = "unread-*"
_PIECE = 1 << 16


class _KeptPipe:
    """Copies a pipe into a file, on a thread, until it is paused or ends."""

    def __init__(self, pipe: PipeInput, path: Path, room: int, wake: Callable[[], None]) -> None:
        self.pipe = pipe
        self.path = path
        self.problem: str | None = None
        self.is_hurried = threading.Event()  # the limit no longer holds, since it is about to end
        self.is_copying = True
        self._wake = wake
        threading.Thread(target=self._copy, args=[pipe.pieces(), room], daemon=True).start()

    def _copy(self, pieces: Iterator[bytes], room: int) -> None:
        try:
            with open(self.path, "ab", opener=partial(os.open, mode=0o600)) as file:
                for piece in pieces:
                    file.write(piece)
                    file.flush()
                    if file.tell() >= room:
                        self.is_hurried.wait()
                os.fsync(file.fileno())
        except (OSError, UnreadableError) as error:  # domain: fail-loudly - it is said at the end
            self.problem = getattr(error, "strerror", None) or str(error)
            log.error("pipe_not_kept", error=self.problem)
        finally:
            self.is_copying = False
            self._wake()


class PipeFeed:
    """The pipes of one shipper. Only the thread that reads may call it."""

    def __init__(
        self, options: ShipOptions, spool: Spool, reader: ShipReader, wake: Callable[[], None]
    ) -> None:
        self._options = options
        self._reader = reader
        self._wake = wake
        self._inputs = [PipeInput(path) for path in options.pipes]
        self._kept: list[_KeptPipe] = []
        self._attached: list[IngestedPipe] = []  # this run's own
        self._older_files = sorted(options.folder.glob(KEPT_FILES))
        self._older: IngestedPipe | None = None  # the one of those that is being read
        self._files_in_reading: dict[Path, tuple[IngestedPipe, int]] = {}  # with their sizes
        self._replays = reader.replays = ReplayFilter(spool, options.folder, options.siblings)

    @property
    def has_ended(self) -> bool:
        """Return whether all of the input is on the disk, as events or as it came."""
        if self._attached:
            return self._reader.is_done
        is_copied = bool(self._kept) and not any(each.is_copying for each in self._kept)
        return is_copied and not self._reader.has_remote_config

    def feed(self, now: datetime, *, is_stopping: bool) -> None:
        """Do what is due before a step of reading."""
        self._delete_what_is_read()
        if self._reader.has_remote_config:
            if not (self._attached or self._is_reading_older(now)):
                self._attach_once_paused(now)
        elif not self._kept:
            self._begin_keeping()
        if is_stopping:
            for pipe in self._inputs:
                pipe.end()
            for kept in self._kept:
                kept.is_hurried.set()
        if self.has_ended:
            self._replays.close()

    def problems(self, unfinished: Mapping[str, Backlog]) -> list[str]:
        """Return what could not be read, and what these collectors were not sent."""
        errors = [each.share.error for each in self._attached]
        errors += [each.problem for each in self._kept]
        problems = [f"the pipe cannot be read: {error}" for error in errors if error]
        folder = self._options.folder
        again = f"in {folder}; run the same command again, with or without input, to send"
        for peer, backlog in unfinished.items():
            events = backlog.count_events()
            if events:
                problems.append(f"{peer} lacks {plural(events, 'event')}, kept {again} them")
        if not self._attached:
            size = sum(path.stat().st_size for path in folder.glob(KEPT_FILES))
            if size:
                problems.append(f"{plural(size, 'byte')} of input are kept {again} them")
        return problems

    def close(self) -> None:
        self._delete_what_is_read()
        self._replays.close()

    def _begin_keeping(self) -> None:
        folder = self._options.folder
        used = sum(path.stat().st_size for path in folder.glob(KEPT_FILES))
        room = (self._options.spool_limit - used) // len(self._inputs)
        for number, pipe in enumerate(self._inputs):
            path = folder / KEPT_FILES.replace("*", f"{time.time_ns()}-{number}")
            self._kept.append(_KeptPipe(pipe, path, room, self._wake))

    def _is_reading_older(self, now: datetime) -> bool:
        """Have earlier runs' input read in turn, since each may replay the one before it."""
        if self._older:
            if not (self._older.stream.is_done and self._reader.is_saved):
                return True
            self._replays.end_input()
            self._older = None
        if self._older_files:
            self._older = self._attach(now, self._older_files.pop(0), None)
        return self._older is not None

    def _attach_once_paused(self, now: datetime) -> None:
        for kept in self._kept:
            kept.pipe.pause()
            kept.is_hurried.set()
        if any(each.is_copying for each in self._kept):
            return
        own_files = {each.pipe: each.path for each in self._kept if each.path.exists()}
        for pipe in self._inputs:
            self._attached.append(self._attach(now, own_files.get(pipe), pipe))

    def _attach(self, now: datetime, file: Path | None, pipe: PipeInput | None) -> IngestedPipe:
        """Have the reader take what was kept of a pipe, and then the pipe itself."""
        pieces = chain(_pieces_of(file) if file else (), pipe.pieces() if pipe else ())
        source = self._options.wanted.sources[0]
        attached = self._reader.sources.stdin.attach(pieces, now, quiet=False, source=source)
        if file:
            self._files_in_reading[file] = (attached, file.stat().st_size)
        return attached

    def _delete_what_is_read(self) -> None:
        if not self._reader.is_saved:
            return
        for path, (pipe, size) in list(self._files_in_reading.items()):
            if pipe.stream.tail.cursor.offset >= size:
                path.unlink(missing_ok=True)
                del self._files_in_reading[path]
                self._wake()  # the next input may be waiting for this


def _pieces_of(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, _PIECE), b"")
