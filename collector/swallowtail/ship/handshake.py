"""Says in each request who the shipper is, and which of its requests was last acknowledged."""

import secrets
import time

import msgspec

from swallowtail.otlp import progress, remote_config
from swallowtail.otlp.client import OtlpClient, SendError
from swallowtail.otlp.progress import Checkpoint, ShipperProgress, StoredProgress
from swallowtail.ship.backlog import Backlog
from swallowtail.ship.options import ShipOptions
from swallowtail.ship.spool import Changes


class Handshake:
    """Number the requests of one shipper process to one collector."""

    def __init__(self, options: ShipOptions, backlog: Backlog, client: OtlpClient) -> None:
        self.sequence = backlog.get("mark", "sequence", int) or 0  # of the latest request
        self._options = options
        self._backlog = backlog
        self._client = client
        self._process_id = secrets.token_hex(8)
        self._spool_id = backlog.spool.load("name", str)["spool"]
        self._follows = remote_config.digest(msgspec.json.encode(sorted(options.patterns)))

    def next_progress(self, positions: Checkpoint, *, has_stopped: bool = False) -> bytes:
        """Return what goes at the end of a request. Each attempt gets a number of its own."""
        after = self._backlog.get("mark", "after", int) or 0
        return self._progress(after, positions, has_stopped=has_stopped)

    def acknowledged(self) -> Changes:
        """Return the changes to the backlog which record that the latest request is stored."""
        return {"mark": {"after": self.sequence, "sequence": self.sequence, "reached": True}}

    def introduce(self) -> None:
        """Have the collector store a first request of a new spool, which follows no other.

        Positions that are inherited after this can be tied to that request, so that it shows if
        the store then goes back to before them.
        """
        self._client.export(self._progress(after=0, positions={}, has_stopped=False))

    def fetch_stored_progress(self) -> StoredProgress:
        """Ask the collector how far this host's events are stored."""
        answer = self._client.get(remote_config.PATH, host=self._options.host, spool=self._spool_id)
        try:
            return msgspec.json.decode(answer, type=StoredProgress)
        except msgspec.DecodeError:
            raise SendError(f"{self._client.peer} is not a Swallowtail collector.", 200) from None

    def _progress(self, after: int, positions: Checkpoint, *, has_stopped: bool) -> bytes:
        # The number comes from the clock, so that a number is not used again after a crash.
        self.sequence = max(self.sequence + 1, time.time_ns() // 1000)
        return progress.encode(
            ShipperProgress(
                host=self._options.host,
                spool=self._spool_id,
                process=self._process_id,
                follows=self._follows,
                expect_every=self._options.expect_seconds,
                has_stopped=has_stopped,
                after=after,
                sequence=self.sequence,
                positions=positions,
            )
        )
