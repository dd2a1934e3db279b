"""Which silences hold an alert back, and how they end."""

from collections.abc import Collection
from datetime import datetime

from swallowtail.model.alerts import Alert, Silence
from swallowtail.model.state import State


def covering(state: State, alert: Alert, now: datetime) -> list[Silence]:
    """Return one silence that covers the alert, or several that cover its hosts between them."""
    silences = list(state.silences)
    for silence in silences:
        if silence.covers(alert, now):
            return [silence]
    needed = {}
    for host in alert.hosts:
        own = _for_host(silences, alert, host, now)
        if own is None:
            return []
        needed[own.id] = own
    return list(needed.values())


def _for_host(silences: list[Silence], alert: Alert, host: str, now: datetime) -> Silence | None:
    """Return a silence that names a host, and would cover the alert if this were its only one."""
    by_host = (each for each in silences if "host" in each.matchers)
    return next((each for each in by_host if each.covers_hosts(alert, [host], now)), None)


def silenced_apart(state: State, alert: Alert, hosts: Collection[str], now: datetime) -> set[str]:
    """Return those of the hosts that are silenced while the alert's earlier hosts are not."""
    silences = list(state.silences)
    silenced = {host for host in hosts if _for_host(silences, alert, host, now)}
    if silenced and all(_for_host(silences, alert, host, now) for host in alert.hosts):
        return set()  # the whole alert is held back, and is told in full afterwards
    return silenced


def is_silenced_by_name(state: State, alert: Alert, now: datetime) -> bool:
    return any(each.incident and each.covers(alert, now) for each in state.silences)


def is_silenced_by_service(state: State, alert: Alert, now: datetime) -> bool:
    return any("service" in each.matchers and each.covers(alert, now) for each in state.silences)


def note_covered(
    state: State, silence: Silence, now: datetime, entry_type: str, text: str, by: str | None
) -> None:
    """Add an entry to the timeline of each open alert that the silence covers."""
    for alert in state.open_alerts():
        if silence.covers(alert, now):
            state.note(alert, now, entry_type, text, by)


def end(state: State, silence: Silence, now: datetime) -> None:
    """End the silence before its time."""
    silence.ends = now
    state.silences.put(silence)


def end_with(state: State, alert: Alert, now: datetime) -> None:
    """End the silences that named this resolved alert. Its return would be another matter."""
    for silence in state.silences:
        if silence.incident and silence.matchers["id"] == alert.id and now < silence.ends:
            end(state, silence, now)
            state.note(alert, now, "unsilenced", f"Silence {silence.id} ended with the alert.")


def forget_ended(state: State, now: datetime) -> None:
    """Drop the silences that have ended from memory. They stay in the store."""
    for silence in state.silences:
        if silence.ends <= now:
            state.silences.forget(silence.id)
