"""Applies a person's acknowledgement, resolution or note to an alert.

An action reaches what the person's message or page showed, and no more.
"""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from swallowtail.alerts import lifecycle, pair_refs
from swallowtail.alerts.lifecycle import TargetState
from swallowtail.common.errors import NotFoundError
from swallowtail.model import shared_ids
from swallowtail.model.alerts import Alert
from swallowtail.model.state import State

_REF = re.compile(rf"(?P<id>A{shared_ids.ANY})-(?P<key>[0-9A-F]+)-(?P<version>\d{{1,18}})")
_REMEMBERED_REQUESTS = 10


class ShownAlert(NamedTuple):
    """An alert that someone named, and the latest version of its incident that they saw."""

    alert: Alert
    version: int


@dataclass(frozen=True)
class PersonAction:
    """Who acted, when, and what they wrote."""

    by: str
    note: str | None
    time: datetime
    request: str | None = None  # the same again, when a caller repeats itself


class ActionOutcome(NamedTuple):
    changed: list[Alert]
    beyond: list[Alert]  # left as they were, because they have news that was not shown


def look_up(state: State, name: str) -> ShownAlert:
    """Return what an id or a ref stands for."""
    ref = _REF.fullmatch(name.upper())
    id = ref["id"] if ref else name.upper()
    alert = state.alerts.get(id)
    if alert is None:
        raise NotFoundError(f'There is no alert "{name}". `swallowtail alerts` lists them.')
    if ref is None:
        return ShownAlert(alert, _last_shown(state, alert))
    if state.is_paired:
        version = pair_refs.version_shown(state, alert, ref["key"], int(ref["version"]))
        return ShownAlert(alert, version)
    if ref["key"] != alert.key.upper():
        raise NotFoundError(
            f'"{name}" is from before the store was restored or replaced, and {id} may not be what '
            f"it showed. `swallowtail alerts {id}` shows what {id} is."
        )
    return ShownAlert(alert, int(ref["version"]))


def _last_shown(state: State, alert: Alert) -> int:
    """Return the version that a bare id stands for: that of its incident's latest message."""
    members = state.incident(alert)
    if not (alert.told_version or alert.told):
        return max(each.version for each in members)  # so the id came from a listing
    return max(each.told_version if each.is_untold else each.version for each in members)


def respond(
    state: State, named: list[ShownAlert], to: TargetState, action: PersonAction
) -> ActionOutcome:
    """Acknowledge or resolve the incidents of these alerts, as far as they were shown."""
    latest: dict[str, ShownAlert] = {}
    for shown in sorted(named, key=lambda each: each.version):
        latest[shown.alert.incident] = shown
    result = ActionOutcome(changed=[], beyond=[])
    for alert, version in latest.values():
        for member in state.incident(alert):
            if not lifecycle.can_become(member, to):
                continue
            if member.version > version:
                _leave_for_its_news(state, member, version, to, action)
                result.beyond.append(member)
            else:
                lifecycle.change(state, member, to, action.by, action.note, action.time)
                result.changed.append(member)
    changed = {alert.id for alert in result.changed}
    for alert in result.changed:
        _remember_request(alert, action)
    # What the person wrote is kept, even if a colleague was first.
    for id, alert in {shown.alert.id: shown.alert for shown in named}.items():
        if action.note and id not in changed:
            add_note(state, alert, action)
    return result


def _leave_for_its_news(
    state: State, alert: Alert, version: int, to: TargetState, action: PersonAction
) -> None:
    """Leave alone an alert with news that the person was not shown.

    The action counts as if it had come before the news, so the ladder runs from the news.
    """
    if alert.told_version <= version:  # the news is untold, and its notice will start the ladder
        alert.first_told_at = None
        alert.rung = 0
    elif alert.first_told_at and alert.announced_at and alert.first_told_at < alert.announced_at:
        alert.first_told_at = alert.announced_at
        alert.rung = 0
    text = f"It was {to} from an earlier message or page, and stays {alert.state}."
    state.note(alert, action.time, "outdated", text, action.by)


def add_note(state: State, alert: Alert, action: PersonAction) -> None:
    """Add the note to the alert's timeline, unless this very request has done so before."""
    if action.note and action.request not in alert.requests:
        _remember_request(alert, action)
        state.note(alert, action.time, "note", action.note, action.by)


def _remember_request(alert: Alert, action: PersonAction) -> None:
    if action.request:
        alert.requests = [*alert.requests, action.request][-_REMEMBERED_REQUESTS:]
