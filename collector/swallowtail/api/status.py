"""The pipeline's health, and the ledger of each source."""

from collections import defaultdict

from swallowtail import __version__
from swallowtail.api.backend import Backend, Params, call
from swallowtail.config.sources import Source
from swallowtail.health import overall
from swallowtail.health.assessment import NOT_FOLLOWED, SourceAssessment, assess
from swallowtail.health.faults import NO_FILE, UNMATCHED
from swallowtail.health.findings import HealthFinding, LogVerdict, Observations
from swallowtail.model import calls
from swallowtail.model.answers.commands import Pong
from swallowtail.model.outputs import CollectorOut, GapOut, SourceOut, Status, flaws_of
from swallowtail.model.reading import Gap, Ledger
from swallowtail.model.recognition import unrecognised
from swallowtail.rules import pipeline, source_silent
from swallowtail.sharing import progress
from swallowtail.store import alert_queries, health_queries, queries
from swallowtail.store.rows import Rows

_GAPS_LISTED = 50  # for each log
_BEHIND = LogVerdict("unknown", "behind")


@call(calls.PING)
def ping(backend: Backend, params: Params) -> Pong:
    pong = Pong(version=__version__, data_dir=str(backend.config.data_dir.path))
    settings_file = backend.live and backend.live.unchanged_settings_file()
    if settings_file:
        pong.settings_file = str(settings_file)
    return pong


@call(calls.STATUS)
def status(backend: Backend, params: Params) -> Status:
    now = backend.clock()
    collector = _running_collector(backend)
    with backend.store.reader() as rows:
        sources, assessment = judged_sources(backend, rows)
        assessment.findings += _store_damage(rows)
        pair_actions = progress.totals(rows) if backend.config.settings.pair else None
        assessment.findings += progress.findings(pair_actions, now)
        outbox = alert_queries.outbox_totals(rows)
        owed = alert_queries.owed_deliveries(rows)
        failing = health_queries.failing_deliveries(rows)
        store_path = str(backend.config.data_dir.store)
        store = queries.store_totals(rows, size=backend.store.size(), path=store_path)
    lag = sum(source.lag_bytes for source in sources if source.health)
    verdict = overall.judge(collector, failing, assessment, lag)
    return Status(
        time=now,
        healthy=verdict.health == "healthy",
        health=verdict.health,
        condition=verdict.condition,
        problems=verdict.problems,
        collector=collector,
        store=store,
        outbox=outbox,
        deliveries=owed,
        pair_actions=pair_actions,
        sources=sources,
    )


def judged_sources(backend: Backend, rows: Rows) -> tuple[list[SourceOut], SourceAssessment]:
    """Return each log's ledger with its verdict, and the assessment that the verdicts are from."""
    observed = _observations(backend, rows)
    assessment = assess(observed)
    unread = queries.unread(rows)
    gaps: dict[str, list[Gap]] = defaultdict(list)
    for gap in observed.gaps:
        gaps[gap.family].append(gap)

    ledgers = list(observed.ledgers.values())
    # A path with no file, and a loss that is no single log's, have no ledger but need a row.
    without_ledger = {*assessment.verdicts, *gaps} - observed.ledgers.keys()
    ledgers += [Ledger(id=id, pattern=id) for id in sorted(without_ledger)]
    sources = [
        _source_out(
            ledger,
            verdict=assessment.verdicts.get(ledger.id, NOT_FOLLOWED),
            lag=unread.get(ledger.id, 0),
            gaps=gaps.get(ledger.id, []),
        )
        for ledger in ledgers
    ]
    return sources, assessment


def _running_collector(backend: Backend) -> CollectorOut | None:
    return backend.live.describe() if backend.live else None


def _observations(backend: Backend, rows: Rows) -> Observations:
    now = backend.clock()
    sources = list(backend.config.sources)
    listening_since = now
    collector = _running_collector(backend)
    if collector:
        listening_since = collector.started
        sources += _named_on_command_line(collector, sources)
    silent = alert_queries.open_alerts_of_rule(rows, source_silent.RULE.name)
    return Observations(
        now=now,
        sources=sources,
        ledgers={ledger.id: ledger for ledger in queries.ledgers(rows)},
        states={state.id: state for state in queries.sources(rows)},
        evidence={evidence.id: evidence for evidence in health_queries.evidence(rows)},
        gaps=queries.gaps(rows),
        listening_since=listening_since,
        alerted_silences={alert.subject for alert in silent},
        after=pipeline.RULE.settings_for(backend.config).after,
    )


def _named_on_command_line(collector: CollectorOut, configured: list[Source]) -> list[Source]:
    """Return a source for the paths that `run` was given, if any."""
    patterns = {pattern for source in configured for pattern in source.patterns}
    named = tuple(pattern for pattern in collector.following if pattern not in patterns)
    if not named:
        return []
    return [Source(paths=named)]


def _store_damage(rows: Rows) -> list[HealthFinding]:
    """Return the damage to the store that nobody has resolved yet."""
    return [
        HealthFinding(
            summary=alert.summary,
            condition="damaged",
            since=alert.first_seen,
            advice=f"Resolve {alert.id} when it has been dealt with.",
        )
        for alert in alert_queries.open_alerts_of_rule(rows, pipeline.RULE.name)
        if pipeline.is_store_damage(alert)
    ]


def _source_out(ledger: Ledger, *, verdict: LogVerdict, lag: int, gaps: list[Gap]) -> SourceOut:
    if verdict.health == "healthy" and lag > overall.LAGGING:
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
        gaps=[_gap_out(gap) for gap in gaps[:_GAPS_LISTED]],
        unrecognised=unrecognised(ledger.id, ledger.recognition),
    )


def _gap_out(gap: Gap) -> GapOut:
    return GapOut(
        time=gap.time, bytes=gap.bytes, reason=gap.reason, events=gap.events, since=gap.since
    )
