"""Judges the peer from the outcomes of asking it. Times are given, in monotonic seconds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from swallowtail.common.http import peer_of
from swallowtail.config.pair import Pair
from swallowtail.model.pair import Pulse

# As shares of `takeover_after`. A request's timeout is a half, and they are an eighth apart.
_CURRENT_FOR = 0.75
_LONGEST_FAILURE = 0.625
_LONGEST_DOUBT = 0.5
_EDIT_SECONDS = 30  # for an edit of the configuration to reach the second collector too


@dataclass(frozen=True, kw_only=True)
class PeerWatch:
    """What asking the peer has shown so far. Each outcome gives a new one."""

    settings: Pair
    run: str  # this collector's own
    started: float
    pulse: Pulse | None = None
    heard: float | None = None  # when the question that brought the pulse was sent
    asked: float | None = None  # the last moment as of which nothing more could be known
    error: str | None = None  # why the last question went unanswered
    differs_since: float | None = None  # the two have had different configurations

    @property
    def _patience(self) -> float:
        return self.settings.takeover_after.total_seconds()

    def answered(self, pulse: Pulse, own: Pulse, sent: float, *, is_whole: bool) -> "PeerWatch":
        differs_since = None
        if _differences(own, pulse):
            differs_since = sent if self.differs_since is None else self.differs_since
        asked = sent if is_whole else self.asked
        return replace(
            self, pulse=pulse, heard=sent, asked=asked, error=None, differs_since=differs_since
        )

    def failed(self, error: str, sent: float, now: float) -> "PeerWatch":
        # A failure that took longer than the timeout is this process's own: it was frozen.
        was_frozen = now - sent > self._patience * _LONGEST_FAILURE
        return replace(self, error=error, asked=sent if was_frozen else now)

    @property
    def longest_doubt(self) -> float:
        """Return how long notices may wait for the peer to be asked, after a start or a freeze."""
        return self._patience * _LONGEST_DOUBT

    def is_fresh(self, now: float) -> bool:
        """Return whether the peer was asked so lately that it cannot have taken over unnoticed."""
        return self.asked is not None and now - self.asked < self._patience * _CURRENT_FOR

    @property
    def _is_itself(self) -> bool:
        return self.pulse is not None and self.pulse.run == self.run

    @property
    def mismatch(self) -> str | None:
        """Return why the two are no pair, if they are not. Each then sends everything."""
        if self.pulse is None:
            return None
        if self._is_itself:
            return "is this collector itself"
        if self.pulse.role == self.settings.role:
            return f"is a {self.pulse.role} too"
        return None

    def absence(self, now: float) -> str | None:
        """Return why the peer cannot be relied on to send, if it cannot."""
        if now - (self.started if self.heard is None else self.heard) >= self._patience:
            return "does not answer"
        if self.pulse is None or self.heard is None:
            return None
        if self.pulse.is_leaving:
            return "has been stopped"
        if self.pulse.stalled:
            return "cannot store events"
        if now - self.heard + self.pulse.idle >= self._patience:
            return "does not answer" if self.error else "has stopped making progress"
        return None

    def faults(self, own: Pulse, now: float) -> Iterator[tuple[str, str | None]]:
        """Yield the subject of each alert about the pair, and its summary or else None."""
        if self.heard is None and self.absence(now) is None:
            return  # it is too early to say
        yield "pair peer", self._of_absence(now)
        yield "pair roles", self._of_mismatch()
        yield "pair delivery", self._of_delivery(now)
        yield "pair configuration", self._of_differences(own, now)

    @property
    def _peer(self) -> str:
        role = "standby" if self.settings.role == "primary" else "primary"
        return f"The {role} at {peer_of(self.settings.peer)}"

    def _of_absence(self, now: float) -> str | None:
        absence = self.absence(now)
        if absence is None or self._is_itself:
            return None
        outcome = "This primary has no standby"
        if self.settings.role == "standby":
            outcome = "The standby has taken over"
        cause = self.error or (self.pulse and self.pulse.stalled) or ""
        return f"{outcome}. {self._peer} {absence}. {cause}".strip()

    def _of_mismatch(self) -> str | None:
        if self.mismatch is None or self.error:
            return None
        peer = f"The peer at {peer_of(self.settings.peer)} {self.mismatch}"
        if self._is_itself:
            return f'{peer}, so there is no pair. Set "pair.peer" to the other collector.'
        return f'{peer}, so both send every notice. Change "pair.role" on one of them.'

    def _of_delivery(self, now: float) -> str | None:
        if self.pulse is None or not self.pulse.unreached or self.absence(now) or self.mismatch:
            return None
        failing = f"{self._peer} cannot deliver to {', '.join(self.pulse.unreached)}."
        if self.settings.role == "standby":
            return f"{failing} The standby has taken over those notices."
        return failing

    def _of_differences(self, own: Pulse, now: float) -> str | None:
        if self.pulse is None or self.differs_since is None or self.error:
            return None
        # At a start, no edit can be on its way.
        is_from_start = self.differs_since - self.started < self._patience
        grace = min(_EDIT_SECONDS, 4 * self._patience)
        differences = _differences(own, self.pulse)
        if not differences or (not is_from_start and now - self.differs_since < grace):
            return None
        return (
            f"{self._peer} differs from this collector in {' and in '.join(differences)}, "
            "so the two may not tell of the same things."
        )


def _differences(own: Pulse, peer: Pulse) -> list[str]:
    compared = {
        "its registry": (own.registry, peer.registry),
        "its rules, owners or receivers": (own.routing, peer.routing),
        '"pair.name"': (own.name, peer.name),
    }
    return [what for what, (mine, theirs) in compared.items() if theirs and mine != theirs]
