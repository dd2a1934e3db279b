"""Says which mentions of an exception in one trace are of the same occurrence.

A mention is one span's or one log record's account of it. The same error is never proof enough,
since a retry raises it again: the two must also lie on one path through the trace.
"""

from collections.abc import Sequence
from operator import attrgetter
from zlib import crc32

from msgspec import Struct

from swallowtail.issues.text_templates import template_key
from swallowtail.issues.thrown import Thrown, is_same_crash, thrown_by
from swallowtail.model.batch import Growth
from swallowtail.model.events import Event
from swallowtail.sources.otlp.spans.places import SpanExtent, TracePlace


class Mention(Struct, array_like=True, gc=False):
    """What is kept of one account of an exception. Its texts are only checksums."""

    place: TracePlace
    thrown: Thrown
    wording: int  # it is the same each time that one line of code reports one error
    fingerprint: str
    is_tagged: bool
    is_failure: bool
    is_corruption: bool

    @classmethod
    def of(cls, event: Event, place: TracePlace) -> "Mention":
        wording = f"{template_key(event.message)}\0{event.traceback}"
        return cls(
            place=place,
            thrown=thrown_by(event),
            wording=crc32(wording.encode(errors="replace")),
            fingerprint=event.fingerprint,
            is_tagged=event.tag is not None,
            is_failure=event.failure,
            is_corruption=event.corruption is not None,
        )

    @property
    def rank(self) -> tuple[int, ...]:
        """Return how much it says. The event takes its words from the highest, in any order.

        A log record is preferred, since it is sent for unsampled traces too, and all the
        occurrences are then of one issue.
        """
        extent = self.place.extent
        return (
            self.is_tagged,
            self.is_corruption,
            len(self.thrown),
            bool(self.thrown[0].frames),
            extent is None,
            self.thrown[0].depth,
            extent.end if extent else 0,
            self.place.time,
            self.wording,
        )


def distance(new: Mention, known: Sequence[Mention]) -> tuple[bool, int] | None:
    """Return how far a mention is from an occurrence's, or None if it cannot be one of them."""
    if not any(is_same_crash(new.thrown, each.thrown) for each in known):
        return None
    if any(_are_two(new, each) for each in known):
        return None
    is_elsewhere = all(new.place.span_id != each.place.span_id for each in known)
    return is_elsewhere, min(abs(new.place.time - each.place.time) for each in known)


def is_swallowed(mentions: Sequence[Mention]) -> bool:
    """Return whether the exception is known to have been caught, with the work going on."""
    last = _outermost(mentions)
    if last is None:
        return False
    around = last.lineage.known
    if last.ended_well:
        # Express's router records an error as it hands it on, and leaves its span's status unset.
        extents = (each.place.extent for each in mentions if each.place.extent)
        has_failed_a_span = not all(extent.ended_well for extent in extents)
        return not has_failed_a_span or all(each.ended_well for each in around)
    # A parent that ended first had only started a task, and never saw its exception.
    return bool(around) and around[0].end >= last.end and all(each.ended_well for each in around)


def growth_of(mentions: Sequence[Mention]) -> Growth:
    """Return the heads by which an occurrence, and later ones like it, find their issue.

    While it climbs, it is taken for the crash that it last grew into. Once its spans have ended,
    only a log record can still come, and it must not be hidden in a crash that it never became.
    """
    lead = max(mentions, key=attrgetter("rank"))
    heads = {each.fingerprint for each in mentions} - {lead.fingerprint}
    last = _outermost(mentions)
    if last is None or last.lineage.is_awaited:
        return Growth(lead.fingerprint, sorted(heads))
    fate = "swallowed" if is_swallowed(mentions) else "failed"
    of_spans = max((each for each in mentions if each.place.extent), key=attrgetter("rank"))
    if of_spans.fingerprint != lead.fingerprint:
        heads.add(f"{of_spans.fingerprint} {fate}")
    return Growth(f"{lead.fingerprint} {fate}", sorted(heads))


def _outermost(mentions: Sequence[Mention]) -> SpanExtent | None:
    """Return the last span that the exception is known to have reached."""
    return max(
        (each.place.extent for each in mentions if each.place.extent),
        key=lambda each: (each.end, -len(each.lineage.known), not each.ended_well),
        default=None,
    )


def _are_two(one: Mention, other: Mention) -> bool:
    """Return whether they must be of two occurrences, even if they show the same error."""
    if one.place.extent and other.place.extent:
        if one.place.span_id == other.place.span_id:
            return one.wording == other.wording  # as it climbs, its trace grows
        return not (_encloses(one, other) or _encloses(other, one))
    if one.place.extent or other.place.extent:
        return _outlives_harmless_log(one, other) or _outlives_harmless_log(other, one)
    if one.is_tagged and other.is_tagged:
        return True  # each handler has said what its own failure risks
    have_frames = one.thrown[0].frames and other.thrown[0].frames
    return one.wording == other.wording or one.is_failure != other.is_failure or not have_frames


def _encloses(outer: Mention, inner: Mention) -> bool:
    """Return whether the exception can have climbed from one span to the other."""
    around, within = outer.place.extent, inner.place.extent
    assert around is not None
    assert within is not None
    if outer.place.time < within.start:
        return False
    path = within.lineage.ids()
    if outer.place.span_id in path:
        return True
    if not around.lineage.ids().isdisjoint([inner.place.span_id, *path]):
        return False  # the two paths meet above it
    if path and not within.lineage.is_awaited:
        return False  # the whole path is known
    # The spans between them have not arrived, so only their times are left to go by.
    if _times(around) == _times(within):
        return outer.wording != inner.wording
    return around.start <= within.start and within.end <= around.end


def _times(extent: SpanExtent) -> tuple[int, int]:
    return extent.start, extent.end


def _outlives_harmless_log(span: Mention, log: Mention) -> bool:
    """Return whether the exception went on to fail a span, after it was logged as no failure."""
    extent = span.place.extent
    if extent is None or log.is_failure:
        return False
    return not extent.ended_well and extent.end > log.place.time
