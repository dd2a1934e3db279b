"""PagerDuty's Events API v2: one page for each incident."""

import hashlib
import threading
import time
from collections import deque
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from swallowtail.alerts.alert_views import installation_id
from swallowtail.common.clock import Clock
from swallowtail.config import Config
from swallowtail.config.receivers import PagerDuty
from swallowtail.model.notices import Notice
from swallowtail.notify.excerpts import clip, is_link
from swallowtail.notify.incidents import Incident, pages
from swallowtail.notify.message import compose, utf16_length
from swallowtail.notify.receivers.json_endpoint import JsonEndpoint, json_field
from swallowtail.notify.receivers.sender import DeliveryError, NoticeSender, SentParts

# An event holds 512 KB, its summary 1,024 characters and its dedup_key 255. Ours are well within.
_CALLS_A_MINUTE = 120  # for one routing key
_FIELD_WIDTH = 255
_LONGEST_TEXT = 6000
_ACTIONS = {"firing": "trigger", "acknowledged": "acknowledge", "resolved": "resolve"}


class PagerDutySender(NoticeSender):
    spacing = 60 / _CALLS_A_MINUTE

    def __init__(self, settings: PagerDuty, config: Config, clock: Clock) -> None:
        self._routing_key = settings.routing_key.get_secret_value()
        self._endpoint = JsonEndpoint(settings.url, settings.timeout, clock, [self._routing_key])
        self._installation = installation_id(config)
        self._clock = clock
        self._calls: deque[datetime] = deque(maxlen=_CALLS_A_MINUTE)
        self._calls_lock = threading.Lock()  # notices of different incidents go side by side
        self._sent_parts = SentParts()

    async def send(self, notice: Notice) -> None:
        """Send the most severe first. A retry goes on from the first event not yet accepted."""
        deadline = time.monotonic() + self._endpoint.timeout
        done = self._sent_parts.of(notice)
        before = len(done)
        try:
            for item in pages(notice):
                for action, page in _actions(item):
                    key = self._dedup_key(item, page)
                    step = f"{action} {key}"
                    if step not in done:
                        await self._enqueue(self._event(action, key, notice, item), deadline)
                        done.add(step)
        except DeliveryError as error:
            error.progressed = len(done) > before
            raise
        self._sent_parts.forget(notice)

    def _dedup_key(self, item: Incident, page: str | None) -> str:
        incident = item.lead.incident or item.lead.id
        # In a pair, a page may say which installation it came from.
        installation, _, name = (page or incident).rpartition("/")
        if name == incident:  # as for a stall or a test; other collectors use the same names
            installation = installation or self._installation
        digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:24]
        if installation:
            return f"swallowtail-{installation}-{digest}"
        return f"swallowtail-{digest}"

    def _event(self, action: str, key: str, notice: Notice, item: Incident) -> dict[str, Any]:
        event = {"routing_key": self._routing_key, "event_action": action, "dedup_key": key}
        if action == "trigger":
            event |= _trigger(notice, item)
        return event

    async def _enqueue(self, event: dict[str, Any], deadline: float) -> None:
        left = deadline - time.monotonic()
        if left <= 0:
            raise DeliveryError("The time ran out with pages still to send.", retry_after=0)
        with self._calls_lock:
            self._count_call()
        reply = await self._endpoint.post(event, timeout=left)
        self._endpoint.check(
            reply, explanation=json_field(reply, "errors", 0) or json_field(reply, "message")
        )

    def _count_call(self) -> None:
        """Count one call against the rate limit, or raise if it must wait."""
        now = self._clock()
        if len(self._calls) == _CALLS_A_MINUTE:
            wait = 60 - (now - self._calls[0]).total_seconds()
            if 0 < wait <= 60:  # any longer, and the clock was set back
                raise DeliveryError(
                    f"PagerDuty takes {_CALLS_A_MINUTE} events a minute. The rest will follow.",
                    retry_after=wait,
                )
        self._calls.append(now)


def _actions(item: Incident) -> list[tuple[str, str | None]]:
    """Return the actions that bring the incident's page up to date, each with its page.

    The lead alert is firing if any alert is, and resolved only if all are.
    """
    page = item.lead.page
    former = dict.fromkeys(alert.former_page for alert in item.alerts if alert.former_page)
    if former:  # both of a pair may send this, and only a new key makes that one page
        return [*(("resolve", each) for each in former), ("trigger", page)]
    if "regression" in item.marks or any(alert.page_again for alert in item.alerts):
        # An acknowledged page stays quiet through new triggers. Only a new page wakes anyone.
        return [("resolve", page), ("trigger", page)]
    return [(_ACTIONS[item.lead.state], page)]


def _trigger(notice: Notice, item: Incident) -> dict[str, Any]:
    lead = item.lead
    page = replace(notice, alerts=item.alerts)
    message = compose(page, lambda draft: utf16_length(draft.text) <= _LONGEST_TEXT)
    optional = {"component": lead.tag, "group": ", ".join(item.services), "class": lead.rule}
    known = {"environment": lead.environment, "release": item.example.release, "issue": lead.issue}
    links = [part for parts in message.paragraphs for part in parts if part.role == "link"]
    event: dict[str, Any] = {
        "payload": {
            "summary": message.title,
            "source": clip(", ".join(item.hosts), _FIELD_WIDTH) or "swallowtail",
            "severity": lead.severity,
            "timestamp": notice.time,
            "custom_details": {
                "message": message.text,
                "owner": lead.owner,
                **{name: clip(value, _FIELD_WIDTH) for name, value in known.items() if value},
            },
            **{name: clip(value, _FIELD_WIDTH) for name, value in optional.items() if value},
        },
        "links": [{"href": link.text, "text": link.label} for link in links],
        "client": "Swallowtail",
    }
    if is_link(lead.url):
        event["client_url"] = lead.url
    return event
