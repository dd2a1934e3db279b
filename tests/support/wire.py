"""A network that a test can break."""

import socket
import threading
from contextlib import suppress


class Wire:
    """A TCP relay to a port on loopback, which can be cut, or can lose bytes or answers."""

    def __init__(self):
        self.target = None  # a port; None is a cut
        self.deaf = False  # answers to a shipper's posts are lost
        self.swallows = False  # all bytes are lost, and connections stay open
        self.lost = 0  # answers
        self._listening = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listening.getsockname()[1]}"
        self._open = []
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self.target = None
        while self._open:
            _hang_up(self._open.pop())

    def close(self):
        _hang_up(self._listening)
        self.cut()

    def _accept(self):
        with suppress(OSError):  # domain: info - the relay has been closed
            while True:
                near = self._listening.accept()[0]
                try:
                    far = (
                        socket.create_connection(("127.0.0.1", self.target))
                        if self.target
                        else None
                    )
                except OSError:  # domain: info - the collector is down
                    far = None
                if far is None:
                    _hang_up(near)
                    continue
                self._open += [near, far]
                for ends in ((near, far, False), (far, near, True)):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, sink, is_answer):
        with suppress(OSError):  # domain: info - either end may be killed
            while data := source.recv(1 << 16):
                if is_answer and self.deaf and b"swallowtail-briefing" in data.lower():
                    self.lost += 1
                    break
                if self.target is None:
                    break  # it was accepted just as the wire was cut
                if not self.swallows:
                    sink.sendall(data)
        _hang_up(source)
        _hang_up(sink)


def _hang_up(connection):
    with connection, suppress(OSError):  # domain: info - it is closed already
        connection.shutdown(socket.SHUT_RDWR)
