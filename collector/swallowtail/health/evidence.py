"""Keeps each log's evidence up to date from the ledgers that a batch changes."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from swallowtail.model.batch import Batch
from swallowtail.model.evidence import LogEvidence, Pause
from swallowtail.model.reading import Flaw, Ledger
from swallowtail.model.state import State

_WRITE_STEP = timedelta(minutes=1)  # closer writes count as one, so that most batches save nothing
_REMEMBER_PAUSES = timedelta(weeks=5)
_WIDEST_ZONES = timedelta(hours=26)  # stamps that name no zone can be out by this much
_PAUSES_NEEDED = 2  # a rhythm is judged by its longest pause and its second longest
_LATEST_LINES = 20  # the share of rejected lines is of about so many
_NO_SHARE = 0.01  # a smaller share of rejected lines is forgotten


def gather_evidence(state: State, batch: Batch, now: datetime) -> None:
    """Record what the batch shows of each log's rhythm and flaws."""
    for ledger in batch.ledgers.values():
        if ledger.last_write is None:
            continue
        evidence = state.evidence.get(ledger.id)
        if evidence is None:
            written = ledger.last_write
            evidence = LogEvidence(id=ledger.id, first_write=written, last_write=written)
            state.evidence.put(evidence)
        has_written = ledger.id not in batch.sporadic and add_write(evidence, ledger.last_write)
        has_rejects = _add_rejects(evidence, ledger, now)
        has_refusals = _add_refused_tags(evidence, ledger, now)
        if has_written or has_rejects or has_refusals or ledger.id in state.evidence.changed:
            evidence.lines = ledger.lines
            state.evidence.put(evidence)


def with_past(evidence: LogEvidence, ledger: Ledger | None) -> LogEvidence:
    """Return the evidence together with what the log's stamps say of the time before it."""
    if ledger is None or ledger.past is None:
        return evidence
    past = ledger.past
    whole = replace(evidence, first_write=min(evidence.first_write, past.first))
    whole.writes += past.writes
    if evidence.writes == 1 and evidence.last_write - past.last > _WIDEST_ZONES:
        whole.last_write = past.last  # a fresh copy of a dead log has only its stamps to say so
    if whole.last_write - past.last < _REMEMBER_PAUSES:
        whole.pauses = [*(Pause(past.last, seconds) for seconds in past.pauses), *evidence.pauses]
    return whole


def add_write(evidence: LogEvidence, written: datetime) -> bool:
    """Record a write and the pause before it, and return whether the evidence has changed."""
    pause = written - evidence.last_write
    if pause < _WRITE_STEP:
        return False
    evidence.pauses = _worth_keeping([*evidence.pauses, Pause(written, pause.total_seconds())])
    evidence.last_write = written
    evidence.writes += 1
    return True


def _worth_keeping(pauses: list[Pause]) -> list[Pause]:
    """Return the pauses that are among the longest, or will be once older ones are forgotten."""
    oldest = pauses[-1].ended - _REMEMBER_PAUSES
    kept: list[Pause] = []
    for pause in reversed(pauses):
        longer = sum(later.seconds >= pause.seconds for later in kept)
        # A monthly job keeps its last two pauses, however old they are.
        is_recent = pause.ended >= oldest or len(kept) < _PAUSES_NEEDED
        if is_recent and longer < _PAUSES_NEEDED:
            kept.append(pause)
    return kept[::-1]


def _add_rejects(evidence: LogEvidence, ledger: Ledger, now: datetime) -> bool:
    """Update the share of rejected lines, and return whether the evidence has changed."""
    rejected = ledger.count_of("rejected")
    if rejected == evidence.rejected and not evidence.rejected_share:
        return False
    if ledger.lines < evidence.lines:  # a shipper has begun to count afresh
        evidence.lines = evidence.rejected = 0
    new_lines = ledger.lines - evidence.lines
    new_rejects = rejected - evidence.rejected
    if not new_lines and not new_rejects:
        return False

    # A half line that is read again can turn out whole, so `new_rejects` may be negative.
    old_lines = min(evidence.lines, max(_LATEST_LINES - new_lines, 0))
    share = (evidence.rejected_share * old_lines + new_rejects) / max(old_lines + new_lines, 1)
    if share < _NO_SHARE:
        share = 0.0
    evidence.rejected_share = min(share, 1.0)
    evidence.rejected = rejected
    if new_rejects > 0:
        evidence.rejected_at = now
    if evidence.rejected_share > 0.5:
        evidence.rejecting_since = evidence.rejecting_since or now
    else:
        evidence.rejecting_since = None
    return True


def _add_refused_tags(evidence: LogEvidence, ledger: Ledger, now: datetime) -> bool:
    """Note when the cap on tags last cost a failure its tag, and return whether that is new."""
    flaw = ledger.flaws.get(Flaw.TOO_MANY_TAGS.name)
    refused = flaw.count if flaw else 0
    if refused == evidence.tags_refused:
        return False
    if refused > evidence.tags_refused:
        evidence.tags_refused_at = now
    evidence.tags_refused = refused
    return True
