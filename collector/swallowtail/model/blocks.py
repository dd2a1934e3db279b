"""Many similar events, held by column so that no object is built for each."""

from collections.abc import Callable
from datetime import datetime
from itertools import compress
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from swallowtail.model.events import Event

COLUMNS = ("id", "time", "host", "service", "version", "error", "fields", "line", "catch_up")


class Block(Struct, eq=False):
    """Event number i is `templates[codes[i]]`, with each column's value number i put in."""

    templates: list[Event]  # shared between blocks, and only ever added to
    codes: list[int]
    columns: dict[str, list[Any]]
    received: datetime
    source: str
    feed: str

    def __len__(self) -> int:
        return len(self.codes)

    def events(self, wanted: Callable[[Event], bool] = lambda _: True) -> list[Event]:
        """`wanted` is asked about each template."""
        received, source, feed = self.received, self.source, self.feed
        chosen = {
            code: replace(self.templates[code], received=received, source=source, feed=feed)
            for code in set(self.codes)
            if wanted(self.templates[code])
        }
        mask = list(map(chosen.__contains__, self.codes))
        columns = (self.codes, *(self.columns[name] for name in COLUMNS))
        return [
            replace(
                chosen[code],
                id=id,
                time=time,
                host=host,
                service=service,
                version=version,
                error=error,
                fields=fields,
                line=line,
                catch_up=catch_up,
            )
            for code, id, time, host, service, version, error, fields, line, catch_up in zip(
                *(compress(column, mask) for column in columns), strict=True
            )
        ]
