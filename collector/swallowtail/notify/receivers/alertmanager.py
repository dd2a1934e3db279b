"""Prometheus Alertmanager's API v2."""

import asyncio
from datetime import datetime, timedelta
from typing import Any

from msgspec.structs import replace

from swallowtail.alerts.alert_views import installation_id, tag_label
from swallowtail.common.clock import Clock
from swallowtail.common.http import with_more_path
from swallowtail.common.logs import log
from swallowtail.config import Config
from swallowtail.config.receivers import Alertmanager
from swallowtail.model.notices import AlertReport, Notice
from swallowtail.notify.excerpts import clip, is_link
from swallowtail.notify.message import compose_for_chat
from swallowtail.notify.receivers.escaping import break_markup, escaped_text
from swallowtail.notify.receivers.json_endpoint import JsonEndpoint, json_field
from swallowtail.notify.receivers.sender import DeliveryError, NoticeSender

# Alertmanager announces an alert as resolved at its `endsAt`, which the outbox renews. A short
# lease would give an all-clear for everything as soon as the collector was down.
_LEASE = timedelta(days=1)
_TEST_LEASE = timedelta(minutes=5)  # nothing else ends a test
_WIDTH = 255


class AlertmanagerSender(NoticeSender):
    def __init__(self, settings: Alertmanager, config: Config, clock: Clock) -> None:
        self._replicas = [
            JsonEndpoint(
                with_more_path(url.get_secret_value(), "/api/v2/alerts"), settings.timeout, clock
            )
            for url in (settings.url, *settings.replicas)
        ]
        self._installation = installation_id(config)
        self._clock = clock

    async def send(self, notice: Notice) -> None:
        """Every replica is told at once. One is enough, since each can notify on its own."""
        now = self._clock()
        alerts = [each for alert in notice.alerts for each in self._alerts(notice, alert, now)]
        outcomes = await asyncio.gather(*(_post(replica, alerts) for replica in self._replicas))
        failures = [error for error in outcomes if error]
        if len(failures) == len(self._replicas):
            # If any replica may yet take the notice, the outbox must hear of that one.
            raise min(failures, key=lambda error: error.permanent)
        for failure in failures:
            log.warning("alertmanager_replica_failed", error=str(failure))

    def _alerts(self, notice: Notice, alert: AlertReport, now: datetime) -> list[dict[str, Any]]:
        """Return the alert, and the end of the labels that it had before its news."""
        if alert.state == "resolved":
            ends_at = now
        elif alert.reason == "test":
            ends_at = now + _TEST_LEASE
        else:
            ends_at = now + _LEASE
        current = {
            "labels": self._labels(alert, alert.labels or _plain_labels(alert)),
            "annotations": _annotations(notice, alert),
            "startsAt": min(alert.first_seen, now),  # a start after the end is refused
            "endsAt": ends_at,
        }
        if is_link(alert.url):
            current["generatorURL"] = alert.url
        if not alert.former_labels:
            return [current]
        former = {"labels": self._labels(alert, alert.former_labels), "endsAt": now}
        return [current, current | former]

    def _labels(self, alert: AlertReport, own: dict[str, str]) -> dict[str, str]:
        """Return the labels. They are the alert's identity, so only news changes them."""
        labels = {"alertname": alert.rule, "alert_id": alert.id, "installation": self._installation}
        labels |= own
        return {name: break_markup(clip(value, _WIDTH)) for name, value in labels.items() if value}


async def _post(replica: JsonEndpoint, alerts: list[dict[str, Any]]) -> DeliveryError | None:
    """Send the alerts to one replica, and return the failure if there is one."""
    try:
        reply = await replica.post(alerts)
        replica.check(reply, explanation=json_field(reply, "message") or json_field(reply))
    except DeliveryError as error:  # domain: info - the caller raises or logs it
        return error
    return None


def _plain_labels(alert: AlertReport) -> dict[str, str]:
    """Return labels for a report that brings none, such as a test or a stall."""
    return {
        "incident": alert.incident or alert.id,
        "severity": alert.severity,
        "owner": alert.owner,
        "tag": tag_label(alert.rule, alert.tag),
    }


def _annotations(notice: Notice, alert: AlertReport) -> dict[str, str]:
    """Return the annotations, escaped: Alertmanager's templates pass them to chats as they are."""
    values = {
        "summary": alert.summary,
        "state": alert.state,
        "domain": alert.domain,
        "count": str(alert.count),
        "hosts": ", ".join(alert.hosts),
        "services": ", ".join(alert.services),
        "issue": alert.issue,
        "release": alert.release,
        "pod": alert.pod,
        "ref": alert.ref,  # in a pair, the label of this name is no ref that `ack` takes
    }
    annotations = {
        name: break_markup(clip(value, _WIDTH)) for name, value in values.items() if value
    }
    if alert.runbook and is_link(alert.runbook):
        annotations["runbook_url"] = alert.runbook
    if is_link(alert.issue_url):
        annotations["issue_url"] = alert.issue_url
    if alert.trace_url and is_link(alert.trace_url):
        annotations["trace_url"] = alert.trace_url
    message = compose_for_chat(replace(notice, alerts=[alert]))
    return annotations | {"description": escaped_text(message)}
