"""What people do: acknowledge, resolve, silence, and hand files to a running collector."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated

import msgspec

from swallowtail.alerting import lifecycle
from swallowtail.alerting.reports import report
from swallowtail.clock import parse_duration
from swallowtail.errors import NotFoundError, SwallowtailError, UsageError, suggest
from swallowtail.model.alerts import MATCHER_KEYS, Alert, Silence
from swallowtail.model.notices import AlertReport
from swallowtail.model.outputs import JobOut
from swallowtail.model.state import State
from swallowtail.service.calls import Live, Params, Service, call
from swallowtail.service.listings import ById, unknown_alert

Name = Annotated[str, msgspec.Meta(min_length=1, max_length=200)]
Text = Annotated[str, msgspec.Meta(max_length=2000)]
Change = Callable[[State, Alert, str, str | None, datetime], list[Alert]]


class OnAlert(Params):
    id: str
    by: Name
    note: Text | None = None


class NewSilence(Params):
    matchers: dict[str, Name]
    reason: Text
    by: Name
    duration: str = "2h"
    until: str | None = None


class EndSilence(ById):
    by: Name


class Ingest(Params):
    paths: list[str] = msgspec.field(default_factory=list)
    pipes: list[str] = msgspec.field(default_factory=list)
    notify: bool = True


@call("ack", changes=True)
def acknowledge(service: Service, params: OnAlert) -> list[AlertReport]:
    """Returns the alerts that changed, which is none if it was done already."""
    return _change(service, params, lifecycle.acknowledge)


@call("resolve", changes=True)
def resolve(service: Service, params: OnAlert) -> list[AlertReport]:
    return _change(service, params, lifecycle.resolve)


def _change(service: Service, params: OnAlert, change: Change) -> list[AlertReport]:
    changed = None
    with service.store.transaction() as tx:
        if alert := tx.state.alerts.get(params.id.upper()):
            alerts = change(tx.state, alert, params.by, params.note, service.clock())
            changed = [report(each, service.config) for each in alerts]
    if changed is None:
        raise unknown_alert(params.id)
    _wake(service)
    return changed


@call("silence", changes=True)
def silence(service: Service, params: NewSilence) -> Silence:
    now, matchers = service.clock(), dict(params.matchers)
    if not matchers:
        raise UsageError("A silence needs a matcher, such as tag=invoice_poll or host=web-*.")
    for key in matchers:
        if key not in MATCHER_KEYS:
            raise UsageError(f'A silence cannot match on "{key}". {suggest(key, MATCHER_KEYS)}')
    if not params.reason.strip():
        raise UsageError(
            "A silence needs a reason (--reason), so that others know when it can end."
        )
    ends = _end(service, params, now)
    with service.store.transaction() as tx:
        id = f"M{tx.state.next_number('silence')}"
        made = Silence(
            id=id, matchers=matchers, reason=params.reason, by=params.by, starts=now, ends=ends
        )
        tx.state.silences.put(made)
        for alert in tx.state.open_alerts():
            if made.covers(alert, now):
                tx.state.note(alert, now, "silenced", f"Silence {id}: {made.reason}", made.by)
    _wake(service)
    return made


def _end(service: Service, params: NewSilence, now: datetime) -> datetime:
    try:
        ends = service.moment(params.until) or now + parse_duration(params.duration)
    except ValueError as error:
        raise UsageError(str(error)) from None
    if ends <= now:
        raise UsageError("A silence must end in the future. For a length of time, use --for.")
    return ends


@call("end-silence", changes=True)
def end_silence(service: Service, params: EndSilence) -> Silence:
    with service.store.transaction() as tx:
        if found := tx.state.silences.get(params.id.upper()):
            now = service.clock()
            for alert in tx.state.open_alerts():
                if found.covers(alert, now):
                    tx.state.note(alert, now, "unsilenced", f"Ended silence {found.id}.", params.by)
            found.ends = min(found.ends, now)
            tx.state.silences.put(found)
    if found is None:
        raise NotFoundError(
            f'There is no silence "{params.id}". `swallowtail silences` lists them.'
        )
    _wake(service)
    return found


@call("ingest", changes=True)
def ingest(service: Service, params: Ingest) -> JobOut:
    return _live(service).submit(params.paths, params.pipes, notify=params.notify)


@call("job")
def job(service: Service, params: ById) -> JobOut:
    if found := _live(service).job(params.id):
        return found
    raise NotFoundError("The collector was restarted during the ingest. Run it again.")


def _live(service: Service) -> Live:
    if service.live is None:
        raise SwallowtailError("No collector is running.")
    return service.live


def _wake(service: Service) -> None:
    if service.live:
        service.live.wake()
