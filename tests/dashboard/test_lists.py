"""In a real browser, a page's counts, chart and rows agree. Each test has its own tags."""

import json
import re
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.browser import append, load, log_line, new_context, next_refresh, serving, visit

pytestmark = pytest.mark.long

SETTINGS = """
[dashboard]
listen = "127.0.0.1:0"
refresh_every = "2s"

[[sources]]
paths = ["app.log", "claims.log"]
"""
LONG_TAGS = [f"checkout_payment_provider_{each}_callback_signature_failed" for each in ("eu", "us")]
LONG_HOSTS = [f"ip-checkout-worker-production-7c9f8d6b5-{n}.eu-west.internal" for n in (1, 2)]
NAMES = ("price", "spring", "sync", "fleet", "skew", "page", "pod")
TAGS = [*(f"{name}_failed" for name in NAMES), *LONG_TAGS]
TRACEBACK = (
    "Traceback (most recent call last):\n  File \"cart.py\", line 41, in price\nKeyError: 'sku_v2'"
)
POD = "shop-7d9f8b6c5-x2x4k"
LOCKED = "database is locked"
MALFORMED = "database disk image is malformed"
SPRING = datetime(2024, 3, 30, tzinfo=UTC)  # Europe's clocks went forward the next night
# How many elements show a name with no box around them cutting it off.
READABLE = """name => [...document.querySelectorAll('.pane *, [role=option] *')].filter(element => {
    const text = [...element.childNodes].find(n => n.nodeType === 3 && n.data.includes(name));
    if (!text || element.closest('.detail')) return false;
    for (let box = element; !box.matches('.pane, [role=listbox]'); box = box.parentElement)
        if (box.clientWidth && box.scrollWidth > box.clientWidth + 1) return false;
    const { left, right } = element.getBoundingClientRect();
    return left >= 0 && right <= innerWidth;
}).length"""


def history(now):
    recently = now - timedelta(minutes=30)
    yield log_line("price_failed", recently, exception=TRACEBACK, path=r"C:\data\in.csv") * 3
    yield log_line("price_failed", recently, error="out of stock", occurrences=40)
    for step in range(3 * 24 * 6):
        yield log_line("spring_failed", SPRING + step * timedelta(minutes=10))
    for hour in range(240, 0, -1):
        time = now - timedelta(hours=hour - 0.9)
        count, version = (40, "2.0") if hour <= 24 else (3, "1.0")
        yield log_line("sync_failed", time, host="canary", version=version) * count
        yield log_line("sync_failed", time - timedelta(hours=2.5), host="calm", version="1.0") * 3
        for number in range(12):
            count = 10 if number == 7 and hour <= 48 else 2
            yield log_line("fleet_failed", time, host=f"node-{number}") * count
    yield log_line("skew_failed", recently, host="right", service="skew") * 2
    yield log_line("skew_failed", now + timedelta(hours=2), host="fast", service="skew") * 5
    for number in range(1, 801):
        yield log_line("page_failed", recently, error=f"number {number}.")
    for tag, host in zip(LONG_TAGS, LONG_HOSTS, strict=True):
        yield log_line(tag, recently, host=host, service="long")
    for pod in (POD, POD, "shop-7d9f8b6c5-q8w7z"):
        yield f"[pod/{pod}/web] " + log_line("pod_failed", recently)
    minute = timedelta(minutes=1)
    yield log_line("orders_failed", recently, host="web-1", error=MALFORMED, db="orders.db")
    yield log_line("mail_failed", recently + 2 * minute, host="web-1", error="no route")
    yield log_line(
        "cache_failed", recently + 4 * minute, host="web-1", error=MALFORMED, db="cache.db"
    )
    yield log_line("write_failed", recently + 5 * minute, host="web-1", error=LOCKED) * 7


def untagged(error_type, level="error"):
    record = {"level": level, "message": "error with password=madeUp9", "error_type": error_type}
    return json.dumps(record) + "\n"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    files = {
        "tags.toml": "".join(f'[tags.{tag}]\ndomain = "degrade-silently"\n' for tag in TAGS),
        "app.log": "".join(history(datetime.now(UTC))),
        "claims.log": untagged("KeyError") + untagged("TimeoutError"),
    }
    with serving(tmp_path_factory.mktemp("lists"), SETTINGS, files) as collector:
        yield collector
        assert "dashboard_" not in collector.stderr


@pytest.fixture(scope="module")
def page(site, context):
    return load(context.new_page(), site.dashboard)


def total(page):
    return page.locator("[data-key=chart] h2")


def tile(page, label):
    return page.locator(".tile", has=page.get_by_text(label, exact=True))


def test_what_is_shown_can_be_found_with_a_count(page):
    visit(page, "events", tag="price_failed")
    expect(page.locator("summary").last).to_contain_text("KeyError: 'sku_v2'")
    for text in ("KeyError: 'sku_v2' ", r"C:\data\in.csv", 'File "cart.py", line 41'):
        page.get_by_label("Search").fill("nowhere")
        page.keyboard.press("Enter")
        expect(page.get_by_text("No event matches")).to_be_visible()
        page.get_by_label("Search").fill(text)
        page.keyboard.press("Enter")
        expect(page.locator("summary")).to_have_count(3)
        expect(total(page)).to_have_text("3 events")


def test_an_events_pod_leads_to_that_pods_events(page):
    visit(page, "events", tag="pod_failed")
    expect(total(page)).to_have_text("3 events")
    page.locator("summary", has_text=POD).first.click()
    page.get_by_role("link", name=POD, exact=True).first.click()
    expect(total(page)).to_have_text("2 events")
    expect(page.locator("[data-key=chips]")).to_contain_text(POD)


def test_a_throttled_row_says_what_it_stands_for(page):
    visit(page, "events", tag="price_failed", range="24h")
    expect(total(page)).to_have_text("43 events, 4 rows")
    expect(page.locator("summary", has_text="out of stock")).to_contain_text("×40")


def test_a_custom_range_counts_its_rows_and_a_bar_opens_its_own(page):
    period = {"from": "2024-03-30T23:25Z", "to": "2024-03-31T06:35Z"}
    visit(page, "events", tag="spring_failed", tz="Europe/Warsaw", **period)
    expect(page.locator("summary")).to_have_count(43)
    expect(total(page)).to_have_text("43 events")
    first = page.locator(".bars a").first
    expect(first).to_have_attribute("data-tip", re.compile("00:25 – 01:00.*Total\t3", re.DOTALL))
    first.click()
    expect(page.locator("summary")).to_have_count(3)
    expect(total(page)).to_have_text("3 events")


def test_one_link_counts_the_same_in_every_zone(site, browser, page):
    period = {"tag": "spring_failed", "from": "2024-03-20T00:00", "to": "2024-03-31T20:15"}
    visit(page, "events", **period)
    expect(total(page)).to_have_text("266 events")

    with new_context(browser, timezone_id="Asia/Kolkata") as elsewhere:
        other = elsewhere.new_page()
        other.goto(f"{site.dashboard}/trends?{urlencode(period)}")
        expect(tile(other, "Failures").locator(".figure")).to_have_text("266")
        expect(tile(other, "Failures")).to_contain_text("05:30 to Apr 1 2024, 01:45")


def test_a_tag_narrowed_to_a_host_shows_that_hosts_own(page):
    visit(page, "trends", tag="sync_failed")
    expect(page.locator(".mark")).to_have_text(["2.0", "change began"])

    page.locator(".split", has_text="calm").click()
    expect(tile(page, "Trend")).to_contain_text("Steady")
    expect(tile(page, "Last failure")).to_contain_text("2h ago")
    expect(page.locator(".mark")).to_have_count(0)

    visit(page, "trends", tag="sync_failed", host="canary")
    expect(tile(page, "Trend")).to_contain_text(re.compile(r"1\d\.\d× usual"))
    expect(page.locator(".mark")).to_have_text(["2.0", "change began"])


def test_getting_worse_names_the_host_that_is(page):
    visit(page, "")
    worse = page.locator("section", has_text="Getting worse")
    worse.get_by_role("link", name="fleet_failed on node-7").click()
    expect(page.locator(".chip")).to_contain_text("node-7")
    expect(tile(page, "Trend")).to_contain_text("× usual")


def test_events_stamped_ahead_are_counted_with_a_note(page):
    note = page.get_by_text(re.compile("5 events stamped up to .* ahead .* from fast"))
    visit(page, "", range="24h")
    expect(page.locator(".trend", has_text="skew_failed").locator(".number")).to_contain_text("7")
    expect(note).to_be_visible()
    visit(page, "trends", tag="skew_failed", range="24h")
    expect(tile(page, "Failures").locator(".figure")).to_contain_text("7")
    expect(note).to_be_visible()
    visit(page, "events", tag="skew_failed", range="24h")
    expect(total(page)).to_have_text("7 events")

    page.locator(".bars a").last.click()
    expect(
        page.get_by_test_id("stPopoverButton").get_by_text(re.compile("^since "))
    ).to_be_visible()
    expect(page.locator("summary", has_text="fast")).to_have_count(5)


@pytest.mark.parametrize("width", [375, 1280])
def test_long_names_are_told_apart(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    for path, query, last_drawn, names in (
        ("events", {"service": "long"}, "summary", LONG_TAGS + LONG_HOSTS),
        ("trends", {"service": "long"}, "a.heat", LONG_TAGS),
        ("trends", {"tag": LONG_TAGS[1]}, ".split", LONG_HOSTS[1:]),
    ):
        visit(page, path, **query)
        expect(page.locator(last_drawn, has_text=names[-1])).to_be_visible()
        assert [name for name in names if not page.evaluate(READABLE, name)] == []
        assert page.get_by_test_id("stMain").evaluate("main => main.scrollWidth") <= width

    visit(page, "events", tag="price_failed")
    expect(total(page)).to_contain_text("43 events")
    page.get_by_role("combobox", name="Host").click()
    expect(page.get_by_role("option", name=LONG_HOSTS[1])).to_be_visible()
    assert [name for name in LONG_HOSTS if not page.evaluate(READABLE, name)] == []
    page.keyboard.press("Escape")


def test_page_15_has_a_way_back_and_survives_a_change_of_zone(page):
    visit(page, "events", tag="page_failed")
    first = page.locator("summary").first
    for number in range(800, 100, -50):
        expect(first).to_contain_text(f"number {number}.")
        page.get_by_role("link", name="Older").click()
    expect(first).to_contain_text("number 100.")

    page.get_by_role("combobox", name="Time zone").fill("Asia/Tokyo")
    page.get_by_role("option", name="Asia/Tokyo").click()
    expect(first.locator("time")).to_have_attribute("title", re.compile("JST"))
    expect(first).to_contain_text("number 100.")

    page.get_by_role("link", name="Newer").click()
    expect(first).to_contain_text("number 150.")


def test_two_databases_on_one_host_have_a_marker_and_a_link_each(page):
    for label, own, others in (
        ("S1", ["orders_failed"], ["cache_failed", "write_failed", "mail_failed"]),
        ("S2 +7 locks", ["cache_failed", "write_failed"], ["orders_failed", "mail_failed"]),
    ):
        visit(page, "corruption")
        expect(tile(page, "Collateral").locator(".figure")).to_have_text("7")
        markers = page.locator("a.specimen")
        expect(markers).to_have_count(2)
        boxes = [marker.bounding_box() for marker in markers.all()]
        upper, lower = sorted(boxes, key=lambda box: box["y"])
        assert upper["y"] + upper["height"] <= lower["y"]

        markers.filter(has_text=label).click()
        page.wait_for_url("**/events?*")
        for tag in own:
            expect(page.locator(".pane", has_text=tag)).to_be_visible()
        for tag in others:
            expect(page.locator(".pane", has_text=tag)).to_have_count(0)


def test_a_claimed_issue_is_not_offered_a_tag_again(site, page):
    visit(page, "inventory", q="Error")
    offers = page.locator("[data-key=untagged] .row")
    expect(offers).to_have_count(2)

    href = offers.filter(has_text="KeyError").get_attribute("href")
    id = dict(parse_qsl(urlsplit(href).query))["id"]
    append(
        site.folder / "tags.toml", site.get(f"issue-entry?id={id}&domain=degrade-silently")["toml"]
    )
    expect(offers).to_have_count(1)
    expect(offers).to_contain_text("TimeoutError")


def test_a_link_keeps_its_filters_when_the_controls_load_late(site, browser):
    query = {
        "q": "stock",
        "tag": "price_failed",
        "show": "failures",
        "range": "24h",
        "tz": "Asia/Tokyo",
    }
    held = []
    with new_context(browser) as context:
        page = context.new_page()
        scripts = re.compile(r"/(TextInput|Selectbox|ButtonGroup)[^/]*\.js")
        page.route(scripts, lambda route: held.append(route))
        page.goto(f"{site.dashboard}/events?{urlencode(query)}", wait_until="commit")
        expect(total(page)).to_contain_text("40 failures")
        next_refresh(page)
        assert held

        for route in held:
            route.continue_()
        tag = page.get_by_role("combobox", name="Tag")
        expect(tag).to_have_value("price_failed")
        expect(page.get_by_label("Search")).to_have_value("stock")
        next_refresh(page)
        assert dict(parse_qsl(urlsplit(page.url).query)) == query

        tag.click()
        page.get_by_role("option", name="Any tag").click()
        expect(page).not_to_have_url(re.compile("tag="))
