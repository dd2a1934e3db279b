"""Wakes the loop early when a folder changes. Polling is the truth, so this may fail freely."""

import os
import threading
from collections.abc import Callable
from typing import Any

from watchdog import events
from watchdog.observers import Observer

from swallowtail.logs import log

# Opening and closing are left out, because our own reads would wake us.
_WRITES: list[type[events.FileSystemEvent]] = [events.FileModifiedEvent]
_MOVES: list[type[events.FileSystemEvent]] = [
    *(events.FileCreatedEvent, events.FileMovedEvent, events.FileDeletedEvent),
    *(events.DirCreatedEvent, events.DirMovedEvent),
]
_MAX_FOLDERS = 32  # each costs two threads and four descriptors


class Watcher(events.FileSystemEventHandler):
    def __init__(self, wake: Callable[[], None], ignored: str, observer: Any = None) -> None:
        self._wake = wake
        self._ignored = ignored + os.sep
        self._observer = observer or Observer()
        self._observer.start()
        self._watches: dict[tuple[str, bool], Any] = {}
        self._folders: dict[str, bool] | None = None
        self._lock = threading.Lock()
        self._moved = False
        self._touched: set[str] = set()
        self.fallback: str | None = None  # why some files are only polled

    def watch(self, folders: dict[str, bool]) -> None:
        """`folders` says for each whether to watch below it too."""
        if folders is self._folders:
            return  # the same discovery
        self._folders = folders
        deep = tuple(folder + os.sep for folder, recursive in folders.items() if recursive)
        needed = [
            (f, below)
            for f, below in folders.items()
            if not f.startswith(deep) and os.path.isdir(f)
        ]
        wanted = needed[:_MAX_FOLDERS]
        if len(needed) > len(wanted):
            self.fallback = f"only {len(wanted)} of {len(needed)} folders are watched"
        for key in self._watches.keys() - wanted:
            if watch := self._watches.pop(key):
                self._observer.unschedule(watch)
        for key in wanted:
            if key not in self._watches:
                self._watches[key] = self._schedule(*key)

    def _schedule(self, folder: str, recursive: bool) -> Any:
        try:
            return self._observer.schedule(
                self, folder, recursive=recursive, event_filter=_WRITES + _MOVES
            )
        except (
            OSError
        ) as error:  # domain: degrade-silently - polling finds the lines a little later
            self.fallback = f"{folder} cannot be watched: {error.strerror or error}"
            log.warning("watcher_failed", folder=folder, error=error, fallback="polling")
            return None

    def saw_moves(self) -> bool:
        """Whether a file was made, moved or removed since the last call."""
        with self._lock:
            moved, self._moved = self._moved, False
        return moved

    def touched(self) -> set[str]:
        """Return the files that were written since the last call."""
        with self._lock:
            touched, self._touched = self._touched, set()
        return touched

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        path = os.fsdecode(event.src_path)
        if path.startswith(self._ignored):
            return
        with self._lock:
            if isinstance(event, events.FileModifiedEvent):
                self._touched.add(path)
            else:
                self._moved = True
        self._wake()

    def close(self) -> None:
        self._observer.stop()
