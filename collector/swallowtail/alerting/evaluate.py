"""Runs the rules: some on each batch, some as time passes, and the slowest every few minutes."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection
from datetime import timedelta
from operator import attrgetter

from swallowtail.alerting.context import Context
from swallowtail.alerting.lifecycle import end
from swallowtail.alerting.rules import (
    corruption,
    custom,
    decay,
    health,
    loud,
    not_healing,
    stopgap,
    unregistered,
)
from swallowtail.alerting.specimens import collateral_spans
from swallowtail.model.batch import Batch
from swallowtail.model.events import Event

REVIEW_EVERY = timedelta(minutes=5)


def on_batch(context: Context, batch: Batch) -> None:
    events = batch.events
    if batch.blocks:
        from swallowtail.model.blocks import Block  # Arrow is slow to import

        in_bulk = Block.join(batch.blocks).events(_concerns(context, events))
        events = sorted([*events, *in_bulk], key=attrgetter("id"))
    _on_events(context, events, batch.counted)


def _concerns(context: Context, singles: list[Event]) -> Callable[[str | None, bool, bool], bool]:
    """Whether any rule below looks at events of this kind. The rest reach rules as rollups."""
    registry, retried = context.config.registry, not_healing.watched_tags(context)
    has_specimens = len(context.state.specimens) or any(event.corruption for event in singles)
    own_rules = [rule for rule in context.config.settings.custom_rules.values() if rule.enabled]

    def concerns(tag: str | None, failure: bool, contention: bool) -> bool:
        if tag in retried or (contention and has_specimens):
            return True
        if failure and tag and (tag in registry.loud_tags or tag not in registry.tags):
            return True
        return any(custom.matches_tag(context, rule, tag) for rule in own_rules)

    return concerns


def _on_events(context: Context, events: list[Event], counted: Collection[int]) -> None:
    """`counted` are new versions of events whose failure the rules have seen before."""
    registry = context.config.registry
    troubled = [event for event in events if event.corruption or event.contention]
    homes = corruption.on_events(context, troubled) if troubled else {}
    if passed_over := {*counted, *_collateral(context, troubled)}:
        _update_recounted(context, [each for each in events if each.id in counted], homes)
        events = [event for event in events if event.id not in passed_over]
    by_tag: dict[str | None, list[Event]] = defaultdict(list)
    for event in events:
        by_tag[event.tag].append(event)
    retried: dict[str, list[Event]] = defaultdict(list)
    bears_on = not_healing.watched_tags(context) if events else {}
    for tag, group in by_tag.items():
        if tag is None:
            continue
        if tag in registry.loud_tags and (failures := _failures(group)):
            loud.on_failures(context, tag, failures, homes)
        elif tag not in registry.tags and (failures := _failures(group)):
            unregistered.on_failures(context, tag, failures)
        for other in bears_on.get(tag, ()):
            retried[other] += group
    for tag, group in retried.items():
        not_healing.on_events(context, tag, sorted(group, key=attrgetter("id")))
    for name, rule in context.config.settings.custom_rules.items():
        if rule.enabled and events:
            custom.on_events(context, name, rule, events)


def on_tick(context: Context, facts: health.Facts) -> None:
    for alert in context.state.open_alerts():
        rule = context.config.rule(alert.rule, alert.tag)
        if rule is None or not rule.enabled:
            end(context, alert, "Its rule was switched off.")
    not_healing.on_tick(context)
    unregistered.on_tick(context)
    custom.on_tick(context)
    health.on_tick(context, facts)


def review(context: Context) -> None:
    decay.review(context)
    stopgap.review(context)


def _failures(events: list[Event]) -> list[Event]:
    return [event for event in events if event.failure]


def _collateral(context: Context, troubled: list[Event]) -> set[int]:
    """Lock errors beside a specimen are its symptom, and alert only if their tag is loud."""
    loud_tags = context.config.registry.loud_tags
    locks = [event for event in troubled if event.contention and event.tag not in loud_tags]
    if not locks or not len(context.state.specimens):
        return set()
    spans = collateral_spans(context, min(event.time for event in locks))
    found = set()
    for event in locks:
        near = spans.get(event.host, [])
        index = bisect_right(near, event.time, key=lambda span: span[0])
        if index and event.time <= near[index - 1][1]:
            found.add(event.id)
    return found


def _update_recounted(context: Context, events: list[Event], homes: loud.Homes) -> None:
    for event in events:
        if event.tag in context.config.registry.loud_tags:
            loud.on_growth(context, event, homes)
