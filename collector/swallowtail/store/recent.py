"""Stored events as another registry would have judged them."""

from collections.abc import Collection, Iterator
from datetime import datetime

import msgspec

from swallowtail.classify.verdicts import Judge, Verdict
from swallowtail.config import Config
from swallowtail.model.events import Event
from swallowtail.parsing.records import Error, Record
from swallowtail.store.rows import Rows, as_json

_PAGE = 20_000
# An old line that has only just been read is no recent failure.
_RECENT = "id > $1 AND id <= $2 AND received >= $3 AND (time >= $3 OR NOT catch_up)"
_AMONG = "IN (SELECT unnest(from_json({}, '[\"VARCHAR\"]')))"


class Rejudge:
    def __init__(self, config: Config) -> None:
        self._judge = Judge(config)
        self._tag_fields = config.settings.parsing.tag_fields

    def verdict(self, event: Event) -> Verdict:
        """Judge the record that an event was made from, as far as the event still shows it."""
        fields = msgspec.json.decode(event.fields)
        names = {key: fields[key] for key in self._tag_fields if isinstance(fields.get(key), str)}
        if event.tag:
            names = {"": event.tag} | names
        record = Record(event.message, names, fields, event.level)
        if (event.error_type, event.error, event.traceback) != (None, None, None):
            record.error = Error(event.error_type, event.error, event.traceback, event.error or "")
        record.host, record.service, record.version = event.host, event.service, event.version
        return self._judge.judge(record)


def events_of(
    rows: Rows, config: Config, tags: Collection[str], ids: tuple[int, int], since: datetime
) -> Iterator[list[Event]]:
    """Yield pages of the events since a moment that this configuration gives one of the tags.

    Their ids lie above the first of `ids`, up to the second. The store is not changed.
    """
    rejudge, (after, last) = Rejudge(config), ids
    # A fingerprint's events are alike, so one of each shows whether a tag would now claim them.
    unclaimed = rows.load(
        Event,
        f"FROM events WHERE id IN (SELECT max(id) FROM events WHERE {_RECENT} "
        f"AND coalesce(tag, '') NOT {_AMONG.format('$4')} GROUP BY fingerprint)",
        *ids,
        since,
        as_json(list(config.registry.tags)),
    )
    claimed = [each.fingerprint for each in unclaimed if rejudge.verdict(each).tag in tags]
    sql = (
        f"FROM events WHERE {_RECENT} AND (tag {_AMONG.format('$4')} "
        f"OR fingerprint {_AMONG.format('$5')}) ORDER BY id LIMIT {_PAGE}"
    )
    while page := rows.load(Event, sql, after, last, since, as_json(list(tags)), as_json(claimed)):
        after = page[-1].id
        for event in page:
            verdict = rejudge.verdict(event)
            event.tag, event.failure = verdict.tag, verdict.failure
        yield [event for event in page if event.tag in tags]
