"""Any other service, through Apprise."""

from apprise import NotifyType
from apprise.conversion import text_to_markdown

from swallowtail.clock import Clock
from swallowtail.config import Config
from swallowtail.config.receivers import Apprise
from swallowtail.model.notices import Notice
from swallowtail.notify.incidents import incidents
from swallowtail.notify.message import compose, utf16_length
from swallowtail.notify.receivers.deadline import Attempt
from swallowtail.notify.receivers.inert import inert, inert_text
from swallowtail.notify.receivers.sender import DeliveryError, Sender
from swallowtail.text import shorten

# Apprise's connections cannot be cut from outside, so an overdue attempt is left to end by itself.
_MOST_OVERDUE = 4
_TYPES = {"critical": NotifyType.FAILURE, "warning": NotifyType.WARNING}


class AppriseSender(Sender):
    spacing = 1.0

    def __init__(self, settings: Apprise, config: Config, clock: Clock) -> None:
        self._settings = settings
        self._attempts: list[Attempt[None]] = []

    def send(self, notice: Notice) -> None:
        self._attempts = [attempt for attempt in self._attempts if attempt.is_running]
        if len(self._attempts) >= _MOST_OVERDUE:
            raise DeliveryError("Apprise's service has yet to answer earlier attempts.")
        attempt = Attempt("Apprise's service", lambda _: self._notify(notice))
        self._attempts.append(attempt)
        attempt.result(self._settings.timeout.total_seconds())

    def _notify(self, notice: Notice) -> None:
        client = self._settings.load()
        service = client[0]
        timeout = self._settings.timeout.total_seconds()
        service.socket_connect_timeout = service.socket_read_timeout = timeout
        service.optional, service.retry = False, 0  # the URL must not hide or repeat a failure
        title, body = wording(notice, service.title_maxlen, service.body_maxlen)
        # Without `body_format`, Apprise escapes nothing.
        with client.notify(body, title, _type(notice), body_format="text") as result:
            if not result:
                # `Apprise.load` has reduced its log to HTTP statuses.
                answer = next((f" ({entry.message})" for entry in result.logs()), "")
                raise DeliveryError(
                    f"Apprise could not deliver to {service.service_name}{answer}. "
                    'Check "url", and that the service is up.'
                )


def wording(notice: Notice, title_limit: int, body_limit: int) -> tuple[str, str]:
    """Apprise shortens nothing. Some services count the title and escapes against the body."""

    def fits(title: str, body: str) -> bool:
        escaped = text_to_markdown(f"{title if title_limit else ''}\r\n{body}")  # type: ignore[no-untyped-call]
        return utf16_length(escaped) <= body_limit

    message = compose(notice, lambda draft: fits(inert(draft.title), inert_text(draft)))
    title, body = inert(message.title), inert_text(message)
    if not fits(title, body):  # as small as an SMS
        return "", shorten(title, body_limit)
    return shorten(title, title_limit) if title_limit else "", body


def _type(notice: Notice) -> NotifyType:
    lead = next((item.lead for item in incidents(notice)), None)
    if lead is None or lead.state == "acknowledged":
        return NotifyType.INFO
    if lead.state == "resolved":
        return NotifyType.SUCCESS
    return _TYPES.get(lead.severity, NotifyType.INFO)
