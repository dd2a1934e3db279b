"""The issues that are in use. The others stay in the store until they are asked for."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from functools import cached_property
from itertools import filterfalse
from typing import NamedTuple, Protocol

from msgspec import msgpack
from msgspec.structs import astuple, replace

from swallowtail.model.events import Event
from swallowtail.model.issues import Issue, IssueCounters, IssueEntry
from swallowtail.model.requests import RequestRecord
from swallowtail.model.tracked_table import TrackedTable


class Holding(NamedTuple):
    """How many issues one service has opened."""

    service: str
    issues: int
    with_app_frame: int


class SavedCrashes(Protocol):
    """The stored failures, as far as one that arrives may be of the same crash."""

    def crashes_between(self, since: datetime, until: datetime) -> list[RequestRecord]: ...

    def responses_between(self, since: datetime, until: datetime) -> list[RequestRecord]:
        """Return the responses that are counted, for lack of a crash of their own."""

    def crashes_received(
        self, since: datetime, *, only_unstamped: bool, unanswered_in: Collection[str]
    ) -> list[RequestRecord]:
        """Return the crashes that one of these sources has no response to."""

    def responses_received(self, since: datetime, *, only_unstamped: bool) -> list[RequestRecord]:
        """Return the responses that are counted, and that have arrived since a time."""

    def answers(self, crashes: Collection[int]) -> set[tuple[int, str, str]]:
        """Return the crash's id, the host and the source of at least these crashes' responses."""

    def echoes(self, events: Collection[int]) -> list[int]:
        """Return the ids of the records that these events count for."""

    def origins_by_source(self, since: datetime, until: datetime) -> tuple[set[str], set[str]]:
        """Return the origins of the failures that spans have recorded, and those of the rest."""

    def raised_at(self, origins: Collection[str], since: datetime, until: datetime) -> list[Event]:
        """Return the failures that have these origins, and that stand for at most one each."""

    def failures(self, issues: Collection[str], since: datetime, until: datetime) -> list[Event]:
        """Return these issues' failures between two times, but for the responses."""


class SavedIssues(Protocol):
    """The issues in the store. Changes that are still in memory are not among them."""

    @property
    def crashes(self) -> SavedCrashes: ...

    def load(self, ids: Collection[str]) -> list[Issue]: ...

    def ids(self) -> set[str]: ...

    def owners(self, column: str) -> dict[str, str]:
        """Return the id of the issue that holds each of the `fingerprints`, or of the `heads`."""

    def slots(self) -> list[tuple[str, str]]:
        """Return each of every issue's `slots`, with the issue's id. The oldest come first."""

    def merges(self) -> dict[str, str]:
        """Return the id that each merged issue is merged into."""

    def holdings(self) -> list[Holding]: ...

    def versions(self, services: Collection[str]) -> dict[str, list[str]]:
        """Return the versions that each service has been seen to run, if it has any."""

    def arrivals(self, host: str, source: str) -> list[tuple[datetime, datetime]]:
        """Return when a log's last events arrived, the latest first, each with its newest stamp."""

    def busiest_hour(self, id: str, since: datetime) -> int:
        """Return the most failures that an issue and its members have had in one hour."""


class _Owners(NamedTuple):
    """The id of the issue that holds each fingerprint, and each head."""

    of_fingerprints: dict[str, str]
    of_heads: dict[str, str]


class IssueTable(TrackedTable[Issue]):
    """Looks issues up, in memory or else in the store. Iterating gives only those in memory.

    Nothing is loaded before it is needed, so a tick or a command pays for no issue but its own.
    """

    next_entry: Callable[[], int]  # the state gives it

    def __init__(self, saved: SavedIssues | None = None) -> None:
        super().__init__()
        self.entries: list[IssueEntry] = []  # new lines of timelines
        self._saved = saved
        self._loaded_owners: _Owners | None = None
        self._as_saved: dict[str, bytes] = {}  # by id, what the store has beside the counters

    @property
    def saved(self) -> SavedIssues:
        """Return the store's side. A state that is not from a store has none."""
        assert self._saved is not None
        return self._saved

    def get(self, id: str | None) -> Issue | None:
        if id is None:
            return None
        if id not in self.rows:
            self.preload([id])
        return self.rows.get(id)

    def is_taken(self, id: str) -> bool:
        """Return whether an issue has this id. It costs no query if none ever had."""
        return (id in self.rows or id in self._saved_ids) and self.get(id) is not None

    @cached_property
    def _saved_ids(self) -> set[str]:
        return self._saved.ids() if self._saved else set()

    def preload(self, ids: Iterable[str]) -> list[Issue]:
        """Return those of these issues that exist. One query brings all that are not in memory."""
        wanted = dict.fromkeys(ids)
        absent = [id for id in wanted if id not in self.rows and id not in self.removed]
        if absent and self._saved:
            for issue in self._saved.load(absent):
                self.rows[issue.id] = issue
                self._as_saved[issue.id] = _without_counters(issue)
        return [self.rows[id] for id in wanted if id in self.rows]

    def put(self, row: Issue) -> Issue:
        if self._loaded_owners:
            _file(self._loaded_owners, row)
        return super().put(row)

    def put_counters(self, issue: Issue) -> None:
        """Do as `put` does, but sooner, for an issue whose fingerprints and heads are as before."""
        self.changed[issue.id] = issue

    def remove(self, id: str) -> None:
        """Delete the issue, and its timeline."""
        issue = self.get(id)
        if issue:
            self.release(issue, [*issue.fingerprints, *issue.heads])
            super().remove(id)
            self._as_saved.pop(id, None)

    def take_counters(self) -> list[IssueCounters]:
        """Take out of `changed` the issues that have only failed again, and return their counters.

        Those are far quicker to save. The caller must save both them and what is left.
        """
        counters = []
        for id, issue in list(self.changed.items()):
            rest = _without_counters(issue)
            if rest != self._as_saved.get(id):
                self._as_saved[id] = rest
                continue
            del self.changed[id]
            counters.append(
                IssueCounters(
                    id, issue.count, issue.first_seen, issue.last_seen, issue.last_arrival
                )
            )
        return counters

    def reload(self) -> None:
        """Drop all that is in memory, for a caller that has saved it and then run SQL on it."""
        self.rows.clear()
        self._as_saved.clear()
        self._loaded_owners = None
        vars(self).pop("_members", None)
        vars(self).pop("_saved_ids", None)

    def note(
        self, issue: Issue, now: datetime, kind: str, text: str, by: str | None = None
    ) -> None:
        """Add a line to the issue's timeline, and save the issue."""
        entry = IssueEntry(
            id=self.next_entry(), issue=issue.id, time=now, kind=kind, text=text, by=by
        )
        self.entries.append(entry)
        self.put(issue)

    # Fingerprints

    def id_of(self, fingerprint: str) -> str | None:
        """Return the id of the issue that holds the fingerprint, without loading that issue."""
        return self._owners().of_fingerprints.get(fingerprint)

    def fingerprints(self) -> set[str]:
        return set(self._owners().of_fingerprints)

    def heads(self) -> set[str]:
        return set(self._owners().of_heads)

    def unknown(self, fingerprints: Iterable[str]) -> list[str]:
        """Return those that no issue holds, either as its own or as a head."""
        owners = self._owners()
        unowned = filterfalse(owners.of_fingerprints.__contains__, fingerprints)
        return [each for each in unowned if each not in owners.of_heads]

    def by_fingerprint(self, fingerprint: str) -> Issue | None:
        """Return the issue that holds the fingerprint. It may be a merged one."""
        return self.get(self.id_of(fingerprint))

    def by_head(self, fingerprint: str) -> Issue | None:
        """Return the issue that a record with this fingerprint last grew into."""
        return self.get(self._owners().of_heads.get(fingerprint))

    def release(self, issue: Issue, fingerprints: Collection[str]) -> None:
        """Take these out of the issue's fingerprints and heads."""
        for owners in self._owners():
            for fingerprint in fingerprints:
                if owners.get(fingerprint) == issue.id:
                    del owners[fingerprint]
        issue.fingerprints = [each for each in issue.fingerprints if each not in fingerprints]
        issue.heads = [each for each in issue.heads if each not in fingerprints]
        self.put(issue)

    def _owners(self) -> _Owners:
        if self._loaded_owners is None:
            owners = _Owners({}, {})
            if self._saved:
                owners = _Owners(self._saved.owners("fingerprints"), self._saved.owners("heads"))
            for issue in self.changed.values():
                _file(owners, issue)
            self._loaded_owners = owners
        return self._loaded_owners

    # Merges

    def survivor(self, issue: Issue) -> Issue:
        """Return the issue that speaks for this one, which is itself unless it is merged."""
        return self.get(issue.merged_into) or issue

    def members(self, issue: Issue) -> list[Issue]:
        """Return the issues that are merged into this one, the oldest first."""
        if issue.id not in self._members:
            return []
        return self.preload(sorted(self._members[issue.id], key=lambda id: (len(id), id)))

    def set_survivor(self, issue: Issue, survivor: Issue | None) -> None:
        """Merge the issue into another or, with None, make it stand alone."""
        if issue.merged_into:
            self._members[issue.merged_into].discard(issue.id)
        issue.merged_into = None
        if survivor:
            self._members[survivor.id].add(issue.id)
            issue.merged_into = survivor.id
        self.put(issue)

    def whole(self, issue: Issue) -> Issue:
        """Return the issue's survivor with its members' failures added. Do not change or put it."""
        survivor = self.survivor(issue)
        return combined(survivor, self.members(survivor))

    @cached_property
    def _members(self) -> defaultdict[str, set[str]]:
        members = defaultdict(set)
        if self._saved:
            for id, survivor in self._saved.merges().items():
                members[survivor].add(id)
        return members


def combined(survivor: Issue, members: list[Issue]) -> Issue:
    """Return an issue as users see it: with the failures of those that are merged into it."""
    if not members:
        return survivor
    parts = [survivor, *members]
    return replace(
        survivor,
        count=sum(part.count for part in parts),
        first_seen=min(part.first_seen for part in parts),
        last_seen=max(part.last_seen for part in parts),
        is_mere_warning=all(part.is_mere_warning for part in parts),
        fingerprints=_distinct(part.fingerprints for part in parts),
        services=_distinct(part.services for part in parts),
        environments=_distinct(part.environments for part in parts),
    )


def _without_counters(issue: Issue) -> bytes:
    """Return all of an issue but its `IssueCounters`, in a form that does not change with it."""
    blank = issue.opened_at
    rest = replace(issue, count=0, first_seen=blank, last_seen=blank, last_arrival=None)
    return msgpack.encode(astuple(rest))


def _distinct(lists: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(each for values in lists for each in values))


def _file(owners: _Owners, issue: Issue) -> None:
    for fingerprint in issue.fingerprints:
        owners.of_fingerprints[fingerprint] = issue.id
    for head in issue.heads:
        owners.of_heads[head] = issue.id
