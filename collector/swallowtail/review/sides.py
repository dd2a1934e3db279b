"""The two sides of a comparison: what each names, and for how long it was exposed to failure.

Exposure is in fleet-hours. An hour in which a release ran on a quarter of a service's hosts is a
quarter of one, so a canary's rate is what the whole fleet would show.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from functools import cache
from typing import NamedTuple

from msgspec import Struct, field, structs

from swallowtail.clock import parse_moment
from swallowtail.errors import UsageError
from swallowtail.model.ahead import Ahead

Watched = Mapping[str, set[int]]  # epoch hours, by feed
_LINGERS = timedelta(hours=26)  # a host that says nothing for longer may no longer exist
_GLIMPSE = 0.1  # an empty window that was watched for less than this share shows nothing
_SHORTEST = timedelta(minutes=1)


class Window(NamedTuple):
    since: datetime
    until: datetime

    def before(self) -> "Window":
        try:
            return Window(self.since - (self.until - self.since), self.since)
        except OverflowError:
            raise UsageError("That period starts too long ago. Give a later start.") from None

    def overlaps(self, hours: list[int]) -> Iterator[tuple[int, float]]:
        """Those of these sorted epoch hours that it touches, and how much of each."""
        start, end = self.since.timestamp() / 3600, self.until.timestamp() / 3600
        for hour in hours[bisect_left(hours, start // 1) : bisect_left(hours, end)]:
            if (share := min(end, hour + 1) - max(start, hour)) > 0:
                yield hour, share

    def watched(self, hours: Iterable[int]) -> float:
        return sum(share for _, share in self.overlaps(sorted(hours)))

    @property
    def length(self) -> float:
        return (self.until - self.since) / timedelta(hours=1)


class Stint(Struct):
    """An unbroken run of one release of one service on one host."""

    host: str
    service: str
    version: str
    first_seen: datetime
    last_seen: datetime
    feeds: list[str]


class Count(Struct):
    key: str
    service: str
    events: int
    failures: int
    unversioned: int  # failures that name no release
    feeds: list[str]


class Side(Struct, kw_only=True):
    release: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    hosts: int | None = None
    counts: list[Count] = field(default_factory=list)
    bursts: dict[str, int] = field(default_factory=dict)  # by tag: its worst two hours, if over
    hours: dict[str, float] = field(default_factory=dict)  # of exposure, by service
    watched: float = 0  # hours in which any source was watched
    thin: list[str] = field(default_factory=list)  # feeds that were not watched throughout


class Sides(Struct, kw_only=True):
    baseline: Side
    candidate: Side
    releases: list[str] = field(default_factory=list)  # all that are known, oldest first
    unversioned: int = 0  # failures while the candidate ran that name no release
    ahead: Ahead | None = None  # among the candidate's events


def parse_window(text: str, now: datetime) -> Window:
    start, _, end = text.partition("..")
    try:
        since = parse_moment(start, now)
        until = parse_moment(end, now) if end not in ("", "now") else now
    except ValueError as error:
        raise UsageError(f'The window "{text}": {error}') from None
    if since >= min(until, now):
        raise UsageError(f'The window "{text}" is empty. Put the earlier time first: "14d..7d".')
    return Window(since, until if until < now else up_to(now))


def up_to(now: datetime) -> datetime:
    """The end of a window that includes `now`."""
    return now + timedelta.resolution


def on_our_clock(stints: list[Stint], now: datetime) -> list[Stint]:
    """Move each host's stints back by as much as its clock is seen to be ahead, oldest first."""
    leads: dict[str, timedelta] = defaultdict(timedelta)
    for stint in stints:
        leads[stint.host] = max(leads[stint.host], stint.last_seen - now)
    moved = (
        structs.replace(
            stint,
            first_seen=stint.first_seen - leads[stint.host],
            last_seen=stint.last_seen - leads[stint.host],
        )
        for stint in stints
    )
    return sorted(moved, key=lambda stint: stint.first_seen)


def in_order(stints: list[Stint]) -> list[str]:
    """`stints` are oldest first, here and below."""
    return list(dict.fromkeys(stint.version for stint in stints))


def release_before(stints: list[Stint], version: str) -> str | None:
    """What the candidate's services had run last when it first appeared."""
    own = [stint for stint in stints if stint.version == version]
    services = {stint.service for stint in own}
    earlier = [s for s in stints if s.service in services and s.first_seen < own[0].first_seen]
    latest = max(
        earlier, key=lambda s: (min(s.last_seen, own[0].first_seen), s.first_seen), default=None
    )
    return latest.version if latest else None


def release_side(stints: list[Stint], version: str, watched: Watched, now: datetime) -> Side:
    services = {stint.service for stint in stints if stint.version == version}
    spans = list(_spans([stint for stint in _backdated(stints) if stint.service in services], now))
    own = [(stint, span) for stint, span in spans if stint.version == version]
    if not own:
        return Side(release=version)
    life = Window(min(span.since for _, span in own), max(span.until for _, span in own))
    running = _host_hours(own, life, watched)
    fleet = _host_hours(spans, life, watched)
    lengths = dict(life.overlaps(sorted({hour for _, hour in running})))
    hours: dict[str, float] = defaultdict(float)
    for (service, hour), share in running.items():
        hours[service] += share / max(fleet[service, hour] / lengths[hour], 1)
    return Side(
        release=version,
        since=life.since,
        until=life.until,
        hosts=len({stint.host for stint, _ in own}),
        hours=dict(hours),
        watched=sum(lengths.values()),
    )


def _host_hours(
    spans: list[tuple[Stint, Window]], within: Window, watched: Watched
) -> dict[tuple[str, int], float]:
    """For each service and watched hour, how many hosts ran it."""

    @cache
    def hours_of(feeds: frozenset[str]) -> list[int]:
        return sorted({hour for feed in feeds for hour in watched.get(feed, ())})

    found: dict[tuple[str, int], float] = defaultdict(float)
    for stint, span in spans:
        inside = Window(max(span.since, within.since), min(span.until, within.until))
        for hour, share in inside.overlaps(hours_of(frozenset(stint.feeds))):
            found[stint.service, hour] += share
    return found


def _backdated(stints: list[Stint]) -> list[Stint]:
    """A service that logs only failures got its release when the host's other services did."""
    arrived: dict[tuple[str, str], datetime] = {}  # by host and version
    heard: dict[tuple[str, str], datetime] = {}  # by host and service: its previous stint's end
    seen, found = set(), []
    for stint in stints:
        instance, start = (stint.host, stint.service), stint.first_seen
        on_host = arrived.setdefault((stint.host, stint.version), start)
        if (instance, stint.version) not in seen:  # a rollback is not backdated
            start = min(start, max(on_host, heard.get(instance, on_host)))
        seen.add((instance, stint.version))
        heard[instance] = up_to(stint.last_seen)
        found.append(structs.replace(stint, first_seen=start))
    return sorted(found, key=lambda stint: stint.first_seen)


def _spans(stints: list[Stint], now: datetime) -> Iterator[tuple[Stint, Window]]:
    """Only events are stored, so a release is taken to run on until there is a sign of its end."""
    starts: dict[tuple[str, str], list[datetime]] = defaultdict(list)
    for stint in stints:
        starts[stint.host, stint.service].append(stint.first_seen)
    retirements = _retirements(stints)
    last_heard = {each.service: each for each in sorted(stints, key=lambda s: s.last_seen)}
    for stint in stints:
        on_host = starts[stint.host, stint.service]
        following = bisect_left(on_host, up_to(stint.last_seen))
        retired = retirements.get((stint.service, stint.version), now)
        host_gone = stint.last_seen + _LINGERS
        if following < len(on_host):  # the host went on to another stint
            end = min(on_host[following], max(retired, host_gone))
        elif stint is last_heard[stint.service]:  # no host has spoken since, so it is just quiet
            end = min(retired, now)
        else:
            end = min(retired, host_gone)
        yield stint, Window(stint.first_seen, max(end, stint.first_seen + _SHORTEST))


def _retirements(stints: list[Stint]) -> dict[tuple[str, str], datetime]:
    """When each service's release left the fleet, if a newer one has been heard since it was."""
    first: dict[tuple[str, str], datetime] = {}  # by service and version, as are the next two
    last: dict[tuple[str, str], datetime] = {}
    retired: dict[tuple[str, str], datetime] = {}
    for stint in stints:
        key = stint.service, stint.version
        first.setdefault(key, stint.first_seen)
        last[key] = max(stint.last_seen, last.get(key, stint.last_seen))
    next_began: dict[str, datetime] = {}  # by service, going from its newest release back
    newer_heard: dict[str, datetime] = {}
    for key in reversed(first):
        service, _ = key
        heard = newer_heard.get(service, last[key])
        if heard > last[key]:
            retired[key] = max(last[key], next_began[service])
        next_began[service], newer_heard[service] = first[key], max(last[key], heard)
    # A service that has said nothing since is taken to have moved on with the last of the others.
    ends = {version: end for (_, version), end in sorted(retired.items(), key=lambda each: each[1])}
    for service, version in first.keys() - retired.keys():
        if version in ends:
            retired[service, version] = max(last[service, version], ends[version])
    return retired


def window_side(window: Window, own: list[Count], other: list[Count], watched: Watched) -> Side:
    """A service is exposed while any feed that has carried it, on either side, is watched."""
    feeds: dict[str, set[str]] = defaultdict(set)
    for count in (*own, *other):
        feeds[count.service].update(count.feeds)

    def hours(among: set[str]) -> float:
        return window.watched({hour for feed in among for hour in watched.get(feed, ())})

    used = {feed for among in feeds.values() for feed in among} or set(watched)
    if not own and hours(used) < _GLIMPSE * window.length:
        return Side(since=window.since, until=window.until)
    return Side(
        since=window.since,
        until=window.until,
        counts=own,
        hours={service: hours(among) for service, among in feeds.items()},
        watched=hours(used),
        thin=sorted(feed for feed in used if hours({feed}) < 0.9 * window.length),
    )
