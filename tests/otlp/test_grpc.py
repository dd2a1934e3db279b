"""OTLP over gRPC keeps the promises of HTTP, with gRPC's own statuses."""

import asyncio
import socket
from contextlib import AsyncExitStack, ExitStack, closing
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import pytest
import trustme
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse

from swallowtail.api.http.listener import ClientLimits
from swallowtail.common.errors import SwallowtailError
from swallowtail.config.network import Server
from swallowtail.runtime.grpc_port import GrpcPort, holding_grpc_port
from swallowtail.sources.otlp import grpc_connection, intake
from swallowtail.sources.otlp.limits import OtlpLimits
from tests.otlp.test_bad_input import field
from tests.support import wait_for
from tests.support.grpc_calls import (
    LOGS,
    PREFACE,
    Code,
    call_frames,
    channel,
    export,
    failure,
    frame,
    grpc,
    served_with_grpc,
)
from tests.support.otlp import TOKEN, ask, encode, post, record, request, served
from tests.support.processes import ANY_PORT, Running, swallowtail
from tests.support.world import SETTINGS

TICK = request(record("tick"))
WITH_TOKEN = f'{SETTINGS}\n[server]\ningest_tokens = "{TOKEN}"\n'


def refused(world):
    refusals = world.status()["collector"]["otlp"]["refusals"]
    return {each["summary"]: each["count"] for each in refusals}


def test_an_export_is_stored_once_whichever_way_it_comes(world):
    long = request(record("tick " + "again " * 500), host=None)
    with_uid = request(record("tick", {"log.record.uid": "a"}))
    good = field(2, field(5, field(1, b"tick")))
    with served_with_grpc(world) as server:
        port = server.grpc_port
        assert export(port, b"") == b""
        for compression in grpc.Compression:
            assert export(port, long, compression=compression) == b""
        assert [event["host"] for event in world.events()] == [socket.gethostname()] * 3

        export(port, with_uid)
        assert post(server.url, with_uid).status == 200
        assert len(world.events()) == 4

        answer = export(port, field(1, field(2, good + field(2, b"\xff"))))
        partial = ExportLogsServiceResponse.FromString(answer).partial_success
        assert partial.rejected_log_records == 1
        assert partial.error_message
        assert len(world.events()) == 5
        assert refused(world) == {}


def test_the_answer_waits_for_the_commit_or_asks_for_a_retry(world):
    limits = OtlpLimits(queue_bytes=1)
    with served_with_grpc(world, otlp_limits=limits) as server, channel(server.grpc_port) as open:
        with server.paused:
            first = open.unary_unary(LOGS).future(encode(TICK))
            wait_for(lambda: b"otlp_queue 1" in ask(server.url, "/metrics").body, "the queue")
            error = failure(server.grpc_port, TICK)
            assert not first.done()
        assert first.result(60) == b""
        assert len(world.events()) == 1
        assert refused(world) == {}
    assert error.code() == Code.UNAVAILABLE
    trailers = dict(error.trailing_metadata())
    retry = RetryInfo()
    assert Status.FromString(trailers["grpc-status-details-bin"]).details[0].Unpack(retry)
    assert retry.retry_delay.seconds == 1
    assert RetryInfo.FromString(trailers["google.rpc.retryinfo-bin"]) == retry


@pytest.mark.long
def test_bad_messages_get_their_status_and_spare_the_connection(world):
    cases = [
        (Code.INVALID_ARGUMENT, b"\xff\xff\xff", None),
        (Code.INVALID_ARGUMENT, b"\x1f\x8b and no more gzip", None),
        (Code.RESOURCE_EXHAUSTED, field(1, field(2, b"\x12\x00" * 100_001)), None),
        (Code.RESOURCE_EXHAUSTED, bytes(65 << 20), grpc.Compression.Gzip),
        (Code.RESOURCE_EXHAUSTED, bytes(65 << 20), None),
    ]
    with served_with_grpc(world) as server, channel(server.grpc_port) as connection:
        call = connection.unary_unary(LOGS)
        for code, body, compression in cases:
            with pytest.raises(grpc.RpcError) as raised:
                call(body, compression=compression, timeout=60)
            assert raised.value.code() == code
            assert not raised.value.trailing_metadata()  # with RetryInfo it would be sent again
        with pytest.raises(grpc.RpcError) as raised:
            connection.stream_unary(LOGS)(iter([]), timeout=60)
        assert raised.value.code() == Code.INVALID_ARGUMENT
        assert call(encode(TICK), timeout=60) == b""
        for method in ("/grpc.health.v1.Health/Check", "/jaeger.api.Collector/PostSpans"):
            assert failure(server.grpc_port, b"", method).code() == Code.UNIMPLEMENTED
        assert len(world.events()) == 1
        assert refused(world) == {
            "A request could not be read as OTLP.": 2,
            "A request had over 64 MiB, 100,000 records or 1,000,000 values.": 3,
            "It called /jaeger.api.Collector/PostSpans, which is not served.": 1,
        }


def test_what_grpcio_refuses_by_itself_is_listed_too(world):
    zstd = call_frames(1, 4, b"\x28\xb5\x2f\xfd", compression="zstd")
    bare_body = frame(1, 3, b"\x83\x86\x84", flags=4) + frame(0, 3, encode(TICK), flags=1)
    with (
        served_with_grpc(world) as server,
        socket.create_connection(("127.0.0.1", server.grpc_port)) as client,
    ):
        client.sendall(PREFACE + zstd + bare_body)
        wait_for(lambda: len(refused(world)) == 2, "the refusals")
        assert refused(world) == {
            "Its compression was not supported, as zstd and snappy are not.": 1,
            "It spoke HTTP to the gRPC port.": 1,
        }


def test_stalled_clients_are_dropped_and_hold_up_nobody(world):
    limits = ClientLimits(body_seconds=0.2, connections=3)
    with served_with_grpc(world, limits=limits) as server, ExitStack() as stack:
        address = "127.0.0.1", server.grpc_port
        silent = [stack.enter_context(socket.create_connection(address, 60)) for _ in range(3)]
        slow = stack.enter_context(socket.create_connection(address, 60))
        assert silent[0].recv(1) == b""
        slow.sendall(PREFACE + call_frames(1, 1000, b"only this"))
        wait_for(lambda: refused(world), "the deadline")
        assert refused(world) == {"A request did not arrive whole, or not in time.": 1}
        assert export(server.grpc_port, TICK) == b""


def test_a_message_with_no_room_is_turned_back_before_all_of_it_has_arrived(world, monkeypatch):
    monkeypatch.setattr(intake, "_ROOM_FOR_LARGE", 2 << 20)
    taken = []
    monkeypatch.setattr("swallowtail.sources.otlp.grpc_service.GrpcService._take", taken.append)
    with served_with_grpc(world) as server:
        error = failure(server.grpc_port, bytes(48 << 20))
    assert error.code() == Code.UNAVAILABLE
    assert error.details() == "The collector is receiving too much at once."
    assert taken == []


def test_with_no_room_the_oldest_call_of_a_connection_goes_on():
    def reserve_room(holder, size):
        raise SwallowtailError("There is no room.")

    full = SimpleNamespace(reserve_room=reserve_room)
    connection = grpc_connection.GrpcConnection("::1", full, None)

    async def interrupted():
        async with AsyncExitStack() as calls:
            deadlines = [await calls.enter_async_context(asyncio.timeout(None)) for _ in range(3)]
            for deadline in deadlines:
                connection.begin_reading(deadline)
            connection.arrived(PREFACE)
            return [deadline.when() is not None for deadline in deadlines]

    assert asyncio.run(interrupted()) == [False, True, True]


@settings(max_examples=50)
@given(st.lists(st.integers(0, 700)))
def test_the_heads_of_messages_are_found_however_the_bytes_are_split(cuts):
    padded = frame(1, 5, b"") + frame(0, 5, b"\2" + b"\0\0\0\0\x09y" + b"\0\0", flags=8)
    more_data = frame(0, 1, b"\0\xff\xff\xff\xff")
    sent = PREFACE + call_frames(1, 7, b"x" * 300) + call_frames(3, 1 << 31) + more_data + padded
    edges = [0, *sorted(cuts), len(sent) + 700]
    heads = grpc_connection.MessageHeads()
    pieces = [sent[start:end] for start, end in pairwise(edges)]
    found = [head for piece in pieces for head in heads.found_in(piece)]
    assert found == [b"\0\0\0\0\7x", b"\0\x80\0\0\0", b"\0\0\0\0\x09y"]


@pytest.mark.parametrize("how", ["require_token", "elsewhere"])
def test_tokens(world, monkeypatch, how):
    world.configure(WITH_TOKEN + "require_token = true\n" * (how == "require_token"))
    if how == "elsewhere":  # the socket stays on loopback, and says that it is on every address
        real = GrpcPort.address.fget
        everywhere = property(lambda port: real(port)._replace(host="0.0.0.0"))
        monkeypatch.setattr(GrpcPort, "address", everywhere)
    with served_with_grpc(world) as server:
        for token in (None, "a-wrong-token"):
            assert failure(server.grpc_port, TICK, token=token).code() == Code.UNAUTHENTICATED
        assert world.events() == []
        assert export(server.grpc_port, TICK, token=TOKEN) == b""
        assert refused(world) == {"It sent no bearer token.": 1, "Its token is not known.": 1}


def certify(world):
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    issued.private_key_and_cert_chain_pem.write_to_path(world.folder / "cert.pem")
    return authority.cert_pem.bytes()


def test_tls_with_a_renewal_and_the_senders_that_get_it_wrong(world):
    world.configure(f'{SETTINGS}\n[server]\ntls_cert = "cert.pem"\n')
    first = certify(world)
    with served_with_grpc(world) as server:
        port = server.grpc_port
        assert export(port, TICK, authority=first) == b""
        renewed = certify(world)
        assert export(port, TICK, authority=renewed) == b""
        failure(port, TICK, authority=first)
        failure(port, TICK)
        failure(server.port, TICK, authority=renewed)
        with pytest.raises(ConnectionError):
            post(server.url.replace("https", "http"), TICK)

        def causes():
            refusals = world.status()["collector"]["otlp"]["refusals"]
            return {(each["listener"], each["summary"].partition(",")[0]) for each in refusals}

        wait_for(lambda: len(causes()) >= 4, "the refusals")
        assert causes() == {
            ("grpc", "It broke off the TLS handshake"),
            ("grpc", "It spoke plain text to a port that has TLS."),
            ("http", "It spoke gRPC"),
            ("http", "It spoke plain text to a port that has TLS."),
        }
        assert len(world.events()) == 2


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_the_default_is_loopback_and_is_shared_with_nobody(world):
    port = free_port()
    public = Server.model_validate({"listen": "0.0.0.0:4318"})
    with holding_grpc_port(public, port) as held:
        assert held.address == ("127.0.0.1", port)
        assert f'"0.0.0.0:{port}"' in held.warning
        with holding_grpc_port(public, port) as second, served(world, grpc=second):
            status = world.status()
        with holding_grpc_port(Server.model_validate({"listen": "127.0.0.1:0"}), port) as any_port:
            assert any_port.address.port != port
        with pytest.raises(OSError, match="in use"):
            socket.create_server(held.address, reuse_port=True)  # as grpcio would
        chosen = Server.model_validate({"grpc_listen": f"127.0.0.1:{port}"})
        with pytest.raises(SwallowtailError, match="grpc_listen"), holding_grpc_port(chosen):
            pass
    otlp = status["collector"]["otlp"]
    assert otlp["grpc"] is None
    assert f"cannot listen on 127.0.0.1:{port}" in otlp["warning"]
    assert not any("gRPC" in problem for problem in status["problems"])
    with holding_grpc_port(Server.model_validate({"grpc_listen": "off"}), port) as off:
        assert off == GrpcPort()


def test_localhost_may_be_ipv6(world):
    port = free_port()
    try:
        other = socket.create_server(("::1", port), family=socket.AF_INET6)
    except OSError:  # domain: info - the test is skipped
        pytest.skip("this machine has no IPv6")
    with closing(other), holding_grpc_port(Server(), port) as held:
        assert f"[::1]:{port}" in held.warning
    with holding_grpc_port(Server(), port) as held, served(world, grpc=held):
        assert export(port, TICK, host="[::1]") == b""


@pytest.mark.long
def test_a_real_collector_reports_refusals_writes_only_its_own_lines_and_stops(tmp_path):
    (tmp_path / "swallowtail.toml").write_text(ANY_PORT)
    with Running(tmp_path, "--no-dashboard") as collector:
        maps = Path(f"/proc/{collector.process.pid}/maps")
        if maps.exists():  # grpcio is loaded only for the first sender
            assert "cygrpc" not in maps.read_text()
        address = collector.get("status")["collector"]["otlp"]["grpc"]
        port = int(address.partition(":")[2])
        failure(port, bytes(65 << 20))
        with socket.create_connection(("127.0.0.1", port), 60) as garbled:
            garbled.sendall(PREFACE + frame(1, 2, b"\xff" * 50, flags=4))
            while garbled.recv(1000):
                pass
        text = swallowtail(tmp_path, "status").stdout
        assert f"gRPC on {address}" in text
        assert "refused\t127.0.0.1" in text
        assert "smaller batches" in text
        with channel(port) as still_open:
            assert still_open.unary_unary(LOGS)(encode(TICK), timeout=60) == b""
            assert collector.stop() == 0
    assert "sender_refused" in collector.stderr
    assert [line for line in collector.stderr.splitlines() if "[swallowtail]" not in line] == []
