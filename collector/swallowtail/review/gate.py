"""`compare`: each tag's rate on two sides, held against its ceiling."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, get_args

from msgspec import Struct

from swallowtail.config.ceiling import Ceiling
from swallowtail.config.registry import Registry
from swallowtail.review import chance
from swallowtail.review.sides import Count, Side, Sides

_NOTABLE = 1.1  # with large counts, even a change of 1% is more than chance
_BURST_HOURS = 2
_BURST_FACTOR = 5  # times the rate of the other hours; a busy afternoon is no burst
_LONG_ENOUGH = 6  # hours; in a shorter side, two bad hours are its rate
# In the order of the table.
Outcome = Literal[
    "new loud tag",
    "over ceiling",
    "too few to tell",
    "one burst",
    "unknown",
    "new",
    "higher",
    "lower",
    "no baseline",
    "no clear change",
]


class Measure(Struct):
    failures: int
    attempts: int  # its events, with the successes under its `healed_by` tag
    hours: float
    per_hour: float
    burst: int = 0  # how many of the failures came in a single burst, which has ended

    def without_burst(self) -> "Measure":
        failures = self.failures - self.burst
        return Measure(failures, self.attempts, self.hours, failures / self.hours)


class Line(Struct, kw_only=True):
    """One tag. A side on which it was not watched is null."""

    tag: str | None
    domain: str | None
    baseline: Measure | None
    candidate: Measure | None
    change: float | None  # the candidate's rate over the baseline's
    ceiling: dict[str, float]
    exceeded: list[str]
    result: Outcome
    fails: bool


def judge(sides: Sides, registry: Registry) -> list[Line]:
    old, new = _by_key(sides.baseline), _by_key(sides.candidate)
    keys = {c.key for c in (*sides.baseline.counts, *sides.candidate.counts) if c.failures}
    keys |= {tag for tag, entry in registry.tags.items() if entry.ceiling}
    lines = [_line(key, *_measures(key, sides, old, new, registry), registry) for key in keys]
    return sorted(lines, key=_order)


def _order(line: Line) -> tuple[int, float, str]:
    rate = line.candidate.per_hour if line.candidate else 0
    return get_args(Outcome).index(line.result), -rate, line.tag or ""


def _by_key(side: Side) -> dict[str, list[Count]]:
    found = defaultdict(list)
    for count in side.counts:
        found[count.key].append(count)
    return found


def _measures(
    key: str,
    sides: Sides,
    old: dict[str, list[Count]],
    new: dict[str, list[Count]],
    registry: Registry,
) -> tuple[Measure | None, Measure | None]:
    weights = _weights([*old[key], *new[key]], sides)
    entry = registry.entry(key)
    healer = entry.healed_by if entry and entry.healed_by != key else None

    def measure(side: Side, counts: dict[str, list[Count]]) -> Measure | None:
        own = [count for count in counts[key] if count.service in weights]
        failures = sum(count.failures for count in own)
        hours = sum(weight * side.hours.get(service, 0) for service, weight in weights.items())
        hours = hours if weights else side.watched
        if not hours and not failures:
            return None
        hours = hours or 1  # failures dated in the future were never in a watched hour
        healed = sum(count.events - count.failures for count in counts[healer]) if healer else 0
        attempts = sum(count.events for count in own) + healed
        return Measure(failures, attempts, hours, failures / hours, _burst(side, key, failures))

    return measure(sides.baseline, old), measure(sides.candidate, new)


def _burst(side: Side, key: str, failures: int) -> int:
    """Return what a tag's worst two hours hold beyond its rate in the rest, if they stand out."""
    worst = side.bursts.get(key, 0)
    rest, other_hours = failures - worst, side.watched - _BURST_HOURS
    if side.watched < _LONG_ENOUGH or rest < 0:
        return 0
    if not chance.above_other(worst, _BURST_HOURS, rest, other_hours, _BURST_FACTOR):
        return 0
    return round(worst - rest * _BURST_HOURS / other_hours)


def _weights(counts: list[Count], sides: Sides) -> dict[str, float]:
    """Each service's part in a tag's failures, so that an idle service does not dilute the rate."""
    old, new = sides.baseline.hours, sides.candidate.hours
    failing = {count.service for count in sides.candidate.counts if count.failures}
    rates: dict[str, float] = defaultdict(float)
    for count in [each for each in counts if each.failures] or counts:
        hours = old.get(count.service, 0) + new.get(count.service, 0)
        rates[count.service] += max(count.failures, 1) / (hours or 1)
    # A service that has not run the candidate says nothing about it.
    shared = {s: rate for s, rate in rates.items() if new.get(s) or s in failing} or rates
    return {service: rate / sum(shared.values()) for service, rate in shared.items()}


def _line(key: str, old: Measure | None, new: Measure | None, registry: Registry) -> Line:
    entry = registry.entry(key)
    ceiling = entry.ceiling if entry else None
    over = dict(_over(ceiling, old, new)) if ceiling and new else {}
    result = _outcome(old, new, over, loud=key in registry.loud_tags)
    return Line(
        tag=key or None,
        domain=registry.domain_of(key),
        baseline=old,
        candidate=new,
        change=new.per_hour / old.per_hour if old and new and old.failures else None,
        ceiling=ceiling.model_dump(exclude_none=True, exclude={"min_failures"}) if ceiling else {},
        exceeded=[limit for limit, sure in over.items() if sure],
        result=result,
        fails=result in ("new loud tag", "over ceiling"),
    )


def _over(ceiling: Ceiling, old: Measure | None, new: Measure) -> Iterator[tuple[str, bool]]:
    """Each limit that the candidate is above, and whether the count is enough to say so."""
    for name, limit, size in (
        ("per_hour", ceiling.per_hour, new.hours),
        ("ratio", ceiling.ratio, new.attempts),
    ):
        if limit is not None and new.failures > round(limit * size, 6):
            enough = new.failures >= ceiling.min_failures
            yield name, enough or chance.above_expected(new.failures, limit * size)
    # Failures that share one cause are one piece of evidence, however many they are.
    # A tag that never failed in the baseline gets no such allowance: its burst is news.
    lasting = new.without_burst() if old and old.failures else new
    if ceiling.rise and old and lasting.per_hour > ceiling.rise * old.per_hour:
        yield "rise", _is_above(lasting, old, ceiling.rise)


def _is_above(one: Measure, other: Measure, times: float) -> bool:
    return chance.above_other(one.failures, one.hours, other.failures, other.hours, times)


def _outcome(
    old: Measure | None, new: Measure | None, over: dict[str, bool], *, loud: bool
) -> Outcome:
    if new is None:
        return "unknown"
    if loud and new.failures and not (old and old.failures):
        return "new loud tag"
    if over:
        return "over ceiling" if any(over.values()) else "too few to tell"
    if old is None:
        return "no baseline"
    if new.failures and not old.failures:
        return "new"
    if _is_above(new, old, _NOTABLE):
        return "higher" if _is_above(new.without_burst(), old, _NOTABLE) else "one burst"
    return "lower" if _is_above(old.without_burst(), new, _NOTABLE) else "no clear change"
