"""Prometheus Alertmanager's API v2."""

import time
from datetime import datetime, timedelta
from typing import Any

import msgspec

from swallowtail.clock import Clock
from swallowtail.config import Config
from swallowtail.config.receivers import Alertmanager
from swallowtail.logs import log
from swallowtail.model.notices import AlertReport, Notice
from swallowtail.notify.excerpts import clip, is_link
from swallowtail.notify.receivers.http import Endpoint, below
from swallowtail.notify.receivers.inert import inert, inert_text
from swallowtail.notify.receivers.pages import installation, page
from swallowtail.notify.receivers.sender import DeliveryError, Sender

# Alertmanager resolves an alert at its `endsAt`. The outbox renews that each minute.
_LEASE = timedelta(minutes=5)
_WIDTH = 255


class AlertmanagerSender(Sender):
    def __init__(self, settings: Alertmanager, config: Config, clock: Clock) -> None:
        self._replicas = [
            Endpoint(below(url.get_secret_value(), "/api/v2/alerts"), settings.timeout, clock)
            for url in (settings.url, *settings.replicas)
        ]
        self._installation = installation(config)
        self._clock = clock

    def send(self, notice: Notice) -> None:
        """Every replica is told at once. One is enough, since each can notify on its own."""
        now = self._clock()
        body = msgspec.json.encode([self._alert(notice, alert, now) for alert in notice.alerts])
        deadline = time.monotonic() + self._replicas[0].timeout
        failures = []
        for replica, attempt in [(replica, replica.start(body)) for replica in self._replicas]:
            try:
                reply = attempt.result(deadline - time.monotonic())
                replica.check(reply, said=reply.field("message") or reply.field())
            except DeliveryError as error:  # domain: info - raised or logged below
                failures.append(error)
        if len(failures) == len(self._replicas):
            raise min(failures, key=lambda error: error.permanent)
        for failure in failures:
            log.warning("alertmanager_replica_failed", error=str(failure))

    def _alert(self, notice: Notice, alert: AlertReport, now: datetime) -> dict[str, Any]:
        return {
            "labels": _labels(alert) | {"installation": self._installation},
            "annotations": _annotations(notice, alert),
            "startsAt": min(alert.first_seen, now),  # a start after the end is refused
            "endsAt": now if alert.state == "resolved" else now + _LEASE,
            **({"generatorURL": alert.url} if is_link(alert.url) else {}),
        }


def _labels(alert: AlertReport) -> dict[str, str]:
    """Labels are the alert's identity, so nothing here changes as events arrive."""
    labels = {
        "alertname": alert.rule,
        "alert_id": alert.id,
        "incident": alert.incident or alert.id,
        "severity": alert.severity,
        "owner": alert.owner,
        # A specimen has no tag of its own: any number of them may come to report it.
        "tag": None if alert.rule.startswith("corruption") else alert.tag,
    }
    return {name: inert(clip(value, _WIDTH)) for name, value in labels.items() if value}


def _annotations(notice: Notice, alert: AlertReport) -> dict[str, str]:
    """Alertmanager's templates pass these to chat services unescaped."""
    values = {
        "summary": alert.summary,
        "state": alert.state,
        "domain": alert.domain,
        "count": str(alert.count),
        "hosts": ", ".join(alert.hosts),
        "services": ", ".join(alert.services),
    }
    annotations = {name: inert(clip(value, _WIDTH)) for name, value in values.items() if value}
    if alert.runbook and is_link(alert.runbook):
        annotations["runbook_url"] = alert.runbook
    return annotations | {"description": inert_text(page(notice, [alert]))}
