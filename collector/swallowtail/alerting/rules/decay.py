"""`degrading` and `persistent`: decay that nobody wrote a rule for. Both read the same series."""

from swallowtail.alerting.context import Context
from swallowtail.alerting.rules.series_signal import end_if_heard
from swallowtail.alerting.series import FEWEST_FAILURES

RULES = ("degrading", "persistent")


def review(context: Context) -> None:
    config = context.config
    alerts = [alert for rule in RULES for alert in context.state.open_alerts(rule)]
    # Most untagged fingerprints fail once or twice, which neither rule can fire for.
    days = (config.rules_for(tag).persistent.days for tag in (None, *config.registry.tags))
    fewest = min(FEWEST_FAILURES, *days)
    series = context.history.series(context.now, {each.subject for each in alerts}, fewest)
    if not series and not alerts:
        return
    # These import NumPy, which is slow, and which a store without failures does not need.
    from swallowtail.alerting.outlook import Assessor
    from swallowtail.alerting.rules import degrading, persistent

    assessor = Assessor(context)
    degrading.review(context, series, assessor)
    for each in series:
        persistent.review(context, each, assessor.watched)
    present = {each.key for each in series}
    heard = {feed for feed, hours in assessor.watched.items() if assessor.last_hour in hours}
    for alert in alerts:
        is_heard = not heard.isdisjoint((alert.memo or {}).get("feeds", ()))
        if alert.is_open and alert.subject not in present and is_heard:
            end_if_heard(context, alert, "It has stopped failing.")
