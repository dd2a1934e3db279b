"""Forgets the OTLP senders that have gone for good, as replaced containers have."""

import re
from datetime import datetime, timedelta

from swallowtail.health.series import series_of
from swallowtail.model.container_paths import REMOVED
from swallowtail.model.containers import is_containers_feed
from swallowtail.model.reading import Ledger
from swallowtail.model.state import State

_PREFIX = "otlp:"
_TOTAL = f"{_PREFIX}*{REMOVED}"
_ADDRESS = re.compile(r"[\d.]+|[\da-f]*:[\da-f:.]+")
_A_WHILE = timedelta(days=1)
_LONG = timedelta(days=7)


def forget_gone_senders(state: State, now: datetime, *, is_full: bool) -> None:
    """Forget those that were replaced and, at the cap on sources, all that are long silent."""
    series = series_of(each for each in state.evidence if each.id.startswith(_PREFIX))
    for source in state.sources:
        silence = now - (source.last_write or source.first_seen)
        if not source.id.startswith(_PREFIX) or silence <= _A_WHILE:
            continue
        evidence = state.evidence.get(source.id)
        is_replaced = evidence is not None and series[source.id].is_replaced(evidence)
        # A sender that names no host is known by its address, which a pod's replacement changes.
        was_an_address = is_replaced and _ADDRESS.fullmatch(source.id.removeprefix(_PREFIX))
        is_long_gone = silence > _LONG and (is_replaced or is_full)
        if was_an_address or is_long_gone or is_containers_feed(source.id):
            _forget(state, source.id, now)


def _forget(state: State, feed: str, now: datetime) -> None:
    ledger = state.ledgers.get(feed)
    if ledger:
        total = state.ledgers.get(_TOTAL) or Ledger(id=_TOTAL, pattern=_TOTAL, deleted_at=now)
        total.take_counts(ledger)
        state.ledgers.put(total)
    for table in (state.sources, state.ledgers, state.evidence):
        table.remove(feed)
