"""Findings about sources and logs that have stopped writing."""

from datetime import datetime, timedelta

from swallowtail.clock import format_duration, format_moment
from swallowtail.health.findings import Finding, Observations
from swallowtail.health.inputs import Input
from swallowtail.health.rhythm import LONG_WEEKEND, Rhythm, rhythm_of
from swallowtail.health.series import Series
from swallowtail.model.evidence import Evidence
from swallowtail.model.reading import Ledger

_HISTORY = timedelta(days=30)  # a log that ended this long before it was first read is not awaited
_SET_EXPECTATION = "If that is normal, give its source a longer `expect_every`."
_RETIRE = "If it has ended for good, resolve its alert."


def overdue(seen: Observations, input: Input) -> Finding | None:
    """Find that the input has written nothing for its `expect_every`."""
    last = input.last_write or input.first_seen
    if input.expect_every is None or seen.now - last < input.expect_every:
        return None
    is_certain = _heard_silence(seen, input, input.name, last) >= input.expect_every
    return Finding(
        summary=f"{input.name} has written nothing since {format_moment(last)}",
        condition="silent",
        since=last,
        health="problem" if is_certain else "unknown",
        advice=f"It is expected to write every {format_duration(input.expect_every)}.",
        rule="source-silent",
        subject=input.name,
        feed=input.feed,
        hosts=input.hosts,
    )


def unproven(seen: Observations, input: Input) -> Finding | None:
    """Find that nothing says when the input should write, and that it has not lately."""
    if input.expect_every or not input.is_configured:
        return None
    if input.last_write is None:
        return Finding(
            summary=f"Nothing has been read from {input.name} yet",
            condition="empty",
            since=input.first_seen,
            health="unknown",
            advice="If it rarely writes, give its source an `expect_every`.",
            feed=input.feed,
        )
    if has_written_lately(seen, input):
        return None
    return Finding(
        summary=f"{input.name} has written nothing since {format_moment(input.last_write)}",
        condition="silent",
        since=input.last_write,
        health="unknown",
        advice=_SET_EXPECTATION,
        feed=input.feed,
    )


def has_written_lately(seen: Observations, input: Input) -> bool:
    """Return whether an input with no known rhythm can be taken for alive."""
    return input.last_write is not None and seen.now - input.last_write < LONG_WEEKEND


def is_retired(evidence: Evidence) -> bool:
    """Return whether a person has accepted the log's silence, and it has not written since."""
    return evidence.retired_at is not None and evidence.retired_at >= evidence.last_write


def awaited_rhythm(input: Input, evidence: Evidence, series: Series) -> Rhythm | None:
    """Return the rhythm at which the log should go on, or None if it is free to stop."""
    if is_retired(evidence) or evidence.last_write < input.first_seen - _HISTORY:
        return None
    if series.is_one_run(evidence):
        # The run may end, but the next one should begin.
        return series.rhythm() if series.last_to_stop is evidence else None
    return None if series.is_replaced(evidence) else rhythm_of(evidence)


def out_of_rhythm(
    seen: Observations, input: Input, ledger: Ledger, rhythm: Rhythm, *, is_one_run: bool
) -> Finding | None:
    """Find that a log which wrote regularly has been deleted, or has paused for too long."""
    last = seen.evidence[ledger.id].last_write
    doubted_after, silent_after = rhythm.doubted_after, rhythm.silent_after
    is_deleted = ledger.deleted_at is not None and not is_one_run
    if is_deleted:
        # After a rotation, its writer may not make the file again until its next line.
        doubted_after = timedelta()
        silent_after = min(max(3 * rhythm.pause, seen.after), silent_after)
    if input.expect_every:
        doubted_after = max(doubted_after, input.expect_every)
        silent_after = max(silent_after, input.expect_every)
    if seen.now - last < doubted_after:
        return None

    is_certain = _heard_silence(seen, input, ledger.id, last) >= silent_after
    happened = "was deleted, and has" if is_deleted else "has"
    usually = f"Its long pauses used to last about {format_duration(rhythm.pause)}."
    return Finding(
        summary=f"{ledger.id} {happened} written nothing since {format_moment(last)}",
        condition="deleted" if is_deleted else "silent",
        since=last,
        health="problem" if is_certain else "unknown",
        advice=f"{usually} {_RETIRE}" if is_certain else usually,
        rule="source-silent",
        subject=ledger.id,
        severity="warning",  # a guess wakes nobody
        feed=ledger.pattern,
        hosts=input.hosts,
        is_learned=True,
    )


def _heard_silence(seen: Observations, input: Input, subject: str, last: datetime) -> timedelta:
    """Return how much of a silence is known. Nothing remote is heard while no collector runs."""
    if input.is_remote and subject not in seen.alerted_silences:
        last = max(last, seen.listening_since)
    return seen.now - last
