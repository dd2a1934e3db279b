"""What `status` says of the actions that have not reached both collectors."""

from datetime import datetime, timedelta

from swallowtail.common.text import plural
from swallowtail.health.findings import HealthFinding
from swallowtail.model.outputs import PairActionsOut
from swallowtail.sharing.log import DROPPED
from swallowtail.store import peer_actions
from swallowtail.store.rows import Rows

_OVERDUE = timedelta(seconds=10)


def totals(rows: Rows) -> PairActionsOut:
    return peer_actions.totals(rows, DROPPED)


def findings(actions: PairActionsOut | None, now: datetime) -> list[HealthFinding]:
    """Return the problem, if the peer has not taken an action that it should have by now."""
    if actions is None or actions.owed_since is None or now - actions.owed_since < _OVERDUE:
        return []
    advice = "Until they are in touch, it may page for what has been dealt with here."
    if actions.dropped:
        advice += f" {actions.dropped:,} more were dropped, and only their outcome will reach it."
    summary = f"The other collector has not received {plural(actions.owed, 'action')} made here"
    return [
        HealthFinding(
            summary=summary, condition="unshared", since=actions.owed_since, advice=advice
        )
    ]
