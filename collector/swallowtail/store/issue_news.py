"""Says which issues are new or regressed in a period or a release, for `report` and `compare`.

It reads the rollup, so an issue is not new just because its earlier events have expired.
"""

from dataclasses import replace
from datetime import datetime

from swallowtail.model.answers.archive import Regression
from swallowtail.store import range_counts
from swallowtail.store.archive_tables import Key
from swallowtail.store.event_filter import EventFilter
from swallowtail.store.merged_issues import with_survivors
from swallowtail.store.rows import Rows, as_json
from swallowtail.store.sql import AMONG, Sql, all_of, joined

# A record with no version, such as an uncaught crash, is of the release that its service last named
# on its host. One with no environment may take that from any environment.
_WITH_RELEASES = """(
SELECT failed.* REPLACE (coalesce(failed.version, named.version) AS version),
    failed.first_seen AS time
FROM (
    FROM {versioned} WHERE failures > 0 AND version IS NOT NULL UNION ALL
    FROM {unversioned} WHERE failures > 0 AND version IS NULL
) failed ASOF LEFT JOIN (
    SELECT host, service, version, unnest([coalesce(environment, ''), '']) AS place,
        min(first_seen) AS first_seen
    FROM {named} WHERE version IS NOT NULL GROUP BY host, service, version, environment, hour
) named ON failed.host = named.host AND failed.service = named.service
    AND coalesce(failed.environment, '') = named.place AND failed.first_seen >= named.first_seen
)"""
_NEWS = """
SELECT issue AS id, title, tag, error_type, origin, assignee, link, failures, first_seen,
    environments, is_mere_warning,
    if((mute ->> 'until')::TIMESTAMP <= ?, 'open', state) AS state,
    state = 'resolved' AND (resolution ->> 'versions') IS NOT NULL AS awaits_release,
    CASE
        WHEN is_overflow THEN 'overflow'
        WHEN NOT (in_baseline OR is_old OR predates_upgrade) THEN 'new'
        WHEN is_back AND NOT was_back THEN 'regressed'
        WHEN NOT in_baseline THEN 'old'
    END AS news
FROM (
    SELECT issue, sum(failures) FILTER (side = 'candidate')::BIGINT AS failures,
        min(time) AS first_seen,
        list_sort(list_distinct(list(DISTINCT environment) FILTER (side = 'candidate')))
            AS environments,
        bool_or(side = 'baseline') AS in_baseline,
        min(time) < min(time) FILTER (side = 'candidate') AS is_old,
        bool_or(side = 'candidate' AND outlives_fix) AS is_back,
        bool_or(side = 'earlier' AND outlives_fix) AS was_back
    FROM (
        SELECT *, coalesce(last_seen >= fixed_at, false)
            AND NOT coalesce(list_contains(unfixed, version), false) AS outlives_fix
        FROM ({sides}) LEFT JOIN (
            SELECT id AS issue, date_trunc('second', (resolution ->> 'at')::TIMESTAMP) AS fixed_at,
                json_extract_string(resolution, '$.versions.*[*]') AS unfixed
            FROM issues WHERE regressed_at IS NOT NULL
        ) USING (issue)
    ) GROUP BY issue HAVING bool_or(side = 'candidate')
) JOIN (
    SELECT id AS issue, title, error_type, origin, assignee, link, state, mute, resolution,
        is_overflow
    FROM issues
) USING (issue) JOIN (
    SELECT coalesce(merged_into, id) AS issue, {tag} AS tag,
        bool_and(is_mere_warning) AS is_mere_warning,
        bool_or(coalesce(is_remnant, false) OR counted_from IS NOT NULL) AS predates_upgrade
    FROM issues GROUP BY 1
) USING (issue)
"""
# Over the parts of a merged issue: the survivor's tag, or else a member's.
TAG_OF_PARTS = "arg_min(tag, (merged_into IS NOT NULL, id))"


def regressions(rows: Rows) -> list[Regression]:
    """Return the issues that have come back, and have not been resolved again."""
    return rows.load(
        Regression,
        "SELECT id AS issue, (resolution ->> 'at')::TIMESTAMP AS resolved_at, regressed_at, "
        "resolution -> 'versions' AS versions FROM issues "
        "WHERE regressed_at IS NOT NULL AND (resolution ->> 'at') IS NOT NULL ORDER BY id",
    )


def of_period(
    rows: Rows, candidate: EventFilter, baseline: EventFilter | None, now: datetime
) -> Sql:
    """Return a query with a row for each issue that failed in a period, and its `news`."""
    ends = [candidate.since, baseline.until if baseline else None]
    earlier = EventFilter(service=candidate.service, until=min(filter(None, ends)))
    pasts = {"earlier": earlier}
    if baseline:
        pasts["baseline"] = replace(baseline, host=None, environment=None)
    keys: list[Key] = ["issue", "version", "environment"]
    sides = [_side("candidate", range_counts.subquery(rows, candidate, keys))]
    for name, past in pasts.items():
        counted = range_counts.subquery(rows, past, keys)
        sides.append(_side(name, counted, _may_be_in(candidate.environment)))
    return _news(sides, now)


def of_release(
    rows: Rows, candidate: EventFilter, baseline: str | None, newer: list[str], now: datetime
) -> Sql:
    """Return the same for a release. `newer` is it, and the others that followed the baseline."""
    counted = Sql(with_survivors(_with_releases(rows, candidate.service)), [])
    scope = all_of(
        EventFilter(service=candidate.service).where(), _may_be_in(candidate.environment)
    )
    is_earlier = Sql(f"(version IS NULL OR NOT version {AMONG})", [as_json(newer)])
    sides = [
        _side("candidate", counted, candidate.where()),
        _side("baseline", counted, scope, Sql("version = ?", [baseline])),
        _side("earlier", counted, scope, is_earlier),
    ]
    return _news(sides, now)


def _with_releases(rows: Rows, service: str | None) -> str:
    """Return the rollup's failures, each with its release."""
    keys: list[Key] = ["host", "service", "version", "environment"]
    named = EventFilter(service=service, versioned=True)
    versioned = replace(named, failure=True)
    unversioned = replace(versioned, versioned=False)
    return _WITH_RELEASES.format(
        versioned=range_counts.rollup(rows, versioned, [*keys, "issue"]),
        unversioned=range_counts.rollup(rows, unversioned, [*keys, "issue"], each_hour=True),
        named=range_counts.rollup(rows, named, keys, each_hour=True),
    )


def _may_be_in(environment: str | None) -> Sql:
    """Return the test for an environment's past, which may be from before its events named it."""
    if not environment:
        return all_of()
    return Sql("(environment = ? OR environment IS NULL)", [environment])


def _side(name: str, counted: Sql, *tests: Sql) -> Sql:
    where = all_of(Sql("failures > 0", []), *tests)
    return Sql(
        f"SELECT '{name}' AS side, issue, time, last_seen, failures, version, environment "
        f"FROM {counted.text} WHERE {where.text}",
        [*counted.values, *where.values],
    )


def _news(sides: list[Sql], now: datetime) -> Sql:
    union = joined(" UNION ALL ", sides)
    return Sql(_NEWS.format(sides=union.text, tag=TAG_OF_PARTS), [now, *union.values])
