"""A sender that is turned away is shown with the remedy, and a passer-by troubles nobody."""

import json
import socket
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from swallowtail.config.values import Address
from swallowtail.sources.otlp.refusals import OTHERS, Caller, Cause, RefusalLog
from tests.support import wait_for
from tests.support.grpc_calls import failure, served_with_grpc
from tests.support.otlp import PROTOBUF, TOKEN, ask, post, record, request, served
from tests.support.world import SETTINGS

TICK = request(record("tick"))


def refusals(world):
    return world.status()["collector"]["otlp"]["refusals"]


def test_each_cause_over_http_is_listed_and_logged_once_without_a_token(world, capsys):
    world.configure(f'{SETTINGS}\n[server]\ningest_tokens = "{TOKEN}"\nrequire_token = true\n')
    wrong = "0123456789abcdef0123"
    agent = {"User-Agent": "OTel-OTLP-Exporter-Python/1.46.2 <b>"}
    with served(world) as server:
        for _ in range(3):
            post(server.url, TICK, headers=agent, token=wrong)
        ask(server.url, "/ship/v1/briefing")
        ask(server.url, f"/{wrong}/{TOKEN}/<script>/v1/logs?key={TOKEN}", b"")
        ask(server.url, "/v1/logs", b"", method="PUT", token=TOKEN)
        post(server.url, b"", "text/plain", token=TOKEN)
        post(server.url, b"", headers={"Content-Encoding": "zstd"}, token=TOKEN)
        post(server.url, b"", headers={"Content-Length": str(65 << 20)}, token=TOKEN)
        post(server.url, b"\xff", token=TOKEN)
        post(server.url, TICK, headers={"Origin": "https://shop.example"}, token=TOKEN)
        listed = refusals(world)[::-1]
        assert [(each["reason"], each["summary"]) for each in listed] == [
            ("token", "Its token is not known."),
            ("token", "It sent no bearer token."),
            ("path", "It sent to /…/…/…/v1/logs, where nothing is received."),
            ("protocol", "Its request was a PUT."),
            ("content-type", "Its Content-Type was text/plain."),
            ("content-type", "Its compression was zstd."),
            ("size", "A request had over 64 MiB, 100,000 records or 1,000,000 values."),
            ("malformed", "A request could not be read as OTLP."),
            ("caller", "It is a web page, which may not call the collector."),
        ]
        assert listed[0]["sender"] == "127.0.0.1"
        assert listed[0]["agent"] == "OTel-OTLP-Exporter-Python/1.46.2"
        assert listed[0]["count"] == 3
        assert "server.ingest_tokens" in listed[0]["remedy"]
        logged = capsys.readouterr().err
        assert logged.count("sender_refused") == len(listed)
        for secret in (wrong, TOKEN):
            assert secret not in logged + json.dumps(listed)
        metrics = ask(server.url, "/metrics", token=TOKEN).body.decode()
        assert 'swallowtail_otlp_refusals_total{reason="token"} 4' in metrics


def test_the_wrong_protocol_names_the_right_port(world):
    with served_with_grpc(world) as server:
        answer = post(f"http://127.0.0.1:{server.grpc_port}", bytes(4 << 20))
        assert answer.status == 400
        assert f"port {server.port}" in answer.body.decode()
        failure(server.port, TICK)
        for port in (server.port, server.grpc_port):
            with pytest.raises(OSError, match=r"SSL|reset|EOF"):
                post(f"https://127.0.0.1:{port}", TICK)
        wait_for(lambda: len(refusals(world)) == 4, "the refusals")
        remedies = {(each["listener"], each["summary"]): each["remedy"] for each in refusals(world)}
    assert f"port {server.port}" in remedies["grpc", "It spoke HTTP to the gRPC port."]
    to_http = remedies["http", "It spoke gRPC, or other HTTP/2, to the HTTP port."]
    assert f"port {server.grpc_port}" in to_http
    for listener in ("http", "grpc"):
        assert "http://" in remedies[listener, "It spoke TLS to a port that has none."]


def test_browsers_and_scanners_are_not_listed_and_no_refusal_alerts(world):
    with served_with_grpc(world) as server:
        server.send(record("tick"))
        for path in ("/", "/favicon.ico", "/v1/logs", "/.env", "/api/v1/events"):
            ask(server.url, path)
        for port in (server.port, server.grpc_port):
            for probe in (b"", b"SSH-2.0-scanner\r\n\r\n", b"GET / HTTP/1.0\r\n\r\n"):
                with socket.create_connection(("127.0.0.1", port), 60) as scanner:
                    scanner.sendall(probe)
                    scanner.shutdown(socket.SHUT_WR)
                    scanner.recv(1000)
        assert ask(server.url, "/v1/logs/", b"", {"Content-Type": PROTOBUF}).status == 200
        assert refusals(world) == []

        before = world.status()["problems"]
        post(server.url, TICK, headers={"Host": "collector.example"})
        server.send(record("tick"))
        assert [each["reason"] for each in refusals(world)] == ["caller"]
        assert world.status()["problems"] == before
        assert world.messages() == []


def test_any_number_of_senders_takes_bounded_room_and_ages_out(capsys):
    now = datetime(2030, 1, 1, tzinfo=UTC)
    log = RefusalLog(lambda: now, [TOKEN], Address("0.0.0.0", 4318), None)
    steady = Caller("10.0.0.1", "grpc")
    for number in range(1000):
        log.note(Caller(f"2001:db8::{number}", "http", f"{TOKEN}/1"), Cause.PATH, "/a" * 9999)
        log.note(steady, Cause.WRONG_TOKEN)
    listed = log.recent()
    assert len(listed) == 101
    assert listed[0].count == 1000
    assert listed[-1].sender == OTHERS
    assert sum(each.count for each in listed) == 2000
    assert len(msgspec.json.encode(listed)) < 100_000
    assert TOKEN.encode() not in msgspec.json.encode(listed)
    assert capsys.readouterr().err.count("sender_refused") == 20

    now += timedelta(hours=23)
    log.note(steady, Cause.WRONG_TOKEN)
    assert "count=1001" in capsys.readouterr().err
    now += timedelta(hours=1)
    assert [each.sender for each in log.recent()] == ["10.0.0.1"]
    now += timedelta(days=1)
    assert log.recent() == []
