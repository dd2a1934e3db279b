"""The verdict on each log. A log is healthy only on evidence that it is, or need not be, read."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from swallowtail.health import faults, silence
from swallowtail.health.evidence import with_past
from swallowtail.health.findings import LOSS_LASTS, Finding, Observations, Verdict
from swallowtail.health.inputs import Input, inputs_of
from swallowtail.health.rhythm import SHORTEST_TOLERANCE
from swallowtail.health.series import Series, series_of
from swallowtail.model.reading import Ledger

NOT_FOLLOWED = Verdict(None, "not followed")
_WRITING = Verdict("healthy", "writing")
_PAUSED = Verdict("healthy", "between writes")
_IDLE = Verdict("healthy", "idle")
_FINISHED = Verdict("healthy", "finished")


@dataclass
class Assessment:
    """What is wrong with the sources, and how each log stands."""

    findings: list[Finding] = field(default_factory=list)
    verdicts: dict[str, Verdict] = field(default_factory=dict)  # by log, or by a path with no file
    is_anything_heard: bool = False  # whether some log or shipper is alive
    doubted_feeds: set[str] = field(default_factory=set)  # their lack of failures proves nothing
    unjudged: set[str] = field(default_factory=set)  # logs and sources that may still be silent

    def add(self, findings: Iterable[Finding | None], log: str | None = None) -> None:
        for finding in filter(None, findings):
            self.findings.append(finding)
            if log:
                self.mark(log, finding)

    def mark(self, log: str, finding: Finding) -> None:
        """Give the log the finding's verdict, unless it has as bad a one."""
        before = self.verdicts.get(log, NOT_FOLLOWED).health
        if before != "problem" and before != finding.health:
            self.verdicts[log] = Verdict(finding.health, finding.condition, finding.summary)


def assess(seen: Observations) -> Assessment:
    """Judge every log. `status`, the pages and the rules all use this."""
    result = Assessment()
    whole = {id: with_past(each, seen.ledgers.get(id)) for id, each in seen.evidence.items()}
    seen = replace(seen, evidence=whole)
    inputs = list(inputs_of(seen))
    # A log that is no longer followed can still be what another took over from.
    series = series_of(seen.evidence.values())
    for source in seen.sources:
        for name in source.patterns:
            if state := seen.states.get(name):
                result.add(faults.unmatched(seen, state), name)
    for input in inputs:
        _assess_input(result, seen, input, series)
    for ledger in seen.ledgers.values():
        health = result.verdicts.get(ledger.id, NOT_FOLLOWED).health
        if ledger.lines and health in ("problem", "unknown"):
            result.doubted_feeds.add(ledger.pattern)
    for log, finding in faults.gaps(seen).items():
        result.add([finding], log)
    for evidence in seen.evidence.values():
        result.add(faults.refusing_tags(seen, evidence), evidence.id)
    return result


def _assess_input(
    result: Assessment, seen: Observations, input: Input, series: dict[str, Series]
) -> None:
    overdue = silence.overdue(seen, input)
    if overdue or input.is_away:
        _assess_absent(result, seen, input, overdue)
        return
    result.is_anything_heard |= input.expect_every is not None
    for part in input.parts:
        _assess_input(result, seen, part, series)
    for log in input.logs:
        _assess_log(result, seen, input, log, series.get(log.id))

    verdicts = [result.verdicts[log.id] for log in input.logs]
    # If a log has a finding of its own, or a rhythm that it keeps, that says more.
    if verdicts and all(verdict in (_IDLE, _FINISHED) for verdict in verdicts):
        if _IDLE in verdicts and (unproven := silence.unproven(seen, input)):
            result.add([unproven])
            for log in input.logs:
                if result.verdicts[log.id] == _IDLE:
                    result.mark(log.id, unproven)
        else:
            result.is_anything_heard |= silence.has_written_lately(seen, input)


def _assess_absent(
    result: Assessment, seen: Observations, input: Input, overdue: Finding | None
) -> None:
    """Judge an input that is not being heard. Of its logs, only the last news is known."""
    result.add([overdue])
    _assess_unheard(result, seen, input.logs, overdue)
    for part in input.parts:
        if overdue:  # the shipper's silence speaks for its sources
            result.unjudged.add(part.name)
            _assess_unheard(result, seen, part.logs, overdue)
        else:
            _assess_absent(result, seen, part, silence.overdue(seen, part))


def _assess_unheard(
    result: Assessment, seen: Observations, logs: list[Ledger], overdue: Finding | None
) -> None:
    for log in logs:
        result.unjudged.add(log.id)
        if overdue:
            result.mark(log.id, overdue)
        result.add(faults.unreadable(seen, log), log.id)
        if evidence := seen.evidence.get(log.id):
            result.add(faults.rejecting(seen, log, evidence), log.id)


def _assess_log(
    result: Assessment, seen: Observations, input: Input, log: Ledger, series: Series | None
) -> None:
    result.verdicts[log.id] = _IDLE
    result.add(faults.unreadable(seen, log), log.id)
    evidence = seen.evidence.get(log.id)
    if log.error:
        result.unjudged.add(log.id)
    if log.error or log.last_write is None:
        return
    verdict = _IDLE
    if evidence and series:
        is_one_run = series.is_one_run(evidence)
        if rhythm := silence.awaited_rhythm(input, evidence, series):
            verdict = _PAUSED
            found = silence.out_of_rhythm(seen, input, log, rhythm, is_one_run=is_one_run)
            # A path that matches no file has been reported as that.
            if found and result.verdicts.get(log.pattern, _IDLE).condition == faults.UNMATCHED:
                result.mark(log.id, found)
            else:
                result.add([found], log.id)
        elif is_one_run or series.is_replaced(evidence) or silence.is_retired(evidence):
            verdict = _FINISHED
    if log.deleted_at and verdict == _IDLE:
        verdict = _FINISHED
    elif not log.deleted_at and seen.now - log.last_write < SHORTEST_TOLERANCE:
        verdict = _WRITING

    # A log that has ended cannot be mended, so its rejected lines are a loss like a gap.
    if evidence and evidence.rejected_at:
        is_recent = seen.now - evidence.rejected_at < LOSS_LASTS
        if is_recent or verdict != _FINISHED:
            result.add(faults.rejecting(seen, log, evidence), log.id)
    if result.verdicts[log.id] == _IDLE:
        result.verdicts[log.id] = verdict
        result.is_anything_heard |= verdict in (_WRITING, _PAUSED)
