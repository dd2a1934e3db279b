"""Runs users' own rules: a count or a ratio of failures in a window.

One declaration stands for all of `[custom_rules.NAME]`. Each signal carries its own rule's name.
"""

from collections import Counter, defaultdict
from typing import NamedTuple

from swallowtail.common.clock import format_duration
from swallowtail.common.text import plural
from swallowtail.config import Config
from swallowtail.config.custom_rules import covers_tag
from swallowtail.config.rules import CustomRule
from swallowtail.model.alerts import Alert, ArrivalWindow
from swallowtail.model.events import Event
from swallowtail.rules.context import Context
from swallowtail.rules.declaration import Arrivals, Reads, Rule
from swallowtail.rules.evidence import windows
from swallowtail.rules.evidence.matching import grouped, matching
from swallowtail.rules.evidence.windows import CounterKey, WindowIndex, WindowTotals
from swallowtail.rules.signals import Ending, Outputs, Signal, from_condition, from_events

# The subjects of the alerts that say a cap was reached. No group is named so: each holds a "=".
_SHARED = "other groups"
_FORGOTTEN = "forgotten groups"

_SLOTS = 120  # a window moves in steps of this share of its length, and at least a second
_LISTED = 5  # groups, in the details of a shared alert


class _Excess(NamedTuple):
    """A group that new failures have put or kept over its limit."""

    group: str
    tag: str | None
    failures: list[Event]
    totals: WindowTotals


def _reads(config: Config, tag: str | None) -> Reads:
    covering = [
        rule
        for rule in config.settings.custom_rules.values()
        if rule.enabled and covers_tag(rule.match, tag, config.registry)
    ]
    if not covering:
        return Reads.NOTHING
    if any(rule.ratio is not None for rule in covering):
        return Reads.EVERYTHING
    return Reads.FAILURES


def _on_events(context: Context, arrivals: Arrivals) -> Outputs:
    for name, rule in context.config.settings.custom_rules.items():
        if rule.enabled:
            counter = CounterKey(name, arrivals.environment)
            yield from _Counting(context, counter, rule).count(arrivals.events)


def _on_config(context: Context) -> Outputs:
    """Have the next tick look at every window and alert, since any rule may have changed."""
    index = context.state.derived(WindowIndex)
    for window in context.state.windows:
        index.look_at(windows.counter_of(window), windows.group_of(window), 0)
    for name in context.config.settings.custom_rules:
        for alert in context.state.open_alerts(name):
            index.look_at(CounterKey(name, alert.environment), alert.subject, 0)
    yield from ()


def _on_tick(context: Context) -> Outputs:
    index = context.state.derived(WindowIndex)
    for counter, group in index.due(context.now.timestamp()):
        rule = context.config.settings.custom_rules.get(counter.rule)
        if rule:
            yield from _Counting(context, counter, rule).slide(group)
        elif window := index.get(counter, group):
            index.remove(window)  # its rule has been removed


class _Counting:
    """One user's rule in one environment, at one moment.

    Both of its caps hold for each tag apart, so that a flood under one leaves the others alone.
    """

    def __init__(self, context: Context, counter: CounterKey, rule: CustomRule) -> None:
        self._context = context
        self._counter = counter
        self._name = counter.rule
        self._rule = rule
        self._index = context.state.derived(WindowIndex)
        self._limits = context.config.rule_limits

    def count(self, events: list[Event]) -> Outputs:
        """Add a batch to the windows, and fire for the groups that are over the limit."""
        registry = self._context.config.registry
        groups = grouped(registry, self._rule, matching(registry, self._rule, events))
        excesses = [self._add(group, members) for group, members in groups.items()]
        yield from self._fire([each for each in excesses if each])
        for tag in {members[0].tag for members in groups.values()}:
            if len(self._index.of_tag(self._counter, tag)) > self._limits.groups:
                yield self._forget_groups(tag)

    def slide(self, group: str) -> Outputs:
        """Slide a group's window to the present, and end its alert if it is under the limit."""
        now = self._context.now.timestamp()
        length = self._rule.window.total_seconds()
        window = self._index.get(self._counter, group)
        if window:
            windows.slide(window, self._rule, int(now))
        if window and window.arrivals:
            next_expiry = windows.first_second(window) + length
            self._index.look_at(self._counter, group, max(next_expiry, now + 1))
            is_about_a_cap = group.startswith((_SHARED, _FORGOTTEN))
            if is_about_a_cap or windows.totals(window).is_over(self._rule):
                return
        elif window:
            self._index.remove(window)

        alert = self._alert(group)
        if alert is None:
            return
        # An alert found in old events still lasts long enough to be told.
        earliest_end = alert.opened_at.timestamp() + length
        if now < earliest_end:
            self._index.look_at(self._counter, group, earliest_end)
        else:
            yield Ending(alert, "It is back under its limit.")

    def _add(self, group: str, events: list[Event]) -> _Excess | None:
        """Add events to their group's window, and return the excess if they are over the limit."""
        window = self._open_window(group, events[0].tag)
        latest_totals = WindowTotals(events=0, failures=0)
        counted = []
        for second, members in self._by_slot(events):
            failures = [event for event in members if event.failure]
            windows.add(window, second, events=_weight(members), failures=_weight(failures))
            windows.slide(window, self._rule, second)
            totals = windows.totals(window, until=second)
            if failures and totals.is_over(self._rule):
                latest_totals = totals
                counted += failures
        if not counted:
            return None
        ((commonest_tag, _),) = Counter(event.tag for event in counted).most_common(1)
        return _Excess(group, commonest_tag, counted, latest_totals)

    def _by_slot(self, events: list[Event]) -> list[tuple[int, list[Event]]]:
        """Return the events by the epoch second at which their slot begins, oldest first."""
        now = self._context.now
        step = max(1, int(self._rule.window.total_seconds()) // _SLOTS)
        slots = defaultdict(list)
        for event in events:
            # Live events count when they arrive. Old ones being caught up count when they happened.
            is_old = event.catch_up or self._context.was_left_to_peer(event.time)
            moment = min(event.time, now) if is_old else now
            slots[int(moment.timestamp()) // step * step].append(event)
        return sorted(slots.items())

    def _open_window(self, group: str, tag: str | None) -> ArrivalWindow:
        """Return a window that is about to change, and have the next tick look at it."""
        self._index.look_at(self._counter, group, 0)
        return self._index.open(self._counter, group, tag)

    def _alert(self, group: str) -> Alert | None:
        return self._context.state.open_alert(self._name, group, self._counter.environment)

    def _has_alert(self, group: str) -> bool:
        return self._alert(group) is not None

    def _fire(self, excesses: list[_Excess]) -> Outputs:
        """Give each group its own alert. Those past the cap on alerts share one."""
        alerts_by_tag: Counter[str | None] = Counter()
        if not all(self._has_alert(each.group) for each in excesses):
            alerts = self._context.state.open_alerts(self._name)
            environment = self._counter.environment
            alerts_by_tag.update(each.tag for each in alerts if each.environment == environment)
        sharing = defaultdict(list)
        for excess in excesses:
            if not self._has_alert(excess.group):
                alerts_by_tag[excess.tag] += 1
                if alerts_by_tag[excess.tag] > self._limits.alerts:
                    sharing[excess.tag].append(excess)
                    continue
            yield self._own_signal(excess)
        for tag, members in sharing.items():
            yield self._shared_signal(tag, members)

    def _own_signal(self, excess: _Excess) -> Signal:
        summary = f"{self._name}: {self._amount(excess.totals)}"
        if excess.group:
            summary += f" ({excess.group})"
        signal = from_events(self._context, self._name, excess.group, summary, excess.failures)
        if not self._has_alert(excess.group):
            # A new alert also counts the earlier failures in its window.
            signal.added = max(signal.added, excess.totals.failures)
        signal.is_tally = True
        signal.tag = excess.tag
        signal.owner = self._rule.owner
        signal.details = [
            f'These events have no "{key}", so they count together.'
            for key in self._rule.group_by
            if f"{key}=" in excess.group.split(", ")
        ]
        return signal

    def _shared_signal(self, tag: str | None, members: list[_Excess]) -> Signal:
        without_alert = {each.group for each in members}
        for window in self._index.of_tag(self._counter, tag).values():
            group = windows.group_of(window)
            if windows.totals(window).is_over(self._rule) and not self._has_alert(group):
                without_alert.add(group)
        subject = self._note_cap(_SHARED, tag)
        summary = f"{self._name}: {plural(len(without_alert), 'more group')} over the limit"
        failures = [event for each in members for event in each.failures]
        signal = from_events(self._context, self._name, subject, summary, failures)
        signal.is_tally = True
        signal.tag = tag
        signal.owner = self._rule.owner
        signal.details = [
            f"{self._limits.alerts:,} groups have alerts of their own. The latest of the rest:",
            *(f"{each.group}: {self._amount(each.totals)}" for each in members[-_LISTED:]),
        ]
        return signal

    def _amount(self, totals: WindowTotals) -> str:
        length = format_duration(self._rule.window)
        if self._rule.ratio is None:
            return f"{plural(totals.failures, 'failure')} in {length}"
        share = totals.failures / totals.events
        return f"{share:.0%} of {plural(totals.events, 'event')} failed in {length}"

    def _forget_groups(self, tag: str | None) -> Signal:
        """Drop the groups that are furthest from the limit, and return the signal that says so."""

        def worth(window: ArrivalWindow) -> tuple[bool, int, list[list[int]]]:
            has_alert = self._has_alert(windows.group_of(window))
            return has_alert, windows.totals(window).failures, window.arrivals[-1:]

        cap = self._limits.groups
        by_worth = sorted(self._index.of_tag(self._counter, tag).values(), key=worth)
        # A tenth goes at once, so that the next new group does not sort them all again.
        forgotten = by_worth[: len(by_worth) - cap * 9 // 10]
        for window in forgotten:
            self._index.remove(window)

        subject = self._note_cap(_FORGOTTEN, tag)
        summary = f"{self._name} has more than {cap:,} groups, and may count some too low"
        signal = from_condition(self._context, self._name, subject, summary, self._context.now)
        signal.environment = self._counter.environment
        signal.added = len(forgotten)
        signal.total = None
        signal.tag = tag
        signal.owner = self._rule.owner
        signal.severity = "warning"
        signal.details = [
            f"It forgot the {len(forgotten):,} furthest from their limit. "
            'Group by a field with fewer values, or shorten its "window".'
        ]
        return signal

    def _note_cap(self, cap: str, tag: str | None) -> str:
        """Return the subject of a cap's alert, which ends when a window passes with no call."""
        subject = f"{cap} of {tag}" if tag else cap
        second = int(self._context.now.timestamp())
        windows.add(self._open_window(subject, tag), second, events=0, failures=0)
        return subject


def _weight(events: list[Event]) -> int:
    return sum(event.weight for event in events)


RULE: Rule[CustomRule] = Rule(
    name="custom_rules",
    settings=CustomRule,
    reads=_reads,
    on_events=_on_events,
    on_tick=_on_tick,
    on_config=_on_config,
)
