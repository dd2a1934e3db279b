"""Answers from the archive, and the words that say where they came from."""

from collections import defaultdict
from datetime import datetime, timedelta
from os.path import commonpath
from typing import Any, Generic

from msgspec import Struct

from swallowtail.common.api_client import Answer, Call
from swallowtail.common.clock import format_duration, format_moment
from swallowtail.common.text import one_line, plural
from swallowtail.model import calls
from swallowtail.model.answers.archive import Provenance
from swallowtail.model.answers.comparison import COMPARE
from swallowtail.model.answers.review import REVIEW

_MOST_NAMED = 10

# The calls that the archive can answer too.
HISTORY_CALLS: tuple[Call[Any], ...] = (
    calls.EVENTS,
    calls.COUNT,
    calls.TAGS,
    calls.ISSUES,
    calls.ISSUE,
    calls.SPECIMENS,
    calls.VIEW_EVENTS,
    calls.VIEW_HEAT_MAP,
    calls.VIEW_SUBJECT,
    calls.VIEW_ISSUES,
    calls.VIEW_ISSUE,
    calls.VIEW_CORRUPTION,
    REVIEW,
    COMPARE,
)
# How many events of a range retention has left only in the archive.
ONLY_ARCHIVED = Call("only-archived", int)


class Archived(Struct, Generic[Answer]):
    """A call's answer as the archive gives it."""

    answer: Answer
    source: Provenance


def from_archive(call: Call[Answer]) -> Call[Archived[Answer]]:
    """Return the call that takes the same parameters, and is answered from the archive."""
    return Call(f"archive-{call.name}", Archived[call.answer])  # type: ignore[name-defined]


def freshness(source: Provenance) -> dict[str, datetime]:
    """Return up to when each collector's events are archived, the stalest first.

    A pair is as fresh as the fresher of the two.
    """
    members: dict[str, set[str]] = {}
    times: dict[str, datetime] = {}
    current = [store for store in source.stores if not store.is_replaced]
    names = _short_names({store.collector for store in current if store.collector})
    for store in current:
        name = names[store.collector] if store.collector else f"store {store.store}"
        writer = store.pair or name
        members.setdefault(writer, set()).add(name)
        times[writer] = max(store.fresh_as_of, times.get(writer, store.fresh_as_of))
    stalest_first = sorted(times, key=times.__getitem__)
    return {" and ".join(sorted(members[writer])): times[writer] for writer in stalest_first}


def describe_source(source: Provenance, now: datetime) -> str:
    """Say which engine answered, from whose events, and how fresh those are."""
    fresh = freshness(source)
    text = f"From the archive, on {source.engine}"
    if not fresh:
        return f"{text}. It holds no events."
    parts = [
        f"{one_line(name)} up to {format_moment(time)}{_age(time, now)}"
        for name, time in fresh.items()
    ]
    return f"{text}: {_some(parts, '; ')}."


def describe_damage(source: Provenance) -> str | None:
    """Name the files that the answer had to leave out, if there are any."""
    if not source.damaged:
        return None
    files = plural(len(source.damaged), "damaged file")
    names = _some([one_line(name) for name in source.damaged], ", ")
    return f"This is incomplete. It leaves out {files} of the archive: {names}."


def _short_names(collectors: set[str]) -> dict[str, str]:
    """Name each "host:folder" by its host, and by what tells it from others on that host."""
    folders = defaultdict(list)
    for collector in collectors:
        host, _, folder = collector.partition(":")
        folders[host].append(folder)
    names = {}
    for collector in collectors:
        host, _, folder = collector.partition(":")
        shared = commonpath([f"/{each}" for each in folders[host]])
        own = folder.removeprefix(shared).removesuffix("/.swallowtail").lstrip("/")
        names[collector] = f"{host}:{own}" if len(folders[host]) > 1 else host
    return names


def _age(time: datetime, now: datetime) -> str:
    age = now - time
    return f", {format_duration(age)} ago" if age >= timedelta(minutes=1) else ""


def _some(texts: list[str], separator: str) -> str:
    shown = texts[:_MOST_NAMED]
    if texts[_MOST_NAMED:]:
        shown.append(f"and {len(texts) - _MOST_NAMED:,} more")
    return separator.join(shown)
