"""Puts a collector's API on the network, and tells commands where it is."""

import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from swallowtail.datadir import Endpoint
from swallowtail.runtime.collector import Collector
from swallowtail.server.app import create_app
from swallowtail.server.listener import Listener, address_of
from swallowtail.service import Service


@contextmanager
def serving(collector: Collector, listening: socket.socket | None = None) -> Iterator[str]:
    """With no socket, only this machine's commands can reach it. Gives its address."""
    folder = collector.config.data_dir
    service = Service(collector.store, lambda: collector.config, collector.clock, collector)
    token = folder.token()
    listening = listening.dup() if listening else socket.create_server(("127.0.0.1", 0))
    address = address_of(listening)
    with ExitStack() as stack:
        app = create_app(service, token, loopback=address.is_loopback)
        stack.callback(Listener(app, listening).stop)
        folder.publish(Endpoint(address.url(), token, os.getpid(), collector.resident))
        stack.callback(folder.withdraw)
        yield address.url()
