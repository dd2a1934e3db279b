"""Real traces from the stock SDK, as OTLP's JSON, which a test may then deal out in any order."""

import base64
import copy
import json
import traceback
from contextlib import suppress
from datetime import timedelta
from itertools import count

from google.protobuf.json_format import MessageToDict, ParseDict
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, get_current_span

from tests.support.otlp import JSON, PROTOBUF, ask, pairs, record
from tests.support.world import START

RESOURCE = {"host.name": "web-1", "service.name": "shop", "deployment.environment.name": "prod"}
_IDS = ("traceId", "spanId", "parentSpanId")
_TICK = 1_000_000  # nanoseconds between any two things that happen
_traces = count(1)


class Traced:
    """One run of a program under the SDK. Its times are evenly spaced, from `START` on."""

    def __init__(self, program, *arguments):
        self.logs = []
        self.printed = ""  # the same records, as a log file would have them
        exporter = InMemorySpanExporter()
        provider = TracerProvider(shutdown_on_exit=False, span_limits=SpanLimits(max_events=1000))
        provider.add_span_processor(SimpleSpanProcessor(exporter))
        self.span = provider.get_tracer("shop").start_as_current_span
        self._began = int(START.timestamp()) * 10**9
        with suppress(Exception):
            program(self, *arguments)
        sent = MessageToDict(encode_spans(exporter.get_finished_spans()))
        self.spans = sent["resourceSpans"][0]["scopeSpans"][0]["spans"]
        _convert_ids(self.spans, lambda id: base64.b64decode(id).hex())
        self.trace_id = self.spans[0]["traceId"]
        self._space_evenly()

    def request(self, status=200, **attributes):
        about = {"http.request.method": "POST", "http.route": "/cart/{id}", "url.path": "/cart/7"}
        about |= {"http.response.status_code": status} | attributes
        return self.span("POST /cart/{id}", kind=SpanKind.SERVER, attributes=about)

    def log(self, message, error):
        """Log an exception, in the current span and with the trace that it has so far."""
        span = get_current_span()
        span.add_event("logged")  # which gives the record its place in time
        context = span.get_span_context()
        trace = "".join(traceback.format_exception(error))
        about = {"type": type(error).__name__, "message": str(error), "stacktrace": trace}
        self.printed += f"{START + timedelta(seconds=0.5):%F %T,500} ERROR {message}\n{trace}"
        self.logs.append(
            record(
                message,
                {f"exception.{key}": text for key, text in about.items()},
                severityNumber=17,
                timeUnixNano=str(span.events[-1].timestamp),
                traceId=f"{context.trace_id:032x}",
                spanId=f"{context.span_id:016x}",
            )
        )

    def _space_evenly(self):
        events = [event for span in self.spans for event in span.get("events", ())]
        stamped = [*self.spans, *events, *self.logs]
        stamps = [(each, key) for each in stamped for key in each if key.endswith("UnixNano")]
        times = sorted({int(each[key]) for each, key in stamps})
        order = {time: place for place, time in enumerate(times)}
        for each, key in stamps:
            each[key] = str(self._began + order[int(each[key])] * _TICK)


def _convert_ids(spans, convert):
    for span in spans:
        for key in span.keys() & _IDS:
            span[key] = convert(span[key])


def in_new_trace(parts):
    """Return copies of spans and log records, as another request would have given them."""
    number = next(_traces)
    parts = copy.deepcopy(list(parts))
    _convert_ids(parts, lambda id: f"{number:08x}{id[8:]}")
    return parts


def encode(spans, media_type=PROTOBUF, resource=RESOURCE):
    spans = copy.deepcopy(list(spans))
    scope = {"scope": {"name": "shop"}, "spans": spans}
    group = {"resource": {"attributes": pairs(resource)}, "scopeSpans": [scope]}
    if media_type == JSON:
        return json.dumps({"resourceSpans": [group]}).encode()
    _convert_ids(spans, lambda id: base64.b64encode(bytes.fromhex(id)).decode())
    return ParseDict({"resourceSpans": [group]}, ExportTraceServiceRequest()).SerializeToString()


def post_spans(server, body, media_type=PROTOBUF):
    return ask(server.url, "/v1/traces", body, {"Content-Type": media_type})


def send(server, parts, media_type=PROTOBUF):
    """Send the spans among these parts in one request, and the log records in another."""
    spans = [each for each in parts if "body" not in each]
    logs = [each for each in parts if "body" in each]
    if spans:
        answer = post_spans(server, encode(spans, media_type), media_type)
        assert answer.status == 200, answer.body
    if logs:
        server.send(*logs, media_type=media_type, resource=RESOURCE)
