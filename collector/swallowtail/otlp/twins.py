"""Recognises, by their content, shipped events that are stored with no read position.

A collector holds no positions of a shipper that sends none, or after some kinds of damage. Logs
are then read from their start, under uids that the collector has never seen.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime

from swallowtail.model.batch import Receipt
from swallowtail.model.events import Event
from swallowtail.model.shipping import ShipperProcess
from swallowtail.otlp.whole import Parcel, receipt_of
from swallowtail.sources.rotation import read_name
from swallowtail.store import shipping
from swallowtail.store.rows import Rows


def find(
    rows: Rows,
    process: ShipperProcess,
    parcels: Sequence[Parcel],
    mask: Callable[[Event], Event],
    now: datetime,
) -> dict[str, Receipt]:
    """Return a receipt for each parcel whose event is stored already."""
    stamped = [each.event for each in parcels if each.event and not each.is_unstamped]
    unstamped = [each.event for each in parcels if each.event and each.is_unstamped]
    feed = f"ship:{process.host}"
    found = shipping.events_like(rows, feed, process.unplaced_through, stamped, unstamped)
    stored: dict[object, list[Event]] = defaultdict(list)
    for candidate in {each.id: each for each in found}.values():
        # It may have been masked under other rules.
        stored[_content(mask(candidate))].append(candidate)

    receipts = {}
    for parcel in parcels:
        if (event := parcel.event) is None or not stored:
            continue
        alike = stored[_content(mask(event))]
        twin = next(
            (each for each in alike if parcel.is_unstamped or each.time == event.time), None
        )
        if twin:
            alike.remove(twin)
            has_grown = len(event.traceback or "") > len(twin.traceback or "")
            revision = 0 if has_grown else parcel.revision
            failed_as = (twin.tag or "") if twin.failure else None
            id = receipt_of(parcel.uid)
            receipts[id] = Receipt(id, now, twin.id, revision, failed_as)
    return receipts


def may_have_twin(process: ShipperProcess, parcel: Parcel) -> bool:
    """Return whether a parcel is old enough, and its shipper has no position to vouch for it."""
    if parcel.event is None or not process.unplaced_through:
        return False
    return parcel.event.catch_up or (bool(process.spool) and parcel.event.time <= process.since)


def _content(event: Event) -> object:
    folder, name = os.path.split(event.source)
    # The journal is no file. Its lines are counted from its oldest entry, which changes.
    line = event.line if event.source.startswith("/") else None
    return folder, read_name(name).live, line, event.host, event.message, event.fields
