"""Which issues a list or a count is of, and the SQL that shows them as users see them."""

from dataclasses import dataclass, replace
from datetime import datetime

from swallowtail.model.bars import HOUR, whole_hour
from swallowtail.model.issues import MAX_NAMES, IssueState
from swallowtail.store import range_counts
from swallowtail.store.event_filter import EventFilter
from swallowtail.store.merged_issues import with_survivors
from swallowtail.store.rows import Rows, as_json
from swallowtail.store.sql import AMONG, Sql, all_of

_LATELY = 48  # hours of the rollup that are read to tell which issues are rising
_FEWEST_RISING = 10  # failures
# The hours that count as recent, this one included, and how many times its usual rate an issue must
# fail in them. A day takes in every hour's traffic, so a smaller rise shows in it.
_RISES = ((2, 4), (24, 2))

# One row for each surviving issue, with its members' failures, and with only what lists sort by.
_WHOLE = """
SELECT own.id, own.title, own.tag, own.assignee, own.origin, own.opened_at, own.seen_at,
    own.regressed_at,
    coalesce(own.number, try_cast(replace(own.id, 'H', 'H0x')[2:] AS BIGINT), 0) AS number,
    if((own.mute ->> 'until')::TIMESTAMP <= ?, 'open', own.state) AS state,
    own.count + coalesce(members.count, 0) AS count,
    least(own.first_seen, members.first_seen) AS first_seen,
    greatest(own.last_seen, members.last_seen) AS last_seen
FROM issues own LEFT JOIN (
    SELECT merged_into, sum(count)::BIGINT AS count, min(first_seen) AS first_seen,
        max(last_seen) AS last_seen
    FROM issues WHERE merged_into IS NOT NULL GROUP BY merged_into
) members ON members.merged_into = own.id
WHERE own.merged_into IS NULL
"""
_ANY_PART = "id IN (SELECT coalesce(merged_into, id) FROM issues WHERE {})"
_HAS_TEXT = (
    "id = upper(?) OR list_contains(fingerprints, ?) OR contains(lower(concat_ws(' ', "
    "title, tag, error_type, origin ->> 'path', origin ->> 'function')), lower(?))"
)


@dataclass(frozen=True, kw_only=True)
class IssueFilter:
    """Selects the surviving issues that pass every test that is set."""

    ids: list[str] | None = None  # a merged issue's id selects its survivor
    without_numbers: list[int] | None = None  # as 7 is the number of I7
    states: tuple[IssueState, ...] = ()
    service: str | None = None
    environment: str | None = None
    host: str | None = None
    version: str | None = None
    tag: str | None = None
    fingerprint: str | None = None  # one that it holds, or that one of its failures has had
    assignee: str | None = None
    unassigned: bool = False
    unseen: bool = False
    regressed: bool = False
    rising: bool = False
    text: str | None = None  # in its title, tag or origin; or its whole id or fingerprint
    since: datetime | None = None  # it has failed in the range [since, until)
    until: datetime | None = None
    new_since: datetime | None = None  # its first failure was no earlier

    def selected(self, rows: Rows, now: datetime, *, with_rising: bool) -> Sql:
        """Return a query for these issues. `is_rising` reads the rollup, so it is optional."""
        if self.text:
            rows.describe_issues()
        issues = Sql(f"({_WHOLE})", [now])
        if with_rising or self.rising:
            issues = _with_rising(rows, issues, now)
        where = all_of(*self._own_tests(), *self._failure_tests(rows))
        return Sql(f"FROM {issues.text} WHERE {where.text}", [*issues.values, *where.values])

    def _own_tests(self) -> list[Sql]:
        candidates: dict[str, object] = {
            _ANY_PART.format(f"id {AMONG}"): None if self.ids is None else as_json(self.ids),
            "list_contains(?::VARCHAR[], state)": self.states or None,
            _ANY_PART.format("tag = ?"): self.tag,
            "lower(assignee) = lower(?)": self.assignee,
            "(assignee IS NULL) = ?": self.unassigned or None,
            "(seen_at IS NULL) = ?": self.unseen or None,
            "(regressed_at IS NOT NULL) = ?": self.regressed or None,
            "is_rising = ?": self.rising or None,
            "first_seen >= ?": self.new_since,
            "last_seen >= ?": self.since,
        }
        tests = [
            Sql(test, [value]) for test, value in candidates.items() if value not in (None, "")
        ]
        if self.without_numbers:
            numbers = "SELECT unnest(from_json(?, '[\"BIGINT\"]'))"
            tests.append(Sql(f"number NOT IN ({numbers})", [as_json(self.without_numbers)]))
        if self.text:
            tests.append(Sql(_ANY_PART.format(_HAS_TEXT), [self.text.strip()] * 3))
        if self.fingerprint:
            holds = (
                "list_contains(fingerprints, ?) "
                "OR id IN (SELECT issue FROM hourly WHERE fingerprint = ?) "
                "OR id IN (SELECT issue FROM events WHERE fingerprint = ?)"
            )
            tests.append(Sql(_ANY_PART.format(holds), [self.fingerprint] * 3))
        return tests

    def _failure_tests(self, rows: Rows) -> list[Sql]:
        """Return the test that one failure has had all of the service, host, time and the rest."""
        if not (self.host or self.version or self.until):
            listed = {"service": self.service, "environment": self.environment}
            tests = [_lists(column, value) for column, value in listed.items() if value]
            if len(tests) + bool(self.since) <= 1:
                return tests  # the issues' own rows can tell, which is far quicker
        failures = EventFilter(
            service=self.service,
            environment=self.environment,
            host=self.host,
            version=self.version,
            since=self.since,
            until=self.until,
            failure=True,
        )
        if not (self.since or self.until):
            # Merges are followed afterwards, for a few issues and not for each row of the rollup.
            where = replace(failures, failure=None).where("hour")
            hourly = range_counts.rollup(rows, failures, ["issue"])
            failed = f"id IN (SELECT issue FROM {hourly} WHERE {where.text} AND failures > 0)"
            return [Sql(_ANY_PART.format(failed), where.values)]
        counted, values = range_counts.subquery(rows, failures, ["issue"])
        return [Sql(f"id IN (SELECT issue FROM {counted} WHERE failures > 0)", values)]


def _lists(column: str, value: str) -> Sql:
    """Return the test that an issue has failed in a service or an environment."""
    with_full_list = f"SELECT id FROM issues WHERE len({column}s) >= {MAX_NAMES}"
    unlisted = f"SELECT issue FROM hourly WHERE {column} = ? AND issue IN ({with_full_list})"
    return Sql(_ANY_PART.format(f"list_contains({column}s, ?) OR id IN ({unlisted})"), [value] * 2)


def _with_rising(rows: Rows, issues: Sql, now: datetime) -> Sql:
    """Add the column `is_rising`: the issue has lately failed far more than is usual for it."""
    this_hour = whole_hour(now)
    sums = ["sum(failures) AS lately"]
    sums += [f"sum(if(age < {hours}, failures, 0)) AS last_{hours}" for hours, _ in _RISES]
    lately = EventFilter(since=this_hour - _LATELY * HOUR, until=this_hour + HOUR, failure=True)
    hourly = range_counts.rollup(rows, lately, ["issue"], each_hour=True)
    of_each = (
        f"(SELECT issue, {', '.join(sums)} FROM (SELECT issue, failures, "
        f"date_diff('hour', hour, ?) AS age FROM {hourly} WHERE hour > ? AND hour <= ?) "
        "GROUP BY issue)"
    )
    of_survivors = (
        f"SELECT issue, sum(COLUMNS(* EXCLUDE (issue)))::DOUBLE FROM {with_survivors(of_each)} "
        f"GROUP BY issue HAVING sum(lately) >= {_FEWEST_RISING}"
    )
    is_rising = " OR ".join(_rise(hours, factor) for hours, factor in _RISES)
    return Sql(
        f"(SELECT *, epoch(?::TIMESTAMP - first_seen) / 3600 AS hours_old, "
        f"if(lately IS NULL, false, {is_rising}) AS is_rising FROM {issues.text} "
        f"LEFT JOIN ({of_survivors}) ON issue = id)",
        [this_hour + HOUR, *issues.values, this_hour, this_hour - _LATELY * HOUR, this_hour],
    )


def _rise(hours: int, factor: int) -> str:
    """Return the test that an issue has failed `factor` times as much as usual in these hours."""
    recent = f"last_{hours}"
    before = f"(hours_old - {hours})"
    # Its whole life allows for a quiet weekend, and the last days for a rise that is old by now.
    in_its_life = f"(count - {recent}) / {before}"
    in_last_days = f"(lately - {recent}) / least({before}, {_LATELY - hours})"
    expected = f"greatest({in_its_life}, {in_last_days}, 0) * {hours}"
    # Among thousands of issues, some double by chance. Few get five deviations above.
    needed = f"greatest({_FEWEST_RISING}, {factor} * {expected}, {expected} + 5 * sqrt({expected}))"
    return f"CASE WHEN {before} >= {hours} THEN {recent} >= {needed} ELSE false END"
