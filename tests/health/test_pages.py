"""The verdict as an operator sees it, in a real browser, beside `status`."""

import os
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.support.browser import chromium, dashboard_of, new_context
from tests.support.processes import ANY_PORT, Running, listing

SETTINGS = """
[dashboard]
listen = "127.0.0.1:0"
refresh_every = "1s"

[[sources]]
paths = ["*.log"]
"""


def log_that_ended(path, ago):
    end = datetime.now(UTC) - ago
    stamps = (end - timedelta(minutes=10 * n) for n in reversed(range(200)))
    path.write_text("".join(f"{stamp.isoformat()} INFO polled\n" for stamp in stamps))
    os.utime(path, (end.timestamp(),) * 2)


def test_a_dead_log_and_a_rejected_one_are_not_all_quiet(tmp_path):
    (tmp_path / "swallowtail.toml").write_text(ANY_PORT + SETTINGS)
    log_that_ended(tmp_path / "web.log", timedelta())
    log_that_ended(tmp_path / "poller.log", timedelta(days=5))
    (tmp_path / "mailer.log").write_text('{"event": "cut off\n' * 3)
    with Running(tmp_path) as collector, chromium() as browser:
        page = new_context(browser).new_page()
        page.goto(dashboard_of(collector))
        banner, verdict = page.locator(".banner.until-lost"), page.locator(".verdict")
        expect(banner).to_contain_text("poller.log has written nothing since")
        expect(verdict).to_contain_text("1 warning firing")

        page.get_by_role("link", name="See the pipeline").click()
        rows = page.locator("[data-key=sources] tr[data-health]")
        expect(rows.locator(".badge")).to_have_text(["rejected", "silent", "writing"])
        expect(rows.locator(".badge.good")).to_have_count(1)
        (status,) = listing(tmp_path, "status")
        assert status["healthy"] is False
        assert [each["health"] for each in status["sources"]] == ["problem", "problem", "healthy"]

        for name in ("poller.log", "mailer.log"):
            with (tmp_path / name).open("a") as log:
                log.write("INFO polled\n" * 30)
        expect(rows.locator(".badge.good")).to_have_count(3)
        page.get_by_role("link", name="Overview").click()
        expect(verdict).to_contain_text("All quiet")
        expect(banner).to_have_count(0)

        with (tmp_path / "web.log").open("a") as log:
            log.write("ERROR the cart could not be saved\n")
        expect(verdict).to_contain_text("1 failure without a registered tag")
