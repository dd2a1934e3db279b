"""Keeps the outbox from repeating what the other collector of a pair has delivered."""

from collections.abc import Collection
from datetime import datetime

from msgspec.structs import replace

from swallowtail.alerts.pair import coverage, following
from swallowtail.alerts.pair.onsets import pairing_of
from swallowtail.config import Config
from swallowtail.model.alerts import ANNOUNCEMENTS, Alert
from swallowtail.model.notices import AlertReport, Delivery
from swallowtail.model.pair import PeerView, Standing
from swallowtail.model.state import State
from swallowtail.notify import retries
from swallowtail.notify.incidents import pages


def drop_delivered(
    state: State, config: Config, peer: PeerView, now: datetime, under_way: Collection[str | None]
) -> None:
    """Strike from the notices that could be sent next whatever the peer has delivered."""
    for receiver in state.outbox.receivers():
        checked = set(under_way)
        while True:  # as one is dropped, another moves up
            waiting = [
                each for each in state.outbox.ends_of_queue(receiver) if each.id not in checked
            ]
            if not waiting:
                break
            for delivery in waiting:
                checked.add(delivery.id)
                if delivery.claims:
                    _strike(state, config, peer, delivery, now)


def should_renew(state: State, peer: PeerView, alert: Alert, receiver: str) -> bool:
    """Return whether this collector is to keep an open alert alive at a receiver."""
    standing = coverage.standing_for(state, peer, alert)
    mine = pairing_of(alert).told
    if standing is None or standing.told is None or mine is None:
        return True
    if mine.edition not in standing.told.editions:
        return True
    if mine.edition != standing.told.edition or not standing.is_open:
        return False  # the peer has ended these labels, and a renewal would fire them again
    if peer.role == "primary" or peer.trouble or peer.pulse is None:
        return True
    # If both renewed, the standby's renewal could cross the primary's all-clear.
    return receiver in peer.pulse.failing or receiver not in standing.receivers


def _strike(
    state: State, config: Config, peer: PeerView, delivery: Delivery, now: datetime
) -> None:
    rest: list[AlertReport] = []
    has_changed = False
    for page in pages(delivery.notice):
        # A pager is also sent the rest of a page, which has nothing to say by itself.
        speaking = [each for each in page.alerts if each.reason]
        found = [_delivered_by_peer(state, config, peer, delivery, each) for each in speaking]
        if not found or not all(found):
            rest += page.alerts
            continue
        has_changed = True
        for view, (alert, standing) in zip(speaking, filter(None, found), strict=True):
            text = f"The {peer.peer_role} has delivered it to {delivery.receiver}."
            state.note(alert, now, "peer", text)
            rest += _give_up_names(state, config, delivery, view, alert, standing)
    if not has_changed:
        return
    if rest:
        delivery.notice = replace(delivery.notice, alerts=rest)
        delivery.alerts = [each.id for each in rest]
        state.outbox.put(delivery)
    else:
        retries.mark_delivered(state, delivery, now, f"The {peer.peer_role} delivered it.")


def _delivered_by_peer(
    state: State, config: Config, peer: PeerView, delivery: Delivery, view: AlertReport
) -> tuple[Alert, Standing] | None:
    claim = (delivery.claims or {}).get(view.id)
    alert = state.alerts.get(view.id) if claim else None
    standing = coverage.standing_for(state, peer, alert) if alert else None
    if claim is None or alert is None or standing is None:
        return None
    is_pager = config.keeps_state(delivery.receiver)
    if coverage.has_delivered(standing, claim, delivery.receiver, is_pager=is_pager):
        return alert, standing
    return None


def _give_up_names(
    state: State,
    config: Config,
    delivery: Delivery,
    view: AlertReport,
    alert: Alert,
    standing: Standing,
) -> list[AlertReport]:
    """Go over to the peer's page, if it paged under another name. Return what closes this one.

    An attempt may have got through just before a crash. Only Alertmanager forgets by itself.
    """
    claim = (delivery.claims or {}).pop(view.id)
    if claim.reason not in ANNOUNCEMENTS or not config.keeps_state(delivery.receiver):
        return []
    if standing.told is None or not standing.page or claim.edition in standing.told.editions:
        return []
    mine = pairing_of(alert).told
    if mine and mine.edition == claim.edition:
        following.take_names(state, alert, standing)
    if view.page == standing.page or config.settings.receivers[delivery.receiver].renew_every:
        return []
    return [replace(view, state="resolved", reason="resolved", page_again=False, former_page=None)]
