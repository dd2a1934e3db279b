"""Finds a resolved alert in the store, so that memory need not hold them all."""

from swallowtail.model.alerts import Alert, AlertIdentity
from swallowtail.store.rows import Rows

AT_REST = "state = 'resolved' AND due IS NULL"
_BITS = 2**24  # 2 MB; with a million resolved alerts, one new subject in 17 costs a query


class StoredResolvedAlerts:
    """Looks up the resolved alerts that are only in the store.

    Rules ask about every new subject, and nearly always in vain. A bit for each known subject's
    hash answers that without a query, in a fixed amount of memory.
    """

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._ids: set[str] | None = None  # only a pair asks for them
        self._seen = bytearray(_BITS // 8)
        for row in rows.tuples(f"SELECT rule, subject, environment FROM alerts WHERE {AT_REST}"):
            self._mark(AlertIdentity(*row))

    def add(self, alert: Alert) -> None:
        self._mark(alert.identity)
        if self._ids is not None:
            self._ids.add(alert.id)

    def has_id(self, id: str) -> bool:
        if self._ids is None:
            self._ids = {each for (each,) in self._rows.tuples("SELECT id FROM alerts")}
        return id in self._ids

    def by_id(self, id: str) -> Alert | None:
        return self._find("id = ?", id)

    def by_identity(self, identity: AlertIdentity) -> Alert | None:
        byte, bit = _bit_of(identity)
        if not self._seen[byte] & bit:
            return None
        return self._find(
            "rule = ? AND subject = ? AND environment IS NOT DISTINCT FROM ?", *identity
        )

    def _mark(self, identity: AlertIdentity) -> None:
        byte, bit = _bit_of(identity)
        self._seen[byte] |= bit

    def _find(self, where: str, *values: str | None) -> Alert | None:
        return next(iter(self._rows.load(Alert, f"FROM alerts WHERE {where}", *values)), None)


def latest(rows: Rows, most: int) -> list[Alert]:
    """Return the alerts that were resolved last, the oldest first."""
    sql = f"FROM alerts WHERE {AT_REST} ORDER BY changed_at DESC LIMIT ?"
    return rows.load(Alert, sql, most)[::-1]


def _bit_of(identity: AlertIdentity) -> tuple[int, int]:
    """Return the index of the identity's byte, and the mask of its bit there."""
    byte, bit = divmod(hash(identity) % _BITS, 8)
    return byte, 1 << bit
