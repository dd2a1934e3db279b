"""A shipper's side of `otlp/progress.py`: who it is, and which request was last acknowledged."""

import secrets
import time

import msgspec

from swallowtail.otlp import briefing, progress
from swallowtail.otlp.client import Client, SendError
from swallowtail.otlp.progress import Checkpoint, Progress, Standing
from swallowtail.ship.plan import Plan
from swallowtail.ship.spool import Changes, Spool


class Handshake:
    def __init__(self, plan: Plan, spool: Spool, client: Client) -> None:
        self._plan, self._spool, self._client = plan, spool, client
        self._process = secrets.token_hex(8)
        self._spool_id = spool.load("name", str)["spool"]
        self._follows = briefing.digest(msgspec.json.encode(sorted(plan.patterns)))
        self.sequence = spool.get("mark", "sequence", int) or 0  # of the latest request

    def stamp(self, positions: Checkpoint, has_stopped: bool = False) -> bytes:
        """Return what goes at the end of a request. Each attempt has a number of its own."""
        # From the clock, so that a number is not used again after a crash.
        self.sequence = max(self.sequence + 1, time.time_ns() // 1000)
        return progress.encode(
            Progress(
                host=self._plan.host,
                spool=self._spool_id,
                process=self._process,
                follows=self._follows,
                expect_every=self._plan.expected,
                has_stopped=has_stopped,
                after=self._spool.get("mark", "after", int) or 0,
                sequence=self.sequence,
                positions=positions,
            )
        )

    def acknowledged(self) -> Changes:
        """Return the changes that record that the latest request is stored."""
        return {"mark": {"after": self.sequence, "sequence": self.sequence}}

    def standing(self) -> Standing:
        """Ask the collector how far this host's events are stored."""
        answer = self._client.get(briefing.PATH, host=self._plan.host, spool=self._spool_id)
        try:
            return msgspec.json.decode(answer, type=Standing)
        except msgspec.DecodeError:
            raise SendError(f"{self._client.peer} is not a Swallowtail collector.", 200) from None
