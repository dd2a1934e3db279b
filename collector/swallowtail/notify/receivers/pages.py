"""The wording of one page, for PagerDuty and Alertmanager."""

import msgspec

from swallowtail.model.notices import AlertReport, Notice
from swallowtail.notify.message import Message, compose, utf16_length

_LONGEST = 6000


def page(notice: Notice, alerts: list[AlertReport]) -> Message:
    """The wording of some of a notice's alerts on their own."""
    part = msgspec.structs.replace(notice, alerts=alerts)
    return compose(part, lambda draft: utf16_length(draft.text) <= _LONGEST)
