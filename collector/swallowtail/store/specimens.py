"""The by-minute rollup of corruption."""

from swallowtail.store.rows import Rows

_ADD_TO_DAMAGE = """
MERGE INTO damage old USING (
    SELECT date_trunc('minute', time) AS minute, host, corruption AS engine, database, tag, service,
        feed, {sign} sum(weight) AS events, min(time) AS first_seen, max(time) AS last_seen
    FROM {events} WHERE corruption IS NOT NULL GROUP BY ALL
) new
ON old.minute = new.minute AND old.host = new.host AND old.engine = new.engine
    AND old.service = new.service AND old.feed = new.feed AND old.tag IS NOT DISTINCT FROM new.tag
    AND old.database IS NOT DISTINCT FROM new.database
WHEN MATCHED AND old.events + new.events = 0 THEN DELETE
WHEN MATCHED THEN UPDATE SET
    events = old.events + new.events, first_seen = least(old.first_seen, new.first_seen),
    last_seen = greatest(old.last_seen, new.last_seen)
WHEN NOT MATCHED THEN INSERT
"""


def roll_up(rows: Rows, events: str, sign: str) -> None:
    """Add the corruption among some events, or with "-" take it away."""
    rows.run(_ADD_TO_DAMAGE.format(events=events, sign=sign))
