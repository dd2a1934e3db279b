"""`loud`: any failure in a loud domain.

A tag has one alert, which shares an incident with the first corruption that it shows. An open alert
never moves to another incident, since messages have named it. So corruption under the same tag on
another host gets a loud alert of its own, in that host's incident.
"""

from collections import defaultdict

from swallowtail.alerting import lifecycle
from swallowtail.alerting.context import Context
from swallowtail.alerting.lifecycle import fire, from_events, set_sample
from swallowtail.model.alerts import Alert, Specimen
from swallowtail.model.events import Event
from swallowtail.model.state import State

RULE = "loud"
Homes = dict[int, Specimen]  # by event id


def on_failures(context: Context, tag: str, failures: list[Event], homes: Homes) -> None:
    state = context.state
    for subject, events in _by_subject(state, tag, failures, homes).items():
        was_open = state.open_alert(RULE, subject) is not None
        alert = fire(context, from_events(context, RULE, subject, f"Loud failure: {tag}", events))
        if alert is None or not alert.is_open:
            continue
        specimen = next((homes[each.id] for each in events if each.id in homes), None)
        is_back_for_another_reason = not was_open and alert.specimen != (specimen and specimen.id)
        if alert.specimen and is_back_for_another_reason:
            alert.specimen = None
            lifecycle.start_incident(state, alert, f"{alert.id}.{alert.regressions}")
        if specimen:
            _join(state, alert, specimen)


def _by_subject(
    state: State, tag: str, failures: list[Event], homes: Homes
) -> dict[str, list[Event]]:
    corrupt_hosts = dict.fromkeys(event.host for event in failures if event.id in homes)
    subjects = {}
    for host in {event.host for event in failures}:
        if state.open_alert(RULE, _on_host(tag, host)):
            subjects[host] = _on_host(tag, host)
    taken = _corrupt_host(state, state.open_alert(RULE, tag))
    for host in corrupt_hosts:
        if host not in subjects:
            taken = taken or host
            subjects[host] = tag if host == taken else _on_host(tag, host)
    groups = defaultdict(list)
    for event in failures:
        groups[subjects.get(event.host, tag)].append(event)
    return groups


def _on_host(tag: str, host: str) -> str:
    return f"{tag} {host}"


def _corrupt_host(state: State, alert: Alert | None) -> str | None:
    """Return the host of the corruption whose incident the alert shares."""
    if alert is None or alert.specimen is None:
        return None
    corruption = lifecycle.alerts_of_specimen(state, alert.specimen)
    return corruption[0].hosts[0]


def on_growth(context: Context, event: Event, homes: Homes) -> None:
    """The traceback of a counted failure has arrived."""
    state, tag = context.state, event.tag or ""
    alert = state.open_alert(RULE, _on_host(tag, event.host)) or state.open_alert(RULE, tag)
    if alert:
        set_sample(alert, from_events(context, RULE, alert.subject, alert.summary, [event]))
        state.alerts.put(alert)
        if event.id in homes:
            _join(state, alert, homes[event.id])


def _join(state: State, loud: Alert, specimen: Specimen) -> None:
    """Make one incident of them, by moving whichever side no message has named."""
    others = lifecycle.alerts_of_specimen(state, specimen.id)
    if loud.specimen or not others:
        return
    if not loud.told:
        loud.specimen = specimen.id
        lifecycle.join_incident(state, loud, others[0])
    elif not any(alert.told for alert in state.incident(others[0])):
        loud.specimen = specimen.id
        for alert in {each.id: each for each in (*others, *state.incident(others[0]))}.values():
            lifecycle.join_incident(state, alert, loud)
        state.alerts.put(loud)
