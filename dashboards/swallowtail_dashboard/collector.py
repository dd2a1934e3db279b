"""Asks the collector, sparingly, and remembers its last answers for when it is gone."""

import threading
import time
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

from swallowtail.client import Client, UnreachableError
from swallowtail.datadir import DataDir

_REMEMBERED = 100
_FRESH_FOR = 0.9  # seconds; browsers that show the same page share one answer
_REST = 5  # a slow question waits this many times its own length before it is asked again


@dataclass(frozen=True)
class _Answer:
    data: Any
    fresh_until: float


class Collector:
    def __init__(self, folder: DataDir) -> None:
        self._folder = folder
        self._answers: OrderedDict[str, _Answer] = OrderedDict()
        self._lock = threading.Lock()

    def ask(self, name: str, params: dict[str, Any], timeout: float = 25) -> Any:
        """The answer is shared, and must not be changed."""
        key, began = _key(name, params), time.monotonic()
        if (known := self._answers.get(key)) and began < known.fresh_until:
            return known.data
        data = self._client(timeout).get(name, **params)
        rest = max(_FRESH_FOR, _REST * (time.monotonic() - began))
        self._keep(key, _Answer(data, began + min(rest, 2 * timeout)))
        return data

    def remembered(self, name: str, params: dict[str, Any]) -> Any:
        known = self._answers.get(_key(name, params))
        return known.data if known else None

    def act(self, name: str, params: dict[str, Any]) -> Any:
        try:
            return self._client(15).post(name, **params)
        finally:
            with self._lock:
                for key, answer in list(self._answers.items()):
                    self._answers[key] = _Answer(answer.data, 0)

    def _client(self, timeout: float) -> Client:
        """The address is read each time, because it changes when the collector starts afresh."""
        if (endpoint := self._folder.endpoint()) is None:
            raise UnreachableError("No collector is running.")
        return Client(endpoint, timeout)

    def _keep(self, key: str, answer: _Answer) -> None:
        with self._lock:
            self._answers[key] = answer
            self._answers.move_to_end(key)
            if len(self._answers) > _REMEMBERED:
                self._answers.popitem(last=False)


def _key(name: str, params: dict[str, Any]) -> str:
    return repr((name, sorted(params.items())))
