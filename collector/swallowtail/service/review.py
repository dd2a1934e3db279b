"""The evidence for `report` and `compare`. The command reasons over it, beside the source."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from math import ceil

from msgspec import convert

from swallowtail.alerting.context import epoch_hour
from swallowtail.alerting.liveness import Pulse, pulses
from swallowtail.alerting.rules import decay
from swallowtail.errors import UsageError
from swallowtail.model.alerts import Alert, Specimen
from swallowtail.model.bars import HOUR, whole_hour
from swallowtail.review import kinds, sides
from swallowtail.review.evidence import Activity, Cause, Evidence, Feed, Release, Route
from swallowtail.review.sides import Count, Side, Sides, Stint, Window
from swallowtail.service.calls import Params, Service, call
from swallowtail.service.status import judged_sources
from swallowtail.store import counted, queries, review
from swallowtail.store.history import StoredHistory
from swallowtail.store.queries import EventFilter, Horizon, trusted_until
from swallowtail.store.rows import Rows

_FEWEST_DAYS, _MOST_DAYS = 28, 120  # in a chart
_RHYTHM = timedelta(weeks=2)  # of history, to learn how often a feed usually writes
_OLDER_CAUSES = 20
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Period(Params):
    since: str = "7d"


class Pair(Params):
    baseline: str | None = None
    candidate: str | None = None
    service: str | None = None
    host: str | None = None


@call("review")
def evidence(service: Service, params: Period) -> Evidence:
    now, since = service.clock(), service.moment(params.since)
    if since is None or since >= now:
        raise UsageError(f'--since "{params.since}" is not in the past. Write it like "7d".')
    period = Window(max(since, _EPOCH), sides.up_to(now))
    days = min(max(ceil(period.length / 24), _FEWEST_DAYS), _MOST_DAYS)
    during = _during(period, now)
    with service.store.reader() as rows:
        alerts, specimens = queries.alerts(rows), queries.specimens(rows)
        fingerprints = [
            a.subject for a in alerts if a.is_open and a.rule in decay.RULES and not a.tag
        ]
        acknowledged, last_acknowledged = review.acknowledgements(rows)
        return Evidence(
            since=period.since,
            now=now,
            days=days,
            activity=_activity(rows, period, now, days, fingerprints),
            causes=convert(review.causes(rows, during, fingerprints), list[Cause]),
            kinds=_kinds(rows, during),
            ahead=counted.ahead(rows, during, now),
            older_causes=_older_causes(rows, period, alerts, specimens),
            feeds=_feeds(service, rows, period, days),
            ledgers=judged_sources(service, rows)[0],
            releases=convert(review.releases(rows), list[Release]),
            alerts=alerts,
            reached=review.receivers_reached(rows),
            routes=convert(review.routes(rows), list[Route]),
            acknowledged=acknowledged,
            last_acknowledged=last_acknowledged,
            specimens=specimens,
            damage_feeds=review.damage_feeds(rows),
            retries={each.id: each for each in review.retries(rows)},
            unhealed=review.unhealed(rows),
        )


def _during(window: Window, now: datetime, scope: Pair | None = None) -> EventFilter:
    """A window that runs up to the present also takes in what is stamped ahead of it."""
    scope = scope or Pair()
    filter = EventFilter(since=window.since, service=scope.service, host=scope.host)
    if window.until > now:
        return replace(filter, horizon=Horizon.of(window.since, now))
    return replace(filter, until=window.until)


def _kinds(rows: Rows, filter: EventFilter) -> dict[str, int]:
    found: Counter[str] = Counter()
    for failures, *record in review.errors(rows, filter):
        found[kinds.kind_of_record(*record).name] += failures
    return found


def _activity(
    rows: Rows, period: Window, now: datetime, days: int, fingerprints: list[str]
) -> dict[str, Activity]:
    current = {row["key"]: row for row in review.totals(rows, _during(period, now), fingerprints)}
    earlier = review.totals(rows, _during(period.before(), now), fingerprints)
    before = {row["key"]: row["failures"] for row in earlier}
    found = {}
    for row in review.histories(rows, epoch_hour(period.until), days, fingerprints):
        key, by_age = row["key"], dict(row["recent"] or ())
        found[key] = Activity(
            **current.get(key, {"key": key}),
            failures_before=before.get(key, 0),
            failures_ever=row["failures"],
            daily=[by_age.get(age, 0) for age in reversed(range(days))],
            feeds=sorted(row["feeds"]),
        )
    return found


def _older_causes(
    rows: Rows, period: Window, alerts: list[Alert], specimens: list[Specimen]
) -> list[Cause]:
    """An alert can stay open for longer than the period, and its finding must still cite a line."""
    ends = {each.engine: each.last_seen for each in sorted(specimens, key=lambda s: s.last_seen)}
    moments: list[tuple[str | None, datetime]] = [(None, end) for end in ends.values()]
    moments += [(a.tag, a.last_seen) for a in alerts if a.is_open and a.tag and not a.specimen]
    wanted = [(tag, end) for tag, end in moments if end < period.since]
    found = []
    for tag, end in wanted[:_OLDER_CAUSES]:
        last = EventFilter(tag=tag, corruption=tag is None, since=end, until=sides.up_to(end))
        found += review.causes(rows, last, [])
    return convert(found, list[Cause])


def _pulses(service: Service, rows: Rows, since: datetime) -> dict[str, Pulse]:
    start = max(since, _EPOCH) - _RHYTHM
    return pulses(service.config, StoredHistory(rows), start, service.clock())


def _feeds(service: Service, rows: Rows, period: Window, days: int) -> list[Feed]:
    """Those that should be writing, and any other that was read in this period or the last."""
    before, last_hour = period.before(), epoch_hour(period.until)
    alive = _pulses(service, rows, min(before.since, period.until - timedelta(days=days)))
    expected = {s.id: bool(s.expect_every) for s in queries.sources(rows) if s.remote}
    expected |= {p: bool(s.expect_every) for s in service.config.sources for p in s.patterns}
    found = []
    for id in sorted({*expected, *alive}):
        pulse = alive.get(id) or Pulse([], 0, 0)
        hours = pulse.watched(last_hour)
        ages = {(last_hour - hour) // 24 for hour in hours}
        last = max(pulse.hours, default=None)
        feed = Feed(
            id=id,
            watched=period.watched(hours) / period.length,
            watched_before=before.watched(hours) / before.length,
            days=[age in ages for age in reversed(range(days))],
            last_heard=None if last is None else datetime.fromtimestamp(last * 3600, UTC),
            expected=expected.get(id, False),
        )
        if id in expected or feed.watched or feed.watched_before:
            found.append(feed)
    return found


@call("compare")
def compare(service: Service, params: Pair) -> Sides:
    named = [each for each in (params.baseline, params.candidate) if each is not None]
    windows = [each for each in named if ".." in each]
    if windows and windows != named:
        raise UsageError('Compare two releases, or two windows such as "14d..7d" and "7d..".')
    with service.store.reader() as rows:
        if windows:
            return _windows(service, rows, params)
        now = service.clock()
        until = trusted_until(now)  # a record dated years ahead is not the newest release
        scope = EventFilter(service=params.service, host=params.host, until=until)
        stints = sides.on_our_clock(convert(review.stints(rows, scope), list[Stint]), now)
        if stints or named:
            return _releases(service, rows, params, stints)
        return _windows(service, rows, params)


def _watched(service: Service, rows: Rows, since: datetime) -> sides.Watched:
    hour = epoch_hour(service.clock())
    return {feed: pulse.watched(hour) for feed, pulse in _pulses(service, rows, since).items()}


def _counts(rows: Rows, filter: EventFilter) -> list[Count]:
    return convert(review.by_service(rows, filter), list[Count])


def _bursts(rows: Rows, filter: EventFilter, now: datetime) -> dict[str, int]:
    """Failures that may still be going on are no burst: they may be the start of a rise."""
    ended_by = whole_hour(now) - HOUR
    found = review.bursts(rows, filter)
    return {row["key"]: row["failures"] for row in found if row["hour"] < ended_by}


def _windows(service: Service, rows: Rows, params: Pair) -> Sides:
    now = service.clock()
    late = sides.parse_window(params.candidate or "7d..", now)
    early = sides.parse_window(params.baseline, now) if params.baseline else late.before()
    watched = _watched(service, rows, min(early.since, late.since))
    before, after = (_during(window, now, params) for window in (early, late))
    old, new = _counts(rows, before), _counts(rows, after)
    if (params.service or params.host) and not (old or new):
        watched = {}  # other services' signs of life say nothing of this one
    found = Sides(
        baseline=sides.window_side(early, old, new, watched),
        candidate=sides.window_side(late, new, old, watched),
        ahead=counted.ahead(rows, after, now),
    )
    found.baseline.bursts = _bursts(rows, before, now)
    found.candidate.bursts = _bursts(rows, after, now)
    return found


def _releases(service: Service, rows: Rows, params: Pair, stints: list[Stint]) -> Sides:
    known, now = sides.in_order(stints), service.clock()
    candidate = known[-1] if params.candidate is None else params.candidate
    baseline = params.baseline
    if baseline is None and candidate in known:
        baseline = sides.release_before(stints, candidate)
    if baseline == candidate:
        raise UsageError(f'Both sides are "{candidate}". Name two different releases.')
    starts = (each.first_seen for each in stints if each.version in (baseline, candidate))
    watched = _watched(service, rows, min(starts, default=now))

    def only(version: str) -> EventFilter:
        return EventFilter(version=version, service=params.service, host=params.host)

    def side(version: str | None) -> Side:
        if version is None or version not in known:
            return Side(release=version)
        found = sides.release_side(stints, version, watched, now)
        found.counts = _counts(rows, only(version))
        found.bursts = _bursts(rows, only(version), now)
        return found

    found = Sides(baseline=side(baseline), candidate=side(candidate), releases=known)
    found.ahead = counted.ahead(rows, only(candidate), now)
    if found.candidate.since and found.candidate.until:
        running = Window(found.candidate.since, sides.up_to(found.candidate.until))
        counts = _counts(rows, _during(running, now, params))
        found.unversioned = sum(c.unversioned for c in counts if c.service in found.candidate.hours)
    return found
