"""Puts a collector on the network, and tells commands where it is."""

import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from swallowtail.datadir import Endpoint
from swallowtail.logs import log
from swallowtail.runtime.collector import Collector
from swallowtail.server.app import create_app
from swallowtail.server.guards import require_token
from swallowtail.server.listener import Listener, address_of
from swallowtail.server.tls import Certificate
from swallowtail.service import Service


@contextmanager
def serving(collector: Collector, listening: socket.socket | None = None) -> Iterator[str]:
    """With no socket, only this machine's commands can reach it. Gives its address."""
    folder = collector.config.data_dir
    service = Service(collector.store, lambda: collector.config, collector.clock, collector)
    token = folder.token()
    with ExitStack() as stack:
        url = _serve_senders(collector, service, token, listening, stack) if listening else ""
        if listening and url.startswith("http:") and address_of(listening).is_loopback:
            local = url
        else:  # commands and the dashboard speak plain HTTP, on loopback
            private = socket.create_server(("127.0.0.1", 0))
            local = address_of(private).url()
            stack.callback(Listener(create_app(service, token, loopback=True), private).stop)
        folder.publish(Endpoint(local, token, os.getpid(), collector.resident))
        stack.callback(folder.withdraw)
        yield url or local


def _serve_senders(
    collector: Collector, service: Service, token: str, listening: socket.socket, stack: ExitStack
) -> str:
    from swallowtail.runtime.forwarding import forwarding
    from swallowtail.runtime.intake import OtlpIntake
    from swallowtail.runtime.metrics import Metrics
    from swallowtail.runtime.telemetry import PROMETHEUS, exporting, for_prometheus
    from swallowtail.server.ingress import Ingress

    settings, address = collector.config.settings.server, address_of(listening)
    certificate = _certificate(collector)
    # By the listener and not by the peer, which is also loopback behind a proxy.
    is_open = address.is_loopback and not settings.require_token
    tokens = [token, *(each.get_secret_value() for each in settings.ingest_tokens)]

    def guard(request: Request) -> None:
        if not is_open:
            require_token(request, tokens)

    def scrape(request: Request) -> Response:
        guard(request)
        return Response(for_prometheus(metrics), media_type=PROMETHEUS)

    collector.intake = intake = OtlpIntake(collector)
    ingress = Ingress(intake, lambda: collector.reading_config, guard)
    metrics = Metrics(collector, intake, ingress)
    routes = [*ingress.routes, Route("/metrics", scrape)]
    app = create_app(service, token, loopback=is_open, more=routes)
    stack.enter_context(exporting(collector, metrics))
    stack.callback(Listener(app, listening.dup(), certificate).stop)
    stack.callback(intake.close)
    stack.enter_context(forwarding(collector, ingress.name))
    if not is_open and not settings.ingest_tokens:
        log.warning("no_ingest_token", advice='Senders need one. Set "server.ingest_tokens".')
    if not (address.is_loopback or certificate):
        log.warning("no_tls", advice='Tokens and events travel in clear. Set "server.tls_cert".')
    return address.url("https" if certificate else "http")


def _certificate(collector: Collector) -> Certificate | None:
    config, settings = collector.config, collector.config.settings.server
    if settings.tls_cert is None:
        return None
    key = config.path(settings.tls_key) if settings.tls_key else None
    return Certificate(config.path(settings.tls_cert), key)
