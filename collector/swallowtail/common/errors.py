"""Errors written for the user: each message gives the place, the cause and the remedy."""

import difflib
from collections.abc import Iterable


class SwallowtailError(Exception):
    """An operation failed. The command prints the message and exits with `exit_status`."""

    exit_status = 1
    http_status = 503


class UsageError(SwallowtailError):
    """The command or the call was given something that it cannot use."""

    exit_status = 2
    http_status = 400


class ConfigError(UsageError):
    """The settings or the registry hold a mistake."""


class NotFoundError(SwallowtailError):
    http_status = 404


class ArchiveError(SwallowtailError):
    """The archive cannot be read or written, or its engine gives no answer."""


class QueryError(UsageError):
    """The SQL that was put to the archive is at fault."""


class StoreError(SwallowtailError):
    """The store, or another file of the data folder, cannot be read or written."""


class StoreBusyError(StoreError):
    """Another process holds the store."""


class StoreDamagedError(StoreError):
    """The store's own file is corrupt, or lacks what was written to it."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(
            f"{name} is damaged: {cause}. Swallowtail keeps what can be read of it, and "
            "`swallowtail restore` brings back a backup."
        )
        self.name = name
        self.cause = cause


def suggest(value: str, choices: Iterable[str]) -> str:
    """Return a remedy for a name that is not among `choices`."""
    names = sorted(choices)
    if not names:
        return "None is defined yet."
    close = difflib.get_close_matches(value, names, n=1)
    if close:
        return f'Did you mean "{close[0]}"?'
    return f"Use one of: {', '.join(names)}."
