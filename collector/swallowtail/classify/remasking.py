"""Masks an event that was made under other rules: by an older release, or with other settings."""

import msgspec
from msgspec.structs import replace

from swallowtail.classify.fingerprint import fingerprint_of
from swallowtail.classify.redaction import Redactor
from swallowtail.config import Config
from swallowtail.model.events import Event, as_text

TEXTS = ("message", "error_type", "error", "traceback", "database", "host", "service", "version")


class Remasker:
    def __init__(self, config: Config) -> None:
        self.redactor = Redactor(config.settings.redaction)
        self._registered = config.registry.tags

    def text(self, text: str) -> str:
        """A registered tag is no secret, whatever it looks like."""
        return text if text in self._registered else self.redactor.text(text)

    def tag(self, tag: str | None) -> str | None:
        return tag if tag and self.text(tag) == tag else None

    def event(self, event: Event) -> Event:
        """Return a masked copy. Its fingerprint changes only if what that is made of does."""
        texts = {name: getattr(event, name) for name in TEXTS}
        masked = replace(
            event,
            tag=self.tag(event.tag),
            fields=self.json(event.fields),
            **{name: self.text(text) for name, text in texts.items() if text},
        )
        if _grouped_by(masked) != _grouped_by(event):
            masked.fingerprint = fingerprint_of(masked)
        return masked

    def json(self, encoded: str) -> str:
        """Text that holds no secret is returned as it was written."""
        if not self.redactor.may_hold_secret(encoded.encode()) and "\\u" not in encoded:
            return encoded
        value = msgspec.json.decode(encoded)
        masked = self.redactor.value(value)
        return encoded if masked == value else as_text(masked)


def _grouped_by(event: Event) -> tuple[str | None, ...]:
    return event.tag, event.error_type, event.message, event.error
