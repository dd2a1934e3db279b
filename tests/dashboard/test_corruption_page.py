"""The Corruption page in a real browser."""

import json
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.support import wait_for
from tests.support.browser import chromium, dashboard_of, new_context
from tests.support.processes import ANY_PORT, Running

SETTINGS = """
[dashboard]
listen = "127.0.0.1:0"

[[sources]]
paths = ["app.log"]
host = "web-1"
"""
LOCKED, MALFORMED = "database is locked", "database disk image is malformed"


def line(tag, minutes_ago, **fields):
    time = datetime.now(UTC) - timedelta(minutes=minutes_ago)
    return json.dumps({"ts": time.isoformat(), "event": tag, **fields}) + "\n"


def test_two_databases_on_one_host_have_a_marker_and_a_link_each(tmp_path):
    (tmp_path / "swallowtail.toml").write_text(ANY_PORT + SETTINGS)
    (tmp_path / "app.log").write_text(
        line("orders_failed", 30, error=MALFORMED, db="orders.db")
        + line("mail_failed", 28, error="no route")
        + line("cache_failed", 26, error=MALFORMED, db="cache.db")
        + line("write_failed", 25, error=LOCKED) * 7
    )
    with Running(tmp_path) as collector, chromium() as browser:
        wait_for(lambda: collector.get("specimens"), "the specimens")
        url, page = dashboard_of(collector), new_context(browser).new_page()
        for label, own, others in (
            ("S1", ["orders_failed"], ["cache_failed", "write_failed", "mail_failed"]),
            ("S2 +7 locks", ["cache_failed", "write_failed"], ["orders_failed", "mail_failed"]),
        ):
            page.goto(f"{url}/corruption")
            expect(page.locator(".tile", has_text="Collateral").locator(".figure")).to_have_text(
                "7"
            )
            markers = page.locator("a.specimen")
            expect(markers).to_have_count(2)
            upper, lower = sorted((each.bounding_box() for each in markers.all()), key=top)
            assert top(upper) + upper["height"] <= top(lower)

            markers.filter(has_text=label).click()
            page.wait_for_url("**/events?*")
            for tag in own:
                expect(page.locator(".pane", has_text=tag)).to_be_visible()
            for tag in others:
                expect(page.locator(".pane", has_text=tag)).to_have_count(0)


def top(box):
    return box["y"]
