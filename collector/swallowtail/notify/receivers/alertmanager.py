"""Prometheus Alertmanager's API v2."""

import time
from datetime import datetime, timedelta
from typing import Any

import msgspec

from swallowtail.alerting.reports import installation
from swallowtail.clock import Clock
from swallowtail.config import Config
from swallowtail.config.receivers import Alertmanager
from swallowtail.logs import log
from swallowtail.model.alerts import CORRUPTION_RULES
from swallowtail.model.notices import AlertReport, Notice
from swallowtail.notify.excerpts import clip, is_link
from swallowtail.notify.receivers.http import Endpoint, below
from swallowtail.notify.receivers.inert import inert, inert_text
from swallowtail.notify.receivers.pages import page
from swallowtail.notify.receivers.sender import DeliveryError, Sender

# Alertmanager announces an alert as resolved at its `endsAt`, which the outbox renews. A short
# lease would give an all-clear for everything as soon as the collector was down.
_LEASE = timedelta(days=1)
_TEST_LEASE = timedelta(minutes=5)  # nothing else ends a test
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
        alerts = [each for alert in notice.alerts for each in self._alerts(notice, alert, now)]
        body = msgspec.json.encode(alerts)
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

    def _alerts(self, notice: Notice, alert: AlertReport, now: datetime) -> list[dict[str, Any]]:
        """Return the alert, and the end of the labels that it had before its news."""
        lease = _TEST_LEASE if alert.reason == "test" else _LEASE
        current = {
            "labels": self._labels(alert, alert.labels or _plain_labels(alert)),
            "annotations": _annotations(notice, alert),
            "startsAt": min(alert.first_seen, now),  # a start after the end is refused
            "endsAt": now if alert.state == "resolved" else now + lease,
            **({"generatorURL": alert.url} if is_link(alert.url) else {}),
        }
        if not alert.former_labels:
            return [current]
        former = {"labels": self._labels(alert, alert.former_labels), "endsAt": now}
        return [current, current | former]

    def _labels(self, alert: AlertReport, own: dict[str, str]) -> dict[str, str]:
        """Labels are the alert's identity, so they change only when there is news."""
        labels = {"alertname": alert.rule, "alert_id": alert.id, "installation": self._installation}
        labels |= own
        return {name: inert(clip(value, _WIDTH)) for name, value in labels.items() if value}


def _plain_labels(alert: AlertReport) -> dict[str, str]:
    """Return labels for a report that brings none, such as a test or a stall."""
    return {
        "incident": alert.incident or alert.id,
        "severity": alert.severity,
        "owner": alert.owner,
        "tag": "" if alert.rule in CORRUPTION_RULES else alert.tag or "",
    }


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
