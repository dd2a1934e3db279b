"""The dashboard behind a real nginx, with TLS, under a path."""

from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.support import free_port, wait_for
from tests.support.browser import PHONE, append, is_up, new_context
from tests.support.nginx import EXAMPLE, nginx
from tests.support.processes import ANY_PORT, Running, fetch

pytestmark = pytest.mark.long

PASSWORD = "correct horse"
SETTINGS = """
[dashboard]
listen = "127.0.0.1:{inner}"
public_url = "https://127.0.0.1:{port}/swallowtail"
password = "correct horse"
proxies = "10.0.0.0/8"

[[sources]]
paths = ["app.log"]
"""
REGISTRY = '[tags.a_failed]\ndomain = "fail-loudly"\n[tags.b_failed]\ndomain = "fail-loudly"\n'
# As people often write it: the path is stripped, and the dashboard is called by its own address.
STRIPPING = EXAMPLE.replace(":8501;", ":8501/;").replace("proxy_set_header Host $http_host;", "")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("proxy")
    port, inner = free_port(), free_port()
    (folder / "swallowtail.toml").write_text(ANY_PORT + SETTINGS.format(port=port, inner=inner))
    (folder / "tags.toml").write_text(REGISTRY)
    (folder / "app.log").touch()
    direct = f"http://127.0.0.1:{inner}"
    with Running(folder) as collector:
        wait_for(lambda: is_up(direct), "the dashboard")
        yield SimpleNamespace(
            folder=folder, port=port, inner=inner, direct=direct, collector=collector
        )


def sign_in(page):
    page.get_by_label("Your name").fill("Ada")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()


def alert_for(site, tag):
    """Make a tag fail, and return its alert."""
    append(site.folder / "app.log", f"ERROR:app:{tag} error=full\n")

    def alerts():
        return [alert for alert in site.collector.get("alerts") if alert["tag"] == tag]

    return wait_for(alerts, "the alert")[0]


@pytest.mark.parametrize(
    ("example", "tag"), [(EXAMPLE, "a_failed"), (STRIPPING, "b_failed")], ids=["whole", "stripped"]
)
def test_on_call_follows_a_link_signs_in_and_acknowledges(site, browser, example, tag):
    alert = alert_for(site, tag)
    public = f"https://127.0.0.1:{site.port}/swallowtail"
    assert alert["url"].startswith(f"{public}/alerts?")
    context = new_context(browser, ignore_https_errors=True, viewport=PHONE)
    with nginx(site.folder, site.port, site.inner, example), context:
        page = context.new_page()
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(alert["url"])
        sign_in(page)
        page.get_by_role("button", name="Acknowledge").click()
        expect(page.locator(".entry", has_text="Acknowledged by Ada")).to_be_visible()
        assert site.collector.get(f"alert?id={alert['id']}")["alert"]["changed_by"] == "Ada"
        (cookie,) = [each for each in context.cookies() if each["name"].startswith("swallowtail")]
        assert cookie["path"] == "/swallowtail"
        assert cookie["secure"]

        page.get_by_role("link", name="Inventory").click()
        expect(page).to_have_url(f"{public}/inventory")
        page.goto(f"{public}/inventory?view=tags")
        with page.expect_download() as download:
            page.get_by_role("button", name="Download CSV").click()
        assert tag in download.value.path().read_text()

        page.goto(public)
        expect(page.locator(".verdict")).to_be_visible()
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("Password")).to_be_visible()
        expect(page).to_have_url(f"{public}/")
        assert not [each for each in context.cookies() if each["name"] == cookie["name"]]
        assert [url for url in asked if url.startswith("http") and not url.startswith(public)] == []


def test_it_still_opens_without_the_proxy_as_through_a_forwarded_port(site, page):
    page.goto(f"{site.direct}/swallowtail?range=1h")
    sign_in(page)
    expect(page).to_have_url(f"{site.direct}/swallowtail/?range=1h")
    expect(page.locator(".verdict")).to_be_visible()
    page.goto(f"{site.direct}/pipeline")
    expect(page.locator("[data-key=outbox]")).to_be_attached()


@pytest.mark.parametrize("path", ["/swallowtail/", "/swallowtail/media/x.csv", "/media/x.csv"])
def test_no_spelling_of_a_path_is_served_without_the_password(site, path):
    assert fetch(site.direct + path)[0] == 401


def test_one_persons_wrong_guesses_behind_a_listed_proxy_lock_out_nobody_else(site):
    def guess(client):
        form = urlencode({"name": "Ada", "password": "wrong"}).encode()
        return fetch(
            f"{site.direct}/swallowtail/", form, {"X-Forwarded-For": f"{client}, 10.1.2.3"}
        )

    assert [guess("192.0.2.1")[0] for _ in range(11)] == [401] * 10 + [429]
    assert guess("192.0.2.2")[0] == 401
