"""Real servers on loopback, for tests of whatever sends."""

import json
import threading
from collections import deque
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import wait_for


@dataclass
class Request:
    method: str
    path: str  # with the query
    headers: Message  # looked up in any case
    body: bytes
    status: int | None = None  # of the answer, once that is decided

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    status: int = 200
    headers: dict = field(default_factory=dict)
    body: object = b""  # bytes, text, or anything else as JSON

    @property
    def content(self):
        if isinstance(self.body, bytes):
            return self.body
        return (self.body if isinstance(self.body, str) else json.dumps(self.body)).encode()


class Inbox:
    """An HTTP server that records every request, and answers 200 unless told otherwise.

    with Inbox() as inbox:
        inbox.reply(429, {"Retry-After": "30"})  # the next request only; see `times`
        inbox.default = Reply(500)               # every request with no scripted reply
        inbox.hang()                             # record, but do not answer until release()
    """

    def __init__(self, tls=None):
        self.requests = []
        self.default = Reply()
        self.hung_up = threading.Event()  # a client left before its answer was complete
        self._script = deque()
        self._trickling = False
        self._released = threading.Event()
        self._released.set()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.inbox = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.release()
        self._server.shutdown()
        self._server.server_close()

    @property
    def accepted(self):
        """The requests that were answered with a success."""
        return [request for request in self.requests if 200 <= (request.status or 0) < 300]

    def reply(self, status=200, headers=None, body=b"", times=1):
        self._script.extend([Reply(status, headers or {}, body)] * times)

    def hang(self):
        self._released.clear()

    def trickle(self):
        """Like `hang`, but a header that never ends keeps arriving, a byte at a time."""
        self._trickling = True
        self.hang()

    def release(self):
        self._released.set()

    def wait(self, count=1):
        """The requests, once there are at least `count`."""
        wait_for(lambda: len(self.requests) >= count, f"request {count}")
        return self.requests

    def answer(self, request):
        """For a subclass that plays a service."""
        return self.default

    def _serve(self, request, out):
        self.requests.append(request)
        if self._trickling and not self._released.is_set():
            out.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            while not self._released.wait(0.01):
                out.write(b".")
            return
        self._released.wait()
        reply = self._script.popleft() if self._script else self.answer(request)
        request.status = reply.status
        headers = {"Content-Length": len(reply.content), "Connection": "close", **reply.headers}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        out.write(f"HTTP/1.1 {reply.status} -\r\n{head}\r\n".encode() + reply.content)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        inbox = self.server.inbox
        try:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            inbox._serve(Request(self.command, self.path, self.headers, body), self.wfile)
        except OSError:  # domain: info - the client gave up, which a test may wait for
            inbox.hung_up.set()

    do_GET = do_HEAD = do_PUT = do_POST
