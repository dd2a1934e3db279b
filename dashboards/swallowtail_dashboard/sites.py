"""Where tags are logged in source. Scanning runs aside, so a large tree holds up no page."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

from swallowtail.audit import Scan, scan
from swallowtail.config import ConfigFiles
from swallowtail.config.registry import Registry
from swallowtail.errors import SwallowtailError

_FRESH_FOR, _PATIENCE = 60.0, 2.0


@dataclass(frozen=True)
class Source:
    scan: Scan | None = None
    registry: Registry | None = None
    remark: str | None = None  # why there are no sites


class Scanner:
    def __init__(self, config_file: Path) -> None:
        self._files = ConfigFiles(config_file, required=False)
        self._worker = ThreadPoolExecutor(1, "scan")
        self._lock = threading.Lock()
        self._running: Future[None] | None = None
        self._latest = Source(remark="The source is being scanned. Sites will appear shortly.")
        self._fresh_until = 0.0

    def latest(self) -> Source:
        with self._lock:
            if self._running is None:
                self._running = self._worker.submit(self._scan)
                wait([self._running], _PATIENCE)
            elif self._running.done() and time.monotonic() > self._fresh_until:
                finished, self._running = self._running, self._worker.submit(self._scan)
                finished.result()
        return self._latest

    def _scan(self) -> None:
        try:
            config = self._files.load(credentials=False)
            advice = 'To see where each tag is logged, set "paths" under [audit].'
            remark = None if config.settings.audit.paths else advice
            self._latest = Source(scan(config), config.registry, remark)
        except SwallowtailError as error:  # domain: degrade-silently - the page says why
            self._latest = Source(remark=f"The source cannot be scanned. {error}")
        finally:
            self._fresh_until = time.monotonic() + _FRESH_FOR
