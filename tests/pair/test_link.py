"""The link between two real listeners: who may ask, and what each makes of the answers."""

import json
import socket
from contextlib import ExitStack

import pytest
import trustme

from swallowtail.api.http.listener import address_of
from swallowtail.common.errors import ConfigError
from swallowtail.config_loader import ConfigFiles
from swallowtail.runtime.serving import serving
from tests.support import wait_for
from tests.support.processes import fetch
from tests.support.servers import Reply

pytestmark = pytest.mark.in_memory

SECRET = "the secret of the pair"
INGEST = "a token for the shippers"


@pytest.fixture
def serve(world):
    """Start a standby, whose peer is at this address or else is itself. Return its own address."""
    with ExitStack() as stack:

        def start(peer=None, secret=SECRET, server="", more=""):
            listening = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            peer = peer or address_of(listening).url("https" if server else "http")
            secret = f'secret = "{secret}"' if secret else ""
            world.configure(
                f'[server]\ningest_tokens = "{INGEST}"\n{server}\n'
                f'[pair]\nrole = "standby"\npeer = "{peer}"\n{secret}\n{more}'
            )
            world.open()
            return stack.enter_context(serving(world.collector, listening))

        yield start


def ask(url, token, body=b"{}", name="pulse"):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return fetch(f"{url}/pair/v1/{name}", body, headers)


def pair_once_heard(world):
    wait_for(lambda: world.collector.pair.watch.pulse, "the peer's answer")
    world.step()
    return world.status()["collector"]["pair"]


def test_only_the_secret_opens_the_peers_route_and_it_opens_nothing_else(world, serve):
    url = serve(world.inbox.url)
    api_token = world.collector.config.data_dir.token()

    assert [ask(url, token)[0] for token in (None, INGEST, api_token)] == [401, 401, 401]
    assert ask(url, SECRET, b'{"from": "a later release"}')[0] == 200
    assert ask(url, SECRET, b"[not json")[0] == 400
    assert ask(url, SECRET, name="unheard-of")[0] == 404
    assert fetch(f"{url}/api/v1/status", None, {"Authorization": f"Bearer {SECRET}"})[0] == 401


def test_without_a_secret_an_ingest_token_is_still_no_peer(world, serve):
    url = serve(world.inbox.url, secret=None)

    assert ask(url, None)[0] == 200
    assert ask(url, INGEST)[0] == 401


def test_a_later_release_is_understood_as_far_as_it_can_be(world, serve):
    pulse = {"run": "r", "role": "primary", "time": "2026-05-04T12:00:00Z", "version": "9.0"}
    page = {"standings": [{"id": "of another shape"}], "through": 1}
    world.inbox.default = Reply(body={"pulse": pulse | {"mood": 1}, "page": page, "more": []})
    url = serve(world.inbox.url)

    pair = pair_once_heard(world)
    assert pair["peer_ok"]
    assert pair["peer_version"] == "9.0"
    assert not pair["sending"]
    assert b'swallowtail_pair_peer_ok{role="standby"} 1.0' in fetch(f"{url}/metrics")[1]


def test_a_peer_that_is_the_collector_itself_is_reported(world, serve):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(world.folder / "ca.pem")
    certificate = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
    certificate.write_to_path(world.folder / "cert.pem")
    serve(server='tls_cert = "cert.pem"', more='ca_file = "ca.pem"')

    assert pair_once_heard(world)["sending"]
    wait_for(lambda: world.advance(seconds=1) or world.alerts("pipeline"), "the alert")
    assert "is this collector itself" in world.alert("pipeline")["summary"]


@pytest.mark.long
def test_a_refused_secret_is_named_as_the_cause_and_never_shown(world, serve):
    world.inbox.default = Reply(401)
    serve(world.inbox.url, more='takeover_after = "1s"')

    wait_for(lambda: world.advance(seconds=1) or world.alerts("pipeline"), "the alert")
    assert "refused the secret" in world.alert("pipeline")["summary"]
    assert SECRET not in json.dumps(world.status())


@pytest.mark.parametrize(
    ("server", "pair", "mistake"),
    [
        ("", 'peer = "https://b.example.com"', "required off loopback"),
        ('listen = "0.0.0.0:1"', 'peer = "http://localhost:2"', "required off loopback"),
        ("require_token = true", 'peer = "http://localhost:2"', "required off loopback"),
        (f'ingest_tokens = "{SECRET}"', f'peer = "http://b"\nsecret = "{SECRET}"', "ingest token"),
        ("", 'peer = "http://b"\nsecret = "short"', "under 16 characters"),
        ("", 'peer = "http://ann:word@localhost"', "an address alone"),
        ("", 'peer = "localhost:4318"', "not a web address"),
    ],
)
def test_unsafe_settings_are_refused(tmp_path, server, pair, mistake):
    path = tmp_path / "swallowtail.toml"
    path.write_text(f'[server]\n{server}\n[pair]\nrole = "primary"\n{pair}\n')

    with pytest.raises(ConfigError, match=mistake):
        ConfigFiles(path, required=True).load()
