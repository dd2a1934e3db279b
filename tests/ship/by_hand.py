"""A shipper whose steps a test takes itself, so that a fault can come between any two."""

from contextlib import suppress
from datetime import timedelta

from swallowtail.common.clock import system_clock
from swallowtail.config.sources import Source
from swallowtail.otlp.client import OtlpClient, SendError, logs_url
from swallowtail.ship.backlog import open_backlogs
from swallowtail.ship.briefings import Briefings
from swallowtail.ship.loop import pass_on_answers
from swallowtail.ship.options import ShipOptions
from swallowtail.ship.reader import ShipReader
from swallowtail.ship.sender import ShipSender
from swallowtail.ship.spool import Spool
from swallowtail.sources.protocol import WantedSources


class Deaf(OtlpClient):
    """Its requests are stored, but it may not hear so."""

    loses_answers = False

    def export(self, body):
        refused = super().export(body)
        if self.loses_answers:
            raise SendError("The answer was lost.")
        return refused


class ByHand:
    def __init__(self, host, *sites, request_events=3, source=None):
        """Requests are small by default, so that a batch takes several."""
        self.host, self.sites = host, sites
        self.options = ShipOptions(
            wanted=WantedSources((source or Source(paths=(f"{host.log}*",)),)),
            host="atlas",
            folder=host.state,
            spool_limit=1 << 28,
            expect_every=timedelta(microseconds=1),
            request_events=request_events,
        )
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self.host.state.mkdir(parents=True, exist_ok=True)
        self.spool = Spool(self.host.state / "spool.sqlite")
        self.clients = {site: Deaf(logs_url(site.url), {}) for site in self.sites}
        backlogs = open_backlogs(self.spool, [each.address for each in self.clients.values()])
        self.briefings = Briefings(backlogs)
        self.senders = {
            site: ShipSender(self.options, backlog, self.clients[site], self.briefings)
            for site, backlog in zip(self.sites, backlogs, strict=True)
        }
        self.reader = ShipReader(self.options, self.spool, lambda: None)

    def kill(self):
        for each in (self.reader, *self.senders.values(), *self.clients.values(), self.spool):
            each.close()

    def restart(self, *sites):
        self.kill()
        self.sites = sites or self.sites
        self.start()

    def wipe(self):
        self.kill()
        self.host.wipe()
        self.start()

    def read(self):
        pass_on_answers(list(self.senders.values()), self.briefings, self.reader)
        self.reader.step(system_clock(), thorough=True)
        if self.reader.has_remote_config:
            for sender in self.senders.values():
                sender.heartbeat = self.reader.heartbeat(system_clock(), None)

    def send(self, site):
        self.senders[site].step(system_clock())

    def lose_an_answer(self, site):
        self.clients[site].loses_answers = True
        with suppress(SendError):  # domain: info - that is the fault
            self.send(site)
        self.clients[site].loses_answers = False

    def overflow(self, site, requests=1000):
        """As a full spool does: drop what only this collector lacks."""
        backlog = self.senders[site].backlog
        for _ in range(requests):
            if backlog.size > min(self.spool.waiting.values()):
                backlog.skip(self.options.request_events)

    def settle(self, *sites):
        """Go on until these collectors, or else all, have everything."""
        sites = sites or self.sites
        calm = 0
        while calm < 3:
            for site in sites:
                self.send(site)
            self.read()
            is_sent = all(self.senders[site].is_up_to_date for site in sites)
            sources = self.reader.sources
            is_read = not (sources.has_more or sources.is_catching_up)
            calm = calm + 1 if is_sent and is_read else 0
