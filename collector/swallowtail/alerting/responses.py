"""A person's answer to an alert. It reaches what their message or page showed, and no more."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from swallowtail.alerting import lifecycle
from swallowtail.alerting.lifecycle import Outcome
from swallowtail.errors import NotFoundError
from swallowtail.model.alerts import Alert
from swallowtail.model.state import State

_REF = re.compile(r"(A\d+)-([0-9A-F]+)-(\d{1,18})")
_REMEMBERED_REQUESTS = 10


class Shown(NamedTuple):
    """An alert that someone named, and the latest version of its incident that they saw."""

    alert: Alert
    version: int


@dataclass(frozen=True)
class Response:
    by: str
    note: str | None
    time: datetime
    request: str | None = None  # the same again, when a caller repeats itself


class Result(NamedTuple):
    changed: list[Alert]
    beyond: list[Alert]  # left as they were, because they have news that was not shown


def look_up(state: State, name: str) -> Shown:
    """Return what an id or a ref stands for."""
    ref = _REF.fullmatch(name.upper())
    id = ref[1] if ref else name.upper()
    alert = state.alerts.get(id)
    if alert is None:
        raise NotFoundError(f'There is no alert "{name}". `swallowtail alerts` lists them.')
    if ref is None:
        return Shown(alert, _last_shown(state, alert))
    if ref[2] != alert.key.upper():
        raise NotFoundError(
            f'"{name}" is from before the store was restored or replaced, and {id} may not be what '
            f"it showed. `swallowtail alerts {id}` shows what {id} is."
        )
    return Shown(alert, int(ref[3]))


def _last_shown(state: State, alert: Alert) -> int:
    """A bare id stands for the latest message about its incident."""
    members = state.incident(alert)
    if not (alert.told_version or alert.told):
        return max(each.version for each in members)  # so the id came from a listing
    return max(each.told_version if each.is_untold else each.version for each in members)


def respond(state: State, named: list[Shown], to: Outcome, response: Response) -> Result:
    """Acknowledge or resolve the incidents of these alerts, as far as they were shown."""
    latest: dict[str, Shown] = {}
    for shown in sorted(named, key=lambda each: each.version):
        latest[shown.alert.incident] = shown
    result = Result([], [])
    for alert, version in latest.values():
        for member in state.incident(alert):
            if not lifecycle.can_become(member, to):
                continue
            if member.version > version:
                _leave(state, member, version, to, response)
                result.beyond.append(member)
            else:
                lifecycle.change(state, member, to, response.by, response.note, response.time)
                result.changed.append(member)
    changed = {alert.id for alert in result.changed}
    for alert in result.changed:
        _remember(alert, response)
    # What the person wrote is kept, even if a colleague was first.
    for id, alert in {shown.alert.id: shown.alert for shown in named}.items():
        if response.note and id not in changed:
            add_note(state, alert, response)
    return result


def _leave(state: State, alert: Alert, version: int, to: Outcome, response: Response) -> None:
    """The action counts as if it had come before the news, so the ladder runs from the news."""
    if alert.told_version <= version:
        alert.first_told_at, alert.rung = None, 0
    elif alert.first_told_at and alert.announced_at and alert.first_told_at < alert.announced_at:
        alert.first_told_at, alert.rung = alert.announced_at, 0
    text = f"It was {to} from an earlier message or page, and stays {alert.state}."
    state.note(alert, response.time, "outdated", text, response.by)


def add_note(state: State, alert: Alert, response: Response) -> None:
    if response.note and response.request not in alert.requests:
        _remember(alert, response)
        state.note(alert, response.time, "note", response.note, response.by)


def _remember(alert: Alert, response: Response) -> None:
    if response.request:
        alert.requests = [*alert.requests, response.request][-_REMEMBERED_REQUESTS:]
