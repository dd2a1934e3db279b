"""Debian's Chromium, headless, and a collector with its dashboard."""

from contextlib import contextmanager
from urllib.error import URLError

from playwright.sync_api import expect, sync_playwright

from tests.support import program, wait_for
from tests.support.processes import fetch

_PATIENCE = 60_000  # milliseconds; it only turns a hang into a failure
_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
]


@contextmanager
def chromium():
    """While this is open, the thread has a running event loop, so keep it to one module."""
    path = program("chromium")
    expect.set_options(timeout=_PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_OFFLINE)
        try:
            yield browser
        finally:
            browser.close()


def new_context(browser, **options):
    defaults = {"viewport": {"width": 1280, "height": 800}, "timezone_id": "UTC"}
    context = browser.new_context(**defaults | options)
    context.set_default_timeout(_PATIENCE)
    return context


def dashboard_of(collector):
    """The address of a `Running` collector's dashboard, once that answers."""
    url = collector.get("status")["collector"]["dashboard"]
    wait_for(lambda: is_up(url), "the dashboard")
    return url


def is_up(url):
    try:
        return fetch(f"{url}/_stcore/health")[0] == 200
    except (URLError, ConnectionError):  # domain: info - it is not listening
        return False


def next_refresh(page):
    """Waits until the page has been drawn again, from top to bottom."""
    beat = page.locator("[data-beat]")
    for _ in range(2):
        expect(beat).not_to_have_attribute("data-beat", beat.get_attribute("data-beat"))
