"""What people do: acknowledge, resolve, add a note, silence, and hand files to a collector."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Annotated

import msgspec

from swallowtail.alerting import news, responses, silencing
from swallowtail.alerting.lifecycle import Outcome
from swallowtail.alerting.reports import report
from swallowtail.alerting.responses import Response, Shown
from swallowtail.clock import parse_duration
from swallowtail.errors import NotFoundError, SwallowtailError, UsageError, suggest
from swallowtail.model.alerts import MATCHER_KEYS, RANK, Silence
from swallowtail.model.notices import AlertReport
from swallowtail.model.outputs import JobOut
from swallowtail.model.state import State
from swallowtail.service.calls import Live, Params, Service, call
from swallowtail.service.listings import ById
from swallowtail.store import queries

Name = Annotated[str, msgspec.Meta(min_length=1, max_length=200)]
Text = Annotated[str, msgspec.Meta(max_length=2000)]

_SAME_SILENCE_WITHIN = timedelta(minutes=1)


class OnAlerts(Params, kw_only=True):
    id: str | None = None  # an id or a ref, like each of `ids`
    ids: Annotated[list[str], msgspec.Meta(max_length=10_000)] = msgspec.field(default_factory=list)
    by: Name
    note: Text | None = None
    request: Name | None = None  # a note is written once for each value of this


class NewNote(Params):
    id: str
    by: Name
    note: Text
    request: Name | None = None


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
def acknowledge(service: Service, params: OnAlerts) -> list[AlertReport]:
    """Return the alerts that changed, and then, with their `news`, those that were left.

    The list is empty if it was done already.
    """
    return _respond(service, params, "acknowledged")


@call("resolve", changes=True)
def resolve(service: Service, params: OnAlerts) -> list[AlertReport]:
    """Answers as `ack` does."""
    return _respond(service, params, "resolved")


def _respond(service: Service, params: OnAlerts, to: Outcome) -> list[AlertReport]:
    names = params.ids if params.id is None else [params.id, *params.ids]
    if not names:
        raise UsageError('Name an alert with "id", or several with "ids".')
    response = Response(params.by, params.note, service.clock(), params.request)
    with _acting(service) as state:
        named = [responses.look_up(state, name) for name in names]
        changed, beyond = responses.respond(state, named, to, response)
        answer = [report(alert, service.config) for alert in changed]
        for alert in beyond:
            answer.append(report(alert, service.config))
            answer[-1].news = news.sentences(alert.news) or ["It has joined the incident."]
    return answer


@call("note", changes=True)
def note(service: Service, params: NewNote) -> AlertReport:
    """Add a line to the timeline of an alert in any state."""
    if not params.note.strip():
        raise UsageError("The note is empty.")
    response = Response(params.by, params.note, service.clock(), params.request)
    with _acting(service) as state:
        alert = responses.look_up(state, params.id).alert
        responses.add_note(state, alert, response)
        return report(alert, service.config)


@call("silence", changes=True)
def silence(service: Service, params: NewSilence) -> Silence:
    """Start a silence. Asking twice for the same one gives the first."""
    _check(params)
    now = service.clock()
    wanted = Silence(
        id="",
        matchers=dict(params.matchers),
        reason=params.reason,
        by=params.by,
        starts=now,
        ends=_end(service, params, now),
    )
    with _acting(service) as state:
        name = wanted.matchers.get("id")
        if name and glob.escape(name) == name:
            _bind(state, wanted, responses.look_up(state, name))
        if same := next((each for each in state.silences if _is_same(each, wanted)), None):
            return same
        wanted.id = f"M{state.next_number('silence')}"
        state.silences.put(wanted)
        text = f"Silence {wanted.id}: {wanted.reason}"
        _note_covered(state, wanted, now, "silenced", text, wanted.by)
    return wanted


def _check(params: NewSilence) -> None:
    if not params.matchers:
        raise UsageError("A silence needs a matcher, such as tag=invoice_poll or host=web-*.")
    for key in params.matchers:
        if key not in MATCHER_KEYS:
            raise UsageError(f'A silence cannot match on "{key}". {suggest(key, MATCHER_KEYS)}')
    if not params.reason.strip():
        raise UsageError(
            "A silence needs a reason (--reason), so that others know when it can end."
        )


def _end(service: Service, params: NewSilence, now: datetime) -> datetime:
    try:
        ends = service.moment(params.until) or now + parse_duration(params.duration)
    except ValueError as error:
        raise UsageError(str(error)) from None
    if ends <= now:
        raise UsageError("A silence must end in the future. For a length of time, use --for.")
    return ends


def _bind(state: State, silence: Silence, shown: Shown) -> None:
    """Tie a silence that names one alert to that alert's incident, as it was shown."""
    alert = shown.alert
    if not alert.is_open:
        raise UsageError(
            f"{alert.id} is resolved, and a silence for one alert ends with it. To hold back its "
            "return, match on its rule or its tag."
        )
    seen = [each.severity for each in state.incident(alert) if each.version <= shown.version]
    silence.matchers["id"] = alert.id
    silence.incident, silence.version = alert.incident, shown.version
    silence.severity = max(seen, key=RANK.__getitem__, default=None)


def _is_same(old: Silence, new: Silence) -> bool:
    """A repeat that comes much later is meant to last longer, and so is another silence."""
    return (
        (old.matchers, old.version, old.reason, old.by)
        == (new.matchers, new.version, new.reason, new.by)
        and old.ends > new.starts
        and timedelta() <= new.ends - old.ends <= _SAME_SILENCE_WITHIN
    )


def _note_covered(
    state: State, silence: Silence, now: datetime, kind: str, text: str, by: str
) -> None:
    for alert in state.open_alerts():
        if silence.covers(alert, now):
            state.note(alert, now, kind, text, by)


@call("end-silence", changes=True)
def end_silence(service: Service, params: EndSilence) -> Silence:
    """End one silence. One that has ended already is returned as it is."""
    id, now = params.id.upper(), service.clock()
    with _acting(service) as state:
        found = state.silences.get(id)
        if found and now < found.ends:
            _note_covered(state, found, now, "unsilenced", f"Ended silence {id}.", params.by)
            silencing.end(state, found, now)
    return found or _ended_silence(service, id)


def _ended_silence(service: Service, id: str) -> Silence:
    with service.store.reader() as rows:
        for each in queries.silences(rows):
            if each.id == id:
                return each
    raise NotFoundError(f'There is no silence "{id}". `swallowtail silences` lists them.')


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


@contextmanager
def _acting(service: Service) -> Iterator[State]:
    """One action's transaction. The action checks what it was given before it changes anything."""
    refusal = None
    with service.store.transaction() as tx:
        try:
            yield tx.state
        except (NotFoundError, UsageError) as error:  # domain: info - raised below
            refusal = error  # raised here, it would make the collector load all its state again
    if refusal:
        raise refusal
    if service.live:
        service.live.wake()
