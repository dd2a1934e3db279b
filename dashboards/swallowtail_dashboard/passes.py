"""The signed cookie that a sign-in with the password earns, and the brake on guessing."""

import hmac
import time
from collections import deque
from collections.abc import Callable, Mapping

from itsdangerous import BadData, URLSafeTimedSerializer

from swallowtail_dashboard.launch import Launch

_GUESSES, _WITHIN = 10, 60.0


class Passes:
    def __init__(self, started: Launch) -> None:
        password = started.settings.password
        self._password = password.get_secret_value() if password else ""
        # A new password is a new key, which signs everyone out.
        self._signer = URLSafeTimedSerializer(started.key(f"password {self._password}"))
        self.lifetime = int(started.settings.stay_signed_in.total_seconds())
        # Browsers share cookies between ports, so each collector has its own name.
        self.cookie = f"swallowtail_{started.key('cookie').hex()[:8]}"

    def accepts(self, password: str) -> bool:
        return hmac.compare_digest(password.encode(), self._password.encode())

    def issue(self, name: str) -> str:
        return self._signer.dumps(name)

    def holder(self, cookies: Mapping[str, str]) -> str | None:
        try:
            return str(self._signer.loads(cookies.get(self.cookie, ""), max_age=self.lifetime))
        except BadData:  # domain: info - a missing, forged or expired cookie signs nobody in
            return None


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
