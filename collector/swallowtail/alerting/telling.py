"""Whether one alert is to be told now, and if not, why not."""

from datetime import datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from swallowtail.alerting.context import Context
from swallowtail.config.rules import Rule
from swallowtail.config.settings import Notifications
from swallowtail.model.alerts import Alert, Reason

CATCH_UP_HOLD = timedelta(seconds=60)
_REMIND = {"critical": timedelta(hours=4), "warning": timedelta(hours=24)}
_STALE = timedelta(days=1)
# Their counts rise for as long as they fire, so a follow-up would never be news.
_NO_FOLLOW_UP = ("degrading", "persistent", "source-silent", "pipeline", "stopgap-review")


class Verdict(NamedTuple):
    tell: Reason | None = None
    withheld: str | None = None


class Reading(NamedTuple):
    """Whether a catch-up is still being read, and whether its summary may wait for all of it."""

    unfinished: bool = False
    patient: bool = False


def decide(context: Context, alert: Alert, reading: Reading, covering: dict[str, str]) -> Verdict:
    """`covering` gives, for a tag, an open alert that already speaks for it."""
    now = context.now
    if alert.due in ("acknowledged", "resolved"):
        return Verdict(alert.due)
    rule = context.config.rule(alert.rule, alert.tag)
    if alert.state != "firing" or rule is None:
        return Verdict(withheld=alert.withheld)
    for silence in context.state.silences:
        if silence.covers(alert, now):
            return Verdict(withheld=f"silence {silence.id} covers it: {silence.reason}")
    if alert.rule in ("degrading", "persistent") and not alert.told and alert.tag in covering:
        return Verdict(withheld=f"{covering[alert.tag]} already speaks for this tag")
    if alert.due and alert.due_since:
        if alert.severity == "info":
            if now < next_digest(context.config.settings.notifications, alert.due_since):
                return Verdict(withheld="it is waiting for the daily digest")
            return Verdict("digest")
        overdue = not reading.patient and now - alert.due_since >= CATCH_UP_HOLD
        if alert.catch_up and reading.unfinished and not overdue:
            return Verdict(withheld="it is waiting for the catch-up summary")
        return Verdict(alert.due)
    if alert.told_at is None or alert.severity == "info":
        return Verdict(withheld=alert.withheld)
    if alert.catch_up and reading.unfinished:
        return Verdict()
    return Verdict(_later(context, alert, alert.told_at, rule))


def _later(context: Context, alert: Alert, told_at: datetime, rule: Rule) -> Reason | None:
    pressing = is_pressing(alert)
    if pressing and rungs_due(context, alert) > alert.rung:
        return "escalation"
    quiet_for = context.now - told_at
    more = alert.count > alert.told_count and alert.rule not in _NO_FOLLOW_UP
    remind_every = rule.remind_every or _REMIND[alert.severity]
    # Failures that never stop would otherwise send a hundred messages a day.
    backed_off = min((told_at - (alert.first_told_at or told_at)) / 2, remind_every)
    if more and quiet_for >= max(rule.follow_up_after, backed_off):
        return "follow-up"
    if pressing and quiet_for >= remind_every:
        return "reminder"
    return None


def is_stale(alert: Alert) -> bool:
    """Found while catching up, and over by then. A silence is not over: it is still going on."""
    ongoing = alert.rule in ("source-silent", "pipeline")
    return alert.catch_up and not ongoing and alert.opened_at - alert.last_seen > _STALE


def is_pressing(alert: Alert) -> bool:
    """Whether it reminds and climbs."""
    return not is_stale(alert) and alert.handed_to is None


def rungs_due(context: Context, alert: Alert) -> int:
    if alert.severity != "critical" or alert.first_told_at is None:
        return 0
    waited = context.now - alert.first_told_at
    return sum(rung.after <= waited for rung in context.config.owner(alert.owner).ladder)


def next_digest(settings: Notifications, after: datetime) -> datetime:
    local = after.astimezone(ZoneInfo(settings.timezone))
    moment = datetime.combine(local.date(), time.fromisoformat(settings.digest_at), local.tzinfo)
    return moment if moment > local else moment + timedelta(days=1)
