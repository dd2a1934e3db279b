"""The report's section on coverage: what the review could see, and what it could not."""

from collections.abc import Iterator

from swallowtail.common.text import plural
from swallowtail.model.answers.history import freshness
from swallowtail.reports.archive_source import describe_damage
from swallowtail.reports.compare.periods import WELL_WATCHED
from swallowtail.reports.compare.staleness import needed_through
from swallowtail.reports.prose import code, codes, day, listed
from swallowtail.reports.review.context import ReviewContext

_BLIND_CONDITIONS = {"silent": "Silent", "deleted": "Deleted", "rejected": "Not understood"}
_ASSUMED = (
    "The registry's domains are right. A source's silence is quiet only while it is of a "
    "length usual for that source. A swallow that logs nothing is visible only in the source, "
    "unless its program runs under the probe."
)


def describe_coverage(context: ReviewContext) -> list[tuple[str, str]]:
    """Return the section's rows, each a heading and its text."""
    return [
        ("Logs", " ".join(_describe_logs(context))),
        ("Source", " ".join(_describe_code(context))),
        ("Registry", " ".join(_describe_registry(context))),
        ("Assumed", _ASSUMED),
    ]


def blind_spots(context: ReviewContext) -> Iterator[str]:
    """Yield each reason why quiet may not mean healthy."""
    evidence = context.evidence
    short_path = context.short_path
    if evidence.archive and evidence.archive.damaged:
        yield describe_damage(evidence.archive)
    stale = _stale_collectors(context)
    if stale:
        yield f"The archive lacks the end of this period from {codes(stale)}."
    thin = [feed for feed in evidence.feeds if feed.watched < WELL_WATCHED]
    if not any(feed.watched for feed in evidence.feeds):
        yield "No logs cover this period."
    elif thin:
        shares = (f"{code(short_path(feed.id))} ({_share(feed.watched)})" for feed in thin)
        yield f"Watched for only part of the period: {listed(shares)}."

    if evidence.environment and not evidence.environments:
        yield f"No event of this period names the environment {code(evidence.environment)}."
    if evidence.unplaced:
        yield f"Left out for naming no environment: {plural(evidence.unplaced, 'failure')}."

    gap_paths = [
        short_path(ledger.source)
        for ledger in evidence.ledgers
        for gap in ledger.gaps
        if gap.time >= evidence.since
    ]
    if gap_paths:
        places = codes(dict.fromkeys(gap_paths))
        yield f"Lines were lost unread in {plural(len(gap_paths), 'gap')}, in {places}."

    feed_ids = {feed.id for feed in evidence.feeds}
    unread = [each.source for each in evidence.ledgers if each.error and each.pattern in feed_ids]
    if unread:
        yield f"Not being read: {codes(map(short_path, unread))}."
    for condition, heading in _BLIND_CONDITIONS.items():
        logs = [ledger.source for ledger in evidence.ledgers if ledger.condition == condition]
        if logs:
            yield f"{heading}: {codes(map(short_path, logs))}."


def _stale_collectors(context: ReviewContext) -> list[str]:
    """Return the collectors whose events in the archive stop within the period."""
    evidence = context.evidence
    archive = context.config.settings.archive
    if evidence.archive is None or archive is None:
        return []
    needed = needed_through(evidence.since, evidence.now, archive.every)
    fresh = freshness(evidence.archive)
    return [name for name, time in fresh.items() if evidence.since <= time < needed]


def _share(watched: float) -> str:
    """Return a share rounded down, so that it claims no more than was watched, and not none."""
    if 0 < watched < 0.01:
        return "under 1%"
    return f"{int(watched * 100)}%"


def _describe_logs(context: ReviewContext) -> Iterator[str]:
    evidence = context.evidence
    watched = [feed for feed in evidence.feeds if feed.watched >= WELL_WATCHED]
    if watched:
        least = min(feed.watched for feed in watched)
        share = "all" if least > 0.995 else f"at least {_share(least)}"
        names = codes(context.short_path(feed.id) for feed in watched)
        yield f"Watched for {share} of the period: {names}."
    yield from blind_spots(context)
    if evidence.ahead:
        yield evidence.ahead.describe(codes(evidence.ahead.hosts))

    silent_today = [feed for feed in evidence.feeds if not feed.days[-1]]
    for feed in silent_today[:5]:
        since = f"since {day(feed.last_heard)}" if feed.last_heard else "in the days charted"
        yield f"Nothing from {code(context.short_path(feed.id))} {since}."
    lines = sum(ledger.lines for ledger in evidence.ledgers)
    if lines:
        rejected = sum(ledger.rejected for ledger in evidence.ledgers)
        yield f"{plural(lines, 'line')} read in all, {rejected:,} rejected."
    unread_megabytes = sum(ledger.lag_bytes for ledger in evidence.ledgers) // 10**6
    if unread_megabytes:
        yield f"{unread_megabytes:,} MB are yet to be read."


def _describe_code(context: ReviewContext) -> Iterator[str]:
    scan = context.scan
    if scan is None:
        yield f"Not scanned. Give {code('report')} a path, or set {code('[audit] paths')}."
        return
    roots = codes(context.short_path(str(root)) for root in scan.roots)
    places = plural(scan.swallowing, "place")
    yield f"Scanned {roots}: {plural(scan.files, 'file')}, with errors swallowed in {places}."
    if not scan.complete:
        yield f"That is only part of {code('[audit] paths')}."
    if scan.unreadable:
        yield f"Could not be read, so not audited: {codes(scan.unreadable)}."
    absent = sorted(tag for tag in context.registry.tags if tag not in scan.sites)
    if absent:
        yield f"Registered, and not found there: {codes(absent, 3)}."


def _describe_registry(context: ReviewContext) -> Iterator[str]:
    registry = context.registry
    yield f"{plural(len(registry.tags), 'tag')}, {len(registry.loud_tags):,} loud."
    if registry.drafts:
        yield f"Only drafted, with a guess for a domain: {codes(sorted(registry.drafts))}."
    unseen = sorted(tag for tag in registry.tags if tag not in context.evidence.activity)
    if unseen:
        environment = context.evidence.environment
        where = code(environment) if environment else "the logs"
        yield f"Never seen in {where}: {codes(unseen)}."
