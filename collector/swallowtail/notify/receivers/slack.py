"""Slack's incoming webhooks."""

import html
import re
from typing import Any

import msgspec

from swallowtail.clock import Clock
from swallowtail.config import Config
from swallowtail.config.receivers import Slack
from swallowtail.model.notices import Notice
from swallowtail.notify.message import Message, Part, compose, utf16_length
from swallowtail.notify.receivers.http import Endpoint
from swallowtail.notify.receivers.sender import Sender

_SECTION_LIMIT = 3000  # a message holds 50 blocks, far more than three incidents need
_READABLE = 6000  # our own limit on the whole, for a phone's screen


class SlackSender(Sender):
    spacing = 1.0  # one message a second for each webhook

    def __init__(self, settings: Slack, config: Config, clock: Clock) -> None:
        self._endpoint = Endpoint(settings.url.get_secret_value(), settings.timeout, clock)

    def send(self, notice: Notice) -> None:
        message = compose(notice, _fits)
        body = {
            "text": _escape(message.title),  # shown in the push notification
            "mrkdwn": False,
            "unfurl_links": False,
            "unfurl_media": False,
            "blocks": [{"type": "section", "text": text} for text in _texts(message)],
        }
        reply = self._endpoint.post(msgspec.json.encode(body))
        code = re.fullmatch(r"[a-z_]+", reply.text)  # such as channel_is_archived
        self._endpoint.check(reply, said=code and code[0])


def _fits(message: Message) -> bool:
    sizes = [utf16_length(text["text"]) for text in _texts(message)]
    return max(sizes) <= _SECTION_LIMIT and sum(sizes) <= _READABLE


def _texts(message: Message) -> list[dict[str, Any]]:
    return [_text(part) for parts in message.paragraphs for part in parts]


def _text(part: Part) -> dict[str, Any]:
    text = _escape(part.text)
    if part.is_log_text:
        return {"type": "plain_text", "text": text if text.strip() else "-", "emoji": False}
    shape = {"heading": "*{}*", "link": "<{}>", "command": "`{}`"}.get(part.kind, "{}")
    return {"type": "mrkdwn", "text": part.lead_in + shape.format(text), "verbatim": True}


def _escape(text: str) -> str:
    return html.escape(text, quote=False)  # exactly the three that Slack reads: & < >
