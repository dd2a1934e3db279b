"""How many messages an owner gets. Warnings never use up the allowance of critical alerts."""

from datetime import datetime

from swallowtail.alerting.context import Context
from swallowtail.model.alerts import Alert, OwnerState

IN_STORM = "its owner is in a storm, and gets one message a window"


def blocked_until(context: Context, alert: Alert) -> datetime | None:
    """Return when its owner may next get a message for the sake of this alert, or None if now."""
    settings = context.config.settings.notifications
    owner = context.state.owners.get(alert.owner) or OwnerState(id=alert.owner)
    sent = _recent(context, owner.sent_critical if alert.severity == "critical" else owner.sent)
    if len(sent) < settings.storm_limit:
        return None
    return sent[-settings.storm_limit] + settings.storm_window


def count_message(context: Context, name: str, alerts: list[Alert]) -> None:
    owner = context.state.owners.get(name) or OwnerState(id=name)
    owner.sent = _counted(context, owner.sent, alerts)
    if critical := [alert for alert in alerts if alert.severity == "critical"]:
        owner.sent_critical = _counted(context, owner.sent_critical, critical)
    context.state.owners.put(owner)


def _counted(context: Context, sent: list[datetime], alerts: list[Alert]) -> list[datetime]:
    limit = context.config.settings.notifications.storm_limit
    sent = [*_recent(context, sent), context.now]
    if len(sent) >= limit or any(alert.withheld == IN_STORM for alert in alerts):
        return [context.now] * limit  # the next message waits a whole window
    return sent


def _recent(context: Context, sent: list[datetime]) -> list[datetime]:
    window = context.config.settings.notifications.storm_window
    return [time for time in sent if time <= context.now < time + window]
