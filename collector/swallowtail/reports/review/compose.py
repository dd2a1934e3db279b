"""Puts the review together: the findings, how they differ from the last report, and the verdict."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from swallowtail.audit import Scan
from swallowtail.audit.handlers import handler_list
from swallowtail.common.text import plural
from swallowtail.config import Config
from swallowtail.model.answers.review import ReviewEvidence
from swallowtail.reports.archive_source import describe_source
from swallowtail.reports.heard_share import records_to_keep
from swallowtail.reports.prose import code, codes, day
from swallowtail.reports.review.changes import GoneFindings, carry_over
from swallowtail.reports.review.code_findings import code_findings
from swallowtail.reports.review.context import ReviewContext
from swallowtail.reports.review.controls import Control, check_controls
from swallowtail.reports.review.coverage import blind_spots, describe_coverage
from swallowtail.reports.review.earlier_reports import EarlierFinding, SavedReport
from swallowtail.reports.review.findings import ReviewFinding, ranked
from swallowtail.reports.review.handler_section import HandlerSection, handler_section
from swallowtail.reports.review.hardening import HardeningStage, hardening_sequence
from swallowtail.reports.review.incident_findings import corruption_findings, monitoring_findings
from swallowtail.reports.review.issue_wording import (
    IssueList,
    describe_tally,
    issue_lists,
    issues_command,
)
from swallowtail.reports.review.scorecard import DomainScore, count_by_category, score_domains
from swallowtail.reports.review.tag_findings import tag_findings

_CARRIED = timedelta(days=60)  # a finding that nobody can check for this long is dropped
_UNVERIFIED_STATES = ("failing", "missing", "untested")  # in the order of the report
_FINDERS = (corruption_findings, monitoring_findings, tag_findings)


@dataclass(frozen=True)
class Review:
    """Everything that the report's templates show."""

    evidence: ReviewEvidence
    verdict: str
    summary: list[str]
    coverage: list[tuple[str, str]]  # a heading and its text
    scorecard: list[DomainScore]
    categories: list[tuple[str, int]]  # a category of error and its failures
    findings: list[ReviewFinding]
    issue_lists: list[IssueList]
    resolved: list[EarlierFinding]
    outranked: list[EarlierFinding]  # still failing, among more issues than are described
    unchecked: list[EarlierFinding]  # gone from sight, which is not the same as resolved
    verified: list[Control]
    unverified: list[Control]
    sequence: list[HardeningStage]
    handlers: HandlerSection | None  # None when no Python was scanned
    previous: SavedReport | None

    def saved(self) -> SavedReport:
        """Return what the next report needs of this one."""
        now = self.evidence.now
        current = [
            EarlierFinding(
                key=finding.key,
                title=finding.title,
                since=finding.open_since or now,
                last_reported=now,
                period=now - self.evidence.since,
                feeds=finding.feeds,
                paths=finding.paths,
            )
            for finding in self.findings
        ]
        carried = [each for each in self.unchecked if now - each.last_reported < _CARRIED]
        own = self.handlers.share.record if self.handlers else None
        heard = records_to_keep(own, self.previous.heard if self.previous else [])
        return SavedReport(now, [*current, *carried, *self.outranked], heard)


def compose(
    evidence: ReviewEvidence, config: Config, scan: Scan | None, previous: SavedReport | None
) -> Review:
    """Return the review of this evidence and code, held against the previous report."""
    listed = handler_list(scan, config.registry, evidence.handlers) if scan else None
    context = ReviewContext(evidence, config, scan, listed)
    handlers = handler_section(context, previous.heard if previous else [])
    in_production = [finding for finder in _FINDERS for finding in finder(context)]
    findings = ranked([*in_production, *code_findings(context, in_production)])
    gone = carry_over(context, findings, previous)
    controls = [] if evidence.archive else check_controls(context)
    unverified = [each for state in _UNVERIFIED_STATES for each in controls if each.state == state]
    blind = list(blind_spots(context))
    return Review(
        evidence=evidence,
        verdict=_verdict(findings, is_partly_blind=bool(blind or gone.unchecked)),
        summary=[
            _tally(findings, gone, previous),
            *describe_tally(evidence),
            *_describe_scope(evidence),
            *_caveats(context, unverified, gone.unchecked),
            *blind,
            *_describe_share(handlers),
        ],
        coverage=describe_coverage(context),
        scorecard=list(score_domains(context, findings)),
        categories=count_by_category(evidence),
        findings=findings,
        issue_lists=issue_lists(context),
        resolved=gone.resolved,
        outranked=gone.outranked,
        unchecked=gone.unchecked,
        verified=[each for each in controls if each.state == "verified"],
        unverified=unverified,
        sequence=hardening_sequence(findings, unverified),
        handlers=handlers,
        previous=previous,
    )


def _verdict(findings: list[ReviewFinding], *, is_partly_blind: bool) -> str:
    if findings and findings[0].rating.is_urgent:
        return "Act now"
    if findings:
        return "Needs attention"
    if is_partly_blind:
        return "Unknown"
    return "No findings"


def _tally(findings: list[ReviewFinding], gone: GoneFindings, previous: SavedReport | None) -> str:
    """Say how many findings there are, and what has changed since the previous report."""
    text = plural(len(findings), "finding")
    urgent = sum(finding.rating.is_urgent for finding in findings)
    if urgent:
        text += f", {urgent:,} urgent"
    if previous is None:
        return f"{text}. There is no earlier report to compare with."
    new = sum(finding.status == "new" for finding in findings)
    changes = f"{new:,} new, {len(findings) - new:,} still open, {len(gone.resolved):,} resolved"
    if gone.muted:
        changes += f", {len(gone.muted):,} muted"
    return f"{text}. Since the report of {day(previous.time)} {previous.time:%H:%M} UTC: {changes}."


def _describe_scope(evidence: ReviewEvidence) -> Iterator[str]:
    """Say which environments the verdict is of, and how many issues it only counts."""
    if evidence.archive:
        yield describe_source(evidence.archive)
        yield "It holds no alerts and no triage, so findings that rest on those are left out."
    if evidence.environment:
        yield f"This is of {code(evidence.environment)} alone."
    elif len(evidence.environments) > 1:
        names = codes(evidence.environments)
        yield f"This mixes {names}; {code('--environment')} reviews one alone."
    states = evidence.states
    left_out = sum(states[key] == "open" for key in states.keys() - evidence.activity.keys())
    if left_out:
        lesser = plural(left_out, "lesser issue")
        yield f"Counted, with no finding: {lesser}, which {code(issues_command(evidence))} lists."


def _describe_share(handlers: HandlerSection | None) -> Iterator[str]:
    """Give the share of handlers that would be heard. Its section says why a change is lacking."""
    if handlers and handlers.rows:
        yield handlers.share.sentence
        if handlers.share.compared_with:
            yield handlers.share.change_sentence


def _caveats(
    context: ReviewContext, unverified: list[Control], unchecked: list[EarlierFinding]
) -> Iterator[str]:
    unanswered = {
        alert.incident
        for alert in context.evidence.alerts
        if alert.state == "firing" and alert.severity == "critical"
    }
    if unanswered:
        yield f"Nobody has acknowledged {plural(len(unanswered), 'critical incident')}."
    for state in ("failing", "missing"):
        names = {control.name for control in unverified if control.state == state}
        if names:
            yield f"{plural(len(names), 'control')} {'is' if len(names) == 1 else 'are'} {state}."
    if unchecked:
        yield f"{plural(len(unchecked), 'earlier finding')} could not be checked."
    if context.scan is None:
        yield "The source was not scanned."
