"""The queries by which `report` tells issues apart."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from swallowtail.model.answers.comparison import IssueNovelty
from swallowtail.model.issues import IssueState
from swallowtail.store import issue_news, range_counts
from swallowtail.store.event_filter import EventFilter
from swallowtail.store.rows import Rows, as_json
from swallowtail.store.sql import AMONG

# The tag of each surviving issue that has one. Its untagged failures count under that tag.
ISSUE_TAGS = f"""(
    SELECT coalesce(merged_into, id) AS issue, {issue_news.TAG_OF_PARTS} AS issue_tag
    FROM issues WHERE tag IS NOT NULL GROUP BY 1
)"""


class FailingIssue(NamedTuple):
    """One issue's failures under one key. It is small, since there is one for every issue."""

    key: str
    id: str
    failures: int
    state: IssueState
    news: IssueNovelty
    is_mere_warning: bool = False
    is_fresh: bool = False  # it has failed in the last day


def failing(rows: Rows, filter: EventFilter, now: datetime) -> list[FailingIssue]:
    """Return the issues that have failed in a period, the commonest first."""
    counted, values = range_counts.subquery(rows, filter, ["tag", "issue"])
    if rows.archive:
        ids = rows.tuples(f"SELECT DISTINCT issue FROM {counted} WHERE failures > 0", *values)
        rows.describe_issues([id for (id,) in ids])
    news = issue_news.of_period(rows, filter, None, now)
    sql = f"""
        SELECT key, id, own.failures, state, news, is_mere_warning, is_fresh FROM (
            SELECT coalesce(tag, issue_tag, issue) AS key, issue AS id,
                sum(failures)::BIGINT AS failures, max(last_seen) >= ? - INTERVAL 1 DAY AS is_fresh
            FROM {counted} LEFT JOIN {ISSUE_TAGS} USING (issue) WHERE failures > 0 GROUP BY ALL
        ) own JOIN ({news.text}) USING (id) ORDER BY own.failures DESC, length(id), id, key
    """
    return list(map(FailingIssue._make, rows.tuples(sql, now, *values, *news.values)))


def by_environment(
    rows: Rows, filter: EventFilter, ids: Collection[str]
) -> dict[tuple[str, str], dict[str, int]]:
    """Return, by key and issue, the failures in each named environment, most first."""
    counted, values = range_counts.subquery(rows, filter, ["tag", "issue", "environment"])
    sql = f"""
        SELECT coalesce(tag, issue_tag, issue) AS key, issue, environment, sum(failures) AS total
        FROM {counted} LEFT JOIN {ISSUE_TAGS} USING (issue)
        WHERE failures > 0 AND environment IS NOT NULL AND issue {AMONG}
        GROUP BY ALL ORDER BY total DESC, environment
    """
    found: dict[tuple[str, str], dict[str, int]] = {}
    for key, id, environment, failures in rows.tuples(sql, *values, as_json(list(ids))):
        found.setdefault((key, id), {})[environment] = failures
    return found


def moved_keys(rows: Rows, fingerprints: Collection[str]) -> dict[str, str]:
    """Return the key of each merged or tagged issue, and of each of these fingerprints."""
    sql = f"""
        WITH keys AS (
            SELECT id, coalesce(issue_tag, merged_into, id) AS key
            FROM issues LEFT JOIN {ISSUE_TAGS} ON issue = coalesce(merged_into, id)
        )
        SELECT id, key FROM keys WHERE id <> key
        UNION ALL
        SELECT fingerprint, arg_max(key, last_seen) FROM hourly JOIN keys ON issue = id
        WHERE fingerprint {AMONG} GROUP BY fingerprint
    """
    keys = dict(rows.tuples(sql, as_json(list(fingerprints))))
    if rows.archive:  # an issue's id changes there when it proves to be one with an older issue
        present = rows.archive.present_ids(fingerprints)
        keys |= {former: keys.get(id, id) for former, id in present.items()}
    return keys
