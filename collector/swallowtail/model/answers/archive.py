"""Says where an answer from the archive came from, how fresh it is, and what it lacks."""

from datetime import datetime

from msgspec import Struct


class Regression(Struct, frozen=True, kw_only=True):
    """One of a store's issues that has come back since it was resolved. Cards store these."""

    issue: str  # the store's own id
    resolved_at: datetime
    regressed_at: datetime
    versions: dict[str, list[str]] | None = None  # by service, those that were known to have it


class ArchivedStore(Struct, frozen=True, kw_only=True):
    """One store that has written to the archive."""

    store: str
    collector: str | None  # its host and data folder; an earlier release does not say
    pair: str | None  # the same for all the stores whose events are counted once
    fresh_as_of: datetime  # what it received before this is in the archive
    is_replaced: bool = False  # its collector goes on under another name, so it gets no fresher
    regressions: list[Regression] = []


class Provenance(Struct, frozen=True, kw_only=True):
    """What stands behind the answers that one opening of the archive has given so far."""

    engine: str  # "DuckDB", or "Spark at sc://host:port"
    stores: list[ArchivedStore]
    damaged: list[str]  # files that could not be read; with any, the answers are incomplete
    version: str  # changes when the events do
