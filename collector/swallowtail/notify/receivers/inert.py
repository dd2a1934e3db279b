"""Log text on its way to a service that we cannot see, through Apprise or Alertmanager."""

import re

from swallowtail.notify.message import Message

# Just after: the @ of a mention, the < of a Slack link or mention, the ] of a Markdown link or
# image, and a backtick that would go on to make a fence.
_JOINTS = re.compile(r"(?<=@)(?=[\w&])|(?<=<)(?=[!@#]|\w+:)|(?<=\])(?=[(:])|(?<=`)(?=`)")


def inert(text: str) -> str:
    """Zero-width spaces break the markup of common chat services, and leave the text legible."""
    return _JOINTS.sub("\u200b", text)


def inert_text(message: Message) -> str:
    return message.render(
        lambda part: part.lead_in + (inert(part.text) if part.is_log_text else part.text)
    )
