"""Chooses the alerts that go into each owner's next message."""

from collections import defaultdict

from swallowtail.alerts import bursts, silencing, storms
from swallowtail.alerts.check_queue import CheckQueue
from swallowtail.alerts.enqueue import DueAlert, enqueue_message
from swallowtail.alerts.notification_policy import (
    AWAITING_TRACE,
    COALESCING,
    CatchUpStatus,
    SendDecision,
    decide,
    held_back,
)
from swallowtail.alerts.pair import holding
from swallowtail.alerts.storms import Audience
from swallowtail.model.alerts import ANNOUNCEMENTS, SEVERITY_RANK, STATE_CHANGES, Alert
from swallowtail.model.state import State
from swallowtail.rules import catalog
from swallowtail.rules.context import Context

_WAITS_FOR_A_WINDOW = (COALESCING, storms.IN_STORM, bursts.IN_BURST)
_IN_CATCH_UP_SUMMARY = ("first", "regression", "news")


def dispatch(context: Context, catch_up: CatchUpStatus) -> None:
    """Put every notice that is due in the outbox, and record why the others are withheld."""
    silencing.forget_ended(context.state, context.now)
    if context.peer:
        holding.look_at_changed(context, context.peer)
    live: dict[Audience, list[DueAlert]] = defaultdict(list)
    digests: dict[str, list[DueAlert]] = defaultdict(list)  # by owner, like the summaries
    summaries: dict[str, list[DueAlert]] = defaultdict(list)
    for alert in context.state.derived(CheckQueue).take(context, catch_up):
        decision = _decide(context, alert, catch_up)
        if not decision.tell:
            _withhold(context, alert, decision)
        elif decision.tell == "digest":
            digests[alert.owner].append(DueAlert(alert, decision.tell))
        elif alert.catch_up and decision.tell in _IN_CATCH_UP_SUMMARY:
            summaries[alert.owner].append(DueAlert(alert, decision.tell))
        else:
            live[storms.audience_of(alert)].append(DueAlert(alert, decision.tell))

    for audience in sorted(live, key=lambda each: (each.hears_of_issues, each)):
        choose = _gather_burst if audience.hears_of_issues else _cap_storm
        _send(context, audience.owner, choose(context, audience, live[audience], catch_up))
    for owner, due in sorted(summaries.items()):
        _send(context, owner, due, is_summary=True)
    for owner, due in sorted(digests.items()):
        _send(context, owner, due)


def waiting_for_a_window(state: State) -> list[Alert]:
    """Return the alerts whose notices will go out within a storm window, if anything runs."""
    return [alert for alert in state.open_alerts() if alert.withheld in _WAITS_FOR_A_WINDOW]


def _decide(
    context: Context, alert: Alert, catch_up: CatchUpStatus, *, coalesce: bool = True
) -> SendDecision:
    """Decide for one alert, in a pair with regard to what the other collector has sent."""
    peer = context.peer
    if peer:
        holding.catch_up_with_peer(context, peer, alert)
    decision = decide(context, alert, catch_up, coalesce=coalesce)
    if peer:
        return holding.review(context, peer, alert, decision)
    return decision


def _send(context: Context, owner: str, due: list[DueAlert], *, is_summary: bool = False) -> None:
    if not due:
        return
    due = _with_incidents(context, due)
    issues = [item.alert for item in due if _announces_issue(item)]
    bursts.join_as_incidents(context.state, issues)
    enqueue_message(context, owner, due, catch_up=is_summary)


def _announces_issue(item: DueAlert) -> bool:
    return catalog.rule_named(item.alert.rule).tells_once and item.reason in ANNOUNCEMENTS


def _withhold(context: Context, alert: Alert, decision: SendDecision) -> None:
    """Plan the next look at the alert, and note on its timeline any new reason for not telling."""
    queue = context.state.derived(CheckQueue)
    why = decision.withheld
    queue.look_again(alert, decision.until)
    if why in _WAITS_FOR_A_WINDOW:
        queue.hold(alert)
    elif why in (AWAITING_TRACE, *holding.HOLDS) and decision.until:
        queue.wake(context.now, decision.until)
    if why != alert.withheld:
        alert.withheld = why
        context.state.alerts.put(alert)
        if why in holding.HOLDS:
            context.state.note(alert, context.now, "withheld", f"Held back: {why}.")
        elif why:
            context.state.note(alert, context.now, "withheld", f"Nobody was told: {why}.")


def _gather_burst(
    context: Context, audience: Audience, due: list[DueAlert], catch_up: CatchUpStatus
) -> list[DueAlert]:
    """Return what may go out now to an audience of new issues, and withhold the rest."""
    # A ladder does not wait, and the end of an alert goes only to the pagers that hold it.
    others = [item for item in due if not _announces_issue(item)]
    waiting = [item for item in due if _announces_issue(item)]
    if not waiting:
        return others
    waiting = _with_held(context, audience, waiting, catch_up)
    waiting = [item for item in waiting if _announces_issue(item)]
    waiting.sort(key=lambda item: item.alert.version)  # oldest first, where two are equally bad
    until = bursts.gathered_until(context, [item.alert for item in waiting])
    if until is None or catch_up.is_last_step:
        return [*others, *_cap_storm(context, audience, waiting, catch_up)]
    for item in waiting:
        _withhold(context, item.alert, SendDecision(withheld=bursts.IN_BURST, until=until))
    return others


def _cap_storm(
    context: Context, audience: Audience, due: list[DueAlert], catch_up: CatchUpStatus
) -> list[DueAlert]:
    """Return what may go out now. If the allowance has room for one alert, all of them go."""
    has_room = any(storms.blocked_until(context, alert) is None for alert in _capped(due))
    if not has_room:
        return _only_urgent(context, due)
    due = _with_held(context, audience, due, catch_up)
    storms.count_message(context, audience, _capped(due))
    return _with_held(context, audience, due, catch_up)  # that message may have begun a storm


def _is_urgent(item: DueAlert) -> bool:
    """Return whether no storm holds it back: that is the ladder, and a person's own action."""
    return item.reason == "escalation" or bool(item.alert.changed_by)


def _capped(due: list[DueAlert]) -> list[Alert]:
    """Return the alerts that count against their owner's allowance of messages."""
    return [item.alert for item in due if not _is_urgent(item)]


def _only_urgent(context: Context, due: list[DueAlert]) -> list[DueAlert]:
    """Return what goes out although its owner is in a storm, and withhold the rest."""
    urgent = [item for item in due if _is_urgent(item)]
    for alert in _capped(due):
        until = storms.blocked_until(context, alert) or context.now
        decision = held_back(context, alert, storms.IN_STORM, until)
        if decision.tell:
            urgent.append(DueAlert(alert, decision.tell))
        else:
            _withhold(context, alert, decision)
    return urgent


def _with_held(
    context: Context, audience: Audience, due: list[DueAlert], catch_up: CatchUpStatus
) -> list[DueAlert]:
    """Add what was waiting for the audience's next message."""
    chosen = {item.alert.id: item for item in due}
    for alert in context.state.derived(CheckQueue).release(audience):
        if alert.id in chosen:
            continue
        # News must not wait out its own window, and then its owner's as well.
        has_room = storms.blocked_until(context, alert) is None
        decision = _decide(context, alert, catch_up, coalesce=has_room)
        if decision.tell:
            chosen[alert.id] = DueAlert(alert, decision.tell)
        else:
            _withhold(context, alert, decision)
    return list(chosen.values())


def _with_incidents(context: Context, due: list[DueAlert]) -> list[DueAlert]:
    """Add the rest of each incident that climbs or reminds, since it does so as one, and sort."""
    chosen = {item.alert.id: item for item in due}
    for alert, reason in due:
        if reason in ANNOUNCEMENTS or reason in STATE_CHANGES:
            continue
        for other in context.state.incident(alert):
            joins = other.told_at and other.state == "firing" and not other.withheld
            if joins and other.owner == alert.owner:
                chosen.setdefault(other.id, DueAlert(other, reason))
    return sorted(chosen.values(), key=_precedence)


def _precedence(item: DueAlert) -> tuple[int, bool, bool, bool, int]:
    """Sort the most severe first, then news before repeats, then a cause before its symptom.

    New issues follow the other alerts of their severity, the worst of them first.
    """
    alert = item.alert
    rule = catalog.rule_named(alert.rule)
    is_repeat = item.reason not in ANNOUNCEMENTS
    severity = SEVERITY_RANK[alert.severity]
    return -severity, is_repeat, rule.tells_once, rule.is_symptom, -rule.rank(alert)
