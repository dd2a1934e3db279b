"""An application that knows only the OpenTelemetry SDK. Its argument is "http" or "grpc"."""

import sys
from importlib import import_module

from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider

exporter = import_module(f"opentelemetry.exporter.otlp.proto.{sys.argv[1]}.log_exporter")
provider = LoggerProvider()
provider.add_log_record_processor(BatchLogRecordProcessor(exporter.OTLPLogExporter()))
with TracerProvider().get_tracer("shop").start_as_current_span("checkout") as span:
    try:
        raise PermissionError("the ledger is read-only")
    except PermissionError as error:  # domain: info - that is what is being tested
        provider.get_logger("shop").emit(event_name="ledger_open_failed", exception=error)
    print(f"{span.get_span_context().trace_id:032x}")
provider.shutdown()
