"""Notices that bypass the outbox: a test, and word that the store itself cannot be written."""

import secrets
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from swallowtail.alerting.reports import dashboard_link
from swallowtail.clock import Clock
from swallowtail.config import Config
from swallowtail.model.alerts import Reason
from swallowtail.model.notices import AlertReport, Notice
from swallowtail.notify.receivers import DeliveryError, build_patient


def notice_about(
    config: Config, id: str, summary: str, reason: Reason, since: datetime, now: datetime
) -> Notice:
    alert = AlertReport(
        id=id,
        incident=id,
        rule="test" if reason == "test" else "pipeline",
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
    return Notice(id=secrets.token_hex(12), owner="default", time=now, alerts=[alert])


def send_now(
    config: Config, receivers: Iterable[str], notice: Notice, clock: Clock, *, wholly: bool = True
) -> dict[str, str | None]:
    """One attempt at each receiver, side by side. Returns each one's error, if any.

    With `wholly`, it is also an error that a part of a receiver, such as one address, was missed.
    """

    def send(name: str) -> str | None:
        sender = build_patient(config.settings.all_receivers[name], config, clock)
        try:
            remark = sender.send(notice)
        except DeliveryError as error:  # domain: info - it is the answer
            return str(error)
        return remark if wholly else None

    names = list(dict.fromkeys(receivers))
    with ThreadPoolExecutor(max(len(names), 1)) as pool:
        return dict(zip(names, pool.map(send, names), strict=True))
