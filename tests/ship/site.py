"""A collector that can lose its store, and shippers that run in the test's own process."""

import json
import shutil
import socket
import threading
from contextlib import ExitStack, closing, contextmanager
from datetime import timedelta

from swallowtail.config.sources import Source
from swallowtail.otlp.client import OtlpClient, logs_url
from swallowtail.ship.loop import ShipperLoop
from swallowtail.ship.options import ShipOptions
from swallowtail.sources.protocol import WantedSources
from tests.support import wait_for
from tests.support.commands import call
from tests.support.otlp import served

TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\nOSError: gone\n'


def line(tag="tick", **fields):
    return json.dumps({"event": tag, **fields}) + "\n"


def ticks(*numbers):
    return "".join(line(n=number) for number in numbers)


class Site:
    """A `World` that listens on one port, through restarts and restores."""

    def __init__(self, world):
        self.world = world
        self.data = world.folder / ".swallowtail"
        world.configure('[receivers.ops]\ntype = "webhook"\nurl = "{url}/ops"')
        self._stack = ExitStack()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}"
        self.start()

    def start(self):
        self.server = self._stack.enter_context(served(self.world, self._port))

    def stop(self):
        self._stack.close()
        self.world.stop()

    @contextmanager
    def down(self):
        self.stop()
        yield
        self.start()

    def back_up(self, name="backup"):
        with self.down():
            call(self.world.folder, "backup", name)

    def restore(self, name="backup", *, elsewhere=False):
        """`elsewhere` is on a new machine, which knows nothing of the old store."""
        with self.down():
            if elsewhere:
                shutil.rmtree(self.data)
            call(self.world.folder, "restore", name)

    def numbers(self):
        return sorted(event["fields"]["n"] for event in self.world.events(tag="tick"))

    def gaps(self):
        with self.server.paused:
            return list(self.world.collector.store.state().gaps)

    def problems(self):
        return " ".join(self.world.status()["problems"])

    def shipping(self, host, *clients, name=None, every=None, once=True, source=None, **limits):
        source = source or Source(paths=(str(host.log),), host="atlas")
        wanted = WantedSources((source,), read_once=frozenset(source.patterns if once else ()))
        options = ShipOptions(
            wanted=wanted,
            host=name or host.name,
            folder=host.state,
            spool_limit=1 << 28,
            expect_every=every and timedelta(seconds=every),
            once=once,
            **limits,
        )
        return ShipperLoop(options, clients)

    def ship(self, host, **options):
        """As `ship --once` does. Return how many events were sent."""
        with closing(OtlpClient(logs_url(self.url), {})) as client:
            sent, problems = self.shipping(host, client, **options).run()
        assert problems == []
        return sent

    @contextmanager
    def shipper(self, host, every=2, **options):
        """As `ship` does, from its first request until it is stopped."""
        with closing(OtlpClient(logs_url(self.url), {})) as client:
            shipping = self.shipping(host, client, every=every, once=False, **options)
            thread = threading.Thread(target=shipping.run)
            thread.start()
            try:
                wait_for(lambda: client.headers, "the first request")
                yield
            finally:
                shipping.stop()
                thread.join()
