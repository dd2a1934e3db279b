"""Who hears of an alert, and what a pager needs in order to keep its page true."""

from swallowtail.alerting.context import Context
from swallowtail.alerting.news import REWOUND, is_stale
from swallowtail.config.receivers import TERMINAL
from swallowtail.model.alerts import ANNOUNCEMENTS, RANK, Alert, Reason

CHANGES = ("acknowledged", "resolved")


def receivers_for(context: Context, alert: Alert, reason: Reason, climbed: int) -> list[str]:
    config = context.config
    owner, receivers = config.owner(alert.owner), config.settings.all_receivers
    if reason in CHANGES:
        # People know what they did themselves; an all-clear is news to everyone.
        is_news = not alert.changed_by and not alert.is_open
        return [n for n in alert.told if n in receivers and (is_news or config.keeps_state(n))]
    rungs = owner.ladder[alert.rung if reason == "escalation" else 0 : climbed]
    names = [name for rung in rungs for name in rung.notify]
    if reason != "escalation":
        names = [*owner.notify, *names, *_pagers_holding(context, alert)]
    severity = max(RANK[each.severity] for each in context.state.incident(alert) if each.is_open)
    names = [
        name for name in dict.fromkeys(names) if RANK[receivers[name].min_severity] <= severity
    ]
    plain = [name for name in names if not config.keeps_state(name)]
    if reason == "reminder" or (is_stale(alert) and plain):
        return plain
    # An alert that every receiver filters out is still written down somewhere.
    return names or ([TERMINAL] if reason in ANNOUNCEMENTS else [])


def _pagers_holding(context: Context, alert: Alert) -> list[str]:
    """Return the pagers that have its incident for something no graver, and so must hear of it."""
    return [
        name
        for each in context.state.incident(alert)
        if RANK[each.severity] <= RANK[alert.severity]
        for name in each.told
        if context.config.keeps_state(name)
    ]


def must_page_again(context: Context, alert: Alert, reason: Reason) -> bool:
    """Whether a pager may hold this alert's page as acknowledged, and has to wake someone."""
    if reason not in ANNOUNCEMENTS:
        # A store that went back does not know which rungs were reached in the meantime.
        return reason == "escalation" and context.state.mark(REWOUND) is not None
    if alert.told or (alert.news and alert.news.causes):
        return True
    told = [each for each in context.state.incident(alert) if each.told]
    # A lesser alert that joins is no reason to wake someone who is being paged for a graver one.
    graver = [each for each in told if RANK[each.severity] > RANK[alert.severity]]
    return bool(told) and not any(each.state == "firing" for each in graver)


def rest_of_pages(context: Context, pager: str, alerts: list[Alert]) -> list[Alert]:
    """Return the other open alerts that share a page with these. A page shows the gravest."""
    known = {alert.id for alert in alerts}
    rest = {
        other.id: other
        for alert in alerts
        for other in context.state.incident(alert)
        if other.id not in known and other.is_open and pager in other.told
    }
    return list(rest.values())
