"""Joins a running collector to its peer."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from starlette.routing import Route

from swallowtail.api import Backend
from swallowtail.common.logs import log
from swallowtail.pair.actions import ActionCourier
from swallowtail.pair.link import PeerLink
from swallowtail.pair.member import PairMember, PulseAnswer, PulseQuestion
from swallowtail.runtime.collector import Collector

_PULSE = "pulse"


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
    member = PairMember(settings, collector.config, collector.clock, collector.wake)
    collector.join(member)
    link.serve(_PULSE, PulseQuestion, member.answer)
    link.repeat(_PULSE, lambda: member.exchange(partial(link.call, _PULSE, answer=PulseAnswer)))
    courier = ActionCourier(link, backend, collector.wake)
    collector.pass_on_actions = courier.pass_on
    member.also_awaited = courier.is_overdue
    link.start()
    try:
        yield [link.route]
    finally:
        link.stop()
