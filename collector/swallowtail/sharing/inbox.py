"""Applies each of the peer's actions as it comes, or else as soon as its subject has arrived."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from swallowtail.alerts import evaluate
from swallowtail.model.batch import Batch
from swallowtail.model.issues import Sighting
from swallowtail.model.peer_actions import Action, HeldAction, PeerName, Subject
from swallowtail.model.shared_ids import is_shared
from swallowtail.model.state import State
from swallowtail.rules import not_healing
from swallowtail.rules.context import Context
from swallowtail.sharing import log, subjects
from swallowtail.sharing.alert_actions import AlertResponses
from swallowtail.sharing.issue_actions import IssueDecisions
from swallowtail.sharing.silences import PeerSilences
from swallowtail.store.rows import Rows


class _Awaited:
    """The ids of the waiting actions, by each key of their subjects. Some may have gone."""

    def __init__(self, state: State) -> None:
        self._table = state.waiting_actions
        self._ids: dict[object, set[str]] = defaultdict(set)
        for held in self._table:
            self.add(held)

    def add(self, held: HeldAction) -> None:
        action = held.action
        target = action.issue.merged_into if action.issue else None
        for subject in filter(None, (action.subject, target)):
            for key in subjects.keys_of(subject):
                self._ids[key].add(held.id)

    def take(self, arrived: Iterable[Subject]) -> list[HeldAction]:
        """Return, oldest first, the actions that wait for any of these, and forget them."""
        keys = (key for subject in arrived for key in subjects.keys_of(subject))
        ids = {id for key in keys for id in self._ids.pop(key, ())}
        return sorted(filter(None, map(self._table.get, ids)), key=lambda held: held.position)


class Inbox:
    """Applies the peer's actions within one transaction."""

    def __init__(self, context: Context, rows: Rows) -> None:
        self._context = context
        self._state = context.state
        self._rows = rows
        self._awaited = context.state.derived(_Awaited)
        self._silences = PeerSilences(context.state, rows, context.now)
        self._opened: Collection[str] = ()
        self._known: set[str] = set()
        self._sightings: list[Sighting] = []

    def receive(self, actions: list[Action]) -> None:
        """Take in actions that have not come before."""
        for action in actions:
            self._learn_names(action)
            self._try(log.hold(self._state, action, self._context.now))
        self.follow_alerts()

    def follow_issues(self, opened: Collection[str]) -> set[str]:
        """Apply what has waited for a batch's issues, before its failures are counted.

        Return those of the `opened` that are not new, since the peer has dealt with them.
        """
        if len(self._state.waiting_actions):
            self._opened = opened
            changed = list(self._state.issues.changed.values())
            for held in self._awaited.take(
                subjects.of_issue(self._state, each) for each in changed
            ):
                self._try(held)
            self._opened = ()
        return self._known.intersection(opened)

    def follow_alerts(self) -> None:
        """Apply what has waited for the alerts that have changed, before anyone is told of them."""
        state = self._state
        if self._sightings:
            evaluate.on_batch(self._context, Batch(), self._sightings)
            self._sightings = []
        changed = list(state.alerts.changed.values())
        # An entity that heals does not change its alert, and may be all that stood in the way.
        for alert in (*changed, *state.open_alerts(not_healing.RULE.name)):
            if alert.in_pair and alert.in_pair.responses:
                AlertResponses(self._context, self._rows, alert).settle()
        if len(state.waiting_actions):
            for held in self._awaited.take(subjects.of_alert(state, each) for each in changed):
                self._try(held)

    def _try(self, held: HeldAction) -> None:
        action = held.action
        is_done = self._on_issue(action) if action.issue else self._on_alert(action)
        if is_done:
            self._state.waiting_actions.remove(held.id)
        else:
            self._awaited.add(self._state.waiting_actions.put(held))

    def _on_issue(self, action: Action) -> bool:
        issue = action.subject and subjects.find_issue(self._state, action.subject)
        if not (issue and action.issue):
            return False
        is_old = action.issue.is_old
        decisions = IssueDecisions(self._state, self._rows, issue, action, self._context.now)
        is_done = decisions.apply(is_uncounted=issue.id in self._opened)
        self._sightings += decisions.sightings
        if is_old or issue.state != "open" or issue.merged_into:
            self._known.add(issue.id)
        return is_done

    def _on_alert(self, action: Action) -> bool:
        if action.silence:
            silence = self._silences.take(action, action.silence)
            if action.response:
                action.response.silence = silence.id
        if not (action.subject and (action.response or action.lines)):
            return True
        alert = subjects.find_alert(self._state, action.subject)
        if alert is None:
            return False
        now = self._context.now
        for line in action.lines:
            self._state.note(alert, min(action.at, now), line.kind, line.text, line.by)
        if action.response:
            AlertResponses(self._context, self._rows, alert).take(action.response)
        return True

    def _learn_names(self, action: Action) -> None:
        """Record the peer's ids for the subject, unless this collector can work them out itself."""
        subject = action.subject
        if subject is None:
            return
        names = []
        if not is_shared(subject.name) or len(subject.fingerprints) > 1:
            names = [subject.name]
        if action.kind == "alert" and (subject.specimen or not action.response):
            names = [subject.name, subject.id]
        for name in filter(None, [*names, subject.specimen]):
            if self._state.peer_names.get(name) != PeerName(name, subject):
                self._state.peer_names.put(PeerName(name, subject))
