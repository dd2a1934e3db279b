"""Runs the rules: some on each batch, some as time passes, and the slowest every few minutes."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import timedelta
from operator import attrgetter

from swallowtail.alerting import promotions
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
from swallowtail.config import Config
from swallowtail.config.custom_rules import covers_tag
from swallowtail.model.batch import Batch
from swallowtail.model.events import Event
from swallowtail.model.state import State

REVIEW_EVERY = timedelta(minutes=5)


class _Applied:
    """The configuration that the rules' state was last brought into line with."""

    def __init__(self, state: State) -> None:
        self.config: Config | None = None
        self.lingering = promotions.Lingering()


def on_batch(context: Context, batch: Batch) -> None:
    _apply_config(context, batch)
    events = batch.events
    if batch.blocks:
        from swallowtail.model.blocks import Block  # Arrow is slow to import

        in_bulk = Block.join(batch.blocks).events(_concerns(context))
        events = sorted([*events, *in_bulk], key=attrgetter("id"))
    _on_events(context, events, batch.counted)


def on_tick(context: Context, facts: health.Facts) -> None:
    _apply_config(context, Batch())
    # A tag that is missing for a moment keeps its runs of failures.
    lingering = context.state.derived(_Applied).lingering.config(context.config, context.state)
    not_healing.on_tick(replace(context, config=lingering))
    custom.on_tick(context)
    health.on_tick(context, facts)


def review(context: Context) -> None:
    promotions.expire(context)
    corruption.review(context)
    unregistered.review(context)
    decay.review(context)
    stopgap.review(context)


def _apply_config(context: Context, batch: Batch) -> None:
    """Do what only a start or an edit calls for. `batch` is stored, but not yet evaluated."""
    applied = context.state.derived(_Applied)
    if applied.config is context.config:
        return
    applied.config = context.config
    for alert in context.state.open_alerts():
        rule = context.config.rule(alert.rule, alert.tag)
        if rule is None or not rule.enabled:
            end(context, alert, "Its rule was switched off.")
    unregistered.on_config(context)
    custom.on_config(context)
    handled_through = _last_id_before(context.state, batch)
    still_to_come = set(batch.superseded) - batch.counted
    for promotion in promotions.update(context, handled_through):
        _look_back(context, promotion, handled_through, still_to_come)


def _last_id_before(state: State, batch: Batch) -> int:
    superseded = set(batch.superseded)
    firsts = [event.id for event in batch.events if event.id not in superseded]
    firsts += [int(block.numbers("id").min()) for block in batch.blocks]
    return min(firsts) - 1 if firsts else int(state.mark("event") or 0)


def _look_back(
    context: Context, promotion: promotions.Promotion, last_id: int, skip: Collection[int]
) -> None:
    """Show a tag's new rule the events that arrived just before the tag was promoted."""
    if promotion.role == "healer":
        return  # its successes are read with the failures of the tag that it heals
    config, tag = context.config, promotion.tag
    tags = {tag}
    if promotion.role == "not-healing":
        tags.add(config.registry.tags[tag].healed_by or tag)
    ids = (promotion.after_id, last_id)
    for page in context.history.rejudged(config, tags, ids, promotion.since):
        events = [event for event in page if event.id not in skip]
        if promotion.role == "not-healing":
            not_healing.on_events(context, tag, events)
        elif failures := _failures(events):
            loud.on_failures(context, tag, failures, {})


def _concerns(context: Context) -> Callable[[str | None, bool, bool], bool]:
    """Whether any rule below looks at events of this kind. The rest reach rules as rollups."""
    registry, retried = context.config.registry, not_healing.watched_tags(context)
    own_rules = [rule for rule in context.config.settings.custom_rules.values() if rule.enabled]

    def concerns(tag: str | None, failure: bool, contention: bool) -> bool:
        if tag in retried or contention:
            return True
        if failure and tag and (tag in registry.loud_tags or tag not in registry.tags):
            return True
        return any(covers_tag(rule.match, tag, registry) for rule in own_rules)

    return concerns


def _on_events(context: Context, events: list[Event], counted: Collection[int]) -> None:
    """`counted` are new versions of events whose failure the rules have seen before."""
    registry = context.config.registry
    found = corruption.on_events(context, events)
    # Lock errors beside a specimen are its symptom, and alert only if their tag is loud.
    passed_over = {each.id for each in found.collateral if each.tag not in registry.loud_tags}
    passed_over.update(counted)
    if passed_over:
        _update_recounted(context, [each for each in events if each.id in counted], found.homes)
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
            loud.on_failures(context, tag, failures, found.homes)
        elif tag not in registry.tags and (failures := _failures(group)):
            unregistered.on_failures(context, tag, failures)
        for other in bears_on.get(tag, ()):
            retried[other] += group
    for tag, group in retried.items():
        not_healing.on_events(context, tag, sorted(group, key=attrgetter("id")))
    for name, rule in context.config.settings.custom_rules.items():
        if rule.enabled and events:
            custom.on_events(context, name, rule, events)


def _failures(events: list[Event]) -> list[Event]:
    return [event for event in events if event.failure]


def _update_recounted(context: Context, events: list[Event], homes: loud.Homes) -> None:
    for event in events:
        if event.tag in context.config.registry.loud_tags:
            loud.on_growth(context, event, homes)
