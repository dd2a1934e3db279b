"""Users' own rules: a count or a failure ratio in a window."""

import zlib
from collections import Counter, defaultdict
from typing import NamedTuple

from swallowtail.alerting import windows
from swallowtail.alerting.context import Context
from swallowtail.alerting.lifecycle import end, fire, from_condition, from_events
from swallowtail.alerting.windows import Totals, Windows
from swallowtail.clock import format_duration
from swallowtail.config.custom_rules import covers_tag, domain_for, is_among
from swallowtail.config.rules import CustomRule
from swallowtail.model.alerts import Window
from swallowtail.model.events import Event, as_text, fields_of
from swallowtail.text import plural, shorten

# Both caps hold for each tag of a rule, so that a flood under one tag leaves the others alone.
MAX_GROUPS = 20_000  # past this, the groups furthest from their limit are forgotten
MAX_ALERTS = 1000  # past this many open ones, further groups over their limit share one
# The subjects of the alerts that say so. No group is named like this, as each holds a "=".
_SHARED, _FORGOTTEN = "other groups", "forgotten groups"

_SLOTS = 120  # a window moves in steps of this share of its length, and at least a second
_LONGEST_VALUE = 200
_LISTED = 5
# Keys of an event that a rule may name besides its fields. A field of the same name comes first.
_EVENT_KEYS = (
    *("fingerprint", "message", "traceback", "corruption", "database", "source", "feed"),
    *("line", "weight", "failure", "contention", "cut", "catch_up"),
)


class _Excess(NamedTuple):
    """A group that new failures have put or kept over its limit."""

    group: str
    tag: str | None
    failures: list[Event]
    totals: Totals


def on_events(context: Context, name: str, rule: CustomRule, events: list[Event]) -> None:
    groups = _grouped(context, rule, _matching(context, rule, events))
    found = (_advance(context, name, rule, group, members) for group, members in groups.items())
    _raise_alerts(context, name, rule, [each for each in found if each])
    for tag in {members[0].tag for members in groups.values()}:
        _keep_to_cap(context, name, rule, tag)


def on_config(context: Context) -> None:
    """Have the next tick look at everything, since any rule may have changed."""
    index = context.state.derived(Windows)
    for window in context.state.windows:
        index.look_at(window.rule, windows.group_of(window), 0)
    for name in context.config.settings.custom_rules:
        for alert in context.state.open_alerts(name):
            index.look_at(name, alert.subject, 0)


def on_tick(context: Context) -> None:
    for name, group in context.state.derived(Windows).due(context.now.timestamp()):
        _look_at(context, name, group)


def _look_at(context: Context, name: str, group: str) -> None:
    """Slide a group's window to the present, and end its alert if it is under its limit."""
    index, now = context.state.derived(Windows), context.now.timestamp()
    rule, window = context.config.settings.custom_rules.get(name), index.get(name, group)
    if window and rule:
        windows.slide(window, rule, int(now))
    if window and not (rule and window.arrivals):
        index.remove(window)
        window = None
    if rule is None:
        return
    length = rule.window.total_seconds()
    if window:
        oldest = min(each[0] for each in window.arrivals)
        index.look_at(name, group, max(oldest + length, now + 1))
    alert = context.state.open_alert(name, group)
    if alert is None or (window and _holds(window, rule)):
        return
    # An alert found in old events still lasts long enough to be told.
    if now < (earliest_end := alert.opened_at.timestamp() + length):
        index.look_at(name, group, earliest_end)
    else:
        end(context, alert, "It is back under its limit.")


def _holds(window: Window, rule: CustomRule) -> bool:
    is_about_a_cap = windows.group_of(window).startswith((_SHARED, _FORGOTTEN))
    return is_about_a_cap or windows.totals(window).is_over(rule)


def _matching(context: Context, rule: CustomRule, events: list[Event]) -> list[Event]:
    match, registry = rule.match, context.config.registry
    tags = {tag for tag in {event.tag for event in events} if covers_tag(match, tag, registry)}
    events = [
        event
        for event in events
        if event.tag in tags
        and (event.failure or rule.ratio is not None)
        and is_among(event.host, match.host)
        and is_among(event.service, match.service)
    ]
    for key, wanted in match.fields.items():
        values = _values(context, events, key)
        events = [event for event, value in zip(events, values, strict=True) if value in wanted]
    return events


def _grouped(context: Context, rule: CustomRule, events: list[Event]) -> dict[str, list[Event]]:
    columns = []
    for key in rule.group_by:
        if key == "domain":
            values: list[str | None] = [domain_for(e.tag, context.config.registry) for e in events]
        else:
            values = _values(context, events, key)
        columns.append([f"{key}={_label(value or '')}" for value in values])
    groups = defaultdict(list)
    for event, *labels in zip(events, *columns, strict=True):
        groups[", ".join(labels)].append(event)
    return groups


def _values(context: Context, events: list[Event], key: str) -> list[str | None]:
    """Return each event's field of this name, or else what `events --json` shows under it."""
    return [
        _shown_under(context, event, key) if value is None else value
        for event, value in zip(events, fields_of(events, key), strict=True)
    ]


def _shown_under(context: Context, event: Event, key: str) -> str | None:
    if key == "domain":
        return domain_for(event.tag, context.config.registry)
    if key == "owner":
        return context.config.registry.owner_of(event.tag)
    if key.startswith("fields."):
        return event.field(key.removeprefix("fields."))
    value = getattr(event, key) if key in _EVENT_KEYS else None
    return None if value is None else as_text(value)


def _label(value: str) -> str:
    """Shorten a value, and keep it apart from others that begin alike."""
    if len(value) <= _LONGEST_VALUE:
        return value
    return f"{shorten(value, _LONGEST_VALUE)}{zlib.crc32(value.encode(errors='replace')):08x}"


def _advance(
    context: Context, name: str, rule: CustomRule, group: str, events: list[Event]
) -> _Excess | None:
    """Live events count when they arrive. Old ones being caught up count when they happened."""
    step = max(1, int(rule.window.total_seconds()) // _SLOTS)
    slots: dict[int, list[Event]] = defaultdict(list)
    for event in events:
        moment = min(event.time, context.now) if event.catch_up else context.now
        slots[int(moment.timestamp()) // step * step].append(event)
    window = _window(context, name, group, events[0].tag)
    peak, counted = Totals(0, 0), []
    for second, members in sorted(slots.items()):
        failures = [event for event in members if event.failure]
        windows.add(window, second, _weight(members), _weight(failures))
        windows.slide(window, rule, second)
        totals = windows.totals(window, until=second)
        if failures and totals.is_over(rule):
            peak = totals
            counted += failures
    if not counted:
        return None
    commonest_tag = Counter(event.tag for event in counted).most_common(1)[0][0]
    return _Excess(group, commonest_tag, counted, peak)


def _window(context: Context, name: str, group: str, tag: str | None) -> Window:
    """Return a window that is about to change, and have the next tick look at it."""
    index = context.state.derived(Windows)
    index.look_at(name, group, 0)
    return index.open(name, group, tag)


def _weight(events: list[Event]) -> int:
    return sum(event.weight for event in events)


def _raise_alerts(context: Context, name: str, rule: CustomRule, found: list[_Excess]) -> None:
    state = context.state
    is_any_new = any(not state.open_alert(name, each.group) for each in found)
    opened = Counter(alert.tag for alert in state.open_alerts(name) if is_any_new)
    sharing: dict[str | None, list[_Excess]] = defaultdict(list)
    for each in found:
        if not state.open_alert(name, each.group):
            opened[each.tag] += 1
            if opened[each.tag] > MAX_ALERTS:
                sharing[each.tag].append(each)
                continue
        _fire(context, name, rule, each)
    for tag, members in sharing.items():
        _fire_shared(context, name, rule, tag, members)


def _fire(context: Context, name: str, rule: CustomRule, excess: _Excess) -> None:
    summary = f"{name}: {_amount(rule, excess.totals)}"
    if excess.group:
        summary += f" ({excess.group})"
    signal = from_events(context, name, excess.group, summary, excess.failures)
    if not context.state.open_alert(name, excess.group):
        signal.added = max(signal.added, excess.totals.failures)
    signal.tag, signal.owner = excess.tag, rule.owner
    signal.details = [
        f'These events have no "{key}", so they count together.'
        for key in rule.group_by
        if f"{key}=" in excess.group.split(", ")
    ]
    fire(context, signal)


def _amount(rule: CustomRule, totals: Totals) -> str:
    length = format_duration(rule.window)
    if rule.ratio is None:
        return f"{plural(totals.failures, 'failure')} in {length}"
    share = totals.failures / totals.events
    return f"{share:.0%} of {plural(totals.events, 'event')} failed in {length}"


def _fire_shared(
    context: Context, name: str, rule: CustomRule, tag: str | None, members: list[_Excess]
) -> None:
    without_alert = {each.group for each in members}
    for window in context.state.derived(Windows).of_tag(name, tag).values():
        group = windows.group_of(window)
        if windows.totals(window).is_over(rule) and not context.state.open_alert(name, group):
            without_alert.add(group)
    subject = _note_cap(context, name, _SHARED, tag)
    summary = f"{name}: {plural(len(without_alert), 'more group')} over the limit"
    failures = [event for each in members for event in each.failures]
    signal = from_events(context, name, subject, summary, failures)
    signal.tag, signal.owner = tag, rule.owner
    signal.details = [f"{MAX_ALERTS:,} groups have alerts of their own. The latest of the rest:"]
    signal.details += [f"{each.group}: {_amount(rule, each.totals)}" for each in members[-_LISTED:]]
    fire(context, signal)


def _keep_to_cap(context: Context, name: str, rule: CustomRule, tag: str | None) -> None:
    index = context.state.derived(Windows)
    held = index.of_tag(name, tag)
    if len(held) <= MAX_GROUPS:
        return

    def worth(window: Window) -> tuple[bool, int, list[list[int]]]:
        has_alert = context.state.open_alert(name, windows.group_of(window)) is not None
        return has_alert, windows.totals(window).failures, window.arrivals[-1:]

    # A tenth goes at once, so that the next new group does not sort them all again.
    forgotten = sorted(held.values(), key=worth)[: len(held) - MAX_GROUPS * 9 // 10]
    for window in forgotten:
        index.remove(window)
    subject = _note_cap(context, name, _FORGOTTEN, tag)
    summary = f"{name} has more than {MAX_GROUPS:,} groups, and may count some too low"
    signal = from_condition(context, name, subject, summary, context.now)
    signal.added, signal.total = len(forgotten), None
    signal.tag, signal.owner, signal.severity = tag, rule.owner, "warning"
    signal.details = [
        f"It forgot the {len(forgotten):,} furthest from their limit. "
        'Group by a field with fewer values, or shorten its "window".'
    ]
    fire(context, signal)


def _note_cap(context: Context, name: str, cap: str, tag: str | None) -> str:
    """Return the subject of a cap's alert, which lasts until a window passes without this call."""
    subject = f"{cap} of {tag}" if tag else cap
    windows.add(_window(context, name, subject, tag), int(context.now.timestamp()), 0, 0)
    return subject
