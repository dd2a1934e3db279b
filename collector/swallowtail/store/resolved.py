"""Finds a resolved alert in the store, so that memory need not hold them all."""

from swallowtail.model.alerts import Alert
from swallowtail.store.rows import Rows

AT_REST = "state = 'resolved' AND due IS NULL"
_BITS = 2**24  # 2 MB; with a million resolved alerts, one new subject in 17 costs a query


class StoredResolvedAlerts:
    """Rules ask about every new subject, and nearly always in vain.

    A bit for each subject's hash answers that without a query, in a fixed amount of memory.
    """

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._seen = bytearray(_BITS // 8)
        for rule, subject in rows.tuples(f"SELECT rule, subject FROM alerts WHERE {AT_REST}"):
            self._mark(rule, subject)

    def add(self, alert: Alert) -> None:
        self._mark(alert.rule, alert.subject)

    def by_id(self, id: str) -> Alert | None:
        return self._find("id = ?", id)

    def by_subject(self, rule: str, subject: str) -> Alert | None:
        byte, bit = _place(rule, subject)
        if not self._seen[byte] & bit:
            return None
        return self._find("rule = ? AND subject = ?", rule, subject)

    def _mark(self, rule: str, subject: str) -> None:
        byte, bit = _place(rule, subject)
        self._seen[byte] |= bit

    def _find(self, where: str, *values: str) -> Alert | None:
        return next(iter(self._rows.load(Alert, f"FROM alerts WHERE {where}", *values)), None)


def _place(rule: str, subject: str) -> tuple[int, int]:
    byte, bit = divmod(hash((rule, subject)) % _BITS, 8)
    return byte, 1 << bit
