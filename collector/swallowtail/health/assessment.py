"""Gives each log its verdict.

A log is healthy only on evidence that it is being read, or that it need not be.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from swallowtail.health import faults, silence
from swallowtail.health.evidence import with_past
from swallowtail.health.findings import LOSS_LASTS, HealthFinding, LogVerdict, Observations
from swallowtail.health.rhythm import SHORTEST_TOLERANCE
from swallowtail.health.series import LogSeries, series_of
from swallowtail.health.watched_sources import WatchedSource, watched_sources
from swallowtail.model.container_paths import REMOVED, is_container_log, is_pod_log
from swallowtail.model.containers import is_containers_feed
from swallowtail.model.reading import Ledger

NOT_FOLLOWED = LogVerdict(None, "not followed")
_WRITING = LogVerdict("healthy", "writing")
_PAUSED = LogVerdict("healthy", "between writes")
_IDLE = LogVerdict("healthy", "idle")
_FINISHED = LogVerdict("healthy", "finished")


@dataclass
class SourceAssessment:
    """What is wrong with the sources, and how each log stands."""

    findings: list[HealthFinding] = field(default_factory=list)
    verdicts: dict[str, LogVerdict] = field(
        default_factory=dict
    )  # by log, or by a path with no file
    is_anything_heard: bool = False  # whether some log or shipper is alive
    doubted_feeds: set[str] = field(default_factory=set)  # their lack of failures proves nothing
    unjudged: set[str] = field(default_factory=set)  # logs and sources that may still be silent

    def add(self, findings: Iterable[HealthFinding | None], log: str | None = None) -> None:
        """Add the findings, and let them bear on this log's verdict if one is given."""
        for finding in filter(None, findings):
            self.findings.append(finding)
            if log:
                self.mark(log, finding)

    def mark(self, log: str, finding: HealthFinding) -> None:
        """Give the log the finding's verdict, unless it has as bad a one."""
        before = self.verdicts.get(log, NOT_FOLLOWED).health
        if before != "problem" and before != finding.health:
            self.verdicts[log] = LogVerdict(finding.health, finding.condition, finding.summary)


def assess(observed: Observations) -> SourceAssessment:
    """Judge every log. `status`, the pages and the rules all use this."""
    result = SourceAssessment()
    with_pasts = {
        id: with_past(each, observed.ledgers.get(id)) for id, each in observed.evidence.items()
    }
    observed = replace(observed, evidence=with_pasts)
    # A log that is no longer followed can still be what another took over from.
    series = series_of(observed.evidence.values())
    for source in observed.sources:
        for name in source.patterns:
            state = observed.states.get(name)
            if state:
                result.add(faults.unmatched(observed, state), name)
    for watched in watched_sources(observed):
        _assess_source(result, observed, watched, series)
    for ledger in observed.ledgers.values():
        health = result.verdicts.get(ledger.id, NOT_FOLLOWED).health
        if ledger.lines and health in ("problem", "unknown"):
            result.doubted_feeds.add(ledger.pattern)
    for log, finding in faults.gaps(observed).items():
        result.add([finding], log)
    for evidence in observed.evidence.values():
        result.add(faults.refusing_tags(observed, evidence), evidence.id)
    return result


def _assess_source(
    result: SourceAssessment,
    observed: Observations,
    watched: WatchedSource,
    series: dict[str, LogSeries],
) -> None:
    """Judge a source and its logs, or a shipper and its sources."""
    overdue = silence.overdue(observed, watched)
    if overdue or watched.is_away:
        _assess_absent(result, observed, watched, overdue)
        return
    result.is_anything_heard |= watched.expect_every is not None
    for part in watched.parts:
        _assess_source(result, observed, part, series)
    for log in watched.logs:
        _assess_log(result, observed, watched, log, series.get(log.id))

    # If a log has a finding of its own, or a rhythm that it keeps, that says more.
    verdicts = [result.verdicts[log.id] for log in watched.logs]
    if not verdicts or not all(verdict in (_IDLE, _FINISHED) for verdict in verdicts):
        return
    unproven = _IDLE in verdicts and silence.unproven(observed, watched)
    if not unproven:
        result.is_anything_heard |= silence.has_written_lately(observed, watched)
        return
    result.add([unproven])
    for log in watched.logs:
        if result.verdicts[log.id] == _IDLE:
            result.mark(log.id, unproven)


def _assess_absent(
    result: SourceAssessment,
    observed: Observations,
    watched: WatchedSource,
    overdue: HealthFinding | None,
) -> None:
    """Judge a source that is not being heard. Of its logs, only the last news is known."""
    result.add([overdue])
    _assess_unheard(result, observed, watched.logs, overdue)
    for part in watched.parts:
        if overdue:  # the shipper's silence speaks for its sources
            result.unjudged.add(part.name)
            _assess_unheard(result, observed, part.logs, overdue)
        else:
            _assess_absent(result, observed, part, silence.overdue(observed, part))


def _assess_unheard(
    result: SourceAssessment,
    observed: Observations,
    logs: list[Ledger],
    overdue: HealthFinding | None,
) -> None:
    for log in logs:
        result.unjudged.add(log.id)
        if overdue:
            result.mark(log.id, overdue)
        result.add(faults.unreadable(observed, log), log.id)
        evidence = observed.evidence.get(log.id)
        if evidence:
            result.add(faults.rejecting(observed, log, evidence), log.id)


def _assess_log(
    result: SourceAssessment,
    observed: Observations,
    watched: WatchedSource,
    log: Ledger,
    series: LogSeries | None,
) -> None:
    """Judge one log of a source that is being heard."""
    result.verdicts[log.id] = _IDLE
    result.add(faults.unreadable(observed, log), log.id)
    evidence = observed.evidence.get(log.id)
    if log.error:
        result.unjudged.add(log.id)
    if log.error or log.last_write is None:
        return

    verdict = _IDLE  # what it gets if nothing is found against it
    if evidence and series and not _is_free_to_end(log):
        is_one_run = series.is_one_run(evidence)
        rhythm = silence.awaited_rhythm(watched, evidence, series)
        if rhythm:
            verdict = _PAUSED
            found = silence.out_of_rhythm(observed, watched, log, rhythm, is_one_run=is_one_run)
            # A path that matches no file has been reported as that.
            if found and result.verdicts.get(log.pattern, _IDLE).condition == faults.UNMATCHED:
                result.mark(log.id, found)
            else:
                result.add([found], log.id)
        elif is_one_run or series.is_replaced(evidence) or silence.is_retired(evidence):
            verdict = _FINISHED
    if log.deleted_at and verdict == _IDLE:
        verdict = _FINISHED
    elif not log.deleted_at and observed.now - log.last_write < SHORTEST_TOLERANCE:
        verdict = _WRITING

    # A log that has ended cannot be mended, so its rejected lines are a loss like a gap.
    if evidence and evidence.rejected_at:
        is_recent = observed.now - evidence.rejected_at < LOSS_LASTS
        if is_recent or verdict != _FINISHED:
            result.add(faults.rejecting(observed, log, evidence), log.id)
    if result.verdicts[log.id] == _IDLE:
        result.verdicts[log.id] = verdict
        result.is_anything_heard |= verdict in (_WRITING, _PAUSED)


def _is_free_to_end(log: Ledger) -> bool:
    """Return whether the log is a container's, whose end says nothing of its service.

    A pod's log also stays for a while after the pod has completed, or has been evicted.
    """
    if log.deleted_at and (is_container_log(log.id) or log.id.endswith(REMOVED)):
        return True
    return is_pod_log(log.id) or is_containers_feed(log.id)
