"""Masks what is stored already, in place, so that nothing which reads the store can show it."""

from functools import lru_cache
from typing import Any, NamedTuple

from swallowtail.classify.redaction import Redactor
from swallowtail.classify.remasking import Remasker
from swallowtail.config import Config
from swallowtail.config.sources import Redaction
from swallowtail.store import rewriting
from swallowtail.store.database import Store

_EVENTS_AT_ONCE = 2000
_LONGEST_REMEMBERED = 20_000  # characters
# The columns and keys that hold words from logs. A user's pattern, such as one for four digits,
# is kept away from the others, which hold times, ids and states.
_FROM_LOGS = {
    *("database", "details", "entity", "error", "failed_as", "host", "hosts", "memo"),
    *("open_events", "sample", "service", "services", "subject", "summary", "tag", "tags", "text"),
    *("causes", "entities", "title", "traceback", "unheard_hosts", "version"),
}


class Masked(NamedTuple):
    events: int
    other_rows: int


class StoredMasker:
    def __init__(self, config: Config) -> None:
        self._remasker = Remasker(config)
        self._built_in = Redactor(Redaction())
        # A user's pattern has no hint, so with one every value is looked at.
        has_patterns = bool(config.settings.redaction.patterns)
        self._hints = None if has_patterns else self._remasker.redactor.hints

    def store(self, store: Store) -> Masked:
        """It works in short transactions, and can be run again after a crash."""
        ids = sorted(self._events_with_secrets(store))
        for start in range(0, len(ids), _EVENTS_AT_ONCE):
            with store.transaction() as tx:
                some = ids[start : start + _EVENTS_AT_ONCE]
                rewriting.rewrite_events(tx, some, self._remasker.event)
        with store.transaction() as tx:
            other_rows = rewriting.rewrite_other_tables(tx.rows, self._hints, self._column)
            rewriting.note_masked(tx.rows)
            store.forget_state()
        return Masked(len(ids), other_rows)

    def value(self, name: str, value: Any) -> Any:
        """Mask the texts in a decoded value of Swallowtail's own, such as a notice."""
        if isinstance(value, list):
            return [self.value(name, member) for member in value]
        if isinstance(value, dict):
            return {self._built_in.text(key): self.value(key, each) for key, each in value.items()}
        if not isinstance(value, str):
            return value
        return self._remasker.text(value) if name in _FROM_LOGS else self._built_in.text(value)

    def _column(self, name: str, value: Any) -> Any:
        # The id of a run holds its entity, and that of a window its group, after a space.
        if name == "id" and " " in value:
            owner, _, rest = value.partition(" ")
            return f"{owner} {self._remasker.text(rest)}"
        return value if name == "id" else self.value(name, value)

    def _events_with_secrets(self, store: Store) -> set[int]:
        ids = set()
        with store.reader(deadline=None) as rows:
            for column in rewriting.EVENT_COLUMNS:
                mask = self._remasker.json if column == "fields" else self._remasker.text
                remembering = lru_cache(maxsize=2048)(mask)
                for id, text in rewriting.event_texts(rows, column, self._hints):
                    masked = remembering(text) if len(text) < _LONGEST_REMEMBERED else mask(text)
                    if masked != text:
                        ids.add(id)
        return ids
