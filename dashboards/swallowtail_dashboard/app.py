"""The Streamlit app: finds the page, puts the frame around it, and keeps both fresh."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import streamlit as st

from swallowtail import __version__
from swallowtail.charts import markup
from swallowtail.common.errors import NotFoundError, SwallowtailError
from swallowtail.common.logs import log
from swallowtail_dashboard import controls
from swallowtail_dashboard.archive_answers import StillAskingError
from swallowtail_dashboard.auth import identity
from swallowtail_dashboard.launch import launch
from swallowtail_dashboard.page_context import PageContext
from swallowtail_dashboard.rendering import asset
from swallowtail_dashboard.screens import (
    alerts,
    corruption,
    events,
    inventory,
    issues,
    overview,
    pipeline,
    trends,
)
from swallowtail_dashboard.url_state import UrlState


class _Screen(NamedTuple):
    title: str
    show: Callable[[PageContext], None]


_SCREENS = {
    "": _Screen("Overview", overview.show),
    "issues": _Screen("Issues", issues.show),
    "alerts": _Screen("Alerts", alerts.show),
    "trends": _Screen("Trends", trends.show),
    "corruption": _Screen("Corruption", corruption.show),
    "events": _Screen("Events", events.show),
    "inventory": _Screen("Inventory", inventory.show),
    "pipeline": _Screen("Pipeline", pipeline.show),
}
_BUG = "The dashboard hit a bug. The collector's log has the traceback."
_STYLES = ("base", "frame", "content", "charts", "forms", "issues", "handlers")


def main() -> None:
    """Draw the page that the URL names.

    Streamlit calls this when the reader loads a page, follows a link or goes back. A refresh or a
    widget runs only `_draw` again.
    """
    controls.forget_replaced_queries()
    pages = [
        st.Page(
            partial(_keep_drawing, path),
            title=screen.title,
            url_path=path or "overview",
            default=not path,
        )
        for path, screen in _SCREENS.items()
    ]
    chosen = st.navigation(pages, position="hidden")
    st.set_page_config(
        page_title=f"{chosen.title} · Swallowtail",
        page_icon=asset("logo.svg"),
        layout="wide",
        menu_items={"About": f"Swallowtail {__version__}"},
    )
    styles = "".join(asset(f"{name}.css") for name in _STYLES)
    st.html(f"<style>{markup.stylesheet()}{styles}</style>")
    chosen.run()


def _keep_drawing(path: str) -> None:
    st.fragment(_draw, run_every=launch().settings.refresh_every)(path)


def _draw(path: str) -> None:
    user = identity.current_user()
    if user is None:
        identity.ask_to_sign_in()
        return
    page = PageContext(UrlState(path, controls.current_query(), st.context.timezone), user)
    _draw_frame(page)
    with st.container(key=f"page-{path}"):
        try:
            _SCREENS[path].show(page)
        except StillAskingError:  # domain: info - the page says so, and is drawn again
            page.show("asking")
        except SwallowtailError as error:  # domain: info - the page says what went wrong
            page.show("problem", error=str(error), missing=isinstance(error, NotFoundError))
        except Exception as error:  # domain: degrade-silently - the frame and other pages work
            log.error("dashboard_page_failed", page=path or "/", error=repr(error), exc_info=True)
            page.show("problem", error=_BUG, missing=False)


def _draw_frame(page: PageContext) -> None:
    """Draw the navigation and the banner. These must work before the collector has answered."""
    page.show(
        "frame",
        titles={path: screen.title for path, screen in _SCREENS.items()},
        frame=page.last_frame,
        settings=launch().settings,
    )
