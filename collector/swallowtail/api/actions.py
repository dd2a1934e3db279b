"""What people do: acknowledge, resolve, add a note, silence, and hand files to a collector."""

import glob
from datetime import datetime, timedelta
from typing import Annotated

import msgspec

from swallowtail.alerts import acknowledgements, news, silencing
from swallowtail.alerts.acknowledgements import PersonAction, ShownAlert
from swallowtail.alerts.alert_views import alert_view
from swallowtail.alerts.lifecycle import TargetState
from swallowtail.api.backend import Backend, LiveCollector, Params, call
from swallowtail.api.listings import IdParams
from swallowtail.api.transactions import changing_state
from swallowtail.common.clock import parse_duration
from swallowtail.common.errors import NotFoundError, SwallowtailError, UsageError, suggest
from swallowtail.issues.refs import parse_name
from swallowtail.model import calls
from swallowtail.model.alerts import MATCHER_KEYS, SEVERITY_RANK, Alert, Silence
from swallowtail.model.notices import AlertReport
from swallowtail.model.outputs import JobOut
from swallowtail.model.shared_ids import random_id
from swallowtail.model.state import State
from swallowtail.store import alert_queries

Name = Annotated[str, msgspec.Meta(min_length=1, max_length=200)]
Text = Annotated[str, msgspec.Meta(max_length=2000)]

_SAME_SILENCE_WITHIN = timedelta(minutes=1)


class RespondParams(Params, kw_only=True):
    id: str | None = None  # an id or a ref, like each of `ids`
    ids: Annotated[list[str], msgspec.Meta(max_length=10_000)] = msgspec.field(default_factory=list)
    by: Name
    note: Text | None = None
    request: Name | None = None  # a note is written once for each value of this


class NoteParams(Params):
    id: str
    by: Name
    note: Text
    request: Name | None = None


class SilenceParams(Params):
    matchers: dict[str, Name]
    reason: Text
    by: Name
    duration: str = "2h"
    until: str | None = None


class EndSilenceParams(IdParams):
    by: Name


class IngestParams(Params):
    paths: list[str] = msgspec.field(default_factory=list)
    pipes: list[str] = msgspec.field(default_factory=list)
    notify: bool = True


@call(calls.ACK)
def acknowledge(backend: Backend, params: RespondParams) -> list[AlertReport]:
    return _respond(backend, params, "acknowledged")


@call(calls.RESOLVE)
def resolve(backend: Backend, params: RespondParams) -> list[AlertReport]:
    return _respond(backend, params, "resolved")


def _respond(backend: Backend, params: RespondParams, to: TargetState) -> list[AlertReport]:
    """Move alerts to a state. Return those that changed, and then those that have `news`.

    An alert with news that the person was not shown stays as it is. The list is empty if
    everything was done already.
    """
    names = list(params.ids)
    if params.id is not None:
        names.insert(0, params.id)
    if not names:
        raise UsageError('Name an alert with "id", or several with "ids".')
    _refuse_issues(names)
    action = PersonAction(params.by, params.note, backend.clock(), params.request)
    with changing_state(backend) as state:
        named = [acknowledgements.look_up(state, name) for name in names]
        changed, with_news = acknowledgements.respond(state, named, to, action)
        answer = [alert_view(alert, backend.config) for alert in changed]
        for alert in with_news:
            view = alert_view(alert, backend.config)
            view.news = news.sentences(alert.news) or [_why_unreached(state, alert)]
            answer.append(view)
    return answer


def _why_unreached(state: State, alert: Alert) -> str:
    """Return why a ref does not reach an alert that has had no news since it fired."""
    if state.is_paired and len(state.incident(alert)) == 1:
        return "The other collector sent that message, and this one may have seen other failures."
    return "It has joined the incident."


def _refuse_issues(names: list[str]) -> None:
    for name in filter(None, map(parse_name, names)):
        raise UsageError(
            f"{name.id} is an issue, and this takes an alert, such as A17. For an issue, use the "
            "commands `seen`, `resolve` and `note`, or the calls mark-seen, resolve-issues and "
            "note-issues."
        )


@call(calls.NOTE)
def note(backend: Backend, params: NoteParams) -> AlertReport:
    """Add a line to the timeline of an alert in any state."""
    if not params.note.strip():
        raise UsageError("The note is empty.")
    _refuse_issues([params.id])
    action = PersonAction(params.by, params.note, backend.clock(), params.request)
    with changing_state(backend) as state:
        alert = acknowledgements.look_up(state, params.id).alert
        acknowledgements.add_note(state, alert, action)
        return alert_view(alert, backend.config)


@call(calls.SILENCE)
def silence(backend: Backend, params: SilenceParams) -> Silence:
    """Start a silence. Asking twice for the same one gives the first."""
    _check_silence(params)
    now = backend.clock()
    wanted = Silence(
        id="",
        matchers=dict(params.matchers),
        reason=params.reason,
        by=params.by,
        starts=now,
        ends=_end_of_silence(backend, params, now),
    )
    with changing_state(backend) as state:
        name = wanted.matchers.get("id")
        if name and glob.escape(name) == name:  # one alert, and not a pattern
            _tie_to_incident(state, wanted, acknowledgements.look_up(state, name))
        for existing in state.silences:
            if _is_repeat(existing, wanted):
                return existing
        wanted.id = f"M{state.next_number('silence')}"
        if state.is_paired:
            wanted.id = random_id("M")
        state.silences.put(wanted)
        text = f"Silence {wanted.id}: {wanted.reason}"
        silencing.note_covered(state, wanted, now, "silenced", text, wanted.by)
    return wanted


def _check_silence(params: SilenceParams) -> None:
    if not params.matchers:
        raise UsageError("A silence needs a matcher, such as tag=invoice_poll or host=web-*.")
    for key in params.matchers:
        if key not in MATCHER_KEYS:
            raise UsageError(f'A silence cannot match on "{key}". {suggest(key, MATCHER_KEYS)}')
    if not params.reason.strip():
        raise UsageError(
            "A silence needs a reason (--reason), so that others know when it can end."
        )


def _end_of_silence(backend: Backend, params: SilenceParams, now: datetime) -> datetime:
    try:
        ends = backend.moment(params.until) or now + parse_duration(params.duration)
    except ValueError as error:
        raise UsageError(str(error)) from None
    if ends <= now:
        raise UsageError("A silence must end in the future. For a length of time, use --for.")
    return ends


def _tie_to_incident(state: State, silence: Silence, shown: ShownAlert) -> None:
    """Tie a silence that names one alert to that alert's incident, as it was shown."""
    alert = shown.alert
    if not alert.is_open:
        raise UsageError(
            f"{alert.id} is resolved, and a silence for one alert ends with it. To hold back its "
            "return, match on its rule or its tag."
        )
    seen = [each.severity for each in state.incident(alert) if each.version <= shown.version]
    silence.matchers["id"] = alert.id
    silence.incident = alert.incident
    silence.version = shown.version
    silence.severity = max(seen, key=SEVERITY_RANK.__getitem__, default=None)


def _is_repeat(old: Silence, new: Silence) -> bool:
    """Return whether `new` is the request for `old` sent again, as by a double click.

    A repeat that comes much later is meant to last longer, and so is another silence.
    """
    return (
        old.matchers == new.matchers
        and old.version == new.version
        and old.reason == new.reason
        and old.by == new.by
        and old.ends > new.starts
        and timedelta() <= new.ends - old.ends <= _SAME_SILENCE_WITHIN
    )


@call(calls.END_SILENCE)
def end_silence(backend: Backend, params: EndSilenceParams) -> Silence:
    """End one silence. One that has ended already is returned as it is."""
    id = params.id.upper()
    now = backend.clock()
    with changing_state(backend) as state:
        found = state.silences.get(id)
        if found and now < found.ends:
            text = f"Ended silence {id}."
            silencing.note_covered(state, found, now, "unsilenced", text, params.by)
            silencing.end(state, found, now)
    return found or _ended_silence(backend, id)


def _ended_silence(backend: Backend, id: str) -> Silence:
    """Return a silence that the state has let go of, because it is over."""
    with backend.store.reader() as rows:
        for each in alert_queries.silences(rows):
            if each.id == id:
                return each
    raise NotFoundError(f'There is no silence "{id}". `swallowtail silences` lists them.')


@call(calls.INGEST)
def ingest(backend: Backend, params: IngestParams) -> JobOut:
    return _collector(backend).submit(params.paths, params.pipes, notify=params.notify)


@call(calls.JOB)
def job(backend: Backend, params: IdParams) -> JobOut:
    progress = _collector(backend).job(params.id)
    if progress is None:
        raise NotFoundError("The collector was restarted during the ingest. Run it again.")
    return progress


def _collector(backend: Backend) -> LiveCollector:
    if backend.live is None:
        raise SwallowtailError("No collector is running.")
    return backend.live
