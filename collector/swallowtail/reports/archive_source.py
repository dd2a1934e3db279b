"""Words where an answer from the archive came from, for `report` and `compare`."""

from swallowtail.common.clock import format_moment
from swallowtail.common.text import plural
from swallowtail.model.answers.archive import Provenance
from swallowtail.model.answers.history import freshness
from swallowtail.reports.prose import code, codes, listed

_MOST_NAMED = 10


def describe_source(source: Provenance) -> str:
    """Say which engine answered, from whose events, and how fresh those are."""
    fresh = [
        f"{code(name)} up to {format_moment(time)}" for name, time in freshness(source).items()
    ]
    held = listed(fresh, _MOST_NAMED) if fresh else "it holds no events"
    return f"From the archive, on {code(source.engine)}: {held}."


def describe_damage(source: Provenance) -> str:
    """Name the files that the answer had to leave out."""
    files = plural(len(source.damaged), "damaged file")
    names = codes(source.damaged, _MOST_NAMED)
    return f"This is incomplete. It leaves out {files} of the archive: {names}."
