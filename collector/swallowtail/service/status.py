"""The pipeline's health, and the ledger of each source."""

from collections import defaultdict

from swallowtail import __version__
from swallowtail.alerting.rules.health import DAMAGED_STORE
from swallowtail.config.sources import Source
from swallowtail.health import whole
from swallowtail.health.faults import NO_FILE, UNMATCHED
from swallowtail.health.findings import Finding, Observations, Verdict
from swallowtail.health.sources import NOT_FOLLOWED, Assessment, assess
from swallowtail.model.outputs import CollectorOut, GapOut, SourceOut, Status, flaws_of
from swallowtail.model.reading import Gap, Ledger
from swallowtail.service.calls import Params, Service, call
from swallowtail.store import health as stored
from swallowtail.store import queries
from swallowtail.store.rows import Rows

_GAPS_LISTED = 50  # for each log
_BEHIND = Verdict("unknown", "behind")


@call("ping")
def ping(service: Service, params: Params) -> dict[str, str]:
    return {"version": __version__, "data_dir": str(service.config.data_dir.path)}


@call("status")
def status(service: Service, params: Params) -> Status:
    now = service.clock()
    collector = service.live.describe() if service.live else None
    with service.store.reader() as rows:
        sources, assessment = judged_sources(service, rows)
        assessment.findings += _damage(rows)
        outbox, owed = queries.outbox_totals(rows), queries.deliveries(rows)
        store = queries.totals(rows) | {"bytes": service.store.size()}
        deliveries = whole.Deliveries(*stored.delivery_errors(rows))
    lag = sum(each.lag_bytes for each in sources if each.health)
    verdict = whole.judge(collector, deliveries, assessment, lag)
    return Status(
        time=now,
        healthy=verdict.health == "healthy",
        health=verdict.health,
        condition=verdict.condition,
        problems=verdict.problems,
        collector=collector,
        store=store | {"path": str(service.config.data_dir.store)},
        outbox=outbox,
        deliveries=owed,
        sources=sources,
    )


def judged_sources(service: Service, rows: Rows) -> tuple[list[SourceOut], Assessment]:
    """Return each log's ledger with its verdict, and all that was found."""
    seen = _observations(service, rows)
    assessment = assess(seen)
    unread = queries.unread(rows)
    gaps: dict[str, list[Gap]] = defaultdict(list)
    for gap in seen.gaps:
        gaps[gap.family].append(gap)
    # A path with no file, and a loss that is no single log's, have no ledger but need a row.
    others = sorted({*assessment.verdicts, *gaps} - seen.ledgers.keys())
    found = []
    for ledger in [*seen.ledgers.values(), *(Ledger(id=id, pattern=id) for id in others)]:
        verdict = assessment.verdicts.get(ledger.id, NOT_FOLLOWED)
        found.append(_row(ledger, verdict, unread.get(ledger.id, 0), gaps.get(ledger.id, [])))
    return found, assessment


def _observations(service: Service, rows: Rows) -> Observations:
    collector = service.live.describe() if service.live else None
    now = service.clock()
    return Observations(
        now=now,
        sources=[*service.config.sources, *_named_to_run(service, collector)],
        ledgers={each.id: each for each in queries.ledgers(rows)},
        states={each.id: each for each in queries.sources(rows)},
        evidence={each.id: each for each in stored.evidence(rows)},
        gaps=queries.gaps(rows),
        listening_since=collector.started if collector else now,
        alerted_silences={each.subject for each in stored.open_alerts(rows, "source-silent")},
        after=service.config.settings.rules.pipeline.after,
    )


def _named_to_run(service: Service, collector: CollectorOut | None) -> list[Source]:
    configured = {pattern for source in service.config.sources for pattern in source.patterns}
    following = collector.following if collector else []
    named = tuple(pattern for pattern in following if pattern not in configured)
    return [Source(paths=named)] if named else []


def _damage(rows: Rows) -> list[Finding]:
    """Return the damage to the store that nobody has resolved yet."""
    return [
        Finding(
            summary=alert.summary,
            condition="damaged",
            since=alert.first_seen,
            advice=f"Resolve {alert.id} when it has been dealt with.",
        )
        for alert in stored.open_alerts(rows, "pipeline")
        if alert.subject.startswith(DAMAGED_STORE)
    ]


def _row(ledger: Ledger, verdict: Verdict, lag: int, gaps: list[Gap]) -> SourceOut:
    if verdict.health == "healthy" and lag > whole.LAGGING:
        verdict = _BEHIND
    return SourceOut(
        source=ledger.id,
        pattern=ledger.pattern,
        health=verdict.health,
        condition=verdict.condition,
        reason=verdict.reason,
        lines=ledger.lines,
        events=ledger.events,
        rejected=ledger.count_of("rejected"),
        cut=ledger.count_of("cut"),
        repaired=ledger.count_of("repaired"),
        lag_bytes=lag,
        last_write=ledger.last_write,
        error=NO_FILE if verdict.condition == UNMATCHED else ledger.error,
        flaws=flaws_of(ledger),
        gaps=[
            GapOut(gap.time, gap.bytes, gap.reason, gap.events, gap.since)
            for gap in gaps[:_GAPS_LISTED]
        ],
    )
