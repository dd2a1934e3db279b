"""A swallowed exception from a span, in a real browser and in the commands."""

import pytest
from playwright.sync_api import expect

from tests.otlp.test_spans import records
from tests.support.browser import serving
from tests.support.processes import swallowtail
from tests.support.spans import Traced, send

SETTINGS = """
[dashboard]
listen = "127.0.0.1:0"

[traces]
url = "https://jaeger.test/trace/{trace_id}"
"""


@pytest.mark.long
def test_a_swallow_is_marked_and_links_to_its_trace(tmp_path, page):
    run = Traced(records)
    link = f"https://jaeger.test/trace/{run.trace_id}"
    with serving(tmp_path, SETTINGS, {}) as collector:
        send(collector, run.spans)
        page.goto(f"{collector.dashboard}/issues?id=I1")
        expect(page.locator(".callout .badge", has_text="swallowed")).to_be_visible()
        expect(page.locator(f'[data-key=sample] a[href="{link}"]')).to_contain_text(run.trace_id)
        page.goto(f"{collector.dashboard}/alerts?id=A1")
        expect(page.locator(f'a[href="{link}"]').first).to_be_visible()
        page.goto(f"{collector.dashboard}/pipeline")
        expect(page.locator("[data-key=unstored]")).to_contain_text("1 received")

        for command in (("issues", "I1"), ("alerts", "A1")):
            shown = swallowtail(tmp_path, *command).stdout
            assert "the span around it still ended well" in shown
            assert link in shown
        assert "The spans themselves are not stored." in swallowtail(tmp_path, "status").stdout
