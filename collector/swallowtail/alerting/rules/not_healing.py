"""`not-healing`: the retries that make a never-lose-data swallow safe are not working."""

import heapq
from collections import defaultdict

from swallowtail.alerting.context import Context
from swallowtail.alerting.lifecycle import Signal, end, fire, from_events
from swallowtail.alerting.rules.runs import MAX_RUNS, Runs, TagRuns
from swallowtail.config.registry import NEVER_LOSE_DATA
from swallowtail.model.alerts import Run, TagState
from swallowtail.model.events import Event, fields_of
from swallowtail.text import plural, shorten

RULE = "not-healing"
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
    runs = _runs_of(context, tag)
    dropped_before = runs.overflow.failures if runs.overflow else 0
    failures = _advance(context, runs, events)
    stuck = [runs.stuck[id] for id in failures if id in runs.stuck]
    evidence = [event for run in stuck for event in failures[run.id]]
    if not evidence and runs.overflow and runs.overflow.failures > dropped_before:
        evidence = [event for event in events if event.failure and event.tag == tag]
    if evidence:
        signal = _signal(context, runs, evidence)
        if not signal.muted:
            signal.entities = _report(context, stuck)
        fire(context, signal)
    elif not runs.needs_someone and (alert := context.state.open_alert(RULE, tag)):
        end(context, alert, "A retry succeeded.")


def on_tick(context: Context) -> None:
    state, watched = context.state, watched_tags(context)
    for tag in state.derived(Runs).by_tag:
        runs = _runs_of(context, tag)
        runs.expire(context.now)
        if tag not in watched.get(tag, ()):
            for run in runs.all():
                runs.remove(run)
    for alert in state.open_alerts(RULE):
        if not _runs_of(context, alert.subject).needs_someone:
            end(context, alert, "It has stopped failing, though no retry was seen to succeed.")


def _runs_of(context: Context, tag: str) -> TagRuns:
    return context.state.derived(Runs).of(tag, context.config.rules_for(tag).not_healing)


def _advance(context: Context, runs: TagRuns, events: list[Event]) -> dict[str, list[Event]]:
    """Extend and heal the runs. Return the failures that no success has followed, by run."""
    field = context.config.registry.tags[runs.tag].entity
    failures: dict[str, list[Event]] = defaultdict(list)
    entities = fields_of(events, field) if field else [None] * len(events)
    for event, entity in zip(events, entities, strict=True):
        if entity and len(entity) > _LONGEST_ENTITY:
            entity = shorten(entity, _LONGEST_ENTITY)
        if not event.failure:
            # A healer that names no entity speaks for them all.
            everything = field is not None and entity is None and event.tag != runs.tag
            for run in runs.all() if everything else filter(None, [runs.get(entity)]):
                _heal(context, runs, run, event)
                failures.pop(run.id, None)
            _note_success(context, runs.tag)
        elif event.tag == runs.tag:
            failures[runs.extend(entity, event, context.now).id].append(event)
    return failures


def _heal(context: Context, runs: TagRuns, run: Run, success: Event) -> None:
    runs.remove(run)
    retries = context.state.retries.get(run.tag) or TagState(id=run.tag)
    retries.healed, retries.last_healed = retries.healed + 1, success.time
    context.state.retries.put(retries)


def _note_success(context: Context, tag: str) -> None:
    retries = context.state.retries.get(tag) or TagState(id=tag)
    if not retries.succeeded:
        retries.succeeded = True
        context.state.retries.put(retries)


def _report(context: Context, stuck: list[Run]) -> list[str]:
    """Return the names of the runs that are news, and remember that they have been."""
    new = [run for run in stuck if not run.reported]
    for run in new:
        run.reported = True
        context.state.runs.put(run)
    return [_name(context, run) for run in new]


def _name(context: Context, run: Run) -> str:
    field = context.config.registry.tags[run.tag].entity
    return f"{field} {run.entity or '(not given)'}" if field else run.tag


def _signal(context: Context, runs: TagRuns, evidence: list[Event]) -> Signal:
    tag, overflow = runs.tag, runs.overflow
    signal = from_events(context, RULE, tag, "", evidence)
    counted = [*runs.stuck.values(), *filter(None, [overflow])]
    signal.total = sum(run.failures for run in counted)
    signal.first_seen = min(run.first_seen for run in counted)
    if runs.stuck:
        _describe_stuck(context, signal, runs)
    else:
        signal.summary = f"{tag} has over {MAX_RUNS:,} entities waiting for a retry to succeed"
    if overflow:
        signal.details.append(
            f"There are too many entities to follow: {plural(overflow.failures, 'failure')} "
            "of the quietest had to be set aside."
        )
    is_sure = _logs_successes(context, tag)
    if not is_sure:
        signal.details.append("No success was ever logged for it, so retries may be working.")
    # A few runs dropped may yet have healed. As many again as there is room for have not.
    is_sure = is_sure and bool(runs.stuck or (overflow and overflow.failures >= MAX_RUNS))
    if not is_sure and "severity" not in context.config.rules_for(tag).not_healing.model_fields_set:
        signal.severity = "warning"
    return signal


def _describe_stuck(context: Context, signal: Signal, runs: TagRuns) -> None:
    worst, *others = heapq.nsmallest(
        _LISTED, runs.stuck.values(), key=lambda run: (-run.failures, run.first_seen)
    )
    signal.summary = f"{runs.tag} is not healing: {plural(worst.failures, 'failure')} running"
    if worst.entity is not None:
        signal.summary += f" for {_name(context, worst)}"
    signal.details = [
        f"Also {_name(context, run)}: {plural(run.failures, 'failure')}" for run in others
    ]
    if len(runs.stuck) > _LISTED:
        signal.details.append(f"And {len(runs.stuck) - _LISTED:,} more.")


def _logs_successes(context: Context, tag: str) -> bool:
    entry, retries = context.config.registry.tags[tag], context.state.retries.get(tag)
    return bool(entry.entity or entry.healed_by or (retries and retries.succeeded))
