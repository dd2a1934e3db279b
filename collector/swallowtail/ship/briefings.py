"""Makes one set of settings to classify and mask by, from those of all the collectors.

A record is read once for all of them. So a tag that any collector has registered is kept, and what
any would mask is masked. Where they contradict each other, the one that was edited last counts.
"""

import time
from collections.abc import Sequence
from typing import Any

import msgspec

from swallowtail.common.logs import log
from swallowtail.common.text import shorten
from swallowtail.config import Config
from swallowtail.otlp import remote_config
from swallowtail.ship.backlog import Backlog


class Briefings:
    """Keep each collector's last good settings in the spool, so that a start needs no collector."""

    def __init__(self, backlogs: Sequence[Backlog]) -> None:
        self.config: Config | None = None  # None until a collector has given any
        self._backlogs = backlogs
        self._combine()

    def take(self, backlog: Backlog, content: bytes) -> bool:
        """Take in a collector's settings, and return whether it has ever given usable ones."""
        earlier = backlog.get("briefing", "latest", str)
        if not _read(content):
            return earlier is not None
        if content.decode() != earlier:
            edited_at = time.time_ns() if earlier else 0
            with backlog.spool.lock:
                backlog.save({"briefing": {"latest": content.decode(), "edited": edited_at}})
                self._combine()
        return True

    def _combine(self) -> None:
        # The sort is stable, so the order of `--to` decides between those that were never edited.
        ranked = sorted(
            self._backlogs, key=lambda each: -(each.get("briefing", "edited", int) or 0)
        )
        saved = (each.get("briefing", "latest", str) for each in ranked)
        contents = [text.encode() for text in dict.fromkeys(saved) if text]
        if len(contents) > 1:
            log.warning("briefings_differ", advice="the tags and the masking of all are used")
            parts = [msgspec.json.decode(each) for each in contents]
            # Two registries can each be valid and yet clash, as when both claim one alias.
            contents = [_united(parts), _united(parts, registries=False), *contents]
        self.config = next(filter(None, map(_read, contents)), None)


def _read(content: bytes) -> Config | None:
    try:
        return remote_config.read(content)
    except ValueError as error:  # domain: degrade-silently - the last good one stays in use
        log.error("briefing_rejected", error=shorten(str(error), 300))
        return None


def _united(briefings: list[dict[str, Any]], *, registries: bool = True) -> bytes:
    """Return the first briefing, with what only the others have added to it."""
    settings: dict[str, Any] = {}
    for briefing in briefings:
        settings = _unite(settings, briefing["settings"])
    # Formats are known by name, and two of one name would be refused.
    formats: dict[str, Any] = {}
    for each in settings.pop("formats", ()):
        formats.setdefault(each["name"], each)
    settings["formats"] = list(formats.values())

    registry: dict[str, Any] = {"tags": {}, "domains": {}}
    for briefing in briefings if registries else briefings[:1]:
        for table, entries in registry.items():
            for name, entry in briefing["registry"].get(table, {}).items():
                entries.setdefault(name, entry)
    return msgspec.json.encode({"settings": settings, "registry": registry})


def _unite(first: Any, second: Any) -> Any:
    """Return two values as one: tables and lists are joined, and otherwise the first counts."""
    if isinstance(first, dict) and isinstance(second, dict):
        return second | {key: _unite(value, second.get(key)) for key, value in first.items()}
    if isinstance(first, list) and isinstance(second, list):
        return first + [each for each in second if each not in first]
    return first
