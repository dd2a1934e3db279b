"""The `OTEL_EXPORTER_OTLP_*` variables, by which OpenTelemetry's exporters are configured."""

import os
from typing import Literal


def otlp_variable(signal: Literal["LOGS", "METRICS"], name: str) -> str:
    """The signal's own, or else the one for all signals. Empty when neither is set."""
    specific = os.environ.get(f"OTEL_EXPORTER_OTLP_{signal}_{name}")
    return specific or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")
