"""One sender for each type of receiver. Retries and their timing belong to the outbox."""

from collections.abc import Iterator
from importlib import import_module

from swallowtail.clock import Clock
from swallowtail.config import Config
from swallowtail.config.receivers import AnyReceiver, Email
from swallowtail.model.notices import Notice
from swallowtail.notify.receivers.sender import DeliveryError, Sender

__all__ = ["DeliveryError", "Sender", "build", "build_patient", "problems"]

_PATIENCE = 6  # times `timeout`. By default that is a minute, when most proxies give up too.


def build(settings: AnyReceiver, config: Config, clock: Clock) -> Sender:
    """Opens no file and no connection. Each type's libraries are imported when it is first used."""
    module = import_module(f"{__name__}.{settings.type}")
    return _Guarded(getattr(module, f"{type(settings).__name__}Sender")(settings, config, clock))


def build_patient(settings: AnyReceiver, config: Config, clock: Clock) -> Sender:
    """Build a sender that listens for an answer well past `timeout`.

    A slow receiver has usually acted on the notice, so hanging up and retrying would repeat it.
    """
    patient = settings.model_copy(update={"timeout": settings.timeout * _PATIENCE})
    return build(patient, config, clock)


def problems(settings: AnyReceiver, config: Config) -> Iterator[str]:
    """Mistakes that the settings alone do not show. Nothing is sent."""
    if isinstance(settings, Email) and settings.tls != "none":
        from swallowtail.notify.receivers.email import trust

        try:
            trust(settings, config)
        except DeliveryError as error:  # domain: info - it is the answer
            yield str(error)


class _Guarded:
    """Lets only `DeliveryError` out, with no cause attached: a library's error may quote a URL."""

    def __init__(self, sender: Sender) -> None:
        self._sender = sender
        self.spacing = sender.spacing

    def send(self, notice: Notice) -> str | None:
        try:
            return self._sender.send(notice)
        except DeliveryError as error:
            raise error from None
        except Exception as error:
            raise DeliveryError(
                f"Sending failed unexpectedly ({type(error).__name__}). "
                "Check the receiver's settings."
            ) from None
