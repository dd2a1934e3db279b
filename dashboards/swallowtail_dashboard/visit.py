"""One drawing of one page: who is looking, at what, and how the collector is doing."""

from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import Any

import streamlit as st

from swallowtail.client import UnreachableError
from swallowtail.clock import system_clock
from swallowtail.errors import SwallowtailError
from swallowtail_dashboard import health
from swallowtail_dashboard.collector import Collector
from swallowtail_dashboard.launch import launch
from swallowtail_dashboard.markup import asset, render
from swallowtail_dashboard.place import Place
from swallowtail_dashboard.wording import Times

_PULSE_TIMEOUT = 4.0
# Each has a colour of its own in assets/base.css.
_BUILT_IN = (
    "fail-loudly",
    "never-lose-data",
    "degrade-silently",
    "info",
    "unregistered",
    "untagged",
)
_SPARE_COLOURS = 4


@cache
def collector() -> Collector:
    return Collector(launch().data_dir)


@cache
def _pane() -> Callable[..., Any]:
    script = "{\n" + asset("forms.js") + "}\n" + asset("pane.js")  # the braces keep names apart
    return st.components.v2.component("pane", js=script, isolate_styles=False)


class Visit:
    def __init__(self, place: Place, user: str) -> None:
        self.place, self.user = place, user
        self.times = Times(place.zone, system_clock())
        self.down = False
        try:
            self.pulse = collector().ask("view-pulse", {}, _PULSE_TIMEOUT)
            self.banner = health.trouble(self.pulse["status"])
        except SwallowtailError as error:  # domain: info - it becomes the banner
            self.pulse = collector().remembered("view-pulse", {})
            self.banner, self.down = health.unreachable(str(error)), True

    @property
    def domains(self) -> list[str]:
        return self.pulse["domains"] if self.pulse else []

    @property
    def updated(self) -> datetime | None:
        return self.times.local(self.pulse["status"]["time"]) if self.pulse else None

    def ask(self, name: str, /, **params: Any) -> Any:
        """While the collector is down, the last answer stands in, under the banner."""
        if not self.down:
            return collector().ask(name, params)
        if (known := collector().remembered(name, params)) is None:
            raise UnreachableError("This page has no data until the collector answers.")
        return known

    def colour(self, domain: str | None) -> str:
        """A CSS colour. A domain has the same one on every page."""
        added = [each for each in self.domains if each not in _BUILT_IN]
        if domain in added:
            return f"var(--spare-{added.index(domain) % _SPARE_COLOURS})"
        return f"var(--{domain if domain in _BUILT_IN else 'untagged'})"

    def show(self, template: str, /, **values: Any) -> None:
        """Draw a template. When it is drawn again, the browser changes only what differs."""
        _pane()(key=f"pane-{template}", data=self._drawn(template, values))

    def show_forms(self, template: str, handle: Callable[[Any], object], /, **values: Any) -> None:
        """Draw a template whose forms go to `handle`. What that returns goes back to the browser.

        `handle` is the component's callback, so drawing a page never acts.
        """
        key, answer = f"pane-{template}", f"answer-{template}"

        def submitted() -> None:
            st.session_state[answer] = handle(st.session_state[key]["submitted"])

        data = self._drawn(template, values) | {"answer": st.session_state.get(answer)}
        _pane()(key=key, data=data, on_submitted_change=submitted)

    def _drawn(self, template: str, values: dict[str, Any]) -> dict[str, Any]:
        place = self.place
        html = render(
            f"{template}.html", visit=self, place=place, link=place.link, times=self.times, **values
        )
        return {"html": html, "place": repr(place.query)}
