"""Runs coroutines from ordinary threads.

Network calls are asynchronous so that `asyncio.timeout` can put one deadline over all of an
attempt. A socket's own timeout starts afresh with every byte, and does not cover the name lookup.
"""

import asyncio
import threading
from collections.abc import Coroutine
from contextlib import closing
from typing import Any, TypeVar

T = TypeVar("T")


class EventLoop:
    """A loop that runs on the caller's thread, and keeps connections open from call to call.

    `asyncio.Runner` would wait on closing for a name lookup that has outlived its deadline.
    """

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._one_caller = threading.Lock()

    @property
    def is_busy(self) -> bool:
        return self._one_caller.locked()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        with self._one_caller:
            return self._loop.run_until_complete(work)

    def close(self) -> None:
        self.run(self._loop.shutdown_asyncgens())
        self._loop.close()


def run_alone(work: Coroutine[Any, Any, T]) -> T:
    """Run `work` on a loop of its own, so that it can neither delay other work nor be delayed."""
    with closing(EventLoop()) as loop:
        return loop.run(work)
