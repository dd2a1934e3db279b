"""Plain-text mail over SMTP."""

import contextlib
import hashlib
import smtplib
import socket
import ssl
from email.message import EmailMessage
from email.utils import format_datetime, parseaddr

from swallowtail.clock import Clock
from swallowtail.config import Config
from swallowtail.config.receivers import Email
from swallowtail.config.values import Address
from swallowtail.logs import log
from swallowtail.model.notices import Notice
from swallowtail.notify.message import compose
from swallowtail.notify.receivers.deadline import Attempt, Watch, unreachable
from swallowtail.notify.receivers.sender import DeliveryError, Progress, Sender, quote_reply

_PORTS = {"starttls": 587, "implicit": 465, "none": 25}
Refusals = dict[str, tuple[int, bytes]]  # by address: the server's code and words


class EmailSender(Sender):
    def __init__(self, settings: Email, config: Config, clock: Clock) -> None:
        self._settings = settings
        self._config = config
        self._server = Address(settings.host, settings.port or _PORTS[settings.tls])
        self._password = settings.password.get_secret_value() if settings.password else ""
        self._progress = Progress()

    def send(self, notice: Notice) -> str | None:
        """A retry goes only to the recipients that the server has not taken yet."""
        done = self._progress.of(notice)
        owed = [to for _, to in map(parseaddr, self._settings.to) if to not in done]
        mail = _mail(notice, self._settings)
        attempt = Attempt(str(self._server), lambda watch: self._submit(mail, owed, watch))
        refused = attempt.result(self._settings.timeout.total_seconds())
        done.update(to for to in owed if to not in refused)
        rejections = []
        for to, (code, words) in sorted(refused.items(), key=lambda refusal: refusal[1]):
            error = self._refusal(f"the recipient {to}", code, words)
            if not error.permanent or not done:
                raise error
            log.warning("mail_recipient_refused", error=str(error))
            rejections.append(str(error))
        self._progress.forget(notice)
        return " ".join(rejections) or None

    def _submit(self, mail: EmailMessage, recipients: list[str], watch: Watch) -> Refusals:
        try:
            with contextlib.closing(_Client(self._settings, self._config, watch)) as client:
                self._open(client)
                refused = client.send_message(mail, to_addrs=recipients)
                with contextlib.suppress(OSError):
                    # domain: info - the mail is accepted, so nothing waits on the farewell
                    client.putcmd("quit")
                return refused
        except smtplib.SMTPRecipientsRefused as error:  # domain: info - `send` judges them
            # After a 421 the later recipients were never tried, and the earlier ones got nothing.
            return dict.fromkeys(recipients, min(error.recipients.values())) | error.recipients
        except OSError as error:
            raise self._failure(error) from None

    def _open(self, client: "_Client") -> None:
        code, words = client.connect(*self._server)
        if code != 220:
            raise smtplib.SMTPConnectError(code, words)
        if self._settings.tls == "starttls":
            client.starttls(context=client.context)  # raises rather than go on unencrypted
        if self._settings.username is not None:
            client.login(self._settings.username, self._password)

    def _failure(self, error: OSError) -> DeliveryError:
        match error:
            case smtplib.SMTPAuthenticationError():  # its words may echo the password in base64
                return DeliveryError(
                    f"{self._server} refused the login ({error.smtp_code}). "
                    'Check "username" and "password".'
                )
            case smtplib.SMTPDataError():
                return self._refusal("the message", error.smtp_code, error.smtp_error)
            case smtplib.SMTPResponseException():
                refusal = self._refusal("to take mail", error.smtp_code, error.smtp_error)
                return DeliveryError(f'{refusal} Check "from", "tls" and the login.')
            case smtplib.SMTPNotSupportedError():
                return DeliveryError(f'{self._server}: {error} Check "tls", "port" and the login.')
        return unreachable(str(self._server), error)

    def _refusal(self, what: str, code: int, words: bytes | str) -> DeliveryError:
        said = words.decode(errors="replace") if isinstance(words, bytes) else words
        return DeliveryError(
            f'{self._server} refused {what}: {code} "{quote_reply(said, [self._password])}".',
            permanent=code >= 500,
        )


class _Client(smtplib.SMTP):
    """Hands its socket to the deadline before the TLS handshake and the greeting can stall."""

    def __init__(self, settings: Email, config: Config, watch: Watch) -> None:
        super().__init__(timeout=settings.timeout.total_seconds())
        self.context = None if settings.tls == "none" else trust(settings, config)
        self._host = settings.host  # the name that `starttls` holds the certificate to
        self._implicit = settings.tls == "implicit"
        self._watch = watch

    def _get_socket(self, host: str, port: int, timeout: float) -> socket.socket:
        connection = socket.create_connection((host, port), timeout)
        self._watch(connection)
        if self.context and self._implicit:
            return self.context.wrap_socket(connection, server_hostname=host)
        return connection


def trust(settings: Email, config: Config) -> ssl.SSLContext:
    path = config.path(settings.ca_file) if settings.ca_file else None
    try:
        return ssl.create_default_context(cafile=path)
    except OSError as error:
        cause = "it holds no certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise DeliveryError(f'Cannot use "ca_file" {path}: {cause}. Name a PEM file.') from None


def _mail(notice: Notice, settings: Email) -> EmailMessage:
    message = compose(notice)
    identity = hashlib.sha256(f"{notice.id} {notice.time} {settings.to}".encode()).hexdigest()[:32]
    mail = EmailMessage()
    # "=?" would open an encoded word, which can hide a line break from every check on the header.
    mail["Subject"] = message.title.replace("=?", "= ?")
    mail["From"] = settings.sender
    mail["To"] = ", ".join(settings.to)
    mail["Date"] = format_datetime(notice.time)
    mail["Message-ID"] = f"<{identity}@{parseaddr(settings.sender)[1].rpartition('@')[2]}>"
    mail["Auto-Submitted"] = "auto-generated"  # no out-of-office replies
    mail.set_content(message.text, cte="quoted-printable")  # SMTP's lines end at 998 bytes
    return mail
