// An application that knows only the OpenTelemetry SDK. Its argument names the exporter:
// "http" (JSON), "proto" or "grpc".
const { OTLPLogExporter } = require(`@opentelemetry/exporter-logs-otlp-${process.argv[2]}`);
const { detectResources, envDetector } = require("@opentelemetry/resources");
const { BatchLogRecordProcessor, LoggerProvider } = require("@opentelemetry/sdk-logs");

const provider = new LoggerProvider({
  resource: detectResources({ detectors: [envDetector] }),
  processors: [new BatchLogRecordProcessor({ exporter: new OTLPLogExporter() })],
});
const error = new RangeError("the ledger is read-only");
provider.getLogger("shop").emit({
  eventName: "ledger_open_failed",
  severityNumber: 13,
  attributes: {
    "exception.type": error.name,
    "exception.message": error.message,
    "exception.stacktrace": error.stack,
    attempt: 3,
  },
});
provider.shutdown();
