"""Acting on alerts in a real browser. The tests share one collector, and each has its own tags."""

import json
from datetime import datetime, timedelta

import pytest
from playwright.sync_api import expect

from swallowtail.client import Client
from swallowtail.datadir import DataDir
from tests.support import wait_for
from tests.support.browser import chromium, dashboard_of, new_context, next_refresh
from tests.support.processes import ANY_PORT, Running

SETTINGS = """
[dashboard]
listen = "127.0.0.1:0"
refresh_every = "1s"

[[sources]]
paths = ["web-1.log"]
host = "web-1"

[[sources]]
paths = ["web-2.log"]
host = "web-2"
"""
THIRTY = [f"batch_{number}_failed" for number in range(30)]
TAGS = ["dropped_failed", "raced_failed", "form_failed", "spread_failed", "ended_failed", *THIRTY]


class Site:
    def __init__(self, collector, browser):
        self.folder, self.browser, self.url = collector.folder, browser, dashboard_of(collector)
        self.api = Client(DataDir(self.folder / ".swallowtail").endpoint())

    def fail(self, *tags, host="web-1"):
        """Log a failure under each tag, and return the id of the last one's alert."""
        with (self.folder / f"{host}.log").open("a") as log:
            log.writelines(json.dumps({"event": tag, "error": "no"}) + "\n" for tag in tags)

        def fired():
            alert = self.alerts().get(tags[-1])
            return alert and alert["state"] == "firing" and host in alert["hosts"] and alert["id"]

        return wait_for(fired, "the alert")

    def alerts(self):
        return {each["tag"]: each for each in self.api.get("alerts") if each["rule"] == "loud"}

    def silences(self, reason):
        return [each for each in self.api.get("silences") if each["reason"] == reason]


class Line:
    """Stands between a page and the dashboard, and can freeze or drop the page's connection."""

    def __init__(self, page):
        self._is_down = False
        self._held = None
        page.route_web_socket("**/_stcore/stream", self._connect)

    def _connect(self, socket):
        if self._is_down:
            socket.close()
            return
        self._socket = socket
        socket.connect_to_server().on_message(self._pass_on)

    def _pass_on(self, message):
        if self._held is None:
            self._socket.send(message)
        else:
            self._held.append(message)

    def freeze(self):
        self._held = []

    def thaw(self):
        while self._held:
            self._socket.send(self._held.pop(0))
        self._held = None

    def drop(self):
        self._is_down = True
        self._socket.close()

    def mend(self):
        self._is_down = False


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alert_pages")
    (folder / "swallowtail.toml").write_text(ANY_PORT + SETTINGS)
    registry = "".join(f'[tags.{tag}]\ndomain = "fail-loudly"\n' for tag in TAGS)
    (folder / "tags.toml").write_text(registry)
    for host in ("web-1", "web-2"):
        (folder / f"{host}.log").touch()
    with Running(folder) as collector, chromium() as browser:
        yield Site(collector, browser)


@pytest.fixture
def page(site):
    with new_context(site.browser) as context:
        yield context.new_page()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_a_note_outlasts_a_dropped_connection_and_a_reload(site, page):
    id, line = site.fail("dropped_failed"), Line(page)
    page.goto(f"{site.url}/alerts?id={id}")
    note = page.get_by_label("Note")
    note.press_sequentially("Disk swapped")

    line.drop()
    expect(page.locator(".banner:visible")).to_contain_text("This page is stale.")
    line.mend()
    page.reload()
    expect(note).to_have_value("Disk swapped")

    line.drop()
    expect(page.locator(".banner:visible")).to_contain_text("This page is stale.")
    press(page, "Acknowledge")
    expect(page.locator(".outcome")).to_contain_text("Nothing was sent")
    line.mend()
    expect(page.locator(".lost")).to_have_count(0)
    press(page, "Acknowledge")

    expect(page.locator(".entry", has_text="Disk swapped")).to_have_count(1)
    expect(note).to_have_value("")


def test_a_note_is_saved_when_a_colleague_was_first_and_in_any_state(site, page):
    id, line = site.fail("raced_failed"), Line(page)
    page.goto(f"{site.url}/alerts?id={id}")
    note = page.get_by_label("Note")
    note.fill("I restarted it")
    line.freeze()
    site.api.post("ack", id=id, by="grace")
    press(page, "Acknowledge")
    line.thaw()
    expect(page.locator(".entry", has_text="I restarted it")).to_be_visible()
    expect(page.locator(".outcome")).to_contain_text("That was done already.")

    site.api.post("resolve", id=id, by="grace")
    expect(page.get_by_role("button", name="Resolve")).to_be_disabled()
    note.fill("x" * 2001)
    press(page, "Add note")
    expect(page.locator(".outcome")).to_contain_text("A note can be 2,000 characters at most")
    expect(note).to_have_value("x" * 2001)
    note.fill("<b>Cause</b>: a full disk")
    press(page, "Add note")
    expect(page.locator(".entry", has_text="<b>Cause</b>: a full disk")).to_be_visible()


def test_the_silence_form_shows_its_error_and_makes_the_one_silence_that_it_showed(site, page):
    page.set_viewport_size({"width": 375, "height": 667})
    page.goto(f"{site.url}/alerts?id={site.fail('form_failed')}")
    press(page, "Silence")
    page.get_by_text("This tag on this host").click()
    press(page, "Start the silence")
    form = page.get_by_role("dialog")
    expect(form.get_by_text("A silence needs a reason")).to_be_in_viewport(ratio=1)

    page.get_by_label("Reason").fill("Migration")
    site.fail("form_failed", host="web-2")
    expect(page.locator("dd", has_text="web-1, web-2").first).to_be_attached()
    expect(form.get_by_label("2h")).to_be_checked()
    page.get_by_role("button", name="Start the silence").dblclick()

    expect(page.locator(".outcome")).to_contain_text("tag=form_failed host=web-1")
    expect(form).to_be_hidden()
    (silence,) = site.silences("Migration")
    assert silence["matchers"] == {"tag": "form_failed", "host": "web-1"}
    starts, ends = (datetime.fromisoformat(silence[key]) for key in ("starts", "ends"))
    assert ends - starts == timedelta(hours=2)


def test_an_acknowledgement_does_not_cover_a_host_that_the_page_never_showed(site, page):
    id, line = site.fail("spread_failed"), Line(page)
    page.goto(f"{site.url}/alerts?id={id}")
    expect(page.locator("dd", has_text="web-1").first).to_be_visible()
    line.freeze()
    site.fail("spread_failed", host="web-2")
    press(page, "Acknowledge")
    line.thaw()
    expect(page.locator(".outcome")).to_contain_text(f"{id} has changed since you looked")
    expect(page.locator(".outcome")).to_contain_text("web-2")
    assert site.alerts()["spread_failed"]["state"] == "firing"


@pytest.mark.parametrize("on_its_page", [True, False])
def test_two_taps_end_one_silence_and_say_which(site, page, on_its_page):
    id, reason = site.fail("ended_failed"), f"Twice, {on_its_page}"
    first, second = (
        site.api.post("silence", matchers={"tag": tag}, reason=reason, by="grace")["id"]
        for tag in ("ended_*", "ended_failed")
    )
    page.goto(f"{site.url}/alerts?id={id if on_its_page else ''}")
    row = page.locator(".silence", has_text=reason).first
    expect(row).to_contain_text(f"{first} tag=ended_*")
    button = row.get_by_role("button", name="End silence")
    button.scroll_into_view_if_needed()
    box = button.bounding_box()
    spot = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    page.mouse.click(*spot)
    expect(row.locator(".badge")).to_have_text("ended")
    expect(page.locator(".outcome")).to_have_text(f"Ended silence {first}: tag=ended_*")
    page.mouse.click(*spot)

    next_refresh(page)
    assert [each["id"] for each in site.silences(reason)] == [second]


def test_thirty_alerts_take_two_clicks_which_reach_only_those_that_were_ticked(site, page):
    regressed = site.fail(THIRTY[0])
    site.api.post("resolve", id=regressed, by="grace")
    site.fail(*THIRTY[:-1])
    page.goto(f"{site.url}/alerts?q=batch_")
    expect(page.locator(".row.alert")).to_have_count(29)
    expect(page.locator(".row.alert", has_text="regression")).to_contain_text([f"{regressed} ·"])

    page.get_by_label("Select all").check()
    site.fail(THIRTY[-1])
    site.fail(THIRTY[1], host="web-2")
    next_refresh(page)
    expect(page.get_by_text("29 ticked")).to_be_in_viewport()
    press(page, "Acknowledge")

    expect(page.locator(".outcome")).to_contain_text("has changed since you looked")
    alerts = site.alerts()
    assert [tag for tag in THIRTY if alerts[tag]["state"] == "firing"] == [THIRTY[1], THIRTY[-1]]
    expect(page.locator(".row.alert")).to_have_count(30)
    expect(page.locator(".row.alert", has_text="acknowledged")).to_have_count(28)
    expect(page.locator("input:checked")).to_have_count(0)
