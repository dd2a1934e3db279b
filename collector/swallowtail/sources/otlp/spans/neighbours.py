"""Finds the few occurrences that a mention may be of, in a trace that may have thousands."""

from bisect import bisect, insort
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from operator import itemgetter
from typing import Generic, TypeVar

from swallowtail.sources.otlp.spans.mentions import Mention

T = TypeVar("T")
_NEAR_IN_TIME = 16  # on each side
_NEAR_IN_TRACE = 8  # for each span
_time = itemgetter(0)


class Neighbours(Generic[T]):
    """One trace's occurrences, by where and when they were mentioned."""

    def __init__(self) -> None:
        self._by_error: dict[int, list[tuple[int, T]]] = defaultdict(list)  # in order of time
        # Those that only spans, or only logs, have mentioned. They may wait far from their time.
        self._lone: dict[tuple[int, bool], list[tuple[int, T]]] = defaultdict(list)
        self._first: dict[T, Mention] = {}
        self._in_span: dict[str, list[T]] = defaultdict(list)
        self._below_span: dict[str, list[T]] = defaultdict(list)

    def add(self, mention: Mention, occurrence: T) -> None:
        for error in mention.thrown:
            insort(self._by_error[error.name], (mention.place.time, occurrence), key=_time)
        self._note_if_lone(mention, occurrence)
        self._in_span[mention.place.span_id].append(occurrence)
        for id in _spans_around(mention):
            self._below_span[id].append(occurrence)

    def below(self, span_id: str) -> list[T]:
        """Return those that were mentioned in a span inside this one."""
        return list(dict.fromkeys(self._below_span.get(span_id, ())))

    def near(self, mention: Mention) -> list[T]:
        """Return those that lie on the mention's path, or have its error at about its time."""
        return list(dict.fromkeys(self._near(mention)))

    def _note_if_lone(self, mention: Mention, occurrence: T) -> None:
        is_new = occurrence not in self._first
        first = self._first.setdefault(occurrence, mention)
        lone = self._lone[first.thrown[0].name, _is_log(first)]
        entry = (first.place.time, occurrence)
        if is_new:
            insort(lone, entry, key=_time)
        elif _is_log(mention) != _is_log(first):
            with suppress(ValueError):  # domain: info - an earlier mention has taken it out
                lone.remove(entry)

    def _near(self, mention: Mention) -> Iterator[T]:
        for error in mention.thrown:
            yield from _around(self._by_error[error.name], mention.place.time)
            yield from _around(self._lone[error.name, not _is_log(mention)], mention.place.time)
        own = mention.place.span_id
        yield from self._below_span.get(own, [])[-_NEAR_IN_TRACE:]
        for id in (own, *_spans_around(mention)):
            yield from self._in_span.get(id, [])[-_NEAR_IN_TRACE:]


def _around(entries: list[tuple[int, T]], time: int) -> list[T]:
    middle = bisect(entries, time, key=_time)
    return [each for _, each in entries[max(middle - _NEAR_IN_TIME, 0) : middle + _NEAR_IN_TIME]]


def _is_log(mention: Mention) -> bool:
    return mention.place.extent is None


def _spans_around(mention: Mention) -> list[str]:
    extent = mention.place.extent
    return sorted(extent.lineage.ids()) if extent else []
