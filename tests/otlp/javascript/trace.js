// An application that records an exception on a span, and exports it by gRPC.
const { SpanStatusCode } = require("@opentelemetry/api");
const { OTLPTraceExporter } = require("@opentelemetry/exporter-trace-otlp-grpc");
const { detectResources, envDetector } = require("@opentelemetry/resources");
const { BasicTracerProvider, BatchSpanProcessor } = require("@opentelemetry/sdk-trace-base");

const provider = new BasicTracerProvider({
  resource: detectResources({ detectors: [envDetector] }),
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
});
const span = provider.getTracer("shop").startSpan("checkout");
span.recordException(new RangeError("the ledger is read-only"));
span.setStatus({ code: SpanStatusCode.ERROR });
span.end();
console.log(span.spanContext().traceId);
provider.shutdown();
