"""Asks the collector sparingly, and remembers its last answers for when it is gone."""

import threading
import time
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from swallowtail.common.api_client import Answer, ApiClient, Call, UnreachableError
from swallowtail.common.data_folder import DataDir
from swallowtail_dashboard.launch import launch

_MOST_REMEMBERED = 100
_FRESH_FOR = 0.9  # seconds; browsers that show the same page share one answer
_REST_FACTOR = 5  # a slow question waits this many times its own length before it is asked again
_ACTION_TIMEOUT = 15  # seconds


@dataclass
class _Remembered:
    answer: Any
    asked_at: float
    fresh_until: float


class CachedClient:
    """Makes calls for all the open pages. They share its answers, and so must not change them."""

    def __init__(self, folder: DataDir) -> None:
        self._folder = folder
        self._remembered: OrderedDict[str, _Remembered] = OrderedDict()
        self._lock = threading.Lock()
        self._acted_at = float("-inf")

    def ask(self, call: Call[Answer], params: Mapping[str, object], timeout: float = 25) -> Answer:
        """Return a fresh answer, from memory if there is one."""
        key = _key(call.name, params)
        began = time.monotonic()
        known = self._remembered.get(key)
        # An answer that was on its way during an action may be from before it.
        if known is None or began >= known.fresh_until or known.asked_at <= self._acted_at:
            fetched = self.client(timeout).ask(call, **params)
            rest = max(_FRESH_FOR, _REST_FACTOR * (time.monotonic() - began))
            known = _Remembered(fetched, asked_at=began, fresh_until=began + min(rest, 2 * timeout))
            self._remember(key, known)
        answer: Answer = known.answer
        return answer

    def last_answer(self, call: Call[Answer], params: Mapping[str, object]) -> Answer | None:
        """Return the answer in memory, however old it is."""
        known = self._remembered.get(_key(call.name, params))
        return known.answer if known else None

    def act(self, call: Call[Answer], /, **params: object) -> Answer:
        """Make a call that changes something. After it, no answer in memory counts as fresh."""
        try:
            return self.client(_ACTION_TIMEOUT).ask(call, **params)
        finally:
            self._acted_at = time.monotonic()

    def client(self, timeout: float) -> ApiClient:
        """Return a client whose answers are not remembered."""
        # The address is read each time, because it changes when the collector starts afresh.
        endpoint = self._folder.endpoint()
        if endpoint is None:
            raise UnreachableError("No collector is running.")
        return ApiClient(endpoint, timeout)

    def _remember(self, key: str, known: _Remembered) -> None:
        with self._lock:
            self._remembered[key] = known
            self._remembered.move_to_end(key)
            if len(self._remembered) > _MOST_REMEMBERED:
                self._remembered.popitem(last=False)


@cache
def shared_client() -> CachedClient:
    return CachedClient(launch().data_dir)


def _key(name: str, params: Mapping[str, object]) -> str:
    return repr((name, sorted(params.items())))
