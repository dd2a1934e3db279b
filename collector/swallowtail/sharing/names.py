"""Finds what an id from the peer's messages or pages is called here."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from swallowtail.common.errors import NotFoundError, UsageError
from swallowtail.issues import ids
from swallowtail.model import shared_ids
from swallowtail.model.peer_actions import Subject
from swallowtail.model.state import State
from swallowtail.model.tracked_table import TrackedTable
from swallowtail.sharing import subjects
from swallowtail.store import peer_actions
from swallowtail.store.database import Store
from swallowtail.store.rows import Rows

_NAME = re.compile(f"(?P<id>[AIS]{shared_ids.ANY})(?P<rest>-[0-9A-F-]+)?")
_NAMING = ("id", "ids", "into", "issue", "specimen", "matchers")  # the parameters that may hold ids
_NOUNS = {"A": "alert", "I": "issue", "S": "specimen"}


def with_own_ids(store: Store, params: Mapping[str, Any], *, acts: bool) -> Mapping[str, Any]:
    """Return a call's parameters with this collector's id in the place of each of the peer's.

    If the call `acts`, an id that is unknown, or that could mean two things, is refused.
    """
    named = {name["id"] for key in _NAMING for name in _names_in(params.get(key))}
    if not named:
        return params
    if not acts:
        with store.reader() as rows:  # so that a page does not wait for a commit
            if peer_actions.exists(rows, named):
                return params
    with store.transaction() as tx:
        state = tx.state
        state.issues.preload(id for id in named if id.startswith("I"))
        own = {id: _own(state, id) for id in named}
        peers = {id: _as_peers(state, tx.reading, id) for id in named if not own[id]}
        refusals = [_refusal(state, id, own[id], peers.get(id)) for id in sorted(named) if acts]
    for refusal in filter(None, refusals):
        raise refusal
    return {
        key: _renamed(value, peers) if key in _NAMING else value for key, value in params.items()
    }


def _names_in(value: object) -> Iterator[re.Match[str]]:
    if isinstance(value, dict):
        value = value.get("id")
    for text in value if isinstance(value, list) else [value]:
        name = _NAME.fullmatch(text.strip().upper()) if isinstance(text, str) else None
        if name:
            yield name


def _renamed(value: object, own_ids: Mapping[str, str | None]) -> object:
    if isinstance(value, list):
        return [_renamed(each, own_ids) for each in value]
    if isinstance(value, dict) and "id" in value:
        return value | {"id": _renamed(value["id"], own_ids)}
    for name in _names_in(value):
        own = own_ids.get(name["id"])
        if own:
            return own + (name["rest"] or "")
    return value


def _own(state: State, id: str) -> bool:
    tables: dict[str, TrackedTable[Any]] = {
        "A": state.alerts,
        "I": state.issues,
        "S": state.specimens,
    }
    return tables[id[0]].get(id) is not None


def _as_peers(state: State, rows: Rows, id: str) -> str | None:
    """Return this collector's id for what the peer calls `id`, if that has arrived."""
    learnt = state.peer_names.get(id)
    if learnt:
        return _find(state, id, learnt.subject)
    if not shared_ids.is_shared(id):
        return None
    if id.startswith("A"):
        return peer_actions.alert_with_shared_id(rows, id)
    if id.startswith("S"):
        return next((each.id for each in state.specimens if each.shared_id == id), None)
    return state.derived(_IssuesBySharedId).find(id)


class _IssuesBySharedId:
    """The fingerprint behind each id that the peer would give an issue of this store.

    That may be a head's, if the peer announced a record before its trace was written.
    """

    def __init__(self, state: State) -> None:
        self._issues = state.issues
        self._fingerprints: dict[str, str] = {}

    def find(self, id: str) -> str | None:
        if id not in self._fingerprints:
            known = self._issues.fingerprints() | self._issues.heads()
            for each in known - {*self._fingerprints.values()}:
                self._fingerprints[ids.id_of_fingerprint(each)] = each
        fingerprint = self._fingerprints.get(id, "")
        issue = self._issues.by_fingerprint(fingerprint) or self._issues.by_head(fingerprint)
        return issue.id if issue else None


def _find(state: State, id: str, subject: Subject) -> str | None:
    if id.startswith("I"):
        issue = subjects.find_issue(state, subject)
        return issue.id if issue else None
    alert = subjects.find_alert(state, subject)
    if alert is None:
        return None
    return alert.subject if id.startswith("S") else alert.id


def _refusal(state: State, id: str, is_own: bool, as_peers: str | None) -> Exception | None:
    noun = _NOUNS[id[0]]
    if not (is_own or as_peers):
        return NotFoundError(
            f'There is no {noun} "{id}" on this collector. If it is the other collector\'s, its '
            "failures have not arrived here, or it is about that collector itself. "
            f"`swallowtail {noun}s` lists those that are here."
        )
    learnt = state.peer_names.get(id)
    if (
        is_own
        and learnt
        and not shared_ids.is_shared(id)
        and _find(state, id, learnt.subject) != id
    ):
        return UsageError(
            f"Before they were a pair, each collector gave the id {id} to another {noun}. Write "
            f"{_shared_id(state, id)} for this collector's, or {learnt.subject.id} for the other's."
        )
    return None


def _shared_id(state: State, id: str) -> str:
    alert = state.alerts.get(id) if id.startswith("A") else None
    if alert:
        return alert.in_pair.id if alert.in_pair else id
    issue = state.issues.get(id)
    return ids.shared_id(issue) if issue else id
