"""The brake on guessing the password."""

import time
from collections import deque
from collections.abc import Callable

_GUESSES, _WITHIN = 10, 60.0


class Brake:
    """Allows each client ten wrong passwords a minute."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._wrong: deque[tuple[float, str]] = deque(maxlen=10_000)

    def holds(self, client: str) -> bool:
        while self._wrong and self._wrong[0][0] < self._clock() - _WITHIN:
            self._wrong.popleft()
        return sum(each == client for _, each in self._wrong) >= _GUESSES

    def note(self, client: str) -> None:
        self._wrong.append((self._clock(), client))
