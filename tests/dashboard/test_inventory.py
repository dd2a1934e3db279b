"""Pasting Inventory's entry for an untagged failure, in a real browser."""

import json

from playwright.sync_api import expect

from tests.support import wait_for
from tests.support.browser import chromium, dashboard_of, new_context
from tests.support.processes import ANY_PORT, Running

SETTINGS = """
[dashboard]
listen = "127.0.0.1:0"
refresh_every = "1s"

[[sources]]
paths = ["app.log"]
"""


def line(error_type, level="error"):
    record = {"level": level, "message": "error with password=madeUp9", "error_type": error_type}
    return json.dumps(record) + "\n"


def test_a_pasted_entry_claims_its_failure_and_is_not_offered_again(tmp_path):
    log, registry = tmp_path / "app.log", tmp_path / "tags.toml"
    (tmp_path / "swallowtail.toml").write_text(ANY_PORT + SETTINGS)
    registry.write_text("")
    log.write_text(line("KeyError") + line("TimeoutError"))
    with Running(tmp_path) as collector, chromium() as browser:
        page = new_context(browser).new_page()
        page.goto(f"{dashboard_of(collector)}/inventory")
        offers = page.locator("[data-key=untagged] .draft")
        expect(offers).to_have_count(2)

        registry.write_text(offers.filter(has_text="KeyError").locator("pre").inner_text())
        expect(offers).to_have_count(1)
        expect(offers).to_contain_text("TimeoutError")

        with log.open("a") as file:
            file.write(line(None, level="info") + line("TimeoutError") + line("KeyError"))
        wait_for(lambda: collector.get("count") >= 4, "the new failures")
        events = collector.get("events")["events"]
    assert len(events) == 4
    assert [(event["line"], event["error_type"]) for event in events if event["tag"]] == [
        (5, "KeyError")
    ]
