"""Users' own rules: a count or a failure ratio in a window."""

from collections import Counter, defaultdict
from fnmatch import fnmatchcase

from swallowtail.alerting.context import Context
from swallowtail.alerting.lifecycle import end_unless, fire, from_events
from swallowtail.clock import format_duration
from swallowtail.config.rules import CustomRule, Match
from swallowtail.model.alerts import Alert, Window
from swallowtail.model.events import Event
from swallowtail.text import plural, shorten

# Past this, a rule's further groups count as one, so that memory and the store stay bounded.
MAX_GROUPS = 1000
_SLOTS = 120  # a window moves in steps of this share of its length, and at least a second


def on_events(context: Context, name: str, rule: CustomRule, events: list[Event]) -> None:
    known = {each.id for each in context.state.windows if each.rule == name}
    groups: dict[str, list[Event]] = defaultdict(list)
    tags = {tag for tag in {event.tag for event in events} if matches_tag(context, rule, tag)}
    for event in events:
        if event.tag in tags and _matches_rest(rule.match, event):
            group = ", ".join(f"{key}={_value(context, event, key)}" for key in rule.group_by)
            if f"{name} {group}" not in known and len(known) >= MAX_GROUPS:
                group = "other groups"
            known.add(f"{name} {group}")
            groups[group].append(event)
    for group, members in groups.items():
        _advance(context, name, rule, group, members)


def on_tick(context: Context) -> None:
    rules, now = context.config.settings.custom_rules, int(context.now.timestamp())
    for window in context.state.windows:
        rule = rules.get(window.rule)
        if rule is None or not _inside(window, rule, now):
            context.state.windows.remove(window.id)
    for name, rule in rules.items():

        def holds(alert: Alert, name: str = name, rule: CustomRule = rule) -> bool:
            window = context.state.windows.get(f"{name} {alert.subject}")
            over = window is not None and _is_over(rule, *_totals(_inside(window, rule, now)))
            # An alert found in old events still lasts long enough to be told.
            return over or context.now - alert.opened_at < rule.window

        end_unless(context, name, holds, "It is back under its limit.")


def _value(context: Context, event: Event, key: str) -> str:
    value = context.config.registry.domain_of(event.tag) if key == "domain" else event.field(key)
    return shorten(value or "", 200)


def matches_tag(context: Context, rule: CustomRule, tag: str | None) -> bool:
    registry = context.config.registry
    domains = tuple(registry.domain_named(each) or each for each in rule.match.domain)
    return _is_among(tag, rule.match.tag) and _is_among(registry.domain_of(tag), domains)


def _matches_rest(match: Match, event: Event) -> bool:
    return (
        _is_among(event.host, match.host)
        and _is_among(event.service, match.service)
        and all(event.field(key) in values for key, values in match.fields.items())
    )


def _is_among(value: str | None, patterns: tuple[str, ...]) -> bool:
    return not patterns or (value is not None and any(fnmatchcase(value, p) for p in patterns))


def _advance(
    context: Context, name: str, rule: CustomRule, group: str, events: list[Event]
) -> None:
    """Live events count when they arrive. Old ones being caught up count when they happened."""
    id, step = f"{name} {group}", max(1, int(rule.window.total_seconds()) // _SLOTS)
    window = context.state.windows.get(id) or Window(id=id, rule=name)
    slots: dict[int, list[Event]] = defaultdict(list)
    for event in events:
        moment = min(event.time, context.now) if event.catch_up else context.now
        slots[int(moment.timestamp()) // step * step].append(event)
    peak, counted = (0, 0), []
    for second, members in sorted(slots.items()):
        failures = [event for event in members if event.failure]
        _add(window, second, sum(e.weight for e in members), sum(e.weight for e in failures))
        window.arrivals = _inside(window, rule, second)
        totals = _totals([each for each in window.arrivals if each[0] <= second])
        if failures and _is_over(rule, *totals):
            peak = totals
            counted += failures
    context.state.windows.put(window)
    if counted:
        _fire(context, name, rule, group, counted, peak)


def _add(window: Window, second: int, events: int, failures: int) -> None:
    if not window.arrivals or window.arrivals[-1][0] != second:
        window.arrivals.append([second, 0, 0])
    window.arrivals[-1][1] += events
    window.arrivals[-1][2] += failures


def _inside(window: Window, rule: CustomRule, second: int) -> list[list[int]]:
    return [each for each in window.arrivals if second - each[0] < rule.window.total_seconds()]


def _totals(arrivals: list[list[int]]) -> tuple[int, int]:
    return sum(each[1] for each in arrivals), sum(each[2] for each in arrivals)


def _is_over(rule: CustomRule, events: int, failures: int) -> bool:
    if rule.ratio is not None and (events < rule.min_events or failures < rule.ratio * events):
        return False
    return failures >= rule.count


def _fire(
    context: Context,
    name: str,
    rule: CustomRule,
    group: str,
    failures: list[Event],
    totals: tuple[int, int],
) -> None:
    amount = plural(totals[1], "failure")
    if rule.ratio is not None:
        amount = f"{totals[1] / totals[0]:.0%} of {plural(totals[0], 'event')} failed"
    summary = f"{name}: {amount} in {format_duration(rule.window)}"
    signal = from_events(context, name, group, summary + (f" ({group})" if group else ""), failures)
    known = context.state.alert(name, group)
    if not (known and known.is_open):
        signal.added = max(signal.added, totals[1])
    signal.tag = Counter(event.tag for event in failures).most_common(1)[0][0]
    signal.owner = rule.owner
    fire(context, signal)
