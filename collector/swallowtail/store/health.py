"""Reading what the health verdict needs, beside the ledgers."""

from swallowtail.model.alerts import Alert
from swallowtail.model.evidence import Evidence
from swallowtail.store.rows import Rows


def evidence(rows: Rows) -> list[Evidence]:
    return rows.load(Evidence, "FROM evidence")


def open_alerts(rows: Rows, rule: str) -> list[Alert]:
    return rows.load(Alert, "FROM alerts WHERE rule = ? AND state <> 'resolved'", rule)


def delivery_errors(rows: Rows) -> tuple[dict[str, str], dict[str, str]]:
    """Return the error of each receiver with stuck deliveries, and of each with retried ones."""
    failing = rows.tuples(
        "SELECT receiver, stuck, arg_min(error, created) FROM outbox "
        "WHERE state = 'owed' AND error IS NOT NULL GROUP BY ALL ORDER BY ALL"
    )
    stuck = {receiver: error for receiver, is_stuck, error in failing if is_stuck}
    retried = {receiver: error for receiver, is_stuck, error in failing if not is_stuck}
    return stuck, retried
