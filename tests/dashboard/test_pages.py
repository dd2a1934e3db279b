"""The pages in a real browser. They share one collector, and each test has its own tags."""

import csv
import getpass
import json
import re
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.support import wait_for
from tests.support.browser import chromium, dashboard_of, new_context, next_refresh
from tests.support.processes import ANY_PORT, Running, listing
from tests.support.servers import Inbox

SETTINGS = """
[dashboard]
listen = "127.0.0.1:0"
refresh_every = "1s"

[[sources]]
paths = ["app.log"]
host = "web-1"

[audit]
paths = ["app.py"]

[receivers.ops]
type = "webhook"
url = "{url}/ops"
"""
REGISTRY = """
[tags.ledger_open_failed]
domain = "fail-loudly"
[tags.refund_failed]
domain = "fail-loudly"
[tags.upload_failed]
domain = "fail-loudly"
description = "=SUM(A1:A9)"
[tags.search_timeout]
domain = "degrade-silently"
[tags.logo_failed]
domain = "degrade-silently"
"""
SOURCE = "try:\n    search()\nexcept OSError:\n    log.warning('search_timeout')\n"
TRACEBACK = 'Traceback (most recent call last):\n  File "s.py", line 7, in ask\nTimeoutError: slow'
PAGES = ("Alerts", "Trends", "Corruption", "Events", "Inventory", "Pipeline", "Overview")


def line(tag, hours_ago=0, **fields):
    time = datetime.now(UTC) - timedelta(hours=hours_ago)
    return json.dumps({"ts": time.isoformat(), "event": tag, **fields}) + "\n"


def history():
    """Two failures an hour for ten days, and thirty an hour since yesterday's release."""
    for hour in range(240, 0, -1):
        count, version = (30, "2.0") if hour <= 24 else (2, "1.0")
        yield line("search_timeout", hour - 0.9, exception=TRACEBACK, version=version) * count
    yield line("cache_failed", 1, error="database disk image is malformed", db="cache.db")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")

    def log(tag, **fields):
        with (folder / "app.log").open("a") as file:
            file.write(line(tag, **fields))

    with Inbox() as inbox, chromium() as browser:
        (folder / "swallowtail.toml").write_text(ANY_PORT + SETTINGS.format(url=inbox.url))
        (folder / "tags.toml").write_text(REGISTRY)
        (folder / "app.py").write_text(SOURCE)
        (folder / "app.log").write_text("".join(history()))
        with Running(folder) as collector:
            url, context = dashboard_of(collector), new_context(browser)
            yield SimpleNamespace(
                folder=folder, url=url, inbox=inbox, log=log, collector=collector, context=context
            )


@pytest.fixture
def page(site):
    """Whatever a test does, the page asks nothing of another address, and hits no bug."""
    page, addresses, errors = site.context.new_page(), [], []
    page.on("request", lambda request: addresses.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda said: "Security Policy" in said.text and errors.append(said.text))
    yield page
    page.close()
    assert [each for each in addresses if not each.removeprefix("blob:").startswith(site.url)] == []
    assert errors == []
    assert "dashboard_" not in site.collector.stderr


def notified(site, tag, **fields):
    """The alert in the notification that a loud line causes."""
    site.log(tag, **fields)

    def told():
        return [a for each in site.inbox.accepted for a in each.json["alerts"] if a["tag"] == tag]

    return wait_for(told, "the notification")[0]


def stored(site, id):
    return next(each for each in listing(site.folder, "alerts") if each["id"] == id)


def go(page, title):
    page.get_by_role("navigation").get_by_role("link", name=title).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(title)


def test_on_call_follows_the_link_on_a_phone_and_acknowledges(site, page):
    alert = notified(site, "ledger_open_failed", error="disk full")
    page.set_viewport_size({"width": 375, "height": 667})
    page.goto(alert["url"])
    acknowledge = page.get_by_role("button", name="Acknowledge")
    expect(acknowledge).to_be_in_viewport(ratio=1)
    assert page.get_by_test_id("stMain").evaluate("main => main.scrollWidth") <= 375
    assert site.collector.get(f"alert?id={alert['id']}")["alert"]["state"] == "firing"

    page.get_by_label("Note").fill("Freeing space")
    acknowledge.click()

    expect(page.locator(".entry", has_text=f"Acknowledged by {getpass.getuser()}")).to_be_visible()
    expect(page.locator(".entry", has_text="Freeing space")).to_be_visible()
    found = stored(site, alert["id"])
    assert (found["state"], found["changed_by"]) == ("acknowledged", getpass.getuser())


def test_silence_and_resolve(site, page):
    alert = notified(site, "refund_failed")
    page.goto(alert["url"])
    page.get_by_role("button", name="Silence").click()
    page.get_by_role("button", name="Start the silence").click()
    expect(page.get_by_text("A silence needs a reason")).to_be_visible()
    page.get_by_label("Reason").fill("Provider outage")
    page.get_by_role("button", name="Start the silence").click()
    expect(page.get_by_text(re.compile("Silenced until.*Provider outage"))).to_be_visible()
    assert [each["matchers"] for each in site.collector.get("silences")] == [{"id": alert["id"]}]

    page.keyboard.press("Escape")
    page.get_by_role("button", name="End silence").click()
    expect(page.get_by_text("Unsilenced by")).to_be_visible()
    page.get_by_role("button", name="Resolve").click()
    expect(page.locator(".entry", has_text="Resolved by")).to_be_visible()
    assert site.collector.get("silences") == []


def test_drill_from_the_overview_to_a_traceback_and_back(site, page):
    page.goto(site.url)
    worse = page.locator("section", has_text="Getting worse")
    worse.get_by_role("link", name="search_timeout").click()
    expect(page.locator(".mark")).to_have_text(["2.0", "change began"])
    page.locator("summary").first.click()
    expect(page.locator("details[open] pre")).to_have_text(TRACEBACK)

    page.get_by_role("link", name="This event").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Event ")
    page.go_back()
    page.go_back()
    expect(worse).to_be_visible()


def test_a_new_event_arrives_but_not_under_the_readers_eyes(site, page):
    page.goto(f"{site.url}/events?tag=logo_failed")
    expect(page.get_by_text("No event matches")).to_be_visible()
    site.log("logo_failed", error="the first")
    rows = page.locator("summary")
    rows.filter(has_text="the first").click()
    page.get_by_label("Search").fill("half typed")
    before = rows.first.bounding_box()

    site.log("logo_failed", error="the second")
    expect(page.get_by_text("Paused while you read")).to_be_visible()
    expect(page.locator("details[open]")).to_have_count(1)
    assert (rows.count(), rows.first.bounding_box()) == (1, pytest.approx(before, abs=1))
    expect(page.get_by_label("Search")).to_have_value("half typed")

    page.get_by_label("Search").fill("")
    rows.first.click()
    expect(rows).to_contain_text(["the second", "the first"])


def test_range_zone_and_filters_live_in_the_url(site, page):
    page.goto(f"{site.url}/events?range=30d&tz=Asia/Tokyo&q=slow")
    expect(page.get_by_label("Search")).to_have_value("slow")
    expect(page.locator("summary time").first).to_have_attribute("title", re.compile("JST"))
    page.get_by_role("link", name="Older").click()
    expect(page.get_by_text("Older events")).to_be_visible()

    page.get_by_text("24h", exact=True).click()
    expect(page.get_by_text("Newest first")).to_be_visible()
    expect(page).to_have_url(re.compile(r"/events\?range=24h&tz=Asia(/|%2F)Tokyo&q=slow$"))
    next_refresh(page)
    go(page, "Trends")
    expect(page.get_by_text("last 24 hours")).to_be_visible()
    expect(page.get_by_role("radio", name="24h")).to_be_checked()
    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("slow")
    next_refresh(page)
    page.go_back()
    expect(page.get_by_text("Older events")).to_be_visible()

    page.get_by_role("button", name="Custom").click()
    page.get_by_role("button", name="Apply").click()
    expect(page).to_have_url(re.compile("from=.*T15(:|%3A)00Z"))


def test_log_text_stays_text_on_every_page(site, page):
    bait = f"{site.inbox.url}/bait"
    text = f'"><img src={bait}> ![x]({bait}) **bold** <b id=injected>'
    alert = notified(site, "upload_failed", error=text, host=text, service=text, version=text)
    site.log(None, level="error", message=text)
    page.goto(alert["url"])
    expect(page.locator("p.mono")).to_have_text(text)
    markup = page.locator("#injected, img[src*=bait], a[href^='http'], strong:text-is('bold')")
    page.get_by_role("link", name="Its trend").click()
    expect(page.locator(".split").first).to_contain_text(text)
    expect(markup).to_have_count(0)
    for title in PAGES:
        go(page, title)
        expect(page.locator(f".st-key-pane-{title.lower()} .card").first).to_be_visible()
        if title == "Events":
            page.get_by_role("combobox", name="Host").click()
            expect(page.get_by_role("option", name="**bold**")).to_be_visible()
            page.keyboard.press("Escape")
        expect(markup).to_have_count(0)
    assert "/bait" not in [each.path for each in site.inbox.requests]


def test_the_inventory_has_sites_drafts_and_a_safe_download(site, page):
    page.goto(f"{site.url}/inventory")
    expect(page.get_by_role("row", name="search_timeout")).to_contain_text("app.py:4")
    expect(page.locator("pre", has_text="[tags.cache_failed]")).to_be_visible()
    page.get_by_role("button", name="Copy").first.click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    page.get_by_label("Search").fill("upload")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="1 tag")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    (row,) = csv.DictReader(download.value.path().read_text().splitlines())
    assert (row["tag"], row["description"]) == ("upload_failed", "'=SUM(A1:A9)")


def test_a_chosen_theme_holds_on_other_pages(site, page):
    page.set_viewport_size({"width": 375, "height": 667})
    page.goto(f"{site.url}/pipeline")
    card, menu = page.locator(".card").first, page.get_by_test_id("stMainMenu")
    expect(card).to_have_css("background-color", "rgb(255, 255, 255)")
    next_refresh(page)
    expect(menu).to_be_in_viewport(ratio=1)
    menu.click()
    page.get_by_role("menuitemradio", name="Dark").click()
    wait_for(lambda: page.evaluate("localStorage['stActiveTheme-/alerts-v2']?.includes('Dark')"))
    page.goto(f"{site.url}/alerts")
    expect(card).to_have_css("background-color", "rgb(25, 28, 37)")


def test_a_link_to_nothing_says_so(site, page):
    for address, said in {
        "alerts?id=A999": 'There is no alert "A999"',
        "trends?tag=serch_timeout": 'Did you mean "search_timeout"?',
        "events?id=x&tz=Mars/Olympus": '"Mars/Olympus" is not a time zone',
    }.items():
        page.goto(f"{site.url}/{address}")
        expect(page.get_by_text(said)).to_be_visible()
        expect(page.get_by_text("Not found", exact=True)).to_be_visible()
