"""The real SDKs, unmodified, each send a loud event that reaches a webhook."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import program, wait_for
from tests.support.grpc_calls import served_with_grpc

HERE = Path(__file__).parent


@pytest.fixture
def server(world):
    with served_with_grpc(world) as running:
        yield running


def emit(world, server, *command, **more):
    grpc_url = f"http://127.0.0.1:{server.grpc_port}"
    settings = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": grpc_url if command[-1] == "grpc" else server.url,
        "OTEL_RESOURCE_ATTRIBUTES": "host.name=web-9,service.name=shop,service.version=4.2",
        "PATH": os.environ["PATH"],
    }
    done = subprocess.run(command, env=settings | more, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    (event,) = world.events()
    assert event["host"] == "web-9"
    assert event["service"] == "shop"
    assert event["version"] == "4.2"
    assert event["error"] == "the ledger is read-only"
    assert "emit." in event["traceback"]
    (alert,) = wait_for(world.messages, "the page")[0]["alerts"]
    assert alert["rule"] == "loud"
    assert alert["tag"] == "ledger_open_failed"
    return event, done.stdout


@pytest.mark.parametrize("exporter", ["http", "grpc"])
def test_python(world, server, exporter):
    command = [sys.executable, "-P", HERE / "emit.py", exporter]
    event, trace = emit(world, server, *command, OTEL_EXPORTER_OTLP_COMPRESSION="gzip")
    assert event["error_type"] == "PermissionError"
    assert event["fields"]["trace_id"] == trace.strip()


@pytest.fixture
def node():
    path = program("node")
    if not (HERE / "javascript" / "node_modules").exists():
        why = "run `npm install` in tests/otlp/javascript"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(why)
    return path


@pytest.mark.parametrize("exporter", ["http", "proto", "grpc"])
def test_javascript(world, server, node, exporter):
    event, _ = emit(world, server, node, HERE / "javascript" / "emit.js", exporter)
    assert event["error_type"] == "RangeError"
    assert event["fields"] == {"attempt": 3, "otel.scope.name": "shop"}


def test_javascript_spans_over_grpc(world, server, node):
    settings = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{server.grpc_port}"}
    command = [node, HERE / "javascript" / "trace.js"]
    done = subprocess.run(command, env=settings, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    (event,) = world.events()
    assert event["error_type"] == "RangeError"
    assert event["fields"]["trace_id"] == done.stdout.strip()
