"""What the store's queries need from the archive, in order to answer from it instead.

A query never runs on the archive itself. It names the events that it is about and the keys that it
reads, and gets a small table in a scratch store, shaped like the store's own. The methods here
return the names of such tables.
"""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Literal, Protocol

from swallowtail.model.answers.archive import Provenance

if TYPE_CHECKING:
    from swallowtail.store.event_filter import EventFilter
    from swallowtail.store.queries import ListPosition

Key = Literal["tag", "host", "service", "version", "feed", "environment", "issue"]


class ArchiveTables(Protocol):
    """Reduces the archive to tables that the store's queries can read."""

    @property
    def provenance(self) -> Provenance:
        """Where the answers so far have come from, and which files they had to leave out."""

    def counts(
        self,
        filter: "EventFilter",
        by: Collection[Key],
        cuts: Iterable[datetime] = (),
        *,
        each_hour: bool = False,
        subjects: Collection[str] | None = None,
    ) -> str:
        """Return the filter's counts, with the columns of `hourly`, and `records`.

        Of the keys, it has only `by` and those that the filter tests. No row spans a cut.
        `subjects` narrows it to the `failures` of some tags and untagged issues.
        """

    def events(
        self, filter: "EventFilter", limit: int, after: "ListPosition | None", *, oldest_first: bool
    ) -> str:
        """Return one page of events."""

    def latest_events(self, filter: "EventFilter") -> str:
        """Return the latest of each sort of failure or swallow, with the weight of them all."""

    def activity(self, since: datetime) -> str:
        """Return the hours in which each feed wrote, whether or not it gave an event."""

    def fill_specimens(self) -> None:
        """Fill the tables `specimens` and `damage`."""

    def issue_id(self, name: str) -> str:
        """Return the id of the issue that a user names, or raise an error that says why not."""

    def present_ids(self, ids: Collection[str]) -> dict[str, str]:
        """Return the issue that each of these ids, from an earlier answer, leads to now."""

    def describe_issues(self, ids: Collection[str] | None = None) -> None:
        """Fill in the titles, errors and places of these issues, or of all."""
