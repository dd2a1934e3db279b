"""Telegram's Bot API."""

from collections.abc import Iterator

import msgspec

from swallowtail.clock import Clock
from swallowtail.config import Config
from swallowtail.config.receivers import Telegram
from swallowtail.model.notices import Notice
from swallowtail.notify.message import Message, compose, utf16_length
from swallowtail.notify.receivers.http import Endpoint, below
from swallowtail.notify.receivers.sender import Sender

_TEXT_LIMIT = 4096  # UTF-16 units, like the offsets of entities
# Telegram finds mentions, links and /commands even in plain text, but not inside `pre`.
_ENTITIES = {"heading": "bold", "log": "pre", "traceback": "pre", "command": "code"}


class TelegramSender(Sender):
    spacing = 3.0  # 20 messages a minute in a group

    def __init__(self, settings: Telegram, config: Config, clock: Clock) -> None:
        token = settings.token.get_secret_value()
        url = below(settings.url, f"/bot{token}/sendMessage")
        self._endpoint = Endpoint(url, settings.timeout, clock, [token, token.rpartition(":")[2]])
        self._chat = settings.chat_id

    def send(self, notice: Notice) -> None:
        message = compose(notice, lambda draft: utf16_length(draft.text) <= _TEXT_LIMIT)
        body = {  # no `parse_mode`, so there is no markup for log text to break
            "chat_id": self._chat,
            "text": message.text,
            "entities": list(_entities(message)),
            "link_preview_options": {"is_disabled": True},
        }
        reply = self._endpoint.post(msgspec.json.encode(body))
        self._endpoint.check(
            reply, said=reply.field("description"), wait=reply.field("parameters", "retry_after")
        )


def _entities(message: Message) -> Iterator[dict[str, str | int]]:
    offset = 0
    for parts in message.paragraphs:
        for part in parts:
            offset += utf16_length(part.lead_in)
            length = utf16_length(part.text)
            if length and part.kind in _ENTITIES:
                yield {"type": _ENTITIES[part.kind], "offset": offset, "length": length}
            offset += length + len("\n")
        offset += len("\n")
