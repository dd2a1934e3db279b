"""The pipeline's health, and the ledger of each source."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from swallowtail import __version__
from swallowtail.alerting.rules.health import GAP_LASTS
from swallowtail.model.outputs import GapOut, SourceOut, Status, flaws_of
from swallowtail.service.calls import Params, Service, call
from swallowtail.store import queries
from swallowtail.store.rows import Rows
from swallowtail.text import plural

_NOT_RUNNING = "No collector is running. Start one with `swallowtail run`."
_LAGGING = 16 << 20  # bytes; less is only the batch that is being read


@call("ping")
def ping(service: Service, params: Params) -> dict[str, str]:
    return {"version": __version__, "data_dir": str(service.config.data_dir.path)}


@call("status")
def status(service: Service, params: Params) -> Status:
    now, collector = service.clock(), service.live.describe() if service.live else None
    configured = {pattern for source in service.config.sources for pattern in source.patterns}
    followed = configured | set(collector.following if collector else ())
    with service.store.reader() as rows:
        followed |= {source.id for source in queries.sources(rows) if source.remote}
        sources = ledgers(rows, followed)
        outbox, owed = queries.outbox_totals(rows), queries.deliveries(rows)
        store = queries.totals(rows) | {"bytes": service.store.size()}
        silent = queries.open_summaries(rows, "source-silent")
    stuck = {each["receiver"]: each["error"] for each in owed if each["stuck"]}
    problems = [
        *(collector.problems if collector else [_NOT_RUNNING]),
        *(f'Deliveries to "{receiver}" are stuck: {error}' for receiver, error in stuck.items()),
        *(f"{summary}." for summary in silent),
        *_of_sources(sources, followed, now),
    ]
    return Status(
        time=now,
        healthy=not problems,
        problems=problems,
        collector=collector,
        store=store | {"path": str(service.config.data_dir.store)},
        outbox=outbox,
        deliveries=owed,
        sources=sources,
    )


def ledgers(rows: Rows, followed: set[str]) -> list[SourceOut]:
    unread, gaps = queries.unread(rows), defaultdict(list)
    for gap in queries.gaps(rows):
        gaps[gap.family].append(GapOut(gap.time, gap.bytes, gap.reason))
    found = []
    for ledger in queries.ledgers(rows):
        flaws = flaws_of(ledger)
        found.append(
            SourceOut(
                source=ledger.id,
                pattern=ledger.pattern,
                lines=ledger.lines,
                events=ledger.events,
                rejected=sum(flaw.count for flaw in flaws if flaw.outcome == "rejected"),
                cut=sum(flaw.count for flaw in flaws if flaw.outcome == "cut"),
                repaired=sum(flaw.count for flaw in flaws if flaw.outcome == "repaired"),
                lag_bytes=unread.get(ledger.id, 0),
                last_write=ledger.last_write,
                error=ledger.error,
                flaws=flaws,
                gaps=gaps[ledger.id][:50],
            )
        )
    unmatched = [s.id for s in queries.sources(rows) if s.unmatched_since and s.id in followed]
    return found + [
        SourceOut(source=id, pattern=id, error="it matches no file") for id in unmatched
    ]


def _of_sources(sources: list[SourceOut], followed: set[str], now: datetime) -> Iterator[str]:
    current = [each for each in sources if each.pattern in followed]
    yield from (f"{each.source}: {each.error}." for each in current if each.error)
    for each in sources:
        if recent := [gap for gap in each.gaps if now - gap.time < GAP_LASTS]:
            yield f"{each.source} has {plural(len(recent), 'gap')} today: {recent[0].reason}."
    if (behind := sum(each.lag_bytes for each in current)) > _LAGGING:
        yield f"Reading is {behind / 1e6:,.0f} MB behind."
