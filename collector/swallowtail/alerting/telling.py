"""Whether one alert is to be told now, and if not, why not and until when."""

from datetime import datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from swallowtail.alerting import news, silencing
from swallowtail.alerting.context import Context
from swallowtail.config.rules import Rule
from swallowtail.config.settings import Notifications
from swallowtail.model.alerts import Alert, Reason

CATCH_UP_HOLD = timedelta(seconds=60)
COALESCING = "it is spreading, and gets one message a window"
_REMIND = {"critical": timedelta(hours=4), "warning": timedelta(hours=24)}
# Their counts rise for as long as they fire, so a follow-up would never be news.
_NO_FOLLOW_UP = ("degrading", "persistent", "source-silent", "pipeline", "stopgap-review")


class Verdict(NamedTuple):
    tell: Reason | None = None
    withheld: str | None = None
    until: datetime | None = None  # when time alone will change the verdict


class Reading(NamedTuple):
    """Whether a catch-up is still being read, and whether its summary may wait for all of it."""

    unfinished: bool = False
    patient: bool = False


def decide(context: Context, alert: Alert, reading: Reading, *, coalesce: bool = True) -> Verdict:
    now = context.now
    if alert.due in ("acknowledged", "resolved"):
        return Verdict(alert.due)
    rule = context.config.rule(alert.rule, alert.tag)
    if alert.state != "firing" or rule is None:
        return Verdict(withheld=alert.withheld)
    if silences := silencing.covering(context.state, alert, now):
        first = min(silences, key=lambda each: each.ends)
        return Verdict(withheld=f"silence {first.id} covers it: {first.reason}", until=first.ends)
    if speaker := _spoken_for_by(context, alert):
        # Nothing happens to this alert when the other one ends, so it has to keep asking.
        return Verdict(withheld=f"{speaker.id} already speaks for this tag", until=now)
    if alert.due and alert.due_since:
        window = context.config.settings.notifications.storm_window
        if coalesce and (until := news.coalesced_until(alert, window, now)):
            return held_back(context, alert, COALESCING, until)
        return _announce(context, alert, alert.due_since, reading)
    if alert.told_at is None or alert.severity == "info":
        return Verdict(withheld=alert.withheld)
    if alert.catch_up and reading.unfinished:
        return Verdict()
    return _repeat(context, alert, alert.told_at, rule)


def _spoken_for_by(context: Context, alert: Alert) -> Alert | None:
    if alert.rule not in ("degrading", "persistent") or alert.told or not alert.tag:
        return None
    alerts = context.state.alerts
    loud = alerts.first_open_of_tag("loud", alert.tag)
    return loud or alerts.first_open_of_tag("corruption", alert.tag)


def held_back(context: Context, alert: Alert, why: str, until: datetime) -> Verdict:
    """Decide for an alert whose notice must wait for a window. Its ladder does not wait."""
    rung_at = _next_rung_at(context, alert)
    if rung_at and rung_at <= context.now:
        return Verdict("escalation")
    return Verdict(withheld=why, until=min(until, rung_at or until))


def _announce(context: Context, alert: Alert, due_since: datetime, reading: Reading) -> Verdict:
    if alert.severity == "info":
        digest_at = next_digest(context.config.settings.notifications, due_since)
        if context.now < digest_at:
            return Verdict(withheld="it is waiting for the daily digest", until=digest_at)
        return Verdict("digest")
    if alert.catch_up and reading.unfinished:
        overdue_at = None if reading.patient else due_since + CATCH_UP_HOLD
        if overdue_at is None or context.now < overdue_at:
            return Verdict(withheld="it is waiting for the catch-up summary", until=overdue_at)
    return Verdict(alert.due)


def _repeat(context: Context, alert: Alert, told_at: datetime, rule: Rule) -> Verdict:
    """Decide for an alert that has been told, and has no news."""
    remind_every = rule.remind_every or _REMIND[alert.severity]
    times: dict[Reason, datetime] = {}  # the most pressing first
    if rung_at := _next_rung_at(context, alert):
        times["escalation"] = rung_at
    if alert.count > alert.told_count and alert.rule not in _NO_FOLLOW_UP:
        # Failures that never stop would otherwise send a hundred messages a day.
        backed_off = min((told_at - (alert.first_told_at or told_at)) / 2, remind_every)
        times["follow-up"] = told_at + max(rule.follow_up_after, backed_off)
    if _is_pressing(alert):
        times["reminder"] = told_at + remind_every
    for reason, moment in times.items():
        if moment <= context.now:
            return Verdict(reason)
    return Verdict(until=min(times.values(), default=None))


def _is_pressing(alert: Alert) -> bool:
    """Whether it reminds and climbs."""
    return not news.is_stale(alert) and alert.handed_to is None


def _rung_times(context: Context, alert: Alert) -> list[datetime]:
    if alert.severity != "critical" or alert.first_told_at is None:
        return []
    return [alert.first_told_at + rung.after for rung in context.config.owner(alert.owner).ladder]


def _next_rung_at(context: Context, alert: Alert) -> datetime | None:
    if not _is_pressing(alert):
        return None
    return min(_rung_times(context, alert)[alert.rung :], default=None)


def rungs_due(context: Context, alert: Alert) -> int:
    return sum(moment <= context.now for moment in _rung_times(context, alert))


def next_digest(settings: Notifications, after: datetime) -> datetime:
    local = after.astimezone(ZoneInfo(settings.timezone))
    moment = datetime.combine(local.date(), time.fromisoformat(settings.digest_at), local.tzinfo)
    return moment if moment > local else moment + timedelta(days=1)
