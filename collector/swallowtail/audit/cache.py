"""Remembers each file's facts between runs.

An entry is used only when the file's bytes, the settings, the Python version and the audit's own
code are all unchanged. Times and sizes are never trusted. The cache is safe to delete.
"""

import contextlib
import os
import sys
import tempfile
import time
from pathlib import Path

import msgspec

from swallowtail.audit.facts import Dialect, Facts, digest_of

_KEEP_SECONDS = 30 * 86400
_CHECKSUM_BYTES = 32
# Taken at import, so that it describes the code that is running even after an upgrade.
_READER = digest_of(
    sys.version.encode()
    + b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
)


class Cache:
    """One file for each project, replaced whole, so that runs can overlap."""

    def __init__(self, project: Path, dialect: Dialect) -> None:
        self._path = _folder() / digest_of(os.fsencode(project)).hex()[:32]
        self._salt = _READER + msgspec.msgpack.encode(dialect)
        self._entries = self._load()

    def get(self, path: str, content: bytes) -> Facts | None:
        facts = self._entries.get(os.fsencode(path))
        return facts if facts and facts.digest == digest_of(content) else None

    def add(self, fresh: dict[str, Facts]) -> None:
        if not fresh:
            return
        entries = {path: facts for path, facts in self._entries.items() if os.path.exists(path)}
        entries.update((os.fsencode(path), facts) for path, facts in fresh.items())
        payload = msgspec.msgpack.encode(entries)
        with contextlib.suppress(OSError):  # domain: info - the next run is only slower
            self._write(digest_of(self._salt + payload) + payload)
            self._evict()

    def _load(self) -> dict[bytes, Facts]:
        try:
            stored = self._path.read_bytes()
        except OSError:  # domain: info - a first run has no cache
            return {}
        checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if checksum != digest_of(self._salt + payload):  # damaged, or from another reader
            return {}
        return msgspec.msgpack.decode(payload, type=dict[bytes, Facts])

    def _write(self, content: bytes) -> None:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self._path.parent, delete=False) as file:
            file.write(content)
        Path(file.name).replace(self._path)

    def _evict(self) -> None:
        for path in self._path.parent.iterdir():
            if path.stat().st_mtime < time.time() - _KEEP_SECONDS:
                path.unlink()


def _folder() -> Path:
    chosen = os.environ.get("XDG_CACHE_HOME", "")
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    return Path(
        chosen if chosen.startswith("/") else os.path.expanduser(usual), "swallowtail/audit"
    )
