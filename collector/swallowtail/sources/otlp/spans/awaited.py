"""Remembers which spans would tell what became of an exception, until they arrive."""

import threading
from collections import OrderedDict
from collections.abc import Iterable

_MOST = 50_000


class AwaitedSpans:
    """The ids of spans that had not ended when one inside them was sent. Any thread may use it.

    An id stays until newer ones crowd it out, since the request that brings it may be sent again.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._ids: OrderedDict[str, None] = OrderedDict()

    def __bool__(self) -> bool:
        return bool(self._ids)

    def add(self, id: str) -> None:
        with self._lock:
            self._ids[id] = None
            if len(self._ids) > _MOST:
                self._ids.popitem(last=False)

    def among(self, ids: Iterable[str]) -> list[str]:
        with self._lock:
            return list(filter(self._ids.__contains__, ids))
