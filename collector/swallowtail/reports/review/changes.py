"""Holds a report's findings against the previous report's, and says what became of those."""

from dataclasses import dataclass, field

from swallowtail.model.answers.review import UNTAGGED
from swallowtail.reports.left_out import left_out
from swallowtail.reports.review.context import ReviewContext
from swallowtail.reports.review.earlier_reports import FAILING, EarlierFinding, SavedReport
from swallowtail.reports.review.findings import ReviewFinding


@dataclass
class GoneFindings:
    """The findings that only the previous report has."""

    resolved: list[EarlierFinding] = field(default_factory=list)
    muted: list[EarlierFinding] = field(default_factory=list)
    unchecked: list[EarlierFinding] = field(default_factory=list)  # only gone from sight
    outranked: list[EarlierFinding] = field(default_factory=list)  # among too many issues


def carry_over(
    context: ReviewContext, findings: list[ReviewFinding], previous: SavedReport | None
) -> GoneFindings:
    """Date the findings that the previous report had too, and sort out the rest of its own."""
    gone = GoneFindings()
    if previous is None:
        return gone
    current = {finding.key: finding for finding in findings}
    for earlier in previous.findings:
        heirs = _heirs(context, earlier, current)
        for heir in heirs:
            heir.open_since = min(earlier.since, heir.open_since or earlier.since)
        if not heirs:
            _fate(context, earlier, gone).append(earlier)
    return gone


def _heirs(
    context: ReviewContext, earlier: EarlierFinding, current: dict[str, ReviewFinding]
) -> list[ReviewFinding]:
    """Return the findings that continue an earlier one, whose issue may be merged or tagged."""
    if earlier.subject == UNTAGGED:  # a report from before issues had one finding for them all
        return [
            finding
            for finding in current.values()
            if finding.issue
            and finding.issue.key == finding.issue.issue.id
            and finding.issue.issue.first_seen <= earlier.last_reported
        ]
    key = earlier.key
    if earlier.subject:
        key = FAILING + context.evidence.key_of(earlier.subject)
    if key in current:
        return [current[key]]
    return [finding for finding in current.values() if finding.stands_for == key]


def _fate(
    context: ReviewContext, earlier: EarlierFinding, gone: GoneFindings
) -> list[EarlierFinding]:
    """Return the list that a finding with no heir belongs in."""
    evidence = context.evidence
    key = evidence.key_of(earlier.subject or "")
    state = evidence.states.get(key)
    if state == "muted":
        return gone.muted
    if state == "open" and key not in evidence.activity:
        return gone.outranked
    if state == "resolved" or _could_have_seen(context, earlier):
        return gone.resolved
    return gone.unchecked


def _could_have_seen(context: ReviewContext, earlier: EarlierFinding) -> bool:
    """Return whether this report looked where the finding was, so its absence means something."""
    if earlier.paths:
        scan = context.scan
        if scan is None:
            return False
        return all(map(scan.covers, earlier.paths)) and not left_out(scan, earlier.paths)
    evidence = context.evidence
    if evidence.archive and evidence.archive.damaged:
        return False
    if not earlier.feeds:
        return True
    feeds = [feed for feed in evidence.feeds if feed.id in earlier.feeds]
    were_heard = bool(feeds) and all(any(feed.days[-2:]) for feed in feeds)
    return were_heard and evidence.now - evidence.since >= earlier.period / 2
