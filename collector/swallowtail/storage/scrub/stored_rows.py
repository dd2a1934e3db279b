"""Mask what is stored already, in place, so that nothing which reads the store can show it."""

from functools import lru_cache, partial
from typing import Any, NamedTuple

from swallowtail.classify.event_masking import EventMasker
from swallowtail.config import Config
from swallowtail.model.events import MASKED_FIELDS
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
    *("environment", "environments", "error_type", "quiet_environments"),
    *("release", "request", "trace_id"),
    *("namespace", "pod", "container", "node"),
    *("places", "tipping_hosts"),  # of what a pair compares
    *("function", "path"),  # of an origin
}


class MaskedCounts(NamedTuple):
    """Say how many rows held a secret."""

    events: int
    other_rows: int


class StoredMasker:
    """Mask a store's rows, and other values that Swallowtail has written."""

    def __init__(self, config: Config) -> None:
        self._masker = EventMasker(config)
        self._built_in = EventMasker(Config()).redactor  # without the user's settings
        self._hints: rewriting.Hints = self._masker.redactor.hints
        if config.settings.redaction.patterns:
            self._hints = None  # a user's pattern has no hint, so every value is looked at

    def store(self, store: Store) -> MaskedCounts:
        """Mask every table. It works in short transactions, and can be run again after a crash."""
        ids = sorted(self._events_with_secrets(store))
        for start in range(0, len(ids), _EVENTS_AT_ONCE):
            with store.transaction() as tx:
                some = ids[start : start + _EVENTS_AT_ONCE]
                rewriting.rewrite_events(tx, some, self._masker.event)
        with store.transaction() as tx:
            other_rows = rewriting.rewrite_other_tables(tx.rows, self._hints, self._column)
            store.forget_state()
        return MaskedCounts(events=len(ids), other_rows=other_rows)

    def value(self, name: str, value: Any) -> Any:
        """Mask the texts in a decoded value of Swallowtail's own, such as a notice."""
        if isinstance(value, list):
            return [self.value(name, member) for member in value]
        if name == "versions" and value:  # those of a resolution, by the name of their service
            return {self._masker.text(key): self.value("version", value[key]) for key in value}
        if isinstance(value, dict):
            return {self._built_in.text(key): self.value(key, each) for key, each in value.items()}
        if not isinstance(value, str):
            return value
        if name in _FROM_LOGS:
            return self._masker.text(value)
        return self._built_in.text(value)

    def _column(self, name: str, value: Any) -> Any:
        if name != "id":
            return self.value(name, value)
        # The id of a run holds its entity, and that of a window its group, after a space.
        if " " not in value:
            return value
        owner, _, rest = value.partition(" ")
        return f"{owner} {self._masker.text(rest)}"

    def _events_with_secrets(self, store: Store) -> set[int]:
        ids = set()
        with store.reader(deadline=None) as rows:
            for column in MASKED_FIELDS:
                mask = partial(self._masker.field, column)
                remembering = lru_cache(maxsize=2048)(mask)
                for id, text in rewriting.event_texts(rows, column, self._hints):
                    masked = remembering(text) if len(text) < _LONGEST_REMEMBERED else mask(text)
                    if masked != text:
                        ids.add(id)
        return ids
