"""Each bad request gets the specification's status, and stores nothing."""

import contextlib
import gzip
import json

import pytest
from google.protobuf.message import DecodeError
from google.rpc.status_pb2 import Status
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import (
    ExportLogsServiceRequest,
    ExportLogsServiceResponse,
)

from swallowtail.otlp import from_protobuf
from swallowtail.otlp.logs import MalformedError
from swallowtail.sources.otlp import requests
from swallowtail.sources.otlp.limits import OtlpLimits
from tests.support.otlp import JSON, PROTOBUF, ask, encode, post, record, request, served

GOOD = encode(request(record("tick", {"a": [1, {"b": 2.5}]}, timeUnixNano=10**18), record("x")))
GZIP = {"Content-Encoding": "gzip"}


def field(number, content):
    size, length = len(content), b""
    while size > 127:
        length, size = length + bytes([size & 127 | 128]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


def one(**parts):
    return encode(request(record("tick") | parts), JSON)


def test_statuses(world, server):
    nested = b""
    for _ in range(200):
        nested = field(5, field(1, nested))
    deep = b'{"arrayValue":{"values":[' * 5000 + b"]}}" * 5000
    cases = [
        (400, b"\xff\xff\xff", PROTOBUF, {}),
        (400, GOOD[:-3], PROTOBUF, {}),
        (400, one(), PROTOBUF, {}),
        (400, field(1, field(2, field(2, field(5, nested)))), PROTOBUF, {}),
        (400, GOOD, PROTOBUF, GZIP),
        (400, gzip.compress(GOOD)[:-9], PROTOBUF, GZIP),
        (400, GOOD, JSON, {}),
        (400, b"", JSON, {}),
        (400, b"[]", JSON, {}),
        (400, b'{"resourceLogs": {}}', JSON, {}),
        (400, one(body="bare"), JSON, {}),
        (400, one(body="@").replace(b'"@"', deep), JSON, {}),
        (400, one(timeUnixNano="noon"), JSON, {}),
        (400, one(timeUnixNano=-1), JSON, {}),
        (400, one(severityNumber="loud"), JSON, {}),
        (400, one(traceId="W47/95gDgQPSabYzgT/GDA=="), JSON, {}),
        (400, one(body={"intValue": "9" * 30}), JSON, {}),
        (413, gzip.compress(bytes(65 << 20), 1), PROTOBUF, GZIP),
        (413, field(1, field(2, b"\x12\x00" * 100_001)), PROTOBUF, {}),
        (413, field(1, field(2, field(2, b"\x32\x00" * 1_000_001))), PROTOBUF, {}),
        (413, b'{"resourceLogs":[' + b"{}," * 3_000_000 + b"{}]}", JSON, {}),
        (413, b"", PROTOBUF, {"Content-Length": str(65 << 20)}),
        (415, one(), "text/plain", {}),
        (415, one(), "", {}),
        (415, GOOD, PROTOBUF, {"Content-Encoding": "br"}),
        (200, b"", PROTOBUF, {}),
        (200, b"{}", f"{JSON}; charset=utf-8", {}),
    ]
    for status, body, media_type, headers in cases:
        answer = post(server.url, body, media_type, headers)
        assert answer.status == status, (body[:80], answer.body)
        assert answer.headers["Content-Type"] == (PROTOBUF if media_type == PROTOBUF else JSON)
        if status != 200 and media_type == PROTOBUF:
            assert Status.FromString(answer.body).message
        elif status != 200:
            assert json.loads(answer.body)["message"]
    assert ask(server.url, "/v1/logs").status == 405
    assert ask(server.url, "/v1/spans", b"").status == 404
    assert world.events() == []
    assert post(server.url, GOOD).status == 200
    assert len(world.events()) == 1


@pytest.mark.parametrize("media_type", [PROTOBUF, JSON])
def test_a_byte_that_is_not_utf8_is_repaired_and_counted(world, server, media_type):
    long = "x" * 126  # so that the repair makes a length take one more byte
    records = [
        record("tick caf@"),
        record("tick", {"k@y": [{"deep": f"{long}@"}]}),
        record("tick żółć"),
    ]
    for sent in (request(*records), request(record("tick"), service="b@r")):
        body = encode(sent, media_type).replace(b"caf@", b"caf\xe9").replace(b"k@y", b"k\xe9y")
        body = body.replace(b"x@", b"x\xe9").replace(b"b@r", b"b\xe4r")
        assert post(server.url, body, media_type).status == 200
    first, second, third, fourth = world.events()
    assert first["message"] == "tick caf\ufffd"
    assert second["fields"] == {"k\ufffdy": [{"deep": f"{long}\ufffd"}]}
    assert third["message"] == "tick żółć"
    assert fourth["service"] == "b\ufffdr"
    assert world.ledger("otlp:web-9")["repaired"] == 3


def test_a_malformed_record_costs_no_other(world, server):
    sent = request(record("tick"), record("tick", timeUnixNano="noon"), record("tick"))
    answer = json.loads(post(server.url, sent, JSON).body)
    assert answer["partialSuccess"]["rejectedLogRecords"] == "1"
    good = field(2, field(5, field(1, b"tick")))
    answer = post(server.url, field(1, field(2, good + field(2, b"\xff") + good)))
    assert ExportLogsServiceResponse.FromString(answer.body).partial_success.rejected_log_records
    assert len(world.events()) == 4
    assert world.ledger("otlp:web-9")["rejected"] == 1


def test_reaching_the_cap_on_senders_alerts_until_room_is_made(world):
    with served(world, otlp_limits=OtlpLimits(feeds=3)) as server:
        for number in range(4):
            server.send(record("tick"), host=f"pod-{number}")
        assert "otlp:(others)" in " ".join(world.status()["problems"])
        server.advance(days=8)
        server.send(record("tick"), host="pod-9")
        assert "otlp:(others)" not in " ".join(world.status()["problems"])
        assert world.ledger("otlp:pod-9")["events"] == 1
        assert len(world.events()) == 5


def test_a_bad_record_from_a_shipper_is_a_partial_success(world, server):
    def event(uid, **more):
        return record("tick", {"log.record.uid": uid, "swallowtail.revision": 1, **more})

    sent = request(
        event("a"),
        event("b", **{"swallowtail.weight": 2**40}),
        event("c", **{"swallowtail.fields": "[]"}),
        event("d") | {"severityText": "dire"},
        event("e") | {"timeUnixNano": str(2**64 - 1)},
        record("tick"),
        scope={"name": "swallowtail.events"},
    )
    partial = ExportLogsServiceResponse.FromString(post(server.url, sent).body).partial_success
    assert partial.rejected_log_records == 5
    assert "swallowtail.weight" in partial.error_message
    as_json = json.loads(post(server.url, sent, JSON).body)
    assert as_json["partialSuccess"]["rejectedLogRecords"] == "5"
    assert len(world.events()) == 1


@settings(max_examples=400)
@given(st.lists(st.tuples(st.integers(0, len(GOOD) - 1), st.integers(0, 255)), max_size=3))
def test_damaged_protobuf_is_refused_or_read_as_the_real_parser_reads_it(changes):
    body = bytearray(GOOD)
    for index, byte in changes:
        body[index] = byte
    with contextlib.suppress(MalformedError):  # domain: info - that is one of the right answers
        scopes = from_protobuf.read(bytes(body))
        logs = [log for scope in scopes for log in scope.logs]
        requests.read_logs(bytes(body), PROTOBUF, "peer")
        if any(scope.malformed for scope in scopes) or any(log.is_repaired for log in logs):
            with pytest.raises(DecodeError):
                ExportLogsServiceRequest.FromString(bytes(body))
            return
        assert [log.time for log in logs] == [
            each.time_unix_nano or each.observed_time_unix_nano
            for group in ExportLogsServiceRequest.FromString(bytes(body)).resource_logs
            for scope in group.scope_logs
            for each in scope.log_records
        ]
