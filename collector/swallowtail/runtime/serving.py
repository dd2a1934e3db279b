"""Puts a collector on the network, and tells commands where it is."""

import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from swallowtail.api import Backend
from swallowtail.api.http.app import create_app
from swallowtail.api.http.listener import DEFAULT_LIMITS, ClientLimits, Listener, address_of
from swallowtail.api.http.tls import Certificate
from swallowtail.common.data_folder import CollectorEndpoint
from swallowtail.common.logs import log
from swallowtail.common.request_guards import require_token
from swallowtail.model.outputs import OtlpOut, SpanCounts
from swallowtail.runtime.collector import Collector
from swallowtail.runtime.grpc_port import NO_GRPC, GrpcPort
from swallowtail.sources.otlp.limits import DEFAULT_OTLP_LIMITS, OtlpLimits
from swallowtail.sources.otlp.refusals import RefusalLog


@contextmanager
def serving(
    collector: Collector,
    listening: socket.socket | None = None,
    limits: ClientLimits = DEFAULT_LIMITS,
    otlp_limits: OtlpLimits = DEFAULT_OTLP_LIMITS,
    grpc: GrpcPort = NO_GRPC,
) -> Iterator[str]:
    """Serve the collector during the block, and yield its address.

    With no socket, only this machine's commands can reach it.
    """
    folder = collector.config.data_dir
    backend = Backend(collector.store, lambda: collector.config, collector.clock, collector)
    token = folder.token()
    with ExitStack() as stack:
        public_url = local_url = None
        if listening:
            public_url = _serve_senders(
                collector, backend, listening, grpc, limits, otlp_limits, stack
            )
            if public_url.startswith("http:") and address_of(listening).is_loopback:
                local_url = public_url
        if local_url is None:  # commands and the dashboard speak plain HTTP, on loopback
            private = socket.create_server(("127.0.0.1", 0))
            local_url = address_of(private).url()
            stack.callback(Listener(create_app(backend, token, loopback=True), private).stop)
        endpoint = CollectorEndpoint(
            url=local_url, token=token, pid=os.getpid(), resident=collector.resident
        )
        folder.publish(endpoint)
        stack.callback(folder.withdraw)
        yield public_url or local_url


def _serve_senders(
    collector: Collector,
    backend: Backend,
    listening: socket.socket,
    grpc: GrpcPort,
    limits: ClientLimits,
    otlp_limits: OtlpLimits,
    stack: ExitStack,
) -> str:
    """Serve the API, OTLP and the metrics, and start forwarding. Return the address."""
    # These load protobuf and the metrics' libraries, which an `ingest` that serves does without.
    from swallowtail.api.http.grpc_relay import GrpcRelay
    from swallowtail.api.http.refusal_watch import watching_refusals
    from swallowtail.runtime.forwarding import forwarding
    from swallowtail.runtime.metrics import Metrics
    from swallowtail.runtime.metrics_export import PROMETHEUS, exporting, for_prometheus
    from swallowtail.runtime.pairing import pairing
    from swallowtail.sources.otlp.intake import Intake
    from swallowtail.sources.otlp.routes import OtlpRoutes
    from swallowtail.sources.otlp.source import OtlpSource

    settings = collector.config.settings.server
    address = address_of(listening)
    token = collector.config.data_dir.token()
    certificate = _certificate(collector)
    # The listener's address decides, and not the peer's, which is loopback behind a proxy too.
    is_open = address.is_loopback and not settings.require_token
    grpc_address = grpc.address
    is_grpc_public = grpc_address is not None and not grpc_address.is_loopback
    tokens = [token, *(each.get_secret_value() for each in settings.ingest_tokens)]

    def guard(request: Request) -> None:
        if not is_open:
            require_token(request, tokens)

    def grpc_guard(request: Request) -> None:
        if not is_open or is_grpc_public:
            require_token(request, tokens)

    def scrape(request: Request) -> Response:
        guard(request)
        return Response(for_prometheus(metrics), media_type=PROMETHEUS)

    otlp_source = OtlpSource(
        collector.store,
        collector.clock(),
        wake=collector.wake,
        is_stalled=lambda: bool(collector.alarm.cause),
        note_fault=collector.note_fault,
        limits=otlp_limits,
    )
    collector.reader.add_remote(otlp_source)
    intake = Intake(otlp_source)
    otlp_routes = OtlpRoutes(otlp_source, intake, lambda: collector.reading_config, guard)
    refusals = RefusalLog(collector.clock, tokens, address, grpc_address)
    metrics = Metrics(collector, otlp_source, intake, refusals)
    routes = [*otlp_routes.routes, Route("/metrics", scrape)]
    routes += stack.enter_context(pairing(collector, backend))
    app = create_app(backend, token, loopback=is_open, more=routes)
    stack.enter_context(exporting(collector, metrics))
    relay = GrpcRelay(
        grpc.sockets,
        _certificate(collector, protocols=["h2"]),
        limits,
        intake=intake,
        guard=grpc_guard,
        refusals=refusals,
        note_fault=collector.note_fault,
    )
    listener = Listener(
        watching_refusals(app, refusals),
        listening.dup(),
        certificate,
        limits,
        refusals=refusals,
        beside=relay.serving,
    )
    stack.callback(listener.stop)
    stack.callback(otlp_source.close)
    stack.enter_context(forwarding(collector, otlp_routes.name))
    if (is_grpc_public or not is_open) and not settings.ingest_tokens:
        log.warning("no_ingest_token", advice='Senders need one. Set "server.ingest_tokens".')
    if (is_grpc_public or not address.is_loopback) and not certificate:
        log.warning("no_tls", advice='Tokens and events travel in clear. Set "server.tls_cert".')
    collector.describe_otlp = lambda: OtlpOut(
        http=str(address),
        grpc=str(grpc_address) if grpc_address else None,
        tls=certificate is not None,
        warning=grpc.warning,
        refusals=refusals.recent(),
        spans=SpanCounts(
            received=intake.counts["spans"],
            exceptions=intake.counts["exceptions"],
            expected=intake.counts["expected"],
        ),
        metric_exports=intake.counts["metric_exports"],
    )
    return address.url("https" if certificate else "http")


def _certificate(collector: Collector, protocols: Sequence[str] = ()) -> Certificate | None:
    config = collector.config
    settings = config.settings.server
    if settings.tls_cert is None:
        return None
    key = config.path(settings.tls_key) if settings.tls_key else None
    return Certificate(config.path(settings.tls_cert), key, protocols)
