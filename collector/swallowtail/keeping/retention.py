"""Deletes the events that have outlived their domain's retention, a few thousand at a time."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from swallowtail.config import Config
from swallowtail.config.keeping import Lifetime
from swallowtail.errors import SwallowtailError
from swallowtail.keeping import places, progress
from swallowtail.store import ageing, outgoing
from swallowtail.store.ageing import Expiry
from swallowtail.store.database import Store
from swallowtail.store.queries import EventFilter
from swallowtail.store.rows import Rows

MAX_EVENTS = 20_000  # in one transaction, for which the pager has to wait


def expire(store: Store, config: Config, now: datetime) -> int:
    """One transaction's worth. Gives how many events were deleted."""
    due = expiries(config, now)
    if not due:
        return 0
    if config.settings.retention.domains and not config.registry.tags:
        # A lost registry would make every tag unregistered, and so shorten its life.
        raise SwallowtailError(
            "[retention.domains] is set, but the registry has no tags. Restore the registry, or "
            "remove that table"
        )
    with store.reader(deadline=None) as rows:
        through = _released_through(rows, config, now)
        for expiry in due:
            if ids := ageing.next_expired(rows, expiry, through, MAX_EVENTS):
                break
        else:
            return 0
    with store.transaction() as tx:
        return ageing.delete_expired(tx, expiry, ids)


def expiries(config: Config, now: datetime) -> list[Expiry]:
    """Return a description of each set of events that has outlived its retention."""
    return [
        Expiry(filter, now - lifetime)
        for filter, lifetime in _lifetimes(config)
        if isinstance(lifetime, timedelta)
    ]


def _lifetimes(config: Config) -> Iterator[tuple[EventFilter, Lifetime]]:
    """Each event is in exactly one of these."""
    retention, registry = config.settings.retention, config.registry
    chosen = {registry.domain_named(name): each for name, each in retention.domains.items()}
    for domain in registry.all_domains:
        if tags := registry.tags_in(domain):
            yield EventFilter(among=tags), chosen.get(domain, retention.default)
    unregistered = EventFilter(tagged=True, not_among=list(registry.tags))
    yield unregistered, retention.unregistered or retention.default
    yield EventFilter(tagged=False), retention.untagged or retention.default


def _released_through(rows: Rows, config: Config, now: datetime) -> int:
    """The id up to which nothing else still needs the events."""
    limits = [ageing.settled_through(rows, now)]
    if archive := config.settings.archive:
        state = progress.decode(ageing.mark(rows, progress.MARK))
        limits.append(
            state.through if state and state.place == places.name_of(config, archive) else 0
        )
    if config.settings.forward:
        limits.append(outgoing.forwarded_through(rows))
    return min(limits)
