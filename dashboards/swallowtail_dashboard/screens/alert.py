"""One alert: where on-call lands from a notification. Opening it changes nothing."""

import glob

import streamlit as st

from swallowtail_dashboard import actions, controls
from swallowtail_dashboard.charts import Data
from swallowtail_dashboard.place import around
from swallowtail_dashboard.visit import Visit

_DURATIONS = ("1h", "4h", "24h", "7d")


def show(visit: Visit, id: str) -> None:
    controls.heading(visit, id.upper(), ranged=False, under="alerts")
    data = visit.ask("view-alert", id=id)
    alert = data["alert"]
    visit.show("alert_head", data=data, alert=alert)
    with st.container(key="actions", horizontal=True, vertical_alignment="center"):
        _buttons(visit, alert)
        _silence(visit, alert)
        actions.end_buttons(visit, data["silences"])
        st.text_input(
            "Note",
            key=actions.note_key(alert["id"]),
            placeholder="A note to go with your action (optional)",
            label_visibility="collapsed",
        )
    actions.outcome(visit)
    visit.show("alert", data=data, alert=alert, events=_events_link(visit, data))


def _buttons(visit: Visit, alert: Data) -> None:
    """A button that no longer applies keeps its place, so that a late tap hits nothing else."""
    for label, call, applies in (
        ("Acknowledge", "ack", alert["state"] == "firing"),
        ("Resolve", "resolve", alert["state"] != "resolved"),
    ):
        st.button(
            label,
            key=f"{call}-{alert['id']}",
            type="primary" if call == "ack" else "secondary",
            disabled=visit.down or not applies,
            on_click=actions.change,
            args=(call, alert["id"]),
        )


def _silence(visit: Visit, alert: Data) -> None:
    scopes = {"This alert": {"id": alert["id"]}}
    if alert["tag"]:
        scopes["Every alert of its tag"] = {"tag": glob.escape(alert["tag"])}
    if len(alert["hosts"]) == 1:
        scopes["Every alert of its host"] = {"host": glob.escape(alert["hosts"][0])}
    with st.popover("Silence", disabled=visit.down), st.form("silence", border=False):
        st.radio("What", list(scopes), key="silence-scope")
        st.segmented_control("For", _DURATIONS, default="4h", required=True, key="silence-for")
        st.text_input("Reason", key="silence-reason", placeholder="So others know when it can end")
        st.form_submit_button(
            "Start the silence", type="primary", on_click=actions.silence, args=(scopes,)
        )


def _events_link(visit: Visit, data: Data) -> str | None:
    alert = data["alert"]
    if alert["rule"].startswith("corruption"):
        which = {"show": "corruption", "host": next(iter(alert["hosts"]), None)}
    elif alert["tag"] or data["fingerprint"]:
        which = {"tag": alert["tag"], "fingerprint": data["fingerprint"]}
    else:
        return None
    return visit.place.link("events", **which, **around(alert))
