"""Decides when a container's log has gone for good, so that nothing need be kept of it.

Any other log may come back under its name, and is remembered. A container's path holds an id that
is never used again.
"""

import os
import re
from collections.abc import Iterable
from datetime import datetime, timedelta

from swallowtail.model.container_paths import REMOVED, is_container_log, root_of
from swallowtail.model.reading import Ledger
from swallowtail.sources.files.rotated_log import RotatedLog
from swallowtail.sources.files.tracked_file import REMEMBER_GONE

CHECK_EVERY = timedelta(seconds=2)
_SETTLED = timedelta(seconds=5)


def is_removed(log: RotatedLog, now: datetime) -> bool:
    """Return whether the container has been removed, and all is read or reported as lost."""
    if log.listing.files or log.listing.errors or log.is_holding:
        return False
    for track in log.tracks:
        cursor = track.cursor
        if cursor.gone_at and abs(now - cursor.gone_at) < _SETTLED:
            return False
        if not cursor.gone_at and (log.is_followed or cursor.unread):
            return False
    if any(map(_may_exist, [log.path, *(track.cursor.path for track in log.tracks)])):
        return False
    if _has_entries(root_of(log.path)):
        return True
    # With all the others gone too, the disk may only be unmounted, or the folder moved.
    since = log.ledger.deleted_at or log.ledger.last_write
    return since is None or now - since > REMEMBER_GONE


def is_between_containers(pattern: str, ledgers: Iterable[Ledger]) -> bool:
    """Return whether a pattern finds no file only because its containers now run elsewhere."""
    logs = (ledger.id for ledger in ledgers if ledger.pattern == pattern)
    if not any(is_container_log(log) or log.endswith(REMOVED) for log in logs):
        return False
    fixed, *wild = re.split(r"[*?\[]", pattern)
    return bool(wild) and _has_entries(os.path.dirname(fixed))


def _may_exist(path: str) -> bool:
    try:
        os.stat(path)
    except OSError as error:  # domain: info - only its plain absence is an answer
        return not isinstance(error, FileNotFoundError)
    return True


def _has_entries(folder: str | None) -> bool:
    try:
        with os.scandir(folder or os.sep) as entries:
            return any(entries)
    except OSError:  # domain: info - it is gone or unreadable, and so proves nothing
        return False
