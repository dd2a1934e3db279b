"""The Streamlit app: finds the page, puts the frame around it, and keeps both fresh."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from swallowtail import __version__
from swallowtail.errors import NotFoundError, SwallowtailError
from swallowtail.logs import log
from swallowtail_dashboard import health, identity
from swallowtail_dashboard.launch import launch
from swallowtail_dashboard.markup import asset
from swallowtail_dashboard.place import Place
from swallowtail_dashboard.screens import (
    alerts,
    corruption,
    events,
    inventory,
    overview,
    pipeline,
    trends,
)
from swallowtail_dashboard.visit import Visit

PAGES: dict[str, tuple[str, Callable[[Visit], None]]] = {
    "": ("Overview", overview.show),
    "alerts": ("Alerts", alerts.show),
    "trends": ("Trends", trends.show),
    "corruption": ("Corruption", corruption.show),
    "events": ("Events", events.show),
    "inventory": ("Inventory", inventory.show),
    "pipeline": ("Pipeline", pipeline.show),
}
_BUG = "The dashboard hit a bug. The collector's log has the traceback."
_STYLES = ("base.css", "frame.css", "content.css", "charts.css", "alerts.css")


def main() -> None:
    pages = [
        st.Page(partial(_open, path), title=title, url_path=path or "overview", default=not path)
        for path, (title, _) in PAGES.items()
    ]
    page = st.navigation(pages, position="hidden")
    st.set_page_config(
        page_title=f"{page.title} · Swallowtail",
        page_icon=asset("logo.svg"),
        layout="wide",
        menu_items={"About": f"Swallowtail {__version__}"},
    )
    st.html(f"<style>{''.join(map(asset, _STYLES))}</style>")
    page.run()


def _open(path: str) -> None:
    st.fragment(_draw, run_every=launch().settings.refresh_every)(path)


def _draw(path: str) -> None:
    if (user := identity.current_user()) is None:
        identity.ask_to_sign_in()
        return
    visit = Visit(Place(path, st.query_params.to_dict(), st.context.timezone), user)
    _frame(visit)
    with st.container(key=f"page-{path}"):
        try:
            PAGES[path][1](visit)
        except SwallowtailError as error:  # domain: info - the page says what went wrong
            visit.show("problem", error=str(error), missing=isinstance(error, NotFoundError))
        except Exception as error:  # domain: degrade-silently - the frame and other pages work
            log.error("dashboard_page_failed", page=path or "/", error=repr(error), exc_info=True)
            visit.show("problem", error=_BUG, missing=False)


def _frame(visit: Visit) -> None:
    pulse = visit.pulse or {"alerts": []}
    visit.show(
        "frame",
        pages={path: title for path, (title, _) in PAGES.items()},
        firing=health.alerts_in(pulse, "firing", "critical", "warning"),
        critical=health.alerts_in(pulse, "firing", "critical"),
        settings=launch().settings,
    )
