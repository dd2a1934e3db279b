"""Fits a message to the pair as it is queued: its receivers, its names at pagers, its sender."""

import socket

from msgspec.structs import replace

from swallowtail.alerts import shared_names
from swallowtail.alerts.alert_views import alertmanager_labels
from swallowtail.alerts.pair import coverage, editions, holding
from swallowtail.alerts.pair.onsets import pairing_of
from swallowtail.config.pair import Pair
from swallowtail.model.alerts import ANNOUNCEMENTS, Alert, Reason
from swallowtail.model.notices import AlertReport
from swallowtail.model.pair import Claim
from swallowtail.rules.context import Context


def whose_own(pair: Pair) -> str:
    """Return the sentence by which a collector's alert about itself says which of the two it is."""
    return f"This is from the {pair.role} of a pair, on {socket.gethostname()}."


class PairedMessage:
    """One message of a collector in a pair. Its alerts are first all routed, and then all shown."""

    def __init__(self, context: Context, pair: Pair) -> None:
        self._context = context
        self._pair = pair
        self.claims: dict[str, Claim] = {}  # by alert, like the next three
        self._remarks: dict[str, str | None] = {}
        self._labels: dict[str, dict[str, str]] = {}
        self._former_pages: dict[str, str] = {}
        self._turned: set[str] = set()  # the incidents that have been given a new page
        self._incident_labels: dict[str, str] = {}

    def route(
        self, alert: Alert, reason: Reason, receivers: list[str], *, page_again: bool
    ) -> list[str]:
        """Record what is about to be told of the alert. Return the receivers that still need it."""
        context, peer = self._context, self._context.peer
        if not shared_names.names_of(context.state, alert):
            self._remarks[alert.id] = whose_own(self._pair)
            return receivers
        context.state.derived(holding.HeldNotices).waits.pop(alert.id, None)
        claim = coverage.claim_of(context, alert, reason)
        standing = coverage.standing_for(context.state, peer, alert) if peer else None
        if peer and receivers:
            self._remarks[alert.id] = holding.why_standby_sends(peer, standing)

        page = alert.page
        page_again = page_again or reason == "regression"
        if reason not in ANNOUNCEMENTS:
            editions.note_sent(alert, reason, receivers)
        elif standing and standing.is_open and coverage.has_announced(standing, claim):
            editions.complete(alert, standing)
            self._labels[alert.id] = standing.labels
        else:
            self._announce(alert, claim, receivers, page_again=page_again)
        if alert.page != page and page_again:
            self._former_pages[alert.id] = page

        told = pairing_of(alert).told
        self.claims[alert.id] = replace(claim, edition=told.edition if told else "")
        return holding.unreached(context, standing, claim, receivers)

    def labels(self, alert: Alert) -> dict[str, str] | None:
        """Return the labels of an alert that is announced, or None if it is this one's own."""
        return self._labels.get(alert.id)

    def show(self, alert: Alert, view: AlertReport) -> None:
        """Add to the alert's view the page that it replaces, and who sends it."""
        view.former_page = self._former_pages.get(alert.id)
        remark = self._remarks.get(alert.id)
        if remark is None:
            return
        if alert.id in self.claims:
            self._context.state.note(alert, self._context.now, "peer", remark)
        if alert.is_open:
            view.details = [remark, *view.details]  # first, since a long list is cut
        elif view.details:
            view.details = [f"{view.details[0]} {remark}", *view.details[1:]]

    def _announce(
        self, alert: Alert, claim: Claim, receivers: list[str], *, page_again: bool
    ) -> None:
        context = self._context
        editions.announce(context, self._pair, alert, claim)
        told = {name for each in context.state.incident(alert) for name in each.told}
        pagers = set(filter(context.config.keeps_state, told))
        # A pager that is not sent this notice would keep the old page open for ever.
        may_turn = pagers.issubset(receivers) and alert.incident not in self._turned
        if may_turn and (page_again or not told):
            self._turned.add(alert.incident)
            editions.turn_page(context, alert)
        labels = alertmanager_labels(alert, context.config)
        labels |= editions.shared_labels(context, self._pair, alert)
        labels["incident"] = self._incident_labels.setdefault(alert.incident, labels["incident"])
        self._labels[alert.id] = labels
