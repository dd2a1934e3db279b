"""What a click does to an alert. Each is a widget's callback, so drawing a page never acts."""

from collections.abc import Mapping, Sequence
from typing import Any

import streamlit as st

from swallowtail.errors import SwallowtailError
from swallowtail_dashboard.identity import current_user
from swallowtail_dashboard.visit import Visit, collector

_FAILURE = "action-failure"


def note_key(id: str) -> str:
    return f"note-{id}"


def change(call: str, id: str) -> None:
    note = st.session_state.get(note_key(id), "").strip() or None
    if _act(call, id=id, note=note):
        st.session_state[note_key(id)] = ""


def silence(scopes: Mapping[str, dict[str, str]]) -> None:
    form = st.session_state
    matchers = scopes[form["silence-scope"]]
    reason, duration = form["silence-reason"], form["silence-for"]
    _act("silence", matchers=matchers, reason=reason, duration=duration)


def end_buttons(visit: Visit, silences: Sequence[Mapping[str, Any]]) -> None:
    for each in silences:
        st.button(
            f"End silence {each['id']}",
            disabled=visit.down,
            on_click=_end_silence,
            args=(each["id"],),
        )


def _end_silence(id: str) -> None:
    _act("end-silence", id=id)


def outcome(visit: Visit) -> None:
    """A failed action stays on its page until the next one."""
    where, error = st.session_state.get(_FAILURE, (None, None))
    visit.show("outcome", error=error if where == st.query_params.to_dict() else None)


def _act(call: str, /, **params: Any) -> bool:
    if (user := current_user()) is None:
        return False
    try:
        collector().act(call, params | {"by": user})
    except SwallowtailError as error:  # domain: info - the page shows it
        st.session_state[_FAILURE] = st.query_params.to_dict(), str(error)
        return False
    st.session_state.pop(_FAILURE, None)
    return True
