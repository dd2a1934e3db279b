"""The archive's pages in a real browser, on a collector whose own store knows none of the fleet."""

import shutil
import socket
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from tests.history.support import crash, line
from tests.support import wait_for
from tests.support.browser import chromium, load, new_context, serving, visit
from tests.support.processes import fetch
from tests.support.world import START

pytestmark = pytest.mark.long

SETTINGS = """
[dashboard]
listen = "127.0.0.1:0"
refresh_every = "1s"

[[sources]]
paths = ["app.log"]

[archive]
path = "archive"
"""
RANGE = {"from": "2026-04-01T00:00Z", "to": "2026-05-05T00:00Z"}


def test_the_pages_answer_from_the_archive_and_say_when_it_fails(fleet, tmp_path):
    archive = shutil.copytree(fleet / "archive", tmp_path / "archive")
    # These are outside the range, since this collector may or may not have archived them yet.
    own = [line(START + timedelta(days=5), **crash(name)) for name in ("local", "checkout")]
    files = {"tags.toml": "", "app.log": "".join(own)}
    with serving(tmp_path, SETTINGS, files) as collector, chromium() as browser:
        page = load(new_context(browser).new_page(), f"{collector.dashboard}/issues")
        rows = page.locator("a.row.issue")
        expect(rows).to_have_count(2)

        page.get_by_role("link", name="Archive", exact=True).click()
        expect(page.locator(".archive-source")).to_contain_text("From the archive, on DuckDB")
        expect(rows.filter(has_text="in price").locator(".count")).to_have_text("12")
        expect(page.locator("[name=ids]")).to_have_count(0)

        rows.filter(has_text="in checkout").click()
        expect(page.locator("[data-key=splits]")).to_contain_text("api-1")
        expect(page.locator("[data-acts], [data-on-arrival]")).to_have_count(0)
        page.get_by_role("link", name="find it on this collector").click()
        expect(rows).to_have_count(1)
        expect(rows).to_contain_text("I2")
        rows.click()
        expect(page.get_by_role("link", name="in the archive")).to_be_visible()

        visit(page, "trends", source="archive", **RANGE)
        expect(page.locator("a.row.heat").filter(has_text="in price")).to_contain_text("12")
        page.locator("a.row.heat").filter(has_text="in price").click()
        expect(page.locator("[data-key=splits]")).to_contain_text("old-1")
        page.get_by_role("link", name="Corruption").first.click()
        expect(page.locator(".tiles")).to_contain_text("on 3 hosts")
        page.get_by_role("link", name="HS1").first.click()
        page.locator("[data-key=events] summary").click()
        page.get_by_role("link", name="This event").click()
        expect(page.locator("h1")).to_contain_text("Event ")
        expect(page.locator(".detail")).to_contain_text("old-1")

        (old,) = archive.glob("date=2026-04-14/*.parquet")
        old.write_bytes(old.read_bytes()[:-100])
        visit(page, "events", source="archive", **RANGE)
        expect(page.locator("[data-key=damage]")).to_contain_text(old.name)
        expect(page.locator("[data-key=events] details")).to_have_count(17)

        # This engine never answers, if Spark's client is there to ask it at all.
        with socket.create_server(("127.0.0.1", 0)) as engine:
            address = f"sc://127.0.0.1:{engine.getsockname()[1]}"
            with (tmp_path / "swallowtail.toml").open("a") as settings:
                settings.write(f'engine = "{address}"\ntimeout = "5s"\n')
            wait_for(lambda: _fails(collector))
            visit(page, "events", source="archive", range="90d")
            expect(page.get_by_role("alert").last).to_contain_text("Spark")
            page.get_by_role("link", name="This collector").click()
            expect(page.locator("[data-key=events]")).to_be_visible()


def _fails(collector):
    headers = {"Authorization": f"Bearer {collector.token}"}
    return fetch(f"{collector.url}/api/v1/archive-count", headers=headers)[0] == 503
