"""One tag, or one fingerprint of untagged failures, in depth."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil, isnan, sqrt

from swallowtail.alerting.context import Context, Series
from swallowtail.alerting.reports import report
from swallowtail.alerting.rules import decay
from swallowtail.errors import NotFoundError, UsageError, suggest
from swallowtail.model.alerts import Alert
from swallowtail.model.state import State
from swallowtail.service.calls import Service, call
from swallowtail.service.listings import event_filter, event_out
from swallowtail.service.views.common import (
    OPEN,
    Ranged,
    View,
    counts,
    domain_of,
    window_of,
    worsening,
)
from swallowtail.store import digests, queries, trends
from swallowtail.store.history import StoredHistory
from swallowtail.store.queries import EventFilter
from swallowtail.store.rows import Row, Rows
from swallowtail.store.trends import HOUR, Window

_FINGERPRINTS, _EVENTS = 6, 15
Usual = dict[int, tuple[float, float]]  # by epoch hour: the expected failures, and the band's top


@call("view-subject")
def subject(service: Service, params: Ranged) -> View:
    if not (key := params.tag or params.fingerprint):
        raise UsageError("Name a tag or a fingerprint.")
    config, window = service.config, window_of(service, params)
    whole = EventFilter(tag=key) if params.tag else EventFilter(fingerprint=key, tagged=False)
    filter = replace(event_filter(service, params), tagged=whole.tagged)
    with service.store.reader() as rows:
        life = trends.lifetime(rows, whole)
        if life["first_seen"] is None and key not in config.registry.tags:
            raise _unknown(service, rows, params)
        alerts = [a for a in digests.alerts(rows, OPEN) if key in (a.tag, a.subject)]
        splits = trends.splits(rows, window, filter)
        totals = counts(rows, config.registry, window, filter)
        return {
            **_about(service, params.tag),
            **totals["domains"][domain_of(config.registry, params.tag)],
            **_baseline(service, rows, window, whole, life["feeds"] or [], alerts),
            **_evidence(service, rows, window, filter),
            "key": key,
            "window": window,
            "first_seen": life["first_seen"],
            "last_failure": life["last_failure"],
            "alerts": [report(each, config) for each in alerts[:20]],
            "change": next(iter(worsening(alerts)), None),
            "splits": splits,
            "releases": trends.releases(rows, window, [s["name"] for s in splits["service"]]),
        }


def _unknown(service: Service, rows: Rows, params: Ranged) -> NotFoundError:
    if not params.tag:
        return NotFoundError(f'No untagged failure has the fingerprint "{params.fingerprint}".')
    hint = suggest(params.tag, {*service.config.registry.tags, *queries.tag_names(rows)})
    hint = hint if hint.startswith("Did") else "It is not registered, and has never been seen."
    return NotFoundError(f'There is no tag "{params.tag}". {hint}')


def _about(service: Service, tag: str | None) -> View:
    registry = service.config.registry
    entry = registry.entry(tag)
    return {
        "tag": tag,
        "domain": domain_of(registry, tag),
        "owner": registry.owner_of(tag),
        "description": entry and entry.description,
        "runbook": entry and entry.runbook,
    }


def _evidence(service: Service, rows: Rows, window: Window, filter: EventFilter) -> View:
    filter = replace(filter, since=window.edge(0), until=window.edge(window.buckets))
    kinds = digests.fingerprints(rows, filter, _FINGERPRINTS)
    examples = digests.examples(rows, [each["last_failure"] for each in kinds])
    latest = queries.events(rows, replace(filter, failure=True if kinds else None), _EVENTS)
    return {
        "fingerprints": [each | {"example": examples.get(each["fingerprint"])} for each in kinds],
        "latest": [event_out(event, service.config.registry) for event in latest],
    }


def _baseline(
    service: Service,
    rows: Rows,
    window: Window,
    whole: EventFilter,
    feeds: list[str],
    alerts: list[Alert],
) -> View:
    """The baseline that the `degrading` rule sees, which is that of all hosts together."""
    from swallowtail.alerting.trend import assess, band

    config, now = service.config, service.clock()
    watched = decay.watched_hours(Context(config, State(), StoredHistory(rows), now))
    failures = trends.hours(rows, replace(whole, since=now - decay.HISTORY))
    series = Series("", whole.tag, failures, feeds, [], [], now)
    hourly, seen, first = decay.matrices([series], watched, now)
    rule = config.rules_for(whole.tag).degrading
    held = decay.held_by(next((each for each in alerts if each.rule == "degrading"), None))
    learn = decay.learn_hours(rule)
    (trend,) = assess(
        hourly, seen, min_ratio=rule.min_ratio, learn_hours=learn, held=[held], first_hour=first
    )
    expected, _, high = band(hourly[0], seen[0], learn_hours=learn, held=held, first_hour=first)
    usual = dict(enumerate(zip(expected.tolist(), high.tolist(), strict=True), first))
    heard = set(failures).union(*(watched.get(feed, ()) for feed in feeds))
    return {
        "trend": trend.state,
        "band": [_band(window, bucket, usual) for bucket in range(window.buckets)],
        "unwatched": _unwatched(window, heard, first),
    }


def _hours(window: Window, bucket: int) -> Iterator[tuple[int, float]]:
    """The epoch hours that a bucket has covered so far, each with the share covered."""
    start = window.start + bucket * window.step
    end = min(start + window.step, window.end)
    for hour in range(start // HOUR, ceil(end / HOUR)) if end > start else ():
        yield hour, (min(end, (hour + 1) * HOUR) - max(start, hour * HOUR)) / HOUR


def _band(window: Window, bucket: int, usual: Usual) -> Row | None:
    """The band is equally wide in square roots at every level, so it carries over to any bucket."""
    hours = dict(_hours(window, bucket))
    if not hours or any(hour not in usual or isnan(usual[hour][0]) for hour in hours):
        return None
    expected = sum(usual[hour][0] * share for hour, share in hours.items())
    level, top = usual[next(iter(hours))]
    root, reach = sqrt(expected), sqrt(top) - sqrt(level)
    return {"expected": expected, "low": max(root - reach, 0) ** 2, "high": (root + reach) ** 2}


def _unwatched(window: Window, heard: set[int], first: int) -> list[int]:
    """The buckets in which no failure means no evidence, because the sources were silent."""
    return [
        bucket
        for bucket in range(window.buckets)
        if all(hour >= first and hour not in heard for hour, _ in _hours(window, bucket))
    ]
