"""Makes and ends the silences that people have made and ended on the peer."""

from datetime import datetime
from functools import cached_property

from msgspec.structs import replace

from swallowtail.alerts import silencing
from swallowtail.model.alerts import Silence
from swallowtail.model.peer_actions import Action, Subject
from swallowtail.model.shared_ids import derived_id, is_shared
from swallowtail.model.state import State
from swallowtail.store import alert_queries
from swallowtail.store.rows import Rows


def shared_id(silence: Silence) -> str:
    """Return the id that means this silence on both collectors."""
    if is_shared(silence.id):
        return silence.id
    return derived_id("M", silence.id, silence.by, silence.reason)


class PeerSilences:
    """Takes the peer's silences, within one transaction. One that has ended never starts again."""

    def __init__(self, state: State, rows: Rows, now: datetime) -> None:
        self._state = state
        self._rows = rows
        self._now = now

    @cached_property
    def _known(self) -> dict[str, Silence]:
        """Return every silence by its shared id, with those that have ended."""
        every = {each.id: each for each in alert_queries.silences(self._rows)}
        every |= self._state.silences.rows
        return {shared_id(each): each for each in every.values()}

    def take(self, action: Action, theirs: Silence) -> Silence:
        """Bring this collector's copy of the silence into line, and return it."""
        silence = self._known.get(shared_id(theirs))
        if silence is None:
            return self._add(action, theirs)
        if action.is_over and self._now < silence.ends:
            text = f"Silence {silence.id} was ended on the other collector."
            silencing.note_covered(self._state, silence, self._now, "unsilenced", text, None)
            silencing.end(self._state, silence, self._now)
        return silence

    def _add(self, action: Action, theirs: Silence) -> Silence:
        silence = replace(theirs, id=self._free_id(theirs), starts=min(theirs.starts, self._now))
        if action.is_over:
            silence.ends = min(silence.ends, self._now)
        if silence.incident:
            _untie(silence, action.subject)
        self._known[shared_id(theirs)] = self._state.silences.put(silence)
        text = f"Silence {silence.id}: {silence.reason}"
        silencing.note_covered(self._state, silence, self._now, "silenced", text, silence.by)
        return silence

    def _free_id(self, theirs: Silence) -> str:
        """Return its own id, unless each collector gave that number to another silence."""
        namesake = next((each for each in self._known.values() if each.id == theirs.id), None)
        if namesake is None:
            self._state.reserve("silence", theirs.id)
            return theirs.id
        # The number then names neither, so that it cannot end the wrong one.
        silences = self._state.silences
        silences.put(namesake)
        silences.remove(namesake.id)
        namesake.id = shared_id(namesake)
        silences.put(namesake)
        return shared_id(theirs)


def _untie(silence: Silence, subject: Subject | None) -> None:
    """Make a silence for one alert cover nothing, until the alert is as it was shown."""
    named = subject.id if subject else silence.matchers["id"]
    silence.matchers = silence.matchers | {"id": named}
    silence.incident = named
    silence.version = -1
    silence.severity = None
