"""The registry entries that give a tag to records that have none: `match` and `match_error`."""

import re
from typing import Any, NamedTuple

from swallowtail.config.registry import Registry
from swallowtail.config.values import compile_regex
from swallowtail.masking import MASK


class _FailureClaim(NamedTuple):
    tag: str
    message: Any | None
    error: Any


class Claims:
    def __init__(self, registry: Registry) -> None:
        self.message_patterns: list[str] = []  # of the entries that claim harmless records too
        self.error_patterns: list[str] = []
        self._of_messages: list[tuple[Any, str]] = []
        self._of_failures: list[_FailureClaim] = []
        for tag, entry in registry.tags.items():
            match = entry.match and _before_masking(entry.match)
            if entry.match_error:
                error = _before_masking(entry.match_error)
                self.error_patterns.append(error)
                message = compile_regex(match) if match else None
                self._of_failures.append(_FailureClaim(tag, message, compile_regex(error)))
            elif match:
                self.message_patterns.append(match)
                self._of_messages.append((compile_regex(match), tag))

    def of_message(self, message: str) -> str | None:
        """The tag of the first entry that claims every record with this message."""
        for pattern, tag in self._of_messages:
            if pattern.search(message):
                return tag
        return None

    def of_failure(self, message: str, error_type: str | None, error: str | None) -> str | None:
        """The tag of the first entry with `match_error` that claims this failure."""
        for claim in self._of_failures:
            if claim.message and not claim.message.search(message):
                continue
            if claim.error.search(exception_line(error_type, error)):
                return claim.tag
        return None


def exception_line(error_type: str | None, error: str | None) -> str:
    """What `match_error` is tried on."""
    return ": ".join(filter(None, [error_type, error]))


def _before_masking(pattern: str) -> str:
    """People write patterns for the text that they are shown, and records are judged unmasked."""
    return pattern.replace(re.escape(MASK), "(?s:.+)").replace(f"\\{MASK}", "(?s:.+)")
