"""What a screen draws with: the URL, the user, the collector's answers, and the templates."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import streamlit as st

from swallowtail.common.api_client import Answer, Call, UnreachableError
from swallowtail.common.clock import system_clock
from swallowtail.common.errors import SwallowtailError
from swallowtail.model import calls
from swallowtail.model.answers.failures import UNREGISTERED, UNTAGGED
from swallowtail.model.answers.frame import PageFrame
from swallowtail.model.answers.history import describe_damage, freshness
from swallowtail_dashboard import headlines, submissions
from swallowtail_dashboard.archive_answers import shared_archive
from swallowtail_dashboard.auth.identity import current_user
from swallowtail_dashboard.cached_client import shared_client
from swallowtail_dashboard.formatting import TimeFormat
from swallowtail_dashboard.rendering import asset, render
from swallowtail_dashboard.url_state import UrlState

_FRAME_TIMEOUT = 4.0  # seconds; after this the collector counts as down
_NO_DATA = "This page has no data until the collector answers."
# Each has a colour of its own in assets/base.css. Users' domains share the spare ones.
_BUILT_IN = ("fail-loudly", "never-lose-data", "degrade-silently", "info", UNREGISTERED, UNTAGGED)
_SPARE_COLOURS = 4
_ANSWERS = "form-answers"  # a key of the session's state


class PageContext:
    """One drawing of one page. Making it asks the collector how it is doing."""

    def __init__(self, url: UrlState, user: str) -> None:
        self.url = url
        self.user = user
        self.times = TimeFormat(url.zone, system_clock())
        self.down = False
        self.last_frame: PageFrame | None  # None if the collector has never answered
        try:
            self.last_frame = shared_client().ask(calls.VIEW_FRAME, {}, _FRAME_TIMEOUT)
            self.banner = headlines.banner_for(self.last_frame.status)
        except SwallowtailError as error:  # domain: info - it becomes the banner
            self.last_frame = shared_client().last_answer(calls.VIEW_FRAME, {})
            self.banner = headlines.unreachable(str(error))
            self.down = True

    @property
    def frame(self) -> PageFrame:
        """The frame's data, for a screen that cannot be drawn without it."""
        if self.last_frame is None:
            raise UnreachableError(_NO_DATA)
        return self.last_frame

    @property
    def domains(self) -> list[str]:
        return self.last_frame.domains if self.last_frame else []

    def ask(self, call: Call[Answer], /, **params: object) -> Answer:
        """Return the collector's answer. While it is down, the last answer stands in."""
        if not self.down:
            return shared_client().ask(call, params)
        answer = shared_client().last_answer(call, params)
        if answer is None:
            raise UnreachableError(_NO_DATA)
        return answer

    def history(self, call: Call[Answer], /, **params: object) -> Answer:
        """Return an answer from the source that the URL names. If that is the archive, say so."""
        if not self.url.from_archive:
            return self.ask(call, **params)
        archived = shared_archive().ask(call, params)
        source = archived.source
        self.show(
            "archive_source", source=source, fresh=freshness(source), damage=describe_damage(source)
        )
        return archived.answer

    @property
    def has_archive(self) -> bool:
        return self.last_frame is not None and self.last_frame.has_archive

    def colour(self, domain: str) -> str:
        """Return a domain's CSS colour, which is the same on every page."""
        if domain in _BUILT_IN:
            return f"var(--{domain})"
        added = [name for name in self.domains if name not in _BUILT_IN]
        if domain in added:
            return f"var(--spare-{added.index(domain) % _SPARE_COLOURS})"
        return f"var(--{UNTAGGED})"

    def show(self, template: str, /, **values: object) -> None:
        """Draw a template. When it is drawn again, the browser changes only what differs."""
        url = self.url
        html = render(
            f"{template}.html", page=self, url=url, link=url.link, times=self.times, **values
        )
        data = {
            "html": html,
            "page": url.path,
            "query": repr(url.query),  # by which assets/pane.js tells a refresh from a new page
            "answers": st.session_state.get(_ANSWERS, {}),
        }
        key = f"pane-{template}"
        _pane()(key=key, data=data, on_submitted_change=partial(_receive_forms, key))


def _receive_forms(pane_key: str) -> None:
    """Act on the forms that came through a pane. This is a callback, so drawing never acts."""
    user = current_user()
    if user is None:
        return  # the page is about to ask for a sign-in
    submitted = st.session_state[pane_key]["submitted"]
    st.session_state[_ANSWERS] = submissions.answer(submitted, user)


@cache
def _pane() -> Callable[..., Any]:
    """Return the Streamlit component that puts a template's markup on the page."""
    script = "{\n" + asset("forms.js") + "}\n" + asset("pane.js")  # the braces keep names apart
    return st.components.v2.component("pane", js=script, isolate_styles=False)
