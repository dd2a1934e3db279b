"""Uses a second core on a backlog: each chunk is cut in two, and a helper reads the second part.

The result is the same as without it, which a differential property test holds it to.
"""

import dataclasses
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from swallowtail.classify.classifier import MAX_UNREGISTERED_TAGS, Origin, Reading
from swallowtail.classify.columnar import ColumnarClassifier
from swallowtail.config import Config
from swallowtail.config.sources import Source
from swallowtail.logs import log
from swallowtail.parsing import sieve
from swallowtail.parsing.lines import line_numbers

if TYPE_CHECKING:
    from swallowtail.classify.helper import Helper

BACKLOG = 24 << 20  # bytes; less is read before a helper has started
_SMALLEST_SHARED = 2 * sieve.SMALLEST_CHUNK
_NUDGE, _LEAST_SHARE = 0.02, 0.15


class SharingClassifier(ColumnarClassifier):
    def __init__(self, config: Config, unregistered: set[str]) -> None:
        super().__init__(config, unregistered)
        self.helper: Helper | None = None
        self.is_writing: Callable[[], bool] = lambda: False  # then the helper reads it all
        self._may_start = True  # once for each backlog
        self._is_ready = False
        self._own_share = 0.5
        self._wrapped: set[Source] = set()  # their lines continue each other across any cut

    def expect(self, unread: int) -> None:
        if not unread:
            self.close()
            self._may_start = True
        elif unread >= BACKLOG and self._may_start and _cores() > 1:
            from swallowtail.classify.helper import Helper

            self._may_start = False
            with self._or_alone():
                self.helper = Helper(self.config)

    def readers(self, source: Source) -> int:
        can_cut = not source.pattern and source not in self._wrapped
        return 2 if self._is_ready and can_cut else 1

    def close(self) -> None:
        if self.helper:
            self.helper.close()
        self.helper, self._is_ready = None, False

    def read(self, data: bytes, origin: Origin) -> Reading:
        if self.helper and not self._is_ready:
            with self._or_alone():
                self._is_ready = self.helper.is_ready()
        if self._is_ready and len(data) > _SMALLEST_SHARED:
            cut = self._cut(data, origin.source)
            if cut is not None and (reading := self._read_shared(data[:cut], data[cut:], origin)):
                return reading
        return super().read(data, origin)

    def _cut(self, data: bytes, source: Source) -> int | None:
        """Where the helper's part begins."""
        if self.is_writing():
            return 0
        if self.readers(source) == 1:
            return None
        return sieve.next_sure_start(data, int(len(data) * self._own_share))

    def _read_shared(self, ours: bytes, theirs: bytes, origin: Origin) -> Reading | None:
        if not ours:
            self._ask(theirs, origin)
            return self._answer()
        first_line = origin.first_line + line_numbers(ours, [len(ours)])[0]
        self._ask(theirs, dataclasses.replace(origin, first_line=first_line, rereading=False))
        try:
            reading = super().read(ours, origin)
        except BaseException:
            self.close()  # or its answer would be taken for that to the next question
            raise
        self._balance(self.helper is not None and self.helper.has_answered)
        if (rest := self._answer()) is None:
            return None
        if reading.is_wrapped or rest.is_wrapped:
            self._wrapped.add(origin.source)
            return None
        return reading.followed_by(rest)

    def _ask(self, data: bytes, origin: Origin) -> None:
        assert self.helper is not None
        with self._or_alone():
            self.helper.ask(data, origin)

    def _answer(self) -> Reading | None:
        if self.helper:
            with self._or_alone():
                reading, tags = self.helper.answer()
                if len(self.unregistered) + len(tags) < MAX_UNREGISTERED_TAGS:
                    self.unregistered |= tags
                    return reading
                self.close()  # only one process can say which tags are too many
        return None

    def _balance(self, helper_was_first: bool) -> None:
        share = self._own_share + (-_NUDGE if helper_was_first else _NUDGE)
        self._own_share = min(max(share, _LEAST_SHARE), 1 - _LEAST_SHARE)

    @contextmanager
    def _or_alone(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # domain: degrade-silently - the chunk is read here instead
            log.warning("helper_failed", error=repr(error))
            self.close()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
