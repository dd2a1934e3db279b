"""One sender for each type of receiver. Retries and their timing belong to the outbox."""

from importlib import import_module

from swallowtail.clock import Clock
from swallowtail.config import Config
from swallowtail.config.receivers import AnyReceiver
from swallowtail.model.notices import Notice
from swallowtail.notify.receivers.sender import DeliveryError, Sender

__all__ = ["DeliveryError", "Sender", "build"]


def build(settings: AnyReceiver, config: Config, clock: Clock) -> Sender:
    """Opens no file and no connection. Each type's libraries are imported when it is first used."""
    module = import_module(f"{__name__}.{settings.type}")
    return _Guarded(getattr(module, f"{type(settings).__name__}Sender")(settings, config, clock))


class _Guarded:
    """Lets only `DeliveryError` out, with no cause attached: a library's error may quote a URL."""

    def __init__(self, sender: Sender) -> None:
        self._sender = sender
        self.spacing = sender.spacing

    def send(self, notice: Notice) -> None:
        try:
            self._sender.send(notice)
        except DeliveryError as error:
            raise error from None
        except Exception as error:
            raise DeliveryError(
                f"Sending failed unexpectedly ({type(error).__name__}). "
                "Check the receiver's settings."
            ) from None

    def close(self) -> None:
        self._sender.close()
