"""The verdict as an operator sees it, in a real browser, beside `status`."""

from datetime import timedelta

from playwright.sync_api import expect

from tests.support.browser import append, serving
from tests.support.old_logs import log_that_ended
from tests.support.otlp import ask
from tests.support.processes import listing

SETTINGS = """
[dashboard]
listen = "127.0.0.1:0"
refresh_every = "1s"

[[sources]]
paths = ["*.log"]
"""


def test_a_dead_log_and_a_rejected_one_are_not_all_quiet(tmp_path, page):
    log_that_ended(tmp_path / "web.log", timedelta())
    log_that_ended(tmp_path / "poller.log", timedelta(days=5))
    with serving(tmp_path, SETTINGS, {"mailer.log": '{"event": "cut off\n' * 3}) as collector:
        page.goto(collector.dashboard)
        banner = page.locator(".banner.until-lost")
        verdict = page.locator(".verdict")
        expect(banner).to_contain_text("poller.log has written nothing since")
        expect(verdict).to_contain_text("1 warning firing")

        page.get_by_role("link", name="See the pipeline").click()
        rows = page.locator("[data-key=sources] tr[data-health]")
        expect(rows.locator(".badge")).to_have_text(["rejected", "silent", "writing"])
        expect(rows.locator(".badge.good")).to_have_count(1)
        (status,) = listing(tmp_path, "status")
        assert status["healthy"] is False
        assert [each["health"] for each in status["sources"]] == ["problem", "problem", "healthy"]

        ask(collector.url, "/v2/logs", b"")
        refusals = page.locator("[data-key=refusals]")
        expect(refusals).to_contain_text("127.0.0.1 at the HTTP port · 1 time")
        expect(refusals).to_contain_text("It sent to /v2/logs, where nothing is received. Set OTEL")

        for name in ("poller.log", "mailer.log"):
            append(tmp_path / name, "INFO polled\n" * 30)
        expect(rows.locator(".badge.good")).to_have_count(3)
        page.get_by_role("link", name="Overview").click()
        expect(verdict).to_contain_text("All quiet")
        expect(banner).to_have_count(0)

        append(tmp_path / "web.log", "ERROR the cart could not be saved\n")
        expect(verdict).to_contain_text("1 unseen issue")
