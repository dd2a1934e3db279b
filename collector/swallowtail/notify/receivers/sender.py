"""What every type of receiver promises to the outbox."""

from collections.abc import Iterable
from typing import Protocol

from swallowtail.model.notices import Notice
from swallowtail.notify.excerpts import clip


class DeliveryError(Exception):
    """One attempt failed. The text is for the user, and holds no credential, URL path or query."""

    def __init__(
        self,
        text: str,
        *,
        retry_after: float | None = None,
        permanent: bool = False,
        progressed: bool = False,
        unanswered: bool = False,
    ) -> None:
        super().__init__(text)
        self.retry_after = retry_after  # seconds
        self.permanent = permanent  # the notice itself was refused, so a retry cannot help
        self.progressed = progressed  # a part got through, and a retry goes on from there
        self.unanswered = unanswered  # the time ran out, so the notice may have arrived


class Sender(Protocol):
    """Several threads may send at once, each a different notice."""

    spacing: float = 0.0  # the least number of seconds between two sends

    def send(self, notice: Notice) -> str | None:
        """Make one attempt, and return once the service has accepted. Raise only `DeliveryError`.

        Return a sentence for the user if a part of the receiver will never get the notice.
        """


class Progress:
    """The parts of unfinished notices that got through. After a restart they are sent once more."""

    _NOTICES = 1000  # the outbox may give up on a notice without saying so

    def __init__(self) -> None:
        self._done: dict[str, set[str]] = {}

    def of(self, notice: Notice) -> set[str]:
        if notice.id not in self._done and len(self._done) >= self._NOTICES:
            self._done.pop(next(iter(self._done)), None)
        return self._done.setdefault(notice.id, set())

    def forget(self, notice: Notice) -> None:
        self._done.pop(notice.id, None)


def quote_reply(text: str, secrets: Iterable[str]) -> str:
    """A service's own explanation, less any credential that it echoes."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***")
    return clip(" ".join(text.split()), 200)
