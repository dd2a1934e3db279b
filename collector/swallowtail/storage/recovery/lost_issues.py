"""Makes the issues agree with a salvaged store's events, and rebuilds those that were lost."""

from datetime import datetime

from msgspec.structs import asdict

from swallowtail.issues import opening
from swallowtail.model.issues import MAX_FINGERPRINTS, OVERFLOW, Issue
from swallowtail.model.shared_ids import is_shared
from swallowtail.store import issue_upkeep
from swallowtail.store.transaction import Transaction

_AT_ONCE = 2000


def rebuild(tx: Transaction, now: datetime) -> None:
    """Give a row to each issue that only its failures are left of, and count all issues again."""
    issues = tx.state.issues
    lost = {each.id: each for each in issue_upkeep.lost(tx.rows)}
    if OVERFLOW in lost:
        opening.overflow_issue(tx.state, lost.pop(OVERFLOW).first_seen, now)

    ids = list(lost)
    fingerprints = issue_upkeep.own_fingerprints(tx.rows, ids) if ids else {}
    for start in range(0, len(ids), _AT_ONCE):
        some = ids[start : start + _AT_ONCE]
        samples = {each.issue: each for each in issue_upkeep.latest_failures(tx.rows, some)}
        for id in some:
            issue = Issue(**asdict(lost[id]), title="Its details were lost", opened_at=now)
            if is_shared(id):
                issue.number = tx.state.next_number("issue")
            unheld = [each for each in fingerprints.get(id, ()) if not issues.id_of(each)]
            issue.fingerprints = unheld[:MAX_FINGERPRINTS]
            if id in samples:
                opening.describe(issue, samples[id])
            text = "It was rebuilt from its failures after damage to the store, and is open."
            issues.note(issue, now, "rebuilt", text)
    issue_upkeep.recount(tx)
