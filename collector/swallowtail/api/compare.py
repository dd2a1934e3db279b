"""Gathers the two sides that `compare` judges: two releases, or two periods."""

from dataclasses import replace
from datetime import datetime

from swallowtail.api.backend import Backend, Params, call
from swallowtail.api.review import events_during, feed_activities_since
from swallowtail.common.errors import UsageError
from swallowtail.model.answers.comparison import COMPARE, ComparedSide, Comparison, ReleaseRun
from swallowtail.model.bars import HOUR, whole_hour
from swallowtail.reports.compare import releases
from swallowtail.reports.compare.periods import (
    Period,
    WatchedHours,
    just_after,
    parse_period,
    period_side,
)
from swallowtail.rules.context import epoch_hour
from swallowtail.store import compare_queries, environment_queries, issue_news, range_counts
from swallowtail.store.event_filter import EventFilter, trusted_until
from swallowtail.store.rows import Rows


class CompareParams(Params):
    baseline: str | None = None
    candidate: str | None = None
    service: str | None = None
    host: str | None = None
    environment: str | None = None

    def narrow(self, filter: EventFilter) -> EventFilter:
        """Return the filter, limited to the service, host and environment that were asked for."""
        return replace(filter, service=self.service, host=self.host, environment=self.environment)


@call(COMPARE)
def gather_sides(backend: Backend, params: CompareParams) -> Comparison:
    """Return both sides. With none named, they are releases if any is known, and else periods."""
    named = [name for name in (params.baseline, params.candidate) if name is not None]
    periods = [name for name in named if ".." in name]
    if periods and periods != named:
        raise UsageError('Compare two releases, or two windows such as "14d..7d" and "7d..".')
    with backend.store.reader() as rows:
        runs = [] if periods else _release_runs(rows, params, backend.clock())
        if runs or (named and not periods):
            comparison = _compare_releases(backend, rows, params, runs)
        else:
            comparison = _compare_periods(backend, rows, params)
        if rows.archive:
            comparison.archive = rows.archive.provenance
        return comparison


def _release_runs(rows: Rows, params: CompareParams, now: datetime) -> list[ReleaseRun]:
    # A record that is dated years ahead does not make its release the newest.
    trusted = params.narrow(EventFilter(until=trusted_until(now)))
    return releases.on_our_clock(compare_queries.release_runs(rows, trusted), now)


def _compare_periods(backend: Backend, rows: Rows, params: CompareParams) -> Comparison:
    now = backend.clock()
    late = parse_period(params.candidate or "7d..", now)
    early = parse_period(params.baseline, now) if params.baseline else late.before()
    early_events = params.narrow(events_during(early, now))
    late_events = params.narrow(events_during(late, now))
    early_counts = compare_queries.by_service(rows, early_events)
    late_counts = compare_queries.by_service(rows, late_events)
    watched = _watched_hours(backend, rows, min(early.since, late.since))
    is_narrowed = params.service or params.host or params.environment
    if is_narrowed and not (early_counts or late_counts):
        watched = {}  # other services' signs of life say nothing of this one

    baseline = period_side(early, early_counts, late_counts, watched)
    baseline.bursts = _ended_bursts(rows, early_events, now)
    candidate = period_side(late, late_counts, early_counts, watched)
    candidate.bursts = _ended_bursts(rows, late_events, now)
    return Comparison(
        baseline=baseline,
        candidate=candidate,
        issues=compare_queries.issues(
            rows, issue_news.of_period(rows, late_events, early_events, now)
        ),
        environment=params.environment,
        unplaced=environment_queries.unplaced_failures(rows, late_events),
        ahead=range_counts.ahead(rows, late_events, now),
    )


def _compare_releases(
    backend: Backend, rows: Rows, params: CompareParams, runs: list[ReleaseRun]
) -> Comparison:
    now = backend.clock()
    known = releases.versions_in_order(runs)
    new_version = known[-1] if params.candidate is None else params.candidate
    old_version = params.baseline
    if old_version is None and new_version in known:
        old_version = releases.release_before(runs, new_version)
    if old_version == new_version:
        raise UsageError(f'Both sides are "{new_version}". Name two different releases.')
    starts = (run.first_seen for run in runs if run.version in (old_version, new_version))
    watched = _watched_hours(backend, rows, min(starts, default=now))

    def side_of(version: str | None) -> ComparedSide:
        if version is None or version not in known:
            return ComparedSide(release=version)
        events = params.narrow(EventFilter(version=version))
        side = releases.release_side(runs, version, watched, now)
        side.counts = compare_queries.by_service(rows, events)
        side.bursts = _ended_bursts(rows, events, now)
        return side

    candidate = side_of(new_version)
    candidate_events = params.narrow(EventFilter(version=new_version))
    newer = [new_version]
    if old_version in known:
        newer += known[known.index(old_version) + 1 :]
    news = issue_news.of_release(rows, candidate_events, old_version, newer, now)
    unversioned = unplaced = 0
    if candidate.since and candidate.until:
        running = Period(candidate.since, just_after(candidate.until))
        meanwhile = params.narrow(events_during(running, now))
        counts = compare_queries.by_service(rows, meanwhile)
        unversioned = sum(count.unversioned for count in counts if count.service in candidate.hours)
        unplaced = environment_queries.unplaced_failures(rows, meanwhile)
    return Comparison(
        baseline=side_of(old_version),
        candidate=candidate,
        issues=compare_queries.issues(rows, news),
        environment=params.environment,
        unplaced=unplaced,
        releases=known,
        unversioned=unversioned,
        ahead=range_counts.ahead(rows, candidate_events, now),
    )


def _watched_hours(backend: Backend, rows: Rows, since: datetime) -> WatchedHours:
    hour = epoch_hour(backend.clock())
    activities = feed_activities_since(backend, rows, since)
    return {feed: activity.watched(hour) for feed, activity in activities.items()}


def _ended_bursts(rows: Rows, filter: EventFilter, now: datetime) -> dict[str, int]:
    """Return each tag's failures in its worst two hours, if those are over.

    Failures that may still be going on are no burst: they may be the start of a rise.
    """
    ended_by = whole_hour(now) - HOUR
    worst = compare_queries.worst_hours(rows, filter)
    return {each.key: each.failures for each in worst if each.hour < ended_by}
