"""One tag, or one fingerprint of untagged failures, in depth."""

from collections.abc import Iterator
from dataclasses import replace
from math import isnan, sqrt
from typing import TYPE_CHECKING

from swallowtail.alerting.context import Context, epoch_hour
from swallowtail.alerting.reports import report
from swallowtail.errors import NotFoundError, UsageError, suggest
from swallowtail.model.alerts import Alert
from swallowtail.model.bars import HOUR, Window, whole_hour
from swallowtail.model.state import State
from swallowtail.service.calls import Service, call
from swallowtail.service.listings import event_out
from swallowtail.service.views.common import (
    OPEN,
    Ranged,
    View,
    concerns,
    counts,
    domain_of,
    selection,
    worsening,
)
from swallowtail.store import digests, queries, trends
from swallowtail.store.history import StoredHistory
from swallowtail.store.queries import EventFilter
from swallowtail.store.rows import Row, Rows

if TYPE_CHECKING:
    from swallowtail.alerting.outlook import Outlook

_FINGERPRINTS, _EVENTS, _ALERTS = 6, 15, 20


@call("view-subject")
def subject(service: Service, params: Ranged) -> View:
    """Narrowed to a host, a service or a version, every figure is of that part alone."""
    from swallowtail.alerting.outlook import outlook  # NumPy is slow to import

    if not (key := params.tag or params.fingerprint):
        raise UsageError("Name a tag or a fingerprint.")
    config = service.config
    whole = EventFilter(tag=key) if params.tag else EventFilter(fingerprint=key, tagged=False)
    window, filter = selection(service, params)
    filter = replace(filter, tagged=whole.tagged)
    with service.store.reader() as rows:
        life = trends.lifetime(rows, filter)
        is_known = life["first_seen"] or key in config.registry.tags
        if not is_known and not trends.lifetime(rows, whole)["first_seen"]:
            raise _unknown(service, rows, params)
        alerts = [a for a in digests.alerts(rows, OPEN) if key in (a.tag, a.subject)]
        splits = trends.splits(rows, filter)
        totals = counts(rows, config.registry, window, filter)
        verdict = outlook(
            Context(config, State(), StoredHistory(rows), window.now),
            key,
            params.tag,
            next((each for each in alerts if each.rule == "degrading"), None),
            host=params.host,
            service=params.service,
            version=params.version,
        )
        own_alerts = [each for each in alerts if concerns(each, params)]
        services = [each["name"] for each in splits["service"]]
        return {
            **_about(service, params.tag),
            **totals["domains"][domain_of(config.registry, params.tag)],
            **_evidence(service, rows, filter),
            **life,
            "key": key,
            "window": window,
            "ahead": totals["ahead"],
            "alerts": [report(each, config) for each in own_alerts[:_ALERTS]],
            "trend": verdict.trend.state,
            "change": _change(params, alerts, verdict),
            "band": [_band(window, bucket, verdict) for bucket in range(window.buckets)],
            "unwatched": _unwatched(window, verdict),
            "splits": splits,
            "releases": trends.releases(rows, window, filter, services),
        }


def _change(params: Ranged, alerts: list[Alert], verdict: "Outlook") -> Row | None:
    if not (params.host or params.service or params.version):
        return next(iter(worsening(alerts)), None)
    # The alert's figures are of the whole tag, or of another part of it.
    trend = verdict.trend
    if trend.state != "degrading" or verdict.began is None:
        return None
    return {"kind": trend.kind, "since": verdict.began, "ratio": trend.ratio, "scope": None}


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


def _evidence(service: Service, rows: Rows, filter: EventFilter) -> View:
    kinds = digests.fingerprints(rows, filter, _FINGERPRINTS)
    examples = digests.examples(rows, [each["last_failure"] for each in kinds])
    latest = queries.events(rows, replace(filter, failure=True if kinds else None), _EVENTS)
    return {
        "fingerprints": [each | {"example": examples.get(each["fingerprint"])} for each in kinds],
        "latest": [event_out(event, service.config.registry) for event in latest],
    }


def _hours(window: Window, bucket: int) -> Iterator[tuple[int, float]]:
    """Yield the epoch hours that a bar has covered so far, each with the share covered."""
    start, end = window.passed(bucket)
    while start < end:
        following = min(whole_hour(start) + HOUR, end)
        yield epoch_hour(start), (following - start) / HOUR
        start = following


def _band(window: Window, bucket: int, verdict: "Outlook") -> Row | None:
    """The band is equally wide in square roots at every level, so it carries over to any bucket."""
    usual = verdict.usual
    hours = {}
    for hour, share in _hours(window, bucket):
        if hour not in usual or isnan(usual[hour][0]):
            return None
        hours[hour] = share
    if not hours:
        return None
    expected = sum(usual[hour][0] * share for hour, share in hours.items())
    level, top = usual[next(iter(hours))]
    root, reach = sqrt(expected), sqrt(top) - sqrt(level)
    return {"expected": expected, "low": max(root - reach, 0) ** 2, "high": (root + reach) ** 2}


def _unwatched(window: Window, verdict: "Outlook") -> list[int]:
    """The buckets in which no failure means no evidence, because the sources were silent."""

    def is_silent(hour: int) -> bool:
        return hour >= verdict.first_hour and hour not in verdict.heard

    return [
        bucket
        for bucket in range(window.buckets)
        if all(is_silent(hour) for hour, _ in _hours(window, bucket))
    ]
