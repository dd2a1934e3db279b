"""The kinds of telemetry that OTLP carries. Each is declared here once, for HTTP and for gRPC."""

from collections.abc import Callable
from typing import NamedTuple

from swallowtail.otlp.logs import LOGS_PATH
from swallowtail.sources.otlp import requests
from swallowtail.sources.otlp.requests import ExportRequest

# It takes the unpacked body, its media type, and the host for records that name none. It runs on a
# worker thread, and may raise `MalformedError` or `TooLargeError`.
Decoder = Callable[[bytes, str, str], ExportRequest]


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
    decode=requests.read_logs,
    rejected_key="rejectedLogRecords",
)
SIGNALS = (LOGS,)
