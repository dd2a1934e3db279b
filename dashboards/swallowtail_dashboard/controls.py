"""Streamlit widgets whose values live in the URL, so that Back and shared links work.

A widget takes the URL's value as its default, and writes the URL when the reader changes it. When
the URL changes by other means, as with a custom range, the widget is replaced.
"""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime, timedelta
from functools import cache
from typing import Any
from zoneinfo import available_timezones

import streamlit as st

from swallowtail_dashboard.page_context import PageContext
from swallowtail_dashboard.url_state import (
    ARCHIVE_RANGES,
    FIRST_PAGE,
    RANGES,
    UrlState,
    fixed_range,
)

_MOST_OFFERED = 500  # the collector may list no more, so any other name has to be typed
# Characters, in the narrowest box.
_FITS = {
    "domain": 16,
    "tag": 18,
    "host": 8,
    "service": 10,
    "environment": 14,
    "assignee": 12,
    "owner": 12,
    "module": 14,
}
# Keys of the session's state.
_REPLACED_QUERIES = "replaced-queries"
_GENERATIONS = "widget-generations"
_LAST_DRAWN = "widget-values"
_LATEST_QUERY = "latest-query"


def heading(
    page: PageContext, title: str, *, ranged: bool = True, under: str | None = None
) -> None:
    """Draw the title, the range and the zone. `under` is the page that this is a detail of."""
    with st.container(key="heading", horizontal=True, vertical_alignment="center"):
        with st.container(key="title"):
            page.show("heading", title=title, under=under)
        if ranged:
            _range_picker(page)
        _zone_picker(page)


def toolbar() -> AbstractContextManager[object]:
    """Return a row for controls. It can be entered again, to add those that need an answer."""
    return st.container(key="toolbar", horizontal=True, vertical_alignment="center")


def search(page: PageContext, placeholder: str) -> None:
    """Draw the box for the parameter `q`."""
    typed = page.url.get("q") or ""
    st.text_input(
        "Search",
        value=typed,
        **_bound_to("q", typed, FIRST_PAGE),
        placeholder=placeholder,
        icon=":material/search:",
        label_visibility="collapsed",
    )


def choice(page: PageContext, name: str, options: Sequence[str], width: int = 160) -> None:
    """Draw a list to choose one filter's value from.

    A value that only the URL knows is offered too, so that no filter works unseen.
    """
    chosen = page.url.get(name)
    anything = f"Any {name}"
    offered = list(options)
    index = None
    if chosen:
        # A box with a default has no button to clear it, so "" is offered for that.
        offered = list(dict.fromkeys(["", *options, chosen]))
        index = offered.index(chosen)
    st.selectbox(
        name.capitalize(),
        offered,
        index=index,
        format_func=lambda option: option or anything,
        **_bound_to(name, chosen, FIRST_PAGE),
        placeholder=anything,
        accept_new_options=len(options) >= _MOST_OFFERED,
        label_visibility="collapsed",
        width=width,
    )


def environment_choice(page: PageContext, options: Sequence[str]) -> None:
    """Draw the filter for the environment, unless the logs name none."""
    if options or page.url.get("environment"):
        choice(page, "environment", options, width=170)


def menu(page: PageContext, name: str, labels: Mapping[str, str], width: int) -> str:
    """Draw a list of a few fixed options, and return the chosen one, by default the first."""
    options = list(labels)
    chosen = page.url.one_of(name, options)
    st.selectbox(
        name.capitalize(),
        options,
        index=options.index(chosen),
        format_func=labels.__getitem__,
        **_bound_to(name, chosen, FIRST_PAGE),
        label_visibility="collapsed",
        width=width,
    )
    return chosen


def cut_short(url: UrlState, *names: str) -> list[str]:
    """Return the choices whose value may not fit their box, so that a page can show it whole."""
    return [name for name in names if len(url.get(name) or "") > _FITS[name]]


def switch(page: PageContext, name: str, options: Sequence[str], label: str = "{}") -> str:
    """Draw buttons for a few fixed options, and return the chosen one, by default the first.

    Streamlit renders the labels as Markdown, so they must not come from a log.
    """
    chosen = page.url.one_of(name, options)
    st.segmented_control(
        name.capitalize(),
        options,
        format_func=lambda option: label.format(option).capitalize(),
        default=chosen,
        required=True,
        **_bound_to(name, chosen, FIRST_PAGE),
        label_visibility="collapsed",
    )
    return chosen


def download(file_name: str, csv: str) -> None:
    """Draw the button that saves a list as CSV."""
    st.download_button(
        "Download CSV",
        csv,
        file_name=file_name,
        mime="text/csv",
        key=f"download-{file_name}",
        on_click="ignore",
        icon=":material/download:",
    )


def _range_picker(page: PageContext) -> None:
    url = page.url
    ranges = ARCHIVE_RANGES if url.from_archive else RANGES
    preset = url.range if url.range in ranges else None
    st.segmented_control(
        "Time range",
        ranges,
        default=preset,
        **_bound_to("range", preset, {**FIRST_PAGE, "from": None, "to": None}),
        label_visibility="collapsed",
    )
    label = "Custom" if preset else url.period_name
    with st.popover(label), st.form("between", border=False):
        _custom_range_form(page)


def _custom_range_form(page: PageContext) -> None:
    zone = page.url.zone
    today = page.times.local(page.times.now).replace(hour=0, minute=0)
    first, last = page.url.fixed or (today, None)
    since = _time_input("From", first)
    until = _time_input("To", last or today + timedelta(days=1))
    if st.form_submit_button("Apply", type="primary") and since and until:
        chosen = fixed_range(since.replace(tzinfo=zone), until.replace(tzinfo=zone))
        _update_url(FIRST_PAGE | chosen)
        st.rerun()


def _time_input(label: str, shown: datetime) -> datetime | None:
    return st.datetime_input(label, shown.replace(tzinfo=None, second=0, microsecond=0))


def _zone_picker(page: PageContext) -> None:
    zone = page.url.zone.key
    zones = _zones()
    if zone not in zones:
        zones = [zone, *zones]
    # A zone changes neither the reader's place in a list nor the range. A time that was written
    # without an offset would move with it, so the range is written anew.
    same_range = fixed_range(*page.url.fixed) if page.url.fixed else {}
    st.selectbox(
        "Time zone",
        zones,
        index=zones.index(zone),
        **_bound_to("tz", zone, same_range),
        label_visibility="collapsed",
        width=165,
    )


@cache
def _zones() -> list[str]:
    return ["UTC", *sorted(name for name in available_timezones() if "/" in name)]


def _bound_to(name: str, value: str | None, also: Mapping[str, str | None]) -> dict[str, Any]:
    """Return the arguments that tie a widget to a parameter. A change to it makes `also` too.

    A widget that has another value than the URL gets a new key, and so is replaced. Setting its
    value would not do: a refresh that is already on its way carries the value from before, which
    Streamlit would take for a change that the reader has made.
    """
    generations = st.session_state.setdefault(_GENERATIONS, {})

    def present_key() -> str:
        return f"url-{name}-{generations.get(name, 0)}"

    # Streamlit forgets a widget that a drawing left out, but the browser may still send its value.
    last_drawn = st.session_state.setdefault(_LAST_DRAWN, {})
    if st.session_state.get(present_key(), last_drawn.get(name, value)) != value:
        generations[name] = generations.get(name, 0) + 1
    last_drawn[name] = value
    key = present_key()

    def write_to_url() -> None:
        # Such a refresh also calls back a widget that has been replaced, or left out.
        if key == present_key() and st.session_state[key] != value:
            _update_url({**also, name: st.session_state[key]})

    return {"key": key, "on_change": write_to_url}


def _update_url(changes: Mapping[str, str | None]) -> None:
    old = current_query()
    new = {key: value for key, value in {**old, **changes}.items() if value}
    st.session_state.setdefault(_REPLACED_QUERIES, []).append(old)
    st.session_state[_LATEST_QUERY] = new
    st.query_params.from_dict(new)


def current_query() -> dict[str, str]:
    """Return the URL's parameters, with every change that a widget has made to them.

    The browser sends its URL with each refresh. One that it asked for before it heard of a change
    has the old URL, and drawing that would put the widget back and so undo the reader's choice.
    """
    query = st.query_params.to_dict()
    if query in st.session_state.get(_REPLACED_QUERIES, []):
        return dict(st.session_state[_LATEST_QUERY])
    return query


def forget_replaced_queries() -> None:
    """Trust the browser's URL again, because the reader may have gone back to an old one."""
    st.session_state.pop(_REPLACED_QUERIES, None)
