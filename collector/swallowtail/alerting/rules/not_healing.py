"""`not-healing`: the retries that make a never-lose-data swallow safe are not working."""

from collections import defaultdict
from collections.abc import Callable

from swallowtail.alerting.context import Context
from swallowtail.alerting.lifecycle import Signal, end, fire, from_events
from swallowtail.config.registry import NEVER_LOSE_DATA
from swallowtail.config.rules import NotHealing
from swallowtail.model.alerts import Run, TagState
from swallowtail.model.events import Event, fields_of
from swallowtail.text import plural, shorten

RULE = "not-healing"
# Past this, further entities of a tag count as one, so that memory and the store stay bounded.
MAX_RUNS = 20_000
_LISTED = 5
_LONGEST_ENTITY = 200


def watched_tags(context: Context) -> dict[str, list[str]]:
    """For each tag whose events matter here, the never-lose-data tags that they bear on."""
    registry = context.config.registry
    bears_on = defaultdict(list)
    for tag, domain in registry.tag_domains.items():
        if domain == NEVER_LOSE_DATA and context.config.rules_for(tag).not_healing.enabled:
            for other in {tag, registry.tags[tag].healed_by or tag}:
                bears_on[other].append(tag)
    return bears_on


def on_events(context: Context, tag: str, events: list[Event]) -> None:
    """`events` are the tag's and its healer's, in order of arrival."""
    rule = context.config.rules_for(tag).not_healing
    field = context.config.registry.tags[tag].entity
    failures: dict[str, list[Event]] = defaultdict(list)
    extend = _extender(context, tag, rule)
    entities = fields_of(events, field) if field else [None] * len(events)
    for event, entity in zip(events, entities, strict=True):
        if entity and len(entity) > _LONGEST_ENTITY:
            entity = shorten(entity, _LONGEST_ENTITY)
        if not event.failure:
            # A healer that names no entity speaks for them all.
            everything = field is not None and entity is None and event.tag != tag
            for run in _runs(context, tag) if everything else _run(context, tag, entity):
                _heal(context, run, event)
                failures.pop(run.id, None)
            _note_success(context, tag)
        elif event.tag == tag:
            failures[extend(entity, event)].append(event)
    stuck = _stuck(context, tag, rule)
    news = [event for run in stuck for event in failures.get(run.id, ())]
    if news:
        fire(context, _signal(context, tag, stuck, news, rule))
    elif not stuck and (alert := context.state.alert(RULE, tag)) and alert.is_open:
        end(context, alert, "A retry succeeded.")


def on_tick(context: Context) -> None:
    state, watched = context.state, watched_tags(context)
    for run in state.runs:
        quiet = context.config.rules_for(run.tag).not_healing.resets_after_quiet
        if run.tag not in watched.get(run.tag, ()) or context.now - run.last_arrival >= quiet:
            state.runs.remove(run.id)
    for alert in state.open_alerts(RULE):
        if not _stuck(context, alert.subject, context.config.rules_for(alert.subject).not_healing):
            end(context, alert, "It has stopped failing, though no retry was seen to succeed.")


def _key(tag: str, entity: str | None) -> str:
    return tag if entity is None else f"{tag} {entity}"


def _run(context: Context, tag: str, entity: str | None) -> list[Run]:
    run = context.state.runs.get(_key(tag, entity))
    return [run] if run else []


def _runs(context: Context, tag: str) -> list[Run]:
    return [run for run in context.state.runs if run.tag == tag]


def _stuck(context: Context, tag: str, rule: NotHealing) -> list[Run]:
    whole, each = rule.failures, rule.failures_per_entity
    return [
        run
        for run in _runs(context, tag)
        if run.failures >= (whole if run.entity is None else each)
    ]


def _extender(context: Context, tag: str, rule: NotHealing) -> Callable[[str | None, Event], str]:
    """The function adds a failure to its run, and returns the run's id. It is called very often."""
    runs, now, quiet = context.state.runs, context.now, rule.resets_after_quiet
    known, stale = runs.rows, now - quiet

    def extend(entity: str | None, event: Event) -> str:
        id, time = _key(tag, entity), event.time
        if id not in known and len(known) >= MAX_RUNS:
            id, entity = tag, None
        run = known.get(id)
        if run is None or run.last_arrival <= stale or time - run.last_seen >= quiet:
            run = Run(
                id=id, tag=tag, entity=entity, first_seen=time, last_seen=time, last_arrival=now
            )
        elif time > run.last_seen:
            run.last_seen = time
        run.failures += event.weight
        run.last_arrival = now
        runs.put(run)
        return id

    return extend


def _heal(context: Context, run: Run, success: Event) -> None:
    context.state.runs.remove(run.id)
    retries = context.state.retries.get(run.tag) or TagState(id=run.tag)
    retries.healed, retries.last_healed = retries.healed + 1, success.time
    context.state.retries.put(retries)


def _note_success(context: Context, tag: str) -> None:
    retries = context.state.retries.get(tag) or TagState(id=tag)
    if not retries.succeeded:
        retries.succeeded = True
        context.state.retries.put(retries)


def _signal(
    context: Context, tag: str, stuck: list[Run], news: list[Event], rule: NotHealing
) -> Signal:
    entry, retries = context.config.registry.tags[tag], context.state.retries.get(tag)
    worst = sorted(stuck, key=lambda run: -run.failures)
    summary = f"{tag} is not healing: {plural(worst[0].failures, 'failure')} running"
    if worst[0].entity is not None:
        summary += f" for {entry.entity} {worst[0].entity}"
    signal = from_events(context, RULE, tag, summary, news)
    signal.total = sum(run.failures for run in stuck)
    signal.first_seen = min(run.first_seen for run in stuck)
    signal.details = [
        f"Also {entry.entity} {run.entity or '(not given)'}: {plural(run.failures, 'failure')}"
        for run in worst[1:_LISTED]
    ] + [f"And {len(worst) - _LISTED:,} more."] * (len(worst) > _LISTED)
    if not (entry.entity or entry.healed_by or (retries and retries.succeeded)):
        signal.details.append("No success was ever logged for it, so retries may be working.")
        if "severity" not in rule.model_fields_set:
            signal.severity = "warning"
    return signal
