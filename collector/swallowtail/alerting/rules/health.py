"""`source-silent` and `pipeline`: the alerts for what the health verdict finds."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from swallowtail.alerting.context import Context
from swallowtail.alerting.lifecycle import Signal, end, fire, from_condition
from swallowtail.config.sources import Source
from swallowtail.health.faults import GAP
from swallowtail.health.findings import Finding, Observations
from swallowtail.health.sources import assess
from swallowtail.health.whole import stuck_summary
from swallowtail.model.alerts import Alert

DAMAGED_STORE = "damaged store"  # how the subjects begin that only a person resolves
_LOGS_A_SECOND = 500  # with more logs than this, looking less often keeps the cost level
_COLLECTOR = "the running collector"


@dataclass(frozen=True)
class Facts:
    """What only the running process knows."""

    sources: tuple[Source, ...]  # those being read now
    started: datetime
    resident: bool = True  # under `run`; `ingest` cannot speak for what it does not read
    troubles: tuple[tuple[str, str, datetime], ...] = ()  # subject, summary, since
    read_once: frozenset[str] = frozenset()  # paths named to `ingest`, which need not go on


def on_tick(context: Context, facts: Facts) -> None:
    """Fire an alert for each problem that has lasted long enough, and end the others."""
    if facts.resident and not _is_due(context):
        return
    assessment = assess(_observations(context, facts))
    context.state.health_checked_at = context.now
    context.state.doubted_feeds = assessment.doubted_feeds
    found = [*assessment.findings, *_of_process(context, facts)]
    in_sight = {pattern for source in facts.sources for pattern in source.patterns}

    def is_out_of_sight(feed: str | None) -> bool:
        return not facts.resident and feed is not None and feed not in in_sight

    standing = set()
    for finding in found:
        if not finding.rule or is_out_of_sight(finding.feed):
            continue
        if _is_alerting(context, facts, finding):
            standing.add((finding.rule, finding.subject))
            if not _retire_if_accepted(context, finding):
                fire(context, _signal(context, finding.rule, finding))

    def holds(alert: Alert) -> bool:
        if (alert.rule, alert.subject) in standing or alert.subject.startswith(DAMAGED_STORE):
            return True
        if alert.subject in assessment.unjudged:
            return True
        return is_out_of_sight((alert.memo or {}).get("feed"))

    for rule in ("source-silent", "pipeline"):
        for alert in context.state.open_alerts(rule):
            if not holds(alert):
                end(context, alert, _why_ended(context, alert))


def _why_ended(context: Context, alert: Alert) -> str:
    if alert.rule == "source-silent":
        return "It is writing again, or is no longer expected."
    if not alert.subject.startswith(GAP):
        return "The fault is over."
    if any(GAP + gap.family == alert.subject for gap in context.state.gaps):
        return "Nothing more has been lost. `swallowtail status` lists the gaps that remain."
    return "All of it has been read again, so nothing is lost."


def _is_due(context: Context) -> bool:
    state = context.state
    pause = timedelta(seconds=(len(state.ledgers) + len(state.gaps)) // _LOGS_A_SECOND)
    return state.health_checked_at is None or abs(context.now - state.health_checked_at) >= pause


def _observations(context: Context, facts: Facts) -> Observations:
    state = context.state
    return Observations(
        now=context.now,
        sources=facts.sources,
        ledgers=state.ledgers.rows,
        states=state.sources.rows,
        evidence=state.evidence.rows,
        gaps=state.gaps.rows.values(),
        listening_since=facts.started,
        alerted_silences={alert.subject for alert in state.open_alerts("source-silent")},
        after=context.config.settings.rules.pipeline.after,
    )


def _of_process(context: Context, facts: Facts) -> Iterator[Finding]:
    """Yield the problems that are no source's: stuck deliveries, and the collector's own."""
    for receiver, oldest in context.state.outbox.stuck().items():
        yield Finding(
            summary=stuck_summary(receiver),
            condition="stuck",
            since=oldest.created,
            advice=oldest.error,
            rule="pipeline",
            subject=f"stuck {receiver}",
        )
    for subject, summary, since in facts.troubles:
        yield Finding(
            summary=summary,
            condition="faulty",
            since=since,
            rule="pipeline",
            subject=subject,
            feed=_COLLECTOR,
        )


def _is_alerting(context: Context, facts: Facts, finding: Finding) -> bool:
    if finding.is_learned and finding.feed in facts.read_once:
        return False
    has_lasted = finding.alerts_at is None or finding.alerts_at <= context.now
    return finding.health == "problem" and has_lasted


def _retire_if_accepted(context: Context, finding: Finding) -> bool:
    """Stop awaiting a log whose silence a person has resolved. Returns whether it did."""
    evidence = context.state.evidence.get(finding.subject) if finding.is_learned else None
    alert = context.state.alert("source-silent", finding.subject) if evidence else None
    if not evidence or not alert or alert.is_open or not alert.changed_by:
        return False
    if alert.last_seen < finding.since:  # it has written since, so this is another silence
        return False
    evidence.retired_at = context.now
    context.state.evidence.put(evidence)
    return True


def _signal(context: Context, rule: str, finding: Finding) -> Signal:
    signal = from_condition(context, rule, finding.subject, finding.summary, finding.since)
    signal.details = [finding.advice] if finding.advice else []
    signal.severity, signal.hosts = finding.severity, finding.hosts
    if finding.count is None:
        signal.lasting = True
    else:
        signal.total = finding.count
    signal.memo = {"feed": finding.feed} if finding.feed else None
    return signal
