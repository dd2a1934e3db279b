"""Makes room in a full spool at the cost of a collector that lags, so that no other has to wait."""

import shutil
import time
from collections.abc import Sequence

from swallowtail.ship.link import Link
from swallowtail.ship.options import ShipOptions
from swallowtail.ship.spool import Spool

_LONGEST_TURN = 0.1  # seconds in one step of reading
_ROOMY = 0.9  # of the spool; the rest lets a collector that returns get ahead of the dropping


def make_room(options: ShipOptions, spool: Spool, links: Sequence[Link]) -> None:
    """Drop the oldest events that only the collector which is furthest behind still lacks."""
    limit = options.spool_limit
    is_full = spool.size >= limit
    deadline = time.monotonic() + _LONGEST_TURN
    while time.monotonic() < deadline or spool.size >= limit:
        with spool.lock:
            by_lag = sorted(links, key=lambda link: link.sender.backlog.size)
            laggard = by_lag[-1]
            if laggard.sender.backlog.size == by_lag[0].sender.backlog.size:
                return  # no collector has these events
            is_crowded = is_full and spool.size >= limit * _ROOMY
            if laggard.is_responsive:
                # A pipe cannot be read again, so its writer waits for one that is merely slow.
                must_drop = is_crowded and not options.pipes
            else:
                must_drop = is_crowded or _is_disk_low(options)
            if not must_drop:
                return
            laggard.pass_by(options.request_events)


def _is_disk_low(options: ShipOptions) -> bool:
    """Return whether the disk is about to fill, after which not even a deletion could be saved."""
    try:
        return shutil.disk_usage(options.folder).free < options.disk_reserve
    except OSError:  # domain: info - the next write to the spool reports it
        return False
