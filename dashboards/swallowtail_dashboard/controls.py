"""Widgets whose values live in the URL. The URL is the truth, so Back and shared links work.

Each widget also has the URL's value as its default. Its script is loaded lazily, and if that is
slow, it misses the value set by `_follow`, starts from its default, and reports that as a change.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from functools import cache
from zoneinfo import available_timezones

import streamlit as st

from swallowtail_dashboard.place import FIRST_PAGE, RANGES, Place, between
from swallowtail_dashboard.visit import Visit

_MOST_OFFERED = 1000  # the collector lists no more, so any other name has to be typed
_FITS = {"domain": 16, "tag": 18, "host": 8, "service": 10}  # characters, in the narrowest box


def heading(visit: Visit, title: str, *, ranged: bool = True, under: str | None = None) -> None:
    """`under` names the page that this one is a detail of."""
    with st.container(key="heading", horizontal=True, vertical_alignment="center"):
        with st.container(key="title"):
            visit.show("heading", title=title, under=under)
        if ranged:
            _range(visit)
        _zone(visit)


def toolbar() -> st.delta_generator.DeltaGenerator:
    return st.container(key="toolbar", horizontal=True, vertical_alignment="center")


def search(visit: Visit, placeholder: str) -> None:
    typed = visit.place.get("q") or ""
    st.text_input(
        "Search",
        value=typed,
        key=_follow("q", typed),
        on_change=_publish,
        args=("q",),
        placeholder=placeholder,
        icon=":material/search:",
        label_visibility="collapsed",
    )


def choice(visit: Visit, name: str, options: Sequence[str], width: int = 160) -> None:
    """A value that only the URL knows is offered too, so that no filter works unseen."""
    chosen = visit.place.get(name)
    anything = f"Any {name}"
    offered = list(options)
    if chosen:
        # A box with a default has no button to clear it, so "" is offered for that.
        offered = list(dict.fromkeys(["", *options, chosen]))
    st.selectbox(
        name.capitalize(),
        offered,
        index=offered.index(chosen) if chosen else None,
        format_func=lambda option: option or anything,
        key=_follow(name, chosen),
        on_change=_publish,
        args=(name,),
        placeholder=anything,
        accept_new_options=len(options) >= _MOST_OFFERED,
        label_visibility="collapsed",
        width=width,
    )


def cut_short(place: Place, *names: str) -> list[str]:
    """Return the choices whose value may not fit their box, so that a page can show it whole."""
    return [name for name in names if len(place.get(name) or "") > _FITS[name]]


def switch(visit: Visit, name: str, options: Sequence[str], label: str = "{}") -> str:
    """One of our own words, the first by default."""
    chosen = visit.place.get(name) or options[0]
    chosen = chosen if chosen in options else options[0]
    st.segmented_control(
        name.capitalize(),
        options,
        format_func=lambda option: label.format(option).capitalize(),
        default=chosen,
        required=True,
        key=_follow(name, chosen),
        on_change=_publish,
        args=(name,),
        label_visibility="collapsed",
    )
    return chosen


def _range(visit: Visit) -> None:
    place = visit.place
    preset = place.range if place.range in RANGES else None
    st.segmented_control(
        "Time range",
        RANGES,
        default=preset,
        key=_follow("range", preset),
        on_change=_publish,
        args=("range", "from", "to"),
        label_visibility="collapsed",
    )
    label = "Custom" if preset else place.period_name
    with st.popover(label), st.form("between", border=False):
        tomorrow = visit.times.local(visit.times.now).replace(hour=0, minute=0) + timedelta(days=1)
        first, last = place.between or (tomorrow - timedelta(days=1), None)
        shown = first, last or tomorrow
        since, until = (
            st.datetime_input(name, each.replace(tzinfo=None, second=0, microsecond=0))
            for name, each in zip(("From", "To"), shown, strict=True)
        )
        if st.form_submit_button("Apply", type="primary") and since and until:
            _fix_range(since.replace(tzinfo=place.zone), until.replace(tzinfo=place.zone))


def _fix_range(since: datetime, until: datetime) -> None:
    _change(FIRST_PAGE | between(since, until))
    st.rerun()


def _zone(visit: Visit) -> None:
    zone = visit.place.zone.key
    zones = _zones() if zone in _zones() else [zone, *_zones()]
    st.selectbox(
        "Time zone",
        zones,
        index=zones.index(zone),
        key=_follow("tz", zone),
        on_change=_publish_zone,
        args=(visit.place,),
        label_visibility="collapsed",
        width=165,
    )


@cache
def _zones() -> list[str]:
    return ["UTC", *sorted(name for name in available_timezones() if "/" in name)]


def _follow(name: str, value: str | None) -> str:
    """The widget's key. Its value is set only when it differs, which spares what is being typed."""
    key = f"url-{name}"
    # On another page it is a new widget, which the browser shows blank unless it is told.
    is_new = st.session_state.get(f"{key}-page") != st.context.url
    if is_new or st.session_state.get(key, ...) != value:
        st.session_state[key], st.session_state[f"{key}-page"] = value, st.context.url
    return key


def _publish(name: str, *replaced: str) -> None:
    _change({**FIRST_PAGE, name: st.session_state[f"url-{name}"], **dict.fromkeys(replaced)})


def _publish_zone(place: Place) -> None:
    """A zone changes how times are written: not the range, nor the reader's place in a list."""
    same_range = between(*place.between) if place.between else {}
    _change({"tz": st.session_state["url-tz"], **same_range})


def _change(changes: Mapping[str, str | None]) -> None:
    query = {**st.query_params.to_dict(), **changes}
    st.query_params.from_dict({key: value for key, value in query.items() if value})
