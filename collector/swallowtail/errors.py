"""Errors written for the user: each message gives the place, the cause and the remedy."""

import difflib
from collections.abc import Iterable


class SwallowtailError(Exception):
    """An operation failed. The command prints the message and exits with `exit_status`."""

    exit_status = 1
    http_status = 503


class UsageError(SwallowtailError):
    exit_status = 2
    http_status = 400


class ConfigError(UsageError):
    pass


class NotFoundError(SwallowtailError):
    http_status = 404


class StoreError(SwallowtailError):
    pass


class StoreBusyError(StoreError):
    """Another process holds the store."""


class StoreDamagedError(StoreError):
    """The store's own file is corrupt, or lacks what was written to it."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(
            f"{name} is damaged: {cause}. Swallowtail keeps what can be read of it, and "
            "`swallowtail restore` brings back a backup."
        )
        self.name, self.cause = name, cause


def suggest(value: str, choices: Iterable[str]) -> str:
    """A remedy for a name that is not among `choices`."""
    names = sorted(choices)
    if close := difflib.get_close_matches(value, names, n=1):
        return f'Did you mean "{close[0]}"?'
    return f"Use one of: {', '.join(names)}." if names else "None is defined yet."
