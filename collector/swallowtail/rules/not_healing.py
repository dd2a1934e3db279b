"""Fires when the retries that make a never-lose-data swallow safe are not working."""

import heapq
from collections import defaultdict
from datetime import timedelta
from operator import attrgetter

from pydantic import PositiveInt

from swallowtail.common.text import plural, shorten
from swallowtail.config import Config
from swallowtail.config.registry import NEVER_LOSE_DATA, Tag
from swallowtail.config.rules import CriticalRule
from swallowtail.config.values import Duration
from swallowtail.model.alerts import FailureRun, RetryHistory
from swallowtail.model.events import Event, fields_of
from swallowtail.rules.context import Context
from swallowtail.rules.declaration import Arrivals, LookBack, Reads, Rule
from swallowtail.rules.evidence.runs import RunIndex, RunLimits, RunsKey, TagRuns
from swallowtail.rules.signals import Ending, Outputs, Signal, from_events

_LISTED = 5  # stuck entities, in an alert
_LONGEST_ENTITY = 200


class NotHealing(CriticalRule):
    failures_per_entity: PositiveInt = 3
    failures: PositiveInt = 5
    """For a tag without an entity."""
    resets_after_quiet: Duration = timedelta(days=4)


def _entry(config: Config, tag: str) -> Tag:
    """Return the entry of a tag that this rule watches, or has just watched."""
    return config.registry.entry(tag) or Tag(domain=NEVER_LOSE_DATA)


def _tags_behind(config: Config, tag: str) -> set[str]:
    """Return the tag and its healer, or nothing if this rule does not watch the tag."""
    if config.registry.domain_of(tag) != NEVER_LOSE_DATA:
        return set()
    if not RULE.settings_for(config, tag).enabled:
        return set()
    return {tag, _entry(config, tag).healed_by or tag}


def _watchers(config: Config) -> dict[str | None, list[str]]:
    """Return, for each tag whose events matter here, the watched tags that they bear on."""
    watchers: dict[str | None, list[str]] = {}
    for watched in config.registry.tags:
        for tag in _tags_behind(config, watched):
            watchers.setdefault(tag, []).append(watched)
    return watchers


def _watched_by(config: Config, tag: str | None) -> list[str]:
    """Return the watched tags that a tag's events bear on. A marker's tag may be unregistered."""
    if tag and tag not in config.registry.tags:
        return list(_tags_behind(config, tag))
    return config.derived(_watchers).get(tag, [])


def _reads(config: Config, tag: str | None) -> Reads:
    if _watched_by(config, tag):
        return Reads.EVERYTHING
    return Reads.NOTHING


def _on_events(context: Context, arrivals: Arrivals) -> Outputs:
    by_watched_tag = defaultdict(list)
    for event in arrivals.events:
        for tag in _watched_by(context.config, event.tag):
            by_watched_tag[tag].append(event)
    for tag, events in by_watched_tag.items():
        yield from _on_events_of(context, tag, sorted(events, key=attrgetter("id")))


def _on_events_of(context: Context, tag: str, events: list[Event]) -> Outputs:
    """Advance one tag's runs. `events` are its and its healer's in one environment, in order."""
    environment = events[0].environment
    if environment:
        yield from _heal_unplaced(context, tag, events)
    runs = _runs_of(context, tag, environment)
    dropped_before = runs.dropped_failures
    unhealed = _advance(context, runs, events)
    stuck = [runs.stuck[id] for id in unhealed if id in runs.stuck]
    evidence = [event for run in stuck for event in unhealed[run.id]]
    if not evidence and runs.dropped_failures > dropped_before:
        evidence = [event for event in events if event.failure and event.tag == tag]

    if evidence:
        signal = _signal(context, runs, evidence)
        if not signal.muted:
            signal.entities = _newly_stuck(context, stuck)
        yield signal
    else:
        yield from _end_if_healed(context, runs)


def _heal_unplaced(context: Context, tag: str, events: list[Event]) -> Outputs:
    """Heal the runs that began before their log named its environment, as nothing else could."""
    runs = _runs_of(context, tag, None)
    if not (runs.stuck or runs.failing):
        return
    successes = [event for event in events if not event.failure]
    for success, entity in zip(successes, _entities(context, tag, successes), strict=True):
        for run in _healed_by(context, runs, success, entity):
            if run.feed in (None, success.feed):
                runs.remove(run)
    yield from _end_if_healed(context, runs)


def _end_if_healed(context: Context, runs: TagRuns) -> Outputs:
    alert = context.state.open_alert(RULE.name, runs.tag, runs.environment)
    if alert and not runs.needs_someone:
        yield Ending(alert, "A retry succeeded.")


def _on_tick(context: Context) -> Outputs:
    state = context.state
    index = state.derived(RunIndex)
    for tag, environment in index.in_use():
        runs = _runs_of(context, tag, environment)
        runs.expire(context.now)
        if not _tags_behind(context.config, tag):
            for run in runs.all():
                runs.remove(run)
    index.forget_empty()
    for alert in state.open_alerts(RULE.name):
        if not _runs_of(context, alert.subject, alert.environment).needs_someone:
            yield Ending(alert, "It has stopped failing, though no retry was seen to succeed.")


def _runs_of(context: Context, tag: str, environment: str | None) -> TagRuns:
    settings = RULE.settings_for(context.config, tag)
    limits = RunLimits(
        stuck_with_entity=settings.failures_per_entity,
        stuck_without_entity=settings.failures,
        quiet=settings.resets_after_quiet,
        room=context.config.rule_limits.runs,
    )
    return context.state.derived(RunIndex).of(RunsKey(tag, environment), limits)


def _advance(context: Context, runs: TagRuns, events: list[Event]) -> dict[str, list[Event]]:
    """Extend and heal the runs. Return the failures that no success has followed, by run."""
    unhealed: dict[str, list[Event]] = defaultdict(list)
    for event, entity in zip(events, _entities(context, runs.tag, events), strict=True):
        if event.failure:
            if event.tag == runs.tag:
                run = runs.extend(entity, event, context.now)
                unhealed[run.id].append(event)
            continue
        healed = _healed_by(context, runs, event, entity)
        for run in healed:
            runs.remove(run)
            unhealed.pop(run.id, None)
        _record_success(context, runs.tag, event, healed=len(healed))
    return unhealed


def _entities(context: Context, tag: str, events: list[Event]) -> list[str | None]:
    """Return the entity that each event is about, if the tag has one and the event names it."""
    field = _entry(context.config, tag).entity
    if not field:
        return [None] * len(events)
    return [entity and shorten(entity, _LONGEST_ENTITY) for entity in fields_of(events, field)]


def _healed_by(
    context: Context, runs: TagRuns, success: Event, entity: str | None
) -> list[FailureRun]:
    """Return the runs that a success for this entity speaks for."""
    has_entities = _entry(context.config, runs.tag).entity is not None
    if has_entities and entity is None and success.tag != runs.tag:
        return runs.all()  # a healer that names no entity speaks for them all
    return runs.of_entity(entity)


def _record_success(context: Context, tag: str, success: Event, healed: int) -> None:
    """Note in the tag's history that it logs successes, and how many runs this one healed."""
    retries = context.state.retries.get(tag) or RetryHistory(id=tag)
    if retries.succeeded and not healed:
        return
    retries.succeeded = True
    if healed:
        retries.healed += healed
        retries.last_healed = success.time
    context.state.retries.put(retries)


def _newly_stuck(context: Context, stuck: list[FailureRun]) -> list[str]:
    """Return the names of the runs that are news, and remember that they have been."""
    new = [run for run in stuck if not run.reported]
    for run in new:
        run.reported = True
        context.state.runs.put(run)
    return [_name(context, run) for run in new]


def _name(context: Context, run: FailureRun) -> str:
    field = _entry(context.config, run.tag).entity
    if not field:
        return run.tag
    return f"{field} {run.entity or '(not given)'}"


def _signal(context: Context, runs: TagRuns, evidence: list[Event]) -> Signal:
    tag = runs.tag
    room = context.config.rule_limits.runs
    counted = list(runs.stuck.values())
    if runs.overflow:
        counted.append(runs.overflow)

    signal = from_events(context, RULE.name, tag, "", evidence)
    signal.is_tally = True
    signal.total = sum(run.failures for run in counted)
    signal.first_seen = min(run.first_seen for run in counted)
    if runs.stuck:
        _describe_stuck(context, signal, runs)
    else:
        signal.summary = f"{tag} has over {room:,} entities waiting for a retry to succeed"
    if runs.overflow:
        signal.details.append(
            f"There are too many entities to follow: {plural(runs.dropped_failures, 'failure')} "
            "of the quietest had to be set aside."
        )
    logs_successes = _logs_successes(context, tag)
    if not logs_successes:
        signal.details.append("No success was ever logged for it, so retries may be working.")

    # A few dropped runs may yet have healed. As many again as there is room for have not.
    is_certain = logs_successes and (bool(runs.stuck) or runs.dropped_failures >= room)
    user_chose_severity = "severity" in RULE.settings_for(context.config, tag).model_fields_set
    if not is_certain and not user_chose_severity:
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
    """Say whether a retry that works would be seen: the registry says so, or one has been."""
    entry = _entry(context.config, tag)
    retries = context.state.retries.get(tag)
    return bool(entry.entity or entry.healed_by or (retries and retries.succeeded))


RULE: Rule[NotHealing] = Rule(
    name="not-healing",
    settings=NotHealing,
    reads=_reads,
    on_events=_on_events,
    on_tick=_on_tick,
    look_back=LookBack(tags=_tags_behind, on_events=_on_events_of, domain=NEVER_LOSE_DATA),
)
