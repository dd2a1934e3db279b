"""Signing in through a small OpenID Connect provider on loopback. It needs Authlib."""

import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from playwright.sync_api import expect

from tests.support import free_port
from tests.support.browser import serving
from tests.support.processes import ANY_PORT, fetch

pytestmark = pytest.mark.long

pytest.importorskip("authlib")
jwk, jwt = pytest.importorskip("joserfc.jwk"), pytest.importorskip("joserfc.jwt")

SETTINGS = """
[dashboard]
listen = "127.0.0.1:{port}"
public_url = "http://127.0.0.1:{port}{prefix}"
refresh_every = "1s"

[dashboard.oidc]
metadata_url = "{provider}/metadata"
client_id = "swallowtail"
client_secret = "secret"
allow = ["*@example.com"]

[[sources]]
paths = ["app.log"]
"""


class Provider(BaseHTTPRequestHandler):
    """Vouches at once for `server.email`."""

    def do_GET(self):
        server, address = self.server, urlsplit(self.path)
        if address.path == "/authorize":
            asked = dict(parse_qsl(address.query))
            server.nonce = asked["nonce"]
            back = f"{asked['redirect_uri']}?{urlencode({'code': 'c', 'state': asked['state']})}"
            self._answer({}, 302, back)
        elif address.path == "/keys":
            self._answer({"keys": [server.key.as_dict(private=False)]})
        else:
            paths = {"authorization_endpoint": "/authorize", "token_endpoint": "/token"}
            paths |= {"issuer": "", "jwks_uri": "/keys"}
            self._answer({name: server.url + path for name, path in paths.items()})

    def do_POST(self):
        server, now = self.server, int(time.time())
        self.rfile.read(int(self.headers["Content-Length"]))
        claims = {"iss": server.url, "aud": "swallowtail", "sub": "1", "iat": now, "exp": now + 600}
        claims |= {"nonce": server.nonce, "email": server.email}
        token = jwt.encode({"alg": "RS256", "kid": "k"}, claims, server.key)
        self._answer({"access_token": "a", "token_type": "Bearer", "id_token": token})

    def _answer(self, body, status=200, location=""):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Location", location)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.key = jwk.RSAKey.generate_key(2048, {"kid": "k"})
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module", params=["", "/ops/swallowtail"], ids=["root", "prefix"])
def site(request, tmp_path_factory, provider):
    folder = tmp_path_factory.mktemp("oidc")
    settings = SETTINGS.format(port=free_port(), prefix=request.param, provider=provider.url)
    files = {"app.log": 'store_failed error="database disk image is malformed"\n'}
    with serving(folder, settings, files) as collector:
        link = f"{collector.dashboard}/alerts?id=A1"
        yield SimpleNamespace(folder=folder, settings=ANY_PORT + settings, link=link)


def sign_in(page, site, provider, email):
    provider.email = email
    page.goto(site.link)
    page.get_by_role("button", name="Sign in").click()


def test_only_a_listed_account_gets_in_and_arrives_at_its_link(site, provider, page):
    sign_in(page, site, provider, "stranger@example.org")
    expect(page.get_by_text("may not use this dashboard")).to_be_visible()
    expect(page.locator(".pane")).to_have_count(0)
    with page.expect_event("load"):  # the button shows before signing out has left the page
        page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("button", name="Sign in")).to_be_visible()

    sign_in(page, site, provider, "ada@example.com")
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.locator(".entry", has_text="Acknowledged by ada@example.com")).to_be_visible()


def test_signing_out_ends_the_session_for_other_tabs_and_for_its_cookies(site, provider, page):
    sign_in(page, site, provider, "ada@example.com")
    expect(page.get_by_role("heading", name="A1")).to_be_visible()
    cookies = page.context.cookies()
    other_tab = page.context.new_page()
    other_tab.goto(site.link)
    expect(other_tab.get_by_role("heading", name="A1")).to_be_visible()

    page.get_by_role("link", name="Sign out").click()

    expect(page.get_by_role("button", name="Sign in")).to_be_visible()
    expect(other_tab.get_by_role("button", name="Sign in")).to_be_visible()
    expect(other_tab.locator(".pane")).to_have_count(0)
    page.context.add_cookies(cookies)
    page.goto(site.link)
    expect(page.get_by_role("button", name="Sign in")).to_be_visible()
    assert fetch(site.link.replace("alerts?id=A1", "media/inventory.csv"))[0] == 401


def test_an_address_that_is_taken_off_the_list_loses_its_open_tab(site, provider, page):
    sign_in(page, site, provider, "ada@example.com")
    expect(page.get_by_role("heading", name="A1")).to_be_visible()

    settings = site.settings.replace("*@example.com", "grace@example.com")
    (site.folder / "swallowtail.toml").write_text(settings)

    expect(page.get_by_text("may not use this dashboard")).to_be_visible()
    expect(page.locator(".pane")).to_have_count(0)
    expect(page).not_to_have_title(re.compile("STALE"))
