"""What PagerDuty and Alertmanager have in common: they keep state, under names that we choose."""

import hashlib
import socket
from urllib.parse import urlsplit

import msgspec

from swallowtail.config import Config
from swallowtail.config.values import is_loopback
from swallowtail.model.notices import AlertReport, Notice
from swallowtail.notify.message import Message, compose, utf16_length

_LONGEST = 6000


def installation(config: Config) -> str:
    """Tells this collector's A17 from another's.

    A public address survives a move to another machine. A loopback one is the same everywhere.
    """
    name = (config.settings.dashboard.public_url or "").rstrip("/")
    if is_loopback(urlsplit(name).hostname or "localhost"):
        name = f"{socket.gethostname()}:{config.data_dir.path}"
    return hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:12]


def page(notice: Notice, alerts: list[AlertReport]) -> Message:
    """The wording of some of a notice's alerts on their own."""
    part = msgspec.structs.replace(notice, alerts=alerts)
    return compose(part, lambda draft: utf16_length(draft.text) <= _LONGEST)
