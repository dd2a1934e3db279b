"""Decides whether one alert is to be told now, and if not, why not and until when."""

from datetime import datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from swallowtail.alerts import escalation, news, reminders, silencing
from swallowtail.config.rules import RuleSettings
from swallowtail.config.settings import Notifications
from swallowtail.model.alerts import STATE_CHANGES, Alert, Reason
from swallowtail.rules import catalog
from swallowtail.rules.context import Context

CATCH_UP_HOLD = timedelta(seconds=60)
COALESCING = "it is spreading, and gets one message a window"
AWAITING_TRACE = "its traceback may be about to be written"
AWAITING_DIGEST = "it is waiting for the daily digest"
AWAITING_CATCH_UP = "it is waiting for the catch-up summary"
_TRACE_HOLD = timedelta(seconds=0.4)  # short enough for a first notice within a second
_CRASH_HOLD = timedelta(seconds=3)  # the crash behind a 500 may be in another host's log


class SendDecision(NamedTuple):
    tell: Reason | None = None  # the reason for a notice now, if there is to be one
    withheld: str | None = None  # why a notice that is due does not go out
    until: datetime | None = None  # when time alone will change the decision


class CatchUpStatus(NamedTuple):
    unfinished: bool = False  # old log lines are still being read
    patient: bool = False  # their summary may wait for all of them, however long that takes
    is_last_step: bool = False  # an ingest is ending, so nothing more can be waited for


def decide(
    context: Context, alert: Alert, catch_up: CatchUpStatus, *, coalesce: bool = True
) -> SendDecision:
    """Decide for one alert. With `coalesce`, news of its spread waits for the end of its window."""
    now = context.now
    # Whoever was told of the alert hears that it is acknowledged or over, even during a silence.
    if alert.due in STATE_CHANGES:
        return SendDecision(tell=alert.due)

    settings = catalog.settings_named(context.config, alert.rule, alert.tag)
    if alert.state != "firing" or settings is None:
        return SendDecision(withheld=alert.withheld)

    silences = silencing.covering(context.state, alert, now)
    if silences:
        first = min(silences, key=lambda each: each.ends)
        why = f"silence {first.id} covers it: {first.reason}"
        return SendDecision(withheld=why, until=first.ends)

    speaker = _spoken_for_by(context, alert)
    if speaker:
        # Nothing happens to this alert when the other one ends, so it has to keep asking.
        return SendDecision(withheld=f"{speaker.id} already speaks for this tag", until=now)

    if alert.due and alert.due_since:
        window = context.config.settings.notifications.storm_window
        window_ends = news.coalesced_until(alert, window, now)
        if coalesce and window_ends:
            return held_back(context, alert, COALESCING, window_ends)
        return _decide_announcement(context, alert, alert.due_since, catch_up)

    # Nothing is repeated that was never told, or was told only in the digest.
    if alert.told_at is None or alert.severity == "info":
        return SendDecision(withheld=alert.withheld)
    # Its count rises with every chunk of old lines, which is no reason for another message.
    if alert.catch_up and catch_up.unfinished:
        return SendDecision()
    return _decide_repeat(context, alert, alert.told_at, settings)


def held_back(context: Context, alert: Alert, why: str, until: datetime) -> SendDecision:
    """Decide for an alert whose notice must wait for a window. Its ladder does not wait."""
    rung_at = escalation.next_rung_at(context, alert)
    if rung_at is None:
        return SendDecision(withheld=why, until=until)
    if rung_at <= context.now:
        return SendDecision(tell="escalation")
    return SendDecision(withheld=why, until=min(until, rung_at))


def _spoken_for_by(context: Context, alert: Alert) -> Alert | None:
    """Return an open alert of the same tag that makes a first notice of this one needless."""
    if alert.told or not alert.tag:
        return None
    for rule in catalog.rule_named(alert.rule).defers_to:
        speaker = context.state.alerts.first_open_of_tag(rule.name, alert.tag, alert.environment)
        if speaker:
            return speaker
    return None


def _decide_announcement(
    context: Context, alert: Alert, due_since: datetime, catch_up: CatchUpStatus
) -> SendDecision:
    """Decide for an alert that is new, or has news."""
    if alert.severity == "info":
        digest_at = _next_digest(context.config.settings.notifications, due_since)
        if context.now < digest_at:
            return SendDecision(withheld=AWAITING_DIGEST, until=digest_at)
        return SendDecision(tell="digest")
    if alert.catch_up and catch_up.unfinished:
        if catch_up.patient:
            return SendDecision(withheld=AWAITING_CATCH_UP)
        overdue_at = due_since + CATCH_UP_HOLD
        if context.now < overdue_at:
            return SendDecision(withheld=AWAITING_CATCH_UP, until=overdue_at)
    hold = _CRASH_HOLD if (alert.memo or {}).get("is_response") else _TRACE_HOLD
    is_fresh = due_since <= context.now < due_since + hold
    if alert.awaits_trace and is_fresh and not (alert.catch_up or catch_up.is_last_step):
        return SendDecision(withheld=AWAITING_TRACE, until=due_since + hold)
    return SendDecision(tell=alert.due)


def _decide_repeat(
    context: Context, alert: Alert, told_at: datetime, settings: RuleSettings
) -> SendDecision:
    """Decide for an alert that has been told, and has no news."""
    most_pressing_first: dict[Reason, datetime | None] = {
        "escalation": escalation.next_rung_at(context, alert),
        "follow-up": reminders.follow_up_at(alert, told_at, settings),
        "reminder": reminders.reminder_at(alert, told_at, settings),
    }
    for reason, moment in most_pressing_first.items():
        if moment and moment <= context.now:
            return SendDecision(tell=reason)
    return SendDecision(until=min(filter(None, most_pressing_first.values()), default=None))


def _next_digest(settings: Notifications, after: datetime) -> datetime:
    local = after.astimezone(ZoneInfo(settings.timezone))
    moment = datetime.combine(local.date(), time.fromisoformat(settings.digest_at), local.tzinfo)
    if moment <= local:
        moment += timedelta(days=1)
    return moment
