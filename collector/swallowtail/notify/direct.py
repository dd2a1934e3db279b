"""Notices that bypass the outbox: a test, and word that the store itself cannot be written."""

import secrets
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from swallowtail.alerts.alert_views import dashboard_link
from swallowtail.alerts.pair.sending import whose_own
from swallowtail.common.clock import Clock
from swallowtail.config import Config
from swallowtail.model.alerts import Reason
from swallowtail.model.notices import AlertReport, Notice
from swallowtail.notify.receivers import patient_sender
from swallowtail.notify.receivers.sender import DeliveryError
from swallowtail.rules import pipeline


def direct_notice(
    config: Config, id: str, summary: str, reason: Reason, since: datetime, now: datetime
) -> Notice:
    """Return a notice of one critical alert that is not in the store."""
    alert = AlertReport(
        id=id,
        incident=id,
        rule="test" if reason == "test" else pipeline.RULE.name,
        severity="critical",
        state="resolved" if reason == "resolved" else "firing",
        tag=None,
        domain=None,
        owner="default",
        count=1,
        hosts=[],
        first_seen=since,
        last_seen=now,
        summary=summary,
        url=dashboard_link(config, "/pipeline"),
        reason=reason,
    )
    if config.settings.pair:
        alert.details = [whose_own(config.settings.pair)]
    return Notice(id=secrets.token_hex(12), owner="default", time=now, alerts=[alert])


def send_now(
    config: Config, receivers: Iterable[str], notice: Notice, clock: Clock, *, wholly: bool = True
) -> dict[str, str | None]:
    """Make one attempt at each receiver, side by side, and return each one's error or None.

    With `wholly`, it is also an error that a part of a receiver, such as one address, was missed.
    """

    def send(name: str) -> str | None:
        sender = patient_sender(config.settings.all_receivers[name], config, clock)
        try:
            remark = sender.send(notice)
        except DeliveryError as error:  # domain: info - it is the answer
            return str(error)
        if wholly:
            return remark
        return None

    names = list(dict.fromkeys(receivers))
    with ThreadPoolExecutor(max(len(names), 1)) as pool:
        return dict(zip(names, pool.map(send, names), strict=True))
