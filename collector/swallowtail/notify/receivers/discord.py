"""A Discord channel's webhook."""

import re
from urllib.parse import parse_qsl, urlencode, urlsplit

import msgspec

from swallowtail.clock import Clock
from swallowtail.config import Config
from swallowtail.config.receivers import Discord
from swallowtail.model.notices import Notice
from swallowtail.notify.message import Part, compose, utf16_length
from swallowtail.notify.receivers.http import Endpoint
from swallowtail.notify.receivers.sender import Sender

_CONTENT_LIMIT = 2000
_SUPPRESS_EMBEDS = 1 << 2
# A URL that names no version means v6, which gives its waits in milliseconds. From v8 on they are
# in seconds.
_ANY_VERSION, _OUR_VERSION = re.compile(r"/api(/v\d+)?/webhooks/"), "/api/v10/webhooks/"


class DiscordSender(Sender):
    spacing = 2.0  # Discord fixes no rate; 30 a minute is what a channel is known to take

    def __init__(self, settings: Discord, config: Config, clock: Clock) -> None:
        # Without `wait`, a message that Discord fails to save still reads as a success.
        url = urlsplit(settings.url.get_secret_value())
        query = urlencode(dict(parse_qsl(url.query), wait="true"))
        url = url._replace(path=_ANY_VERSION.sub(_OUR_VERSION, url.path), query=query)
        self._endpoint = Endpoint(url.geturl(), settings.timeout, clock)

    def send(self, notice: Notice) -> None:
        message = compose(notice, lambda draft: utf16_length(draft.render(_show)) <= _CONTENT_LIMIT)
        body = {
            "content": message.render(_show),
            "allowed_mentions": {"parse": []},
            "flags": _SUPPRESS_EMBEDS,
        }
        reply = self._endpoint.post(msgspec.json.encode(body))
        self._endpoint.check(reply, said=reply.field("message"), wait=reply.field("retry_after"))


def _show(part: Part) -> str:
    if part.is_log_text:
        # Nothing in a code block is markup, and a zero-width space stops the text from closing it.
        inert = re.sub("`(?=`)", "`\u200b", part.text)
        return f"```\n{inert}\n```"
    shape = {"heading": "**{}**", "link": "<{}>", "command": "`{}`"}.get(part.kind, "{}")
    return part.lead_in + shape.format(part.text)
