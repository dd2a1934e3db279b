"""Gives an issue its id: the next number, or in a pair one that is made from its fingerprint."""

from typing import TYPE_CHECKING

from swallowtail.model.issues import Issue
from swallowtail.model.shared_ids import derived_id, is_shared, random_id

if TYPE_CHECKING:  # a command that only reads an id does without it
    from swallowtail.model.state import State


def id_in_pair(state: "State", fingerprint: str) -> str:
    """Return the id for a new issue. If the peer knows it by a number, it has that here too."""
    shared = id_of_fingerprint(fingerprint)
    for id in filter(None, (state.peer_names.number_for(shared), shared)):
        if not state.issues.is_taken(id):
            state.reserve("issue", id)
            return id
    return random_id("I")


def id_of_fingerprint(fingerprint: str) -> str:
    return derived_id("I", fingerprint)


def shared_id(issue: Issue) -> str:
    """Return the id that means this issue on both collectors of a pair."""
    if is_shared(issue.id) or not issue.fingerprints:
        return issue.id
    return id_of_fingerprint(issue.fingerprints[0])
