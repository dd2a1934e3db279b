"""The pair as an operator sees it, in a real browser, beside `status`."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import serving
from tests.support.processes import swallowtail
from tests.support.servers import Reply

SETTINGS = """
[dashboard]
listen = "127.0.0.1:0"
refresh_every = "1s"

[pair]
role = "standby"
peer = "{url}"
takeover_after = "2s"
"""


@pytest.mark.long
def test_the_pipeline_page_follows_a_takeover(tmp_path, page, inbox):
    pulse = {"run": "r", "role": "primary", "time": "2026-05-04T12:00:00Z", "host": "<b>a</b>"}
    inbox.default = Reply(body={"pulse": pulse})
    with serving(tmp_path, SETTINGS.format(url=inbox.url), {}) as collector:
        page.goto(f"{collector.dashboard}/pipeline")
        card = page.locator("[data-key=pair]")
        expect(card.locator(".badge")).to_have_text(["standing by", "is well"])
        expect(card).to_contain_text("<b>a</b>")

        inbox.default = Reply(502)
        expect(card.locator(".badge")).to_have_text(["has taken over", "does not answer"])
        status = swallowtail(tmp_path, "status", status=None).stdout
        assert "standby, and has taken over" in status
