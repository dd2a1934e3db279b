"""Carries questions and answers between the two collectors of a pair, as JSON over HTTP.

Each kind of question has its own route and its own thread, so a slow one delays no other.
"""

import threading
from collections.abc import Callable
from contextlib import aclosing
from http import HTTPStatus
from typing import Any, TypeVar

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from swallowtail.common.errors import ConfigError
from swallowtail.common.event_loop import run_alone
from swallowtail.common.http import HttpClient, HttpReply, peer_of, tls_context
from swallowtail.common.logs import log
from swallowtail.common.network_errors import NoAnswerError
from swallowtail.common.request_guards import HttpRefusal, read_body, require_token
from swallowtail.config import Config
from swallowtail.config.pair import Pair

Question = TypeVar("Question")
Answer = TypeVar("Answer")

_PATH = "/pair/v1/"
_MAX_BODY = 32 << 20


class PeerError(Exception):
    """The peer gave no usable answer. The text says why, and what to check."""


class PeerLink:
    """Answers the peer's questions, and asks it ours."""

    def __init__(self, settings: Pair, config: Config) -> None:
        self._peer = settings.peer
        self._secret = settings.secret.get_secret_value() if settings.secret else None
        if self._secret and self._secret == config.data_dir.token():
            raise ConfigError("pair.secret: is the API's token. Give the pair a secret of its own.")
        ca_file = settings.ca_file and str(config.path(settings.ca_file))
        self._tls = tls_context(settings.peer, ca_file)
        self.interval = settings.interval.total_seconds()  # seconds, like the next
        self.timeout = settings.takeover_after.total_seconds() / 2
        self.route = Route(_PATH + "{name}", self._answer, methods=["POST"])
        self._handlers: dict[str, tuple[type, Callable[[Any], object]]] = {}
        self._threads: list[threading.Thread] = []
        self._hurried: dict[str, threading.Event] = {}
        self._is_stopping = False

    def serve(
        self, name: str, question: type[Question], handler: Callable[[Question], object]
    ) -> None:
        """Answer the peer's questions of this name. The handler runs on a worker thread."""
        self._handlers[name] = (question, handler)

    def call(self, name: str, question: object, answer: type[Answer]) -> Answer:
        """Ask the peer, and return its answer or raise `PeerError`. Unknown fields are ignored."""
        try:
            reply = run_alone(self._post(name, msgspec.json.encode(question)))
        except NoAnswerError as error:
            raise PeerError(str(error)) from None
        if not reply.is_success:
            raise PeerError(self._explain(reply.status))
        try:
            return msgspec.json.decode(reply.body, type=answer)
        except (ValueError, RecursionError) as error:
            raise PeerError(
                f"The answer of {peer_of(self._peer)} cannot be read: {error}."
            ) from None

    def repeat(self, name: str, exchange: Callable[[], None]) -> None:
        """Call `exchange` at every interval, on a thread of its own, between `start` and `stop`."""
        self._hurried[name] = threading.Event()
        thread = threading.Thread(target=self._keep_calling, args=[name, exchange], daemon=True)
        self._threads.append(thread)

    def hurry(self, name: str) -> None:
        """Have this repeated exchange made now, and not at its next interval."""
        self._hurried[name].set()

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._is_stopping = True
        for name in self._hurried:
            self.hurry(name)
        for thread in self._threads:
            if thread.is_alive():
                thread.join(self.timeout + 1)

    def _keep_calling(self, name: str, exchange: Callable[[], None]) -> None:
        hurried = self._hurried[name]
        logged = None
        while not self._is_stopping:
            try:
                exchange()
                logged = None
            except Exception as error:  # domain: degrade-silently - logged, and tried again
                if logged != repr(error):  # domain: info - a repeat has been logged already
                    is_bug = not isinstance(error, PeerError)
                    log.warning("pair_exchange_failed", of=name, error=error, exc_info=is_bug)
                logged = repr(error)
            hurried.wait(self.interval)
            hurried.clear()

    async def _post(self, name: str, body: bytes) -> HttpReply:
        headers = {"content-type": "application/json"}
        if self._secret:
            headers["authorization"] = f"Bearer {self._secret}"
        # A proxy that is set for the receivers must not be what the pair depends on.
        client = HttpClient(tls=self._tls, use_proxy=False, max_reply_bytes=_MAX_BODY)
        async with aclosing(client):
            url = self._peer + _PATH + name
            return await client.request(
                "POST", url, timeout=self.timeout, body=body, headers=headers
            )

    def _explain(self, status: int) -> str:
        peer = peer_of(self._peer)
        if status == HTTPStatus.UNAUTHORIZED:
            return f'{peer} refused the secret. Give both collectors the same "pair.secret".'
        if status == HTTPStatus.NOT_FOUND:
            return f"{peer} does not answer as a peer. Check its [pair] and its release."
        return f'{peer} answered {status}. Check "pair.peer", and the log of that collector.'

    async def _answer(self, request: Request) -> Response:
        # With no secret, both are on loopback. Even then, a token of another kind is no peer's.
        if self._secret or "authorization" in request.headers:
            require_token(request, filter(None, [self._secret]))
        name = request.path_params["name"]
        if name not in self._handlers:
            raise HttpRefusal(404, "This release does not answer that question.")
        shape, handler = self._handlers[name]
        try:
            question: object = msgspec.json.decode(await read_body(request, _MAX_BODY), type=shape)
        except (ValueError, RecursionError) as error:
            raise HttpRefusal(400, f"The question cannot be read: {error}.") from None
        answer = await run_in_threadpool(handler, question)
        return Response(msgspec.json.encode(answer), media_type="application/json")
