"""The kinds of telemetry that OTLP carries. Each is declared here once, for HTTP and for gRPC."""

from collections.abc import Callable
from typing import NamedTuple

from swallowtail.otlp.logs import LOGS_PATH
from swallowtail.sources.otlp import requests
from swallowtail.sources.otlp.requests import ExportRequest
from swallowtail.sources.otlp.spans.awaited import AwaitedSpans
from swallowtail.sources.otlp.spans.reading import read_spans

# It takes the unpacked body, its media type, the host for records that name none, and the spans
# that are awaited. It runs on a worker thread, and may raise `MalformedError` or `TooLargeError`.
Decoder = Callable[[bytes, str, str, AwaitedSpans], ExportRequest]


class OtlpSignal(NamedTuple):
    """Where one kind of telemetry is sent, and how it is read and answered."""

    name: str
    path: str
    grpc_method: str
    decode: Decoder
    rejected_key: str  # in a JSON answer, it counts what could not be used


LOGS = OtlpSignal(
    name="logs",
    path=LOGS_PATH,
    grpc_method="/opentelemetry.proto.collector.logs.v1.LogsService/Export",
    decode=lambda body, media_type, peer, _: requests.read_logs(body, media_type, peer),
    rejected_key="rejectedLogRecords",
)
TRACES = OtlpSignal(
    name="traces",
    path="/v1/traces",
    grpc_method="/opentelemetry.proto.collector.trace.v1.TraceService/Export",
    decode=read_spans,
    rejected_key="rejectedSpans",
)
# These are answered as if stored. A stock SDK sends them unasked, and logs any other answer.
METRICS = OtlpSignal(
    name="metrics",
    path="/v1/metrics",
    grpc_method="/opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
    decode=lambda body, media_type, *_: requests.read_metrics(body, media_type),
    rejected_key="rejectedDataPoints",
)
SIGNALS = (LOGS, TRACES, METRICS)
