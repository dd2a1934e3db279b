"""Events a second over OTLP, each acknowledged after its commit: `python -m tests.bench.otlp`.

A real collector runs in a process of its own. The requests are encoded beforehand, so the senders
cost the machine little. Every record is an event under one of 40 tags. The rate is measured twice:
for errors that recur but for a number, and for errors that each have their own text and traceback.
"""

import argparse
import gzip
import http.client
import os
import random
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from tests.bench import failures
from tests.bench.measure import peak_mb, report
from tests.support.grpc_calls import LOGS, channel, grpc
from tests.support.otlp import JSON, PROTOBUF, encode, request
from tests.support.processes import ANY_PORT, Running

TAGS = [f"step_{number}_failed" for number in range(40)]


def build(first, count, options, *, unique):
    rng = random.Random(first)
    message = ExportLogsServiceRequest.FromString(encode(request(host=f"web-{first % 7}")))
    records = message.resource_logs[0].scope_logs[0].log_records
    for number in range(first, first + count):
        record = records.add(time_unix_nano=time.time_ns(), severity_number=13)
        record.body.string_value = TAGS[number % len(TAGS)]
        texts = {"exception.type": "TimeoutError", "exception.message": f"no answer for {number}"}
        if unique:
            error_type, error = failures.varied_error(rng)
            texts = {
                "exception.type": error_type,
                "exception.message": error,
                "exception.stacktrace": failures.traceback(rng, error_type, error),
            }
        texts |= {"log.record.uid": f"{number:032x}"} if options.uids else {}
        for key, text in texts.items():
            record.attributes.add(key=key).value.string_value = text
        record.attributes.add(key="order").value.int_value = number
    if options.json:
        body = MessageToJson(message, indent=None, use_integers_for_enums=True).encode()
    else:
        body = message.SerializeToString()
    # grpcio compresses for itself, as it sends.
    return gzip.compress(body, 1) if options.gzip and not options.grpc else body


def send(url, bodies, options):
    """The seconds that each request took."""
    connection, waits = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60), []
    headers = {"Content-Type": JSON if options.json else PROTOBUF}
    headers |= {"Content-Encoding": "gzip"} if options.gzip else {}
    for body in bodies:
        started, status = time.perf_counter(), 503
        while status == 503:
            connection.request("POST", "/v1/logs", body, headers)
            reply = connection.getresponse()
            status, said = reply.status, reply.read()
            time.sleep(int(reply.headers.get("Retry-After", 0)))
        assert status == 200, said
        waits.append(time.perf_counter() - started)
    connection.close()
    return waits


def send_by_grpc(address, bodies, options):
    """The seconds that each call took."""
    compression = grpc.Compression.Gzip if options.gzip else None
    waits = []
    with channel(address.rpartition(":")[2]) as connection:
        export = connection.unary_unary(LOGS)
        for body in bodies:
            started = time.perf_counter()
            while not _is_taken(export, body, compression):
                time.sleep(1)
            waits.append(time.perf_counter() - started)
    return waits


def _is_taken(export, body, compression):
    try:
        export(body, timeout=60, compression=compression)
    except grpc.RpcError as error:  # domain: info - it is sent again, or raised
        if error.code() != grpc.StatusCode.UNAVAILABLE:
            raise
        return False
    return True


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def measure(folder, options, *, unique):
    """Return the events a second."""
    (folder / "swallowtail.toml").write_text(ANY_PORT)
    entries = (f'[tags.{tag}]\ndomain = "degrade-silently"\n' for tag in TAGS)
    (folder / "tags.toml").write_text("".join(entries))
    size, senders = options.batch, options.senders
    firsts = range(0, options.events + size, size)
    warm_up, *bodies = (build(first, size, options, unique=unique) for first in firsts)
    with Running(folder, "--no-dashboard") as collector, ThreadPoolExecutor(senders) as pool:
        sender, address = send, collector.url
        if options.grpc:
            sender, address = send_by_grpc, collector.get("status")["collector"]["otlp"]["grpc"]
        sender(address, [warm_up], options)
        has_proc = Path("/proc").exists()
        cpu = -cpu_seconds(collector.process.pid) if has_proc else 0
        started = time.perf_counter()
        shares = [pool.submit(sender, address, bodies[n::senders], options) for n in range(senders)]
        waits = sorted(wait for share in shares for wait in share.result())
        seconds = time.perf_counter() - started
        cpu += cpu_seconds(collector.process.pid) if has_proc else 0
        stored = collector.get("status")["store"]["events"] - size
        peak = peak_mb(collector.process.pid) if has_proc else 0
    assert stored == len(bodies) * size, stored
    p95 = waits[len(waits) * 95 // 100]
    print(
        f"{stored:,} events in {seconds:.1f} s: {stored / seconds:,.0f} a second. "
        f"A request took {statistics.median(waits):.2f} s (p95 {p95:.2f} s). "
        f"CPU {cpu / stored * 1e6:.1f} µs an event. Peak memory {peak:.0f} MB."
    )
    return stored / seconds


def arguments(description, events):
    parser = argparse.ArgumentParser(description=description.partition("\n")[0])
    parser.add_argument("--events", type=int, default=events)
    parser.add_argument("--batch", type=int, default=512, help="records in a request")
    parser.add_argument("--senders", type=int, default=16, help="connections")
    parser.add_argument("--gzip", action="store_true")
    parser.add_argument("--uids", action="store_true", help="give each record a log.record.uid")
    return parser


def main():
    parser = arguments(__doc__, events=400_000)
    encodings = parser.add_mutually_exclusive_group()
    encodings.add_argument("--json", action="store_true")
    encodings.add_argument("--grpc", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        recurring = measure(Path(folder), options, unique=False)
    with tempfile.TemporaryDirectory() as folder:
        share = measure(Path(folder), options, unique=True) / recurring
    measured = f"{share:.2f} of the rate of recurring errors"
    report("OTLP, every traceback different", measured, "0.5", share >= 0.5)


if __name__ == "__main__":
    main()
