"""The dashboard's queries that sum up failures by tag or by issue."""

from collections.abc import Collection

from swallowtail.model.answers.failures import FailureExample, IssueSummary, UnclaimedTag
from swallowtail.store import range_counts
from swallowtail.store.event_filter import EventFilter
from swallowtail.store.rows import Rows
from swallowtail.store.sql import placeholders


def top_issues(rows: Rows, filter: EventFilter, limit: int) -> list[IssueSummary]:
    """Return the issues that failed most among the events that the filter selects."""
    counted, values = range_counts.subquery(rows, filter, ["issue"])
    if rows.archive:
        sql = f"SELECT issue FROM {counted} GROUP BY issue ORDER BY sum(failures) DESC, issue"
        rows.describe_issues([id for (id,) in rows.tuples(f"{sql} LIMIT {limit:d}", *values)])
    return rows.load(
        IssueSummary,
        f"""
        SELECT id, title, summed.failures, summed.last_failure, count(*) OVER () AS out_of FROM (
            SELECT issue AS id, sum(failures)::BIGINT AS failures, max(last_failure) AS last_failure
            FROM {counted} WHERE failures > 0 GROUP BY issue
        ) AS summed JOIN issues USING (id) ORDER BY summed.failures DESC, id LIMIT {limit:d}
        """,
        *values,
    )


def untagged_issues(rows: Rows, claimed: Collection[str], limit: int) -> list[IssueSummary]:
    """Return the issues with no tag that have failed most, and have no `claimed` fingerprint."""
    return rows.load(
        IssueSummary,
        f"""
        SELECT id, title, failures, last_failure, count(*) OVER () AS out_of FROM (
            SELECT coalesce(merged_into, id) AS id, sum(count)::BIGINT AS failures,
                max(last_seen) AS last_failure
            FROM issues GROUP BY 1
        ) JOIN issues USING (id)
        WHERE tag IS NULL AND NOT is_overflow AND NOT is_remnant
            AND NOT list_has_any(fingerprints, ?::VARCHAR[])
        ORDER BY failures DESC, id LIMIT {limit:d}
        """,
        list(claimed),
    )


def unregistered_tags(rows: Rows, registered: Collection[str], limit: int) -> list[UnclaimedTag]:
    """Return the unregistered tags that fail most, each with its latest failure as an example."""
    unregistered = EventFilter(not_among=list(registered)).where()
    tags = rows.load(
        UnclaimedTag,
        "SELECT tag, sum(failures)::BIGINT AS failures, max(last_failure) AS last_failure "
        f"FROM hourly WHERE {unregistered.text} GROUP BY tag "
        f"HAVING sum(failures) > 0 ORDER BY failures DESC, tag LIMIT {limit:d}",
        *unregistered.values,
    )
    if not tags:
        return []
    # Knowing the instants lets DuckDB skip nearly all of the table.
    examples = rows.load(
        FailureExample,
        "SELECT tag, left(message, 1000) AS message, error_type, left(error, 1000) AS error "
        f"FROM events WHERE failure AND tag IS NOT NULL AND time IN ({placeholders(len(tags))}) "
        "QUALIFY row_number() OVER (PARTITION BY tag ORDER BY time DESC, id DESC) = 1",
        *(each.last_failure for each in tags),
    )
    by_tag = {example.tag: example for example in examples}
    for each in tags:
        each.example = by_tag.get(each.tag)
    return tags
