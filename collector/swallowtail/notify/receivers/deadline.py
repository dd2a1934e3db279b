"""One deadline over a whole attempt.

A socket's timeout starts afresh with every byte and does not cover the name lookup. So the work
runs on a thread of its own, and at the deadline its connections are cut from outside.
"""

import contextlib
import socket
import ssl
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

from swallowtail.notify.receivers.sender import DeliveryError

T = TypeVar("T")
Watch = Callable[[socket.socket], None]


class Attempt(Generic[T]):
    """Starts `work` at once. It must pass each socket that it opens to the function it is given."""

    def __init__(self, peer: str, work: Callable[[Watch], T]) -> None:
        self._peer = peer
        self._outcome: Future[T] = Future()
        self._lock = threading.Lock()
        self._sockets: list[socket.socket] = []
        self._over = False
        self._thread = threading.Thread(target=self._run, args=[work], name="send", daemon=True)
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return not self._outcome.done()

    def result(self, seconds: float) -> T:
        self._thread.join(max(seconds, 0))
        overdue = self.is_running
        self._hang_up()
        if overdue:
            raise unreachable(self._peer, TimeoutError())
        return self._outcome.result()

    def _run(self, work: Callable[[Watch], T]) -> None:
        try:
            self._outcome.set_result(work(self._watch))
        except Exception as error:  # domain: info - raised again by `result`
            self._outcome.set_exception(error)

    def _watch(self, connection: socket.socket) -> None:
        with self._lock:
            self._sockets.append(connection.dup())  # TLS takes over the original
        if self._over:  # connected too late: sending now could overtake a newer notice
            self._hang_up()

    def _hang_up(self) -> None:
        with self._lock:
            self._over = True
            while self._sockets:
                with self._sockets.pop() as connection, contextlib.suppress(OSError):
                    # domain: info - the other side has hung up already
                    connection.shutdown(socket.SHUT_RDWR)


def unreachable(peer: str, error: BaseException) -> DeliveryError:
    """Explains a network failure without the library's own text, which may quote the request."""
    cause: BaseException | None = error
    while cause is not None:
        if text := _explain(peer, cause):
            return DeliveryError(text, unanswered=isinstance(cause, TimeoutError))
        cause = cause.__cause__ or cause.__context__
    return DeliveryError(
        f"The exchange with {peer} broke off ({type(error).__name__}). Check the address and port."
    )


def _explain(peer: str, error: BaseException) -> str | None:
    match error:
        case TimeoutError():
            return f'{peer} did not answer in time. Check that it is up, or raise "timeout".'
        case ssl.SSLCertVerificationError():
            return (
                f"The certificate of {peer} is not trusted: {error.verify_message.rstrip('.')}. "
                "Check the host's name, or trust its certificate authority."
            )
        case ssl.SSLError():
            return f"TLS with {peer} failed ({error.reason}). Check that this port speaks TLS."
        case OSError(strerror=str(reason)):
            return f"Cannot reach {peer}: {reason}. Check the address, and that it is up."
    return None
