"""Findings about what could not be read or kept: errors, gaps, rejected lines and caps."""

from collections import defaultdict
from collections.abc import Iterator

from swallowtail.health.findings import LOSS_LASTS, Finding, Observations
from swallowtail.model.evidence import Evidence
from swallowtail.model.reading import Flaw, Gap, Ledger, SourceState
from swallowtail.text import lost_amount, plural

NO_FILE = "it matches no file"
GAP = "gap "  # with its log, the subject of a loss's alert
UNMATCHED = "no file"
_MAY_RETURN = " Those that a log or a shipper still holds will be read again."


def unreadable(seen: Observations, ledger: Ledger) -> Iterator[Finding]:
    if ledger.error:
        since = ledger.error_since or seen.now
        yield Finding(
            summary=f"{ledger.id} cannot be read: {ledger.error}",
            condition="not read",
            since=since,
            rule="pipeline",
            subject=f"unreadable {ledger.id}",
            alerts_at=since + seen.after,
            feed=ledger.pattern,
        )


def unmatched(seen: Observations, source: SourceState) -> Iterator[Finding]:
    if source.unmatched_since:
        yield Finding(
            summary=f"{source.id} matches no file",
            condition=UNMATCHED,
            since=source.unmatched_since,
            rule="pipeline",
            subject=f"unmatched {source.id}",
            alerts_at=source.unmatched_since + seen.after,
            feed=source.id,
        )


def rejecting(seen: Observations, ledger: Ledger, evidence: Evidence) -> Iterator[Finding]:
    """Find that most of a log's latest lines were rejected."""
    since = evidence.rejecting_since
    if since is None:
        return
    flaws = [(each.count, Flaw[name]) for name, each in ledger.flaws.items()]
    rejects = [(count, flaw.reason) for count, flaw in flaws if flaw.outcome == "rejected"]
    if not rejects:
        return
    how_many = "Every line" if evidence.rejected >= ledger.lines else "Most of the latest lines"
    verb = "was" if evidence.rejected >= ledger.lines else "were"
    yield Finding(
        summary=f"{how_many} of {ledger.id} {verb} rejected: {max(rejects)[1]}",
        condition="rejected",
        since=since,
        advice="`swallowtail status` gives the place of the latest.",
        rule="pipeline",
        subject=f"rejected {ledger.id}",
        alerts_at=since + seen.after,
        feed=ledger.pattern,
    )


def refusing_tags(seen: Observations, evidence: Evidence) -> Iterator[Finding]:
    """Find that the cap on unregistered tags has lately cost failures their tags."""
    latest = evidence.tags_refused_at
    if latest and seen.now - latest < LOSS_LASTS:
        failures = plural(evidence.tags_refused, "failure")
        yield Finding(
            summary=f"{evidence.id} has {failures} {Flaw.TOO_MANY_TAGS.reason}",
            condition="tags lost",
            since=latest,
            advice="A registered tag is always kept.",
            rule="pipeline",
            subject=f"tags {evidence.id}",
            count=evidence.tags_refused,
        )


def gaps(seen: Observations) -> dict[str, Finding]:
    """Return a finding for each log that has lost something lately."""
    recent: dict[str, list[Gap]] = defaultdict(list)
    for gap in seen.gaps:
        if seen.now - gap.time < LOSS_LASTS:
            recent[gap.family].append(gap)
    return {log: _loss(log, its_gaps) for log, its_gaps in recent.items()}


def _loss(log: str, gaps: list[Gap]) -> Finding:
    latest = max(gaps, key=lambda gap: gap.time)
    return Finding(
        summary=f"{log} has a gap: {_size(gaps)} lost",
        condition="gap",
        since=latest.time,
        advice=f"Cause: {latest.reason}." + (_MAY_RETURN if latest.events else ""),
        rule="pipeline",
        subject=GAP + log,
        count=len(gaps),
    )


def _size(gaps: list[Gap]) -> str:
    events = sum(gap.events or 0 for gap in gaps)
    unread = sum(gap.bytes or 0 for gap in gaps)
    if not events and not unread:
        return "lines may have been"
    is_whole = all(gap.events is not None or gap.bytes is not None for gap in gaps)
    at_least = "" if is_whole else "at least "
    verb = "was" if events + unread == 1 else "were"
    return f"{at_least}{lost_amount(events, unread)} {verb}"
