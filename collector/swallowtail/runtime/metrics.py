"""What the collector measures. Totals come from the store, so they outlast a restart."""

import math
import socket
import threading
import time
from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from swallowtail.common.errors import StoreError
from swallowtail.model import container_paths
from swallowtail.model.pair import PairOut
from swallowtail.model.reading import Flaw, Ledger
from swallowtail.runtime.collector import Collector
from swallowtail.runtime.metric_series import Deployment, EventSeries
from swallowtail.sources.files.rotation.names import service_name
from swallowtail.sources.otlp.intake import Intake
from swallowtail.sources.otlp.refusals import RefusalLog
from swallowtail.sources.otlp.source import OtlpSource
from swallowtail.store import alert_queries, metric_totals, outgoing, queries
from swallowtail.store.rows import Rows

_USUAL_STATUSES = (200, 400, 401, 413, 503)
_QUERY_SECONDS = 5.0


class Metric(NamedTuple):
    name: str
    type: Literal["counter", "gauge"]
    unit: str  # "By", "s" or nothing
    labels: tuple[str, ...]
    help: str

    def named(self, values: tuple[str, ...]) -> dict[str, str]:
        """Return a series' labels by name. An empty one, such as no environment, is left out."""
        return {name: value for name, value in zip(self.labels, values, strict=True) if value}


_SERIES = ("tag", "domain", "service", "environment")
METRICS = (
    Metric("swallows", "counter", "", _SERIES, "Failures that were swallowed."),
    Metric("tag.swallows", "counter", "", ("tag", "domain"), "Failures under each registered tag."),
    Metric("events", "counter", "", _SERIES, "Stored events, failures or not."),
    Metric("lines", "counter", "", (), "Lines and records that were read."),
    Metric("flaws", "counter", "", ("outcome",), "Lines that were rejected, cut or repaired."),
    Metric("lag", "gauge", "By", (), "What the collector's own files hold that is not yet read."),
    Metric("step.age", "gauge", "s", (), "The time since the collector last finished a step."),
    Metric("working", "gauge", "", (), "1 while the collector makes progress and can store."),
    Metric("alerts", "gauge", "", ("severity", "state"), "Open alerts."),
    Metric("outbox", "gauge", "", ("state",), "Notifications that are owed, and those stuck."),
    Metric("notifications", "counter", "", ("outcome",), "Notifications delivered or abandoned."),
    Metric("otlp.requests", "counter", "", ("status",), "Answers given to OTLP exports."),
    Metric("otlp.records", "counter", "", ("outcome",), "Records received, duplicate or rejected."),
    Metric("otlp.spans", "counter", "", (), "Spans received. Only their exceptions are stored."),
    Metric("otlp.span.exceptions", "counter", "", ("outcome",), "Exceptions kept or expected."),
    Metric("otlp.refusals", "counter", "", ("reason",), "Times that a sender was turned away."),
    Metric("otlp.queue", "gauge", "", (), "Records that are waiting to be stored."),
    Metric("forward.backlog", "gauge", "", (), "Events that are not yet forwarded."),
    Metric("pair.peer_ok", "gauge", "", ("role",), "1 while the other of the pair is well."),
    Metric("pair.sending", "gauge", "", ("role",), "1 on the primary, and after a takeover."),
    Metric("pair.held", "gauge", "", ("role",), "Notifications that wait for the other collector."),
    Metric("store.size", "gauge", "By", (), "The size of the store on disk."),
)
Labels = tuple[str, ...]
Samples = dict[str, dict[Labels, float]]  # by metric


class Metrics:
    """Measures every one of `METRICS` when asked, for a scrape or an export."""

    def __init__(
        self, collector: Collector, otlp_source: OtlpSource, intake: Intake, refusals: RefusalLog
    ) -> None:
        self._refusals = refusals
        self._collector = collector
        self._otlp_source = otlp_source
        self._intake = intake
        self._lock = threading.Lock()  # so that scrapes take at most one of the store's readers
        self._series = EventSeries()
        self._latest: Samples = {}
        self._measured_at = -math.inf

    def sample(self, *, max_age: float = 0) -> Samples:
        """Return the values, measured no more than `max_age` seconds before this call."""
        asked = time.monotonic()
        with self._lock:
            if self._measured_at < asked - max_age:
                began = time.monotonic()
                self._latest = self._measure()
                self._measured_at = began
            return self._latest

    def _measure(self) -> Samples:
        samples = self._of_process()
        try:
            with self._collector.store.reader(_QUERY_SECONDS) as rows:
                samples |= self._of_events(rows) | self._of_pipeline(rows)
        except StoreError:  # domain: degrade-silently - absent series read as unknown
            return samples
        for metric in METRICS:
            # An event that grows may move to another series, and a fall would read as a reset.
            before = self._latest.get(metric.name)
            if metric.type == "counter" and before:
                values = samples[metric.name]
                values |= {key: max(value, before.get(key, 0)) for key, value in values.items()}
        return samples

    def _of_process(self) -> Samples:
        collector = self._collector
        intake = self._intake
        about = collector.describe()
        answers = dict.fromkeys(_USUAL_STATUSES, 0) | dict(intake.answers)
        return {
            "step.age": {(): max((collector.clock() - about.last_step).total_seconds(), 0)},
            "working": {(): int(about.working)},
            "otlp.requests": {(str(status),): n for status, n in answers.items()},
            "otlp.records": {
                ("received",): intake.records,
                ("duplicate",): self._otlp_source.duplicates,
                ("rejected",): intake.rejected,
            },
            "otlp.spans": {(): intake.counts["spans"]},
            "otlp.span.exceptions": {
                ("kept",): intake.counts["exceptions"],
                ("expected",): intake.counts["expected"],
            },
            "otlp.refusals": {(reason,): n for reason, n in self._refusals.totals.items()},
            "otlp.queue": {(): self._otlp_source.queue.records},
            **_of_pair(about.pair),
        }

    def _of_events(self, rows: Rows) -> Samples:
        events: Counter[Labels] = Counter()
        swallows: Counter[Labels] = Counter()
        registry = self._collector.config.registry
        by_tag: dict[Labels, float] = dict.fromkeys(registry.tag_domains.items(), 0)
        totals = metric_totals.event_totals(rows)
        seen = [Deployment(total.service, total.environment) for total in totals]
        for total, where in zip(totals, seen, strict=True):
            labels = self._series.labels(registry, total.tag, where)
            events[labels] += total.events
            swallows[labels] += total.failures
            domain = registry.domain_of(total.tag)
            if total.tag and domain:
                by_tag[total.tag, domain] = by_tag.get((total.tag, domain), 0) + total.failures
        # Prometheus sees no increase in a series that begins at 1, so each must begin at 0.
        self._series.expect(registry, [*seen, *self._followed(rows)])
        for tag, where in self._series.awaited:
            domain = registry.domain_of(tag)
            if domain:
                events[tag, domain, *where.labels] += 0
                swallows[tag, domain, *where.labels] += 0
        return {"events": dict(events), "swallows": dict(swallows), "tag.swallows": by_tag}

    def _followed(self, rows: Rows) -> Iterator[Deployment]:
        """Yield the services and environments that sources give to the records that name none."""
        sources = self._collector.config.sources
        by_pattern = {each: source for source in sources for each in source.patterns}
        yield from (Deployment(each.service, each.environment) for each in sources if each.service)
        for ledger in queries.ledgers(rows):
            source = by_pattern.get(ledger.pattern)
            if "/" not in ledger.id or ledger.is_dropped or (source and source.service):
                continue
            service = _service_of(ledger)
            if service:
                yield Deployment(service, source.environment if source else None)

    def _of_pipeline(self, rows: Rows) -> Samples:
        ledgers = queries.ledgers(rows)
        outbox = alert_queries.outbox_totals(rows)
        flaws: dict[Labels, float] = {(flaw.outcome,): 0 for flaw in Flaw}
        for ledger in ledgers:
            for name, each in ledger.flaws.items():
                flaws[Flaw[name].outcome,] += each.count
        backlog: dict[Labels, float] = {}
        if self._collector.config.settings.forward is not None:
            backlog[()] = outgoing.unsent_count(rows)
        return {
            "lines": {(): sum(ledger.lines for ledger in ledgers)},
            "flaws": flaws,
            "lag": {(): sum(queries.unread(rows).values())},
            "alerts": dict(_open_alerts(rows)),
            "outbox": {("owed",): outbox.owed, ("stuck",): outbox.stuck},
            "notifications": {("delivered",): outbox.delivered, ("abandoned",): outbox.abandoned},
            "forward.backlog": backlog,
            "store.size": {(): self._collector.store.size()},
        }


def _of_pair(pair: PairOut | None) -> Samples:
    if pair is None:
        return {}
    values = {"peer_ok": int(pair.peer_ok), "sending": int(pair.sending), "held": pair.held}
    return {f"pair.{name}": {(pair.role,): value} for name, value in values.items()}


def _service_of(ledger: Ledger) -> str | None:
    """Return the service that a log's path gives its records, if the path alone tells it."""
    if ledger.id == ledger.pattern and ledger.id.startswith("otlp:"):
        return None  # a pod's host has a slash too
    if container_paths.docker_id(ledger.id) or ledger.id.endswith(container_paths.REMOVED):
        return None
    shipper = ledger.pattern.removeprefix("ship:") if ledger.shipped_from else socket.gethostname()
    container = container_paths.pod_container(ledger.id, node=shipper)
    if container:
        return container.service
    return service_name(ledger.id.rpartition("/")[2])


def _open_alerts(rows: Rows) -> Iterator[tuple[Labels, float]]:
    totals = metric_totals.open_alert_totals(rows)
    for severity in ("critical", "warning", "info"):
        for state in ("firing", "acknowledged"):
            yield (severity, state), totals.get((severity, state), 0)
