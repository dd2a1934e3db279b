"""The systemd journal as a source."""

import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from datetime import datetime, timedelta

from swallowtail.config.sources import Source
from swallowtail.model.reading import Cursor, Ledger, SourceState
from swallowtail.sources.streams import Pipe, Stream
from swallowtail.sources.tail import Step

_RESTART_AFTER = timedelta(seconds=5)
_BOOKMARK = re.compile(rb' ?: ?"([\w=;]+)"')


class Journal:
    """Follows `journalctl` from a cursor that is saved with each batch, and restarts it."""

    def __init__(
        self,
        source: Source,
        cursor: Cursor,
        ledger: Ledger,
        state: SourceState,
        wake: Callable[[], None],
        *,
        follow: bool,
    ) -> None:
        self.source = source
        self._cursor, self._ledger, self._state = cursor, ledger, state
        self._wake, self._follow = wake, follow
        self._process: subprocess.Popen[bytes] | None = None
        self._stream: Stream | None = None
        self._retry_at: datetime | None = None
        self.is_done = False

    @property
    def has_more(self) -> bool:
        return self._stream is not None and self._stream.has_more

    @property
    def is_catching_up(self) -> bool:
        return self._stream is not None and self._stream.is_catching_up

    @property
    def is_read(self) -> bool:
        return not self.is_catching_up if self._follow else self.is_done

    def step(self, step: Step) -> None:
        if self._stream is None and not self.is_done and step.now >= (self._retry_at or step.now):
            self._start(step)
        if (stream := self._stream) is None:
            return
        if stream.step(step):
            self._save_position(step, stream)
        if not stream.is_catching_up:
            stream.tail.backlog = stream.tail.cursor.first_read = 0
        if stream.is_done and self._process:
            status, said = self._process.wait(), self._complaint()
            self._stop(step, f"journalctl exited with status {status}: {said}" if status else None)

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            self._errors.close()
        self._process = self._stream = None

    def _start(self, step: Step) -> None:
        source, bookmark = self.source, self._cursor.bookmark
        command = ["journalctl", "--output=json", "--all", "--quiet", "--no-pager", "--no-tail"]
        command += ["--follow"] * self._follow + [f"--unit={unit}" for unit in source.units]
        command += [f"--directory={source.directory}"] if source.directory else []
        command += [f"--after-cursor={bookmark}"] if bookmark else []
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - closed with the process
        output, input = os.pipe()
        try:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=input,
                stderr=self._errors,
                start_new_session=True,
            )
        except OSError as error:  # domain: info - the ledger shows it, and it alerts
            os.close(output)
            self._errors.close()
            self._stop(step, f"journalctl cannot be started: {error.strerror}")
            return
        finally:
            os.close(input)
        pipe = Pipe(lambda: output, self._wake)
        self._stream = Stream(self._cursor.id, source, pipe, self._ledger, self._state)
        self._stream.tail.cursor.line = self._cursor.line
        self._stream.tail.cursor.first_read = 0 if bookmark else 1 << 62

    def _save_position(self, step: Step, stream: Stream) -> None:
        at = stream.tail.cursor
        if found := _BOOKMARK.match(stream.pipe.before(at.offset).rpartition(b'"__CURSOR"')[2]):
            self._cursor.bookmark = found[1].decode()
        self._cursor.line = at.line + at.open_lines
        step.batch.cursors[self._cursor.id] = self._cursor

    def _complaint(self) -> str:
        self._errors.seek(0)
        return self._errors.read(300).decode(errors="replace").strip()

    def _stop(self, step: Step, problem: str | None) -> None:
        self.close()
        self.is_done, self._retry_at = not self._follow, step.now + _RESTART_AFTER
        if problem != self._ledger.error:
            step.note_problem(self._ledger, problem)
