"""Carries people's actions over the link."""

import threading
import time
from collections.abc import Callable

from swallowtail.api import Backend
from swallowtail.model.peer_actions import Exchange
from swallowtail.pair.link import PeerLink
from swallowtail.sharing.exchange import ActionExchange

_NAME = "actions"
_PATIENCE = 1  # seconds for which a person's call waits for the peer


class ActionCourier:
    """Exchanges actions with the peer at every interval, and at once when a person has acted."""

    def __init__(self, link: PeerLink, backend: Backend, wake: Callable[[], None]) -> None:
        self._link = link
        self._wake = wake
        self._exchange = ActionExchange(backend.store, backend.current_config, backend.clock)
        self._progress = threading.Condition()
        self._begun = self._finished = 0  # conversations
        self._is_in_touch = False
        self._finished_at: float | None = None
        link.serve(_NAME, Exchange, self._answer)
        link.repeat(_NAME, self._converse)

    def pass_on(self) -> None:
        """Send what is owed now. If the peer has been answering, wait a moment until it has that.

        An action that a person has seen succeed then outlives this collector.
        """
        with self._progress:
            wanted = self._begun + 1
            self._link.hurry(_NAME)
            self._progress.wait_for(
                lambda: self._finished >= wanted or not self._is_in_touch, _PATIENCE
            )

    def is_overdue(self) -> bool:
        """Return whether the peer may hold a silence that is yet to come, as after a start."""
        if self._finished_at is None:
            return True
        return self._is_in_touch and time.monotonic() - self._finished_at > self._link.timeout

    def _answer(self, question: Exchange) -> Exchange:
        answer = self._exchange.answer(question)
        if answer.received:
            self._wake()
        return answer

    def _ask(self, question: Exchange) -> Exchange:
        if question.received:
            self._wake()
        return self._link.call(_NAME, question, Exchange)

    def _converse(self) -> None:
        with self._progress:
            self._begun += 1
        was_overdue = self.is_overdue()
        is_in_touch = False
        try:
            self._exchange.converse(self._ask)
            is_in_touch = True
        finally:
            with self._progress:
                self._finished += 1
                self._is_in_touch = is_in_touch
                self._finished_at = time.monotonic()
                self._progress.notify_all()
            if was_overdue:
                self._wake()
