"""`loud`: any failure in a loud domain."""

from swallowtail.alerting.context import Context
from swallowtail.alerting.lifecycle import acknowledge, fire, from_events, set_sample
from swallowtail.alerting.rules.corruption import RULES
from swallowtail.model.alerts import Alert, Specimen
from swallowtail.model.events import Event

Homes = dict[int, Specimen]  # by event id


def on_failures(context: Context, tag: str, failures: list[Event], homes: Homes) -> None:
    alert = fire(context, from_events(context, "loud", tag, f"Loud failure: {tag}", failures))
    if alert is None:
        return
    specimen = next((homes[each.id] for each in reversed(failures) if each.id in homes), None)
    if specimen and specimen.id != alert.specimen:
        _join(context, alert, specimen)
    elif not specimen and alert.specimen and alert.opened_at == context.now and not alert.told_at:
        alert.specimen, alert.incident = None, alert.id  # it is back for some other reason


def on_growth(context: Context, event: Event, homes: Homes) -> None:
    """The traceback of a counted failure has arrived."""
    alert = context.state.alert("loud", event.tag or "")
    if alert and alert.is_open:
        signal = from_events(context, "loud", alert.subject, alert.summary, [event])
        set_sample(alert, signal)
        context.state.alerts.put(alert)
        if event.id in homes and homes[event.id].id != alert.specimen:
            _join(context, alert, homes[event.id])


def _join(context: Context, loud: Alert, specimen: Specimen) -> None:
    """Make one incident of them, without leaving behind a page that is open already."""
    state = context.state
    others = [alert for rule in RULES if (alert := state.alert(rule, specimen.id))]
    if not others:
        return
    specimen_is_new = not any(alert.told for alert in others)
    if loud.told_at and loud.specimen is None:
        if specimen_is_new:
            loud.specimen = specimen.id
            for alert in others:
                alert.incident = loud.incident
    elif specimen_is_new or not loud.told_at:
        loud.specimen, loud.incident = specimen.id, others[0].incident
        taken = [each for each in state.incident(loud) if each.state == "acknowledged"]
        taken = [each for each in taken if each.severity == "critical" and each is not loud]
        if taken and not loud.told and all(alert.state != "firing" for alert in others):
            by = taken[0].changed_by or "someone"
            acknowledge(state, loud, by, f"Part of {taken[0].id}, already taken.", context.now)
