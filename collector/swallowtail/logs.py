"""Swallowtail's own log: one line on stderr for each record.

Every line carries `MARK`, by which the shipper knows to pass over it. A collector whose output
lands among its own sources therefore cannot alert on its own alerts.
"""

import contextlib
import json
import re
import sys
import traceback
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from structlog.typing import FilteringBoundLogger

MARK = "[swallowtail]"
_BARE = re.compile(r"[\w./:@+-]+")


def _render(_logger: object, level: str, entry: dict[str, Any]) -> str:
    if entry.pop("exc_info", None):
        entry["exception"] = traceback.format_exc()
    head = f"{entry.pop('timestamp')} {level.upper()} {MARK} {entry.pop('event')}"
    return " ".join([head, *(f"{key}={_quote(value)}" for key, value in entry.items())])


def _quote(value: object) -> str:
    text = str(value)
    return text if _BARE.fullmatch(text) else json.dumps(text)


class _Stderr:
    """Finds stderr at each call, so that it follows a progress bar's redirection."""

    def _write(self, line: str) -> None:
        with contextlib.suppress(
            OSError, ValueError
        ):  # domain: info - a closed stderr must not stop us
            sys.stderr.write(line + "\n")
            sys.stderr.flush()

    info = warning = error = critical = _write


class _Log:
    """structlog is slow to import, and most commands log nothing."""

    @cached_property
    def _logger(self) -> Any:
        import structlog

        processors: list[Any] = [structlog.processors.TimeStamper("%Y-%m-%dT%H:%M:%SZ"), _render]
        level = structlog.make_filtering_bound_logger("info")
        return structlog.wrap_logger(_Stderr(), processors, level)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._logger, name)


log = cast("FilteringBoundLogger", _Log())
