"""Joins a running collector to its peer."""

from collections.abc import Iterator
from contextlib import contextmanager

from starlette.routing import Route

from swallowtail.api import Backend
from swallowtail.common.logs import log
from swallowtail.pair.link import PeerLink
from swallowtail.runtime.collector import Collector


@contextmanager
def pairing(collector: Collector, backend: Backend) -> Iterator[list[Route]]:
    """Keep in touch with the peer during the block, and yield the routes that it calls."""
    settings = collector.config.settings.pair
    if settings is None:
        yield []
        return
    link = PeerLink(settings, collector.config)
    if settings.peer.startswith("http:") and not settings.is_peer_on_loopback:
        log.warning(
            "pair_in_clear", advice='The secret travels in clear. Use "https" for the peer.'
        )
    link.start()
    try:
        yield [link.route]
    finally:
        link.stop()
