"""A loud page under a flood of spans: `python -m tests.bench.spans`.

A real collector runs in a process of its own, and is sent 50,000 spans a second, of which 1% hold
an exception. One request is encoded beforehand, and only its ids and times are changed, so the
senders cost the machine little. A fifth of the exceptions climb to a span of the next request.
"""

import argparse
import http.client
import random
import statistics
import struct
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.bench import failures, responsiveness
from tests.bench.measure import peak_mb, report
from tests.support.grpc_calls import channel
from tests.support.otlp import PROTOBUF
from tests.support.processes import Running

TRACES = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
BATCH = 500
SPANS_IN_TRACE = 10
THIS, LAST, NOW = b"@@this@@", b"@@last@@", b"@@time@@"  # stand-ins, filled in for each request
_NOW = int.from_bytes(NOW, "little")
ATTRIBUTES = {
    "http.request.method": "GET",
    "http.route": "/orders/{id}",
    "url.path": "/orders/48213",
    "url.scheme": "https",
    "server.address": "shop.example.com",
    "client.address": "10.4.17.201",
    "user_agent.original": "Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0",
    "db.query.text": "SELECT id, total FROM orders WHERE customer = $1",
}


def build(seed):
    """Return a request with five exceptions: four that are new, and one of the last request's."""
    rng = random.Random(seed)
    message = ExportTraceServiceRequest()
    group = message.resource_spans.add()
    for key, text in {"service.name": "shop", "host.name": f"web-{seed % 7}"}.items():
        group.resource.attributes.add(key=key).value.string_value = text
    spans = group.scope_spans.add().spans
    for number in range(BATCH):
        trace, place = divmod(number, SPANS_IN_TRACE)
        root = struct.pack(">II", trace + 1, SPANS_IN_TRACE)
        span = spans.add(
            name="GET /orders/{id}", start_time_unix_nano=_NOW, end_time_unix_nano=_NOW
        )
        span.trace_id = THIS + struct.pack(">Q", trace)
        span.span_id = struct.pack(">II", trace + 1, place + 1)
        span.kind = span.SPAN_KIND_SERVER
        if span.span_id != root:
            span.kind, span.parent_span_id = span.SPAN_KIND_INTERNAL, root
        for key, text in ATTRIBUTES.items():
            span.attributes.add(key=key).value.string_value = text
    for number in (10, 20, 30):
        fail(spans[number], rng, THIS)
    fail(spans[0], random.Random(-1), THIS)
    spans[SPANS_IN_TRACE - 1].trace_id = LAST + struct.pack(">Q", 0)
    fail(spans[SPANS_IN_TRACE - 1], random.Random(-1), LAST)
    return message.SerializeToString()


def fail(span, rng, order):
    error = f"no answer for order {order.decode()}"
    trace = failures.traceback(rng, "TimeoutError", error)
    event = span.events.add(name="exception", time_unix_nano=_NOW)
    for key, text in {"type": "TimeoutError", "message": error, "stacktrace": trace}.items():
        event.attributes.add(key=f"exception.{key}").value.string_value = text
    span.status.code = span.status.STATUS_CODE_ERROR


def filled(template, number, began, rate):
    # The times stand still within a second, so that a parent's is not before its child's start.
    now = struct.pack("<Q", began + number * BATCH // rate * 10**9)
    body = template.replace(THIS, b"%08d" % (number + 1)).replace(LAST, b"%08d" % number)
    return body.replace(NOW, now)


def send_by_http(collector, bodies):
    connection = http.client.HTTPConnection(urlsplit(collector.url).netloc, timeout=60)
    for body in bodies:
        connection.request("POST", "/v1/traces", body, {"Content-Type": PROTOBUF})
        reply = connection.getresponse()
        said = reply.read()
        assert reply.status == 200, said
    connection.close()


def send_by_grpc(collector, bodies):
    address = collector.get("status")["collector"]["otlp"]["grpc"]
    with channel(address.rpartition(":")[2]) as connection:
        export = connection.unary_unary(TRACES)
        for body in bodies:
            export(body, timeout=60)


def measure(folder, options, name, send):
    templates = [build(seed) for seed in range(20)]
    numbers, stop = count(), threading.Event()

    def paced(started, began):
        while not stop.is_set():
            number = next(numbers)
            time.sleep(max(started + number * BATCH / options.rate - time.perf_counter(), 0))
            yield filled(templates[number % len(templates)], number, began, options.rate)

    with responsiveness.Stopwatch() as inbox, ThreadPoolExecutor(options.senders) as pool:
        responsiveness.configure(folder, inbox)
        with Running(folder, "--no-dashboard") as collector:
            send(collector, [filled(templates[0], 10**7, time.time_ns(), 10**12)])  # to warm up
            pid = collector.process.pid
            cpu = -responsiveness.cpu_seconds(pid)
            started, began = time.perf_counter(), time.time_ns()
            senders = [
                pool.submit(send, collector, paced(started, began)) for _ in range(options.senders)
            ]
            try:
                ends = started + options.seconds
                waits = responsiveness.probe(folder, inbox, lambda: time.perf_counter() < ends)
            finally:
                stop.set()
            for sender in senders:
                sender.result()
            seconds = time.perf_counter() - started
            cpu += responsiveness.cpu_seconds(pid)
            status, peak = collector.get("status"), peak_mb(pid)
    spans = status["collector"]["otlp"]["spans"]["received"] - BATCH
    # Each request opens four events. The warm-up and the first have no earlier one to add to.
    expected = (spans // BATCH + 1) * 4 + 2 + len(waits)
    assert status["store"]["events"] == expected, (status["store"]["events"], expected)
    rate = spans / seconds
    measured = (
        f"slowest {max(waits):.2f} s of {len(waits)}, median {statistics.median(waits):.2f} s,"
        f" at {rate:,.0f} spans a second; CPU {cpu / spans * 1e6:.1f} µs a span, {peak:.0f} MB"
    )
    is_met = max(waits) < 1 and rate > 0.97 * options.rate
    report(f"Loud line to webhook, under spans over {name}", measured, "1 s", is_met)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rate", type=int, default=50_000, help="spans a second")
    parser.add_argument("--seconds", type=float, default=40, help="at most, for each transport")
    parser.add_argument("--senders", type=int, default=48, help="connections")
    options = parser.parse_args()
    for name, send in (("HTTP", send_by_http), ("gRPC", send_by_grpc)):
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder), options, name, send)


if __name__ == "__main__":
    main()
