"""Gathers the evidence for `report`. The command reasons over it, beside the scanned code."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from math import ceil

from swallowtail.api import review_issues
from swallowtail.api.backend import Backend, Params, call
from swallowtail.api.handlers import read_evidence
from swallowtail.api.status import judged_sources
from swallowtail.common.errors import UsageError
from swallowtail.model.alerts import Alert, Specimen
from swallowtail.model.answers.handlers import HandlerEvidence
from swallowtail.model.answers.heard import HEARD_HISTORY, HeardHistory
from swallowtail.model.answers.review import (
    REVIEW,
    ErrorExample,
    FailureActivity,
    FeedCoverage,
    ReviewEvidence,
)
from swallowtail.reports.compare.periods import Period, just_after
from swallowtail.reports.review.earlier_reports import read_memory
from swallowtail.reports.review.error_categories import PROGRAMMING, category_of_record
from swallowtail.rules import catalog, new_issue
from swallowtail.rules.context import epoch_hour
from swallowtail.rules.evidence.liveness import FeedActivity, feed_activities
from swallowtail.store import (
    alert_queries,
    environment_queries,
    issue_queries,
    queries,
    range_counts,
    review_queries,
)
from swallowtail.store.event_filter import EventFilter, Horizon
from swallowtail.store.history import StoredHistory
from swallowtail.store.review_issues import FailingIssue, failing, moved_keys
from swallowtail.store.rows import Rows

_FEWEST_DAYS = 28  # in a chart
_MOST_DAYS = 120
_RHYTHM_HISTORY = timedelta(weeks=2)  # enough to learn how often a feed usually writes
_MOST_OLDER_EXAMPLES = 20
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class ReviewParams(Params):
    since: str = "7d"
    environment: str | None = None
    fingerprints: str = ""  # that earlier reports have findings about, with spaces between
    handlers: bool = False  # also read what ties the failures to handlers


@call(REVIEW)
def gather_evidence(backend: Backend, params: ReviewParams) -> ReviewEvidence:
    """Return what production has shown between `since` and now."""
    now = backend.clock()
    since = backend.moment(params.since)
    if since is None or since >= now:
        raise UsageError(f'--since "{params.since}" is not in the past. Write it like "7d".')
    period = Period(max(since, _EPOCH), just_after(now))
    days = min(max(ceil(period.length / 24), _FEWEST_DAYS), _MOST_DAYS)
    environment = params.environment or None
    during = replace(events_during(period, now), environment=environment)
    with backend.store.reader() as rows:
        alerts = alert_queries.all_alerts(rows, but_rule=new_issue.RULE.name)
        alerts = [alert for alert in alerts if _bears_on(alert, environment)]
        specimens = [
            each for each in queries.specimens(rows) if environment in (None, each.environment)
        ]
        categories, bugs = _sort_errors(rows, during)
        failed = failing(rows, during, now)
        alerting = _alerting_issues(rows, alerts, failed, now)
        quiet = [each for each in alerting if not each.failures]
        chosen = review_issues.choose([*failed, *quiet], bugs, {each.id for each in alerting})
        ids = {each.id for each in chosen}
        announcements = review_queries.alerts_about(rows, new_issue.RULE.name, ids)
        foreign = _foreign_feeds(backend, rows, environment)
        feeds = _feed_coverage(backend, rows, period, days)
        ledgers = [] if backend.is_archive else judged_sources(backend, rows)[0]
        evidence = ReviewEvidence(
            since=period.since,
            now=now,
            days=days,
            environment=environment,
            environments=environment_queries.named(rows, during),
            unplaced=environment_queries.unplaced_failures(rows, during),
            activity=_activity(rows, period, now, days, ids, environment),
            issues=review_issues.describe(rows, chosen, during, now),
            tally=review_issues.tally(failed),
            states=review_issues.states_by_key(failed),
            moved_keys=moved_keys(rows, params.fingerprints.split()),
            examples=review_queries.examples(rows, during, ids),
            older_examples=_older_examples(rows, period, alerts, specimens),
            categories=categories,
            ahead=range_counts.ahead(rows, during, now),
            feeds=[feed for feed in feeds if feed.id not in foreign],
            ledgers=[each for each in ledgers if each.pattern not in foreign],
            releases=review_queries.following_releases(rows, environment),
            alerts=alerts,
            announcements=[each for each in announcements if _bears_on(each, environment)],
            reached=review_queries.receivers_reached(rows),
            routes=review_queries.routes(rows),
            acknowledged=review_queries.acknowledgements(rows),
            specimens=specimens,
            damage_feeds=review_queries.damage_feeds(rows),
            retries={history.id: history for history in review_queries.retries(rows)},
            unhealed=review_queries.unhealed(rows, environment),
            handlers=read_evidence(rows, during) if params.handlers else HandlerEvidence(),
        )
        if rows.archive:  # last, since any question may come upon a damaged file
            evidence.archive = rows.archive.provenance
        return evidence


@call(HEARD_HISTORY)
def heard_history(backend: Backend, params: Params) -> HeardHistory:
    """Return what the last reports counted, for the dashboard to hold its own scan against."""
    try:
        return HeardHistory(read_memory(backend.config.data_dir.review).latest_heard)
    except UsageError as error:  # domain: info - it is shown in the place of the change
        return HeardHistory([], problem=str(error))


def events_during(period: Period, now: datetime) -> EventFilter:
    """Return a period's filter. One that runs up to now also takes what is stamped ahead."""
    filter = EventFilter(since=period.since)
    if period.until > now:
        return replace(filter, horizon=Horizon.of(period.since, now))
    return replace(filter, until=period.until)


def feed_activities_since(backend: Backend, rows: Rows, since: datetime) -> dict[str, FeedActivity]:
    """Return when each feed wrote, from early enough to know its rhythm at `since`."""
    start = max(since, _EPOCH) - _RHYTHM_HISTORY
    return feed_activities(backend.config, StoredHistory(rows), start, backend.clock())


def _bears_on(alert: Alert, environment: str | None) -> bool:
    """Return whether an alert belongs in the report of this environment, or of all."""
    if alert.environment is None and not catalog.rule_named(alert.rule).about_failures:
        return True  # a fault of the pipeline may blind any environment
    return environment in (None, alert.environment)


def _foreign_feeds(backend: Backend, rows: Rows, environment: str | None) -> set[str]:
    """Return the feeds that are known to carry only other environments."""
    if environment is None:
        return set()
    carried = environment_queries.of_feeds(rows)
    for source in backend.config.sources:
        if source.environment:
            for pattern in source.patterns:
                carried.setdefault(pattern, []).append(source.environment)
    return {feed for feed, names in carried.items() if environment not in names}


def _alerting_issues(
    rows: Rows, alerts: list[Alert], failed: list[FailingIssue], now: datetime
) -> list[FailingIssue]:
    """Return the issues of the open alerts. One need not have failed in the period."""
    ids = [alert.issue for alert in alerts if alert.is_open and alert.issue]
    issues = {issue.id: issue for issue in issue_queries.survivors(rows, ids, now).values()}
    found = {each.id: each for each in failed if each.id in issues}
    return [
        found.get(id) or FailingIssue(issue.tag or id, id, 0, issue.state, "old")
        for id, issue in issues.items()
    ]


def _sort_errors(rows: Rows, filter: EventFilter) -> tuple[dict[str, int], set[str]]:
    """Return the failures of each category, and the issues that are programming errors."""
    counts: Counter[str] = Counter()
    bugs = set()
    for error in review_queries.distinct_errors(rows, filter):
        category = category_of_record(
            corruption=error.corruption,
            contention=error.contention,
            error_type=error.error_type,
            text=error.text,
            tag=error.tag,
        )
        counts[category.name] += error.failures
        if category is PROGRAMMING:
            bugs.add(error.issue)
    return counts, bugs


def _activity(
    rows: Rows, period: Period, now: datetime, days: int, issues: set[str], environment: str | None
) -> dict[str, FailureActivity]:
    """Return the figures of every key that was ever seen."""

    def totals_in(period: Period) -> dict[str, review_queries.KeyTotals]:
        during = replace(events_during(period, now), environment=environment)
        return {each.key: each for each in review_queries.totals(rows, during, issues)}

    current = totals_in(period)
    earlier = totals_in(period.before())
    by_key = {}
    last_hour = epoch_hour(period.until)
    for history in review_queries.histories(rows, last_hour, days, issues, environment):
        key = history.key
        by_age = dict(history.recent)
        activity = by_key[key] = FailureActivity(
            key=key,
            failures_ever=history.failures,
            daily=[by_age.get(age, 0) for age in reversed(range(days))],
            feeds=sorted(history.feeds),
        )
        if key in current:
            activity.failures = current[key].failures
            activity.last_failure = current[key].last_failure
            activity.hosts = current[key].hosts
        if key in earlier:
            activity.failures_before = earlier[key].failures
    return by_key


def _older_examples(
    rows: Rows, period: Period, alerts: list[Alert], specimens: list[Specimen]
) -> list[ErrorExample]:
    """Return the last record of each corruption family and open alert that ended before the period.

    An alert can stay open for longer than the period, and its finding must still cite a line.
    """
    by_time = sorted(specimens, key=lambda specimen: specimen.last_seen)
    ends = [
        EventFilter(corruption=True, environment=specimen.environment, since=specimen.last_seen)
        for specimen in {each.engine: each for each in by_time}.values()
    ]
    for alert in alerts:
        if alert.is_open and (alert.tag or alert.issue) and not alert.specimen:
            issue = None if alert.tag else alert.issue
            ends.append(
                EventFilter(
                    tag=alert.tag, issue=issue, environment=alert.environment, since=alert.last_seen
                )
            )
    older = [
        replace(end, until=just_after(end.since))
        for end in ends
        if end.since and end.since < period.since
    ]
    examples = []
    for last in older[:_MOST_OLDER_EXAMPLES]:
        examples += review_queries.examples(rows, last, None)
    return examples


def _feed_coverage(backend: Backend, rows: Rows, period: Period, days: int) -> list[FeedCoverage]:
    """Return the feeds that should be writing, and any other read in this period or the last."""
    before = period.before()
    last_hour = epoch_hour(period.until)
    charted_since = period.until - timedelta(days=days)
    activities = feed_activities_since(backend, rows, min(before.since, charted_since))
    has_deadline = {
        each.id: bool(each.expect_every) for each in queries.sources(rows) if each.remote
    }
    for source in backend.config.sources:
        has_deadline |= dict.fromkeys(source.patterns, bool(source.expect_every))

    feeds = []
    for id in sorted({*has_deadline, *activities}):
        hours: set[int] = set()
        last_heard = None
        if id in activities and activities[id].hours:
            hours = activities[id].watched(last_hour)
            last_heard = datetime.fromtimestamp(max(activities[id].hours) * 3600, UTC)
        watched_ages = {(last_hour - hour) // 24 for hour in hours}
        feed = FeedCoverage(
            id=id,
            watched=period.watched(hours) / period.length,
            watched_before=before.watched(hours) / before.length,
            days=[age in watched_ages for age in reversed(range(days))],
            last_heard=last_heard,
            expected=has_deadline.get(id, False),
        )
        if id in has_deadline or feed.watched or feed.watched_before:
            feeds.append(feed)
    return feeds
