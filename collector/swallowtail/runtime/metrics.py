"""What the collector measures. Totals come from the store, so they outlast a restart."""

import itertools
import threading
import time
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from swallowtail.errors import StoreError
from swallowtail.model.reading import Flaw
from swallowtail.runtime.collector import Collector
from swallowtail.runtime.intake import OtlpIntake
from swallowtail.server.ingress import Ingress
from swallowtail.sources.rotation import service_name
from swallowtail.store import outgoing, queries
from swallowtail.store.rows import Rows

# Series of events, each of one tag and one service. The rest are summed as OTHER.
MAX_REGISTERED, MAX_UNREGISTERED = 1500, 300
MAX_AWAITED = 2000  # more series, of a registered tag and a service that has not yet logged it
OTHER = "(other)"
_UNKNOWN = "unknown"  # the service of an OTLP record that names none
_USUAL_STATUSES = (200, 400, 401, 413, 503)
_DEADLINE = 5.0


class Metric(NamedTuple):
    name: str
    is_counter: bool
    unit: str  # "By", "s" or nothing
    labels: tuple[str, ...]
    help: str


_SERIES = ("tag", "domain", "service")
METRICS = (
    Metric("swallows", True, "", _SERIES, "Failures that were swallowed."),
    Metric("tag.swallows", True, "", ("tag", "domain"), "Failures under each registered tag."),
    Metric("events", True, "", _SERIES, "Stored events, failures or not."),
    Metric("lines", True, "", (), "Lines and records that were read."),
    Metric("flaws", True, "", ("outcome",), "Lines that were rejected, cut or repaired."),
    Metric("lag", False, "By", (), "What the collector's own files hold that is not yet read."),
    Metric("step.age", False, "s", (), "The time since the collector last finished a step."),
    Metric("working", False, "", (), "1 while the collector makes progress and can store."),
    Metric("alerts", False, "", ("severity", "state"), "Open alerts."),
    Metric("outbox", False, "", ("state",), "Notifications that are owed, and those stuck."),
    Metric("notifications", True, "", ("outcome",), "Notifications delivered or abandoned."),
    Metric("otlp.requests", True, "", ("status",), "Answers given at /v1/logs."),
    Metric("otlp.records", True, "", ("outcome",), "Records received, duplicate or rejected."),
    Metric("otlp.queue", False, "", (), "Records that are waiting to be stored."),
    Metric("forward.backlog", False, "", (), "Events that are not yet forwarded."),
    Metric("store.size", False, "By", (), "The size of the store on disk."),
)
Labels = tuple[str, ...]
Samples = dict[str, dict[Labels, float]]  # by metric


class Metrics:
    def __init__(self, collector: Collector, intake: OtlpIntake, ingress: Ingress) -> None:
        self._collector, self._intake, self._ingress = collector, intake, ingress
        self._lock = threading.Lock()  # so that scrapes take at most one of the store's readers
        self._admitted: dict[bool, set[tuple[str, str]]] = {True: set(), False: set()}
        self._awaited: set[tuple[str, str]] = set()
        self._latest: tuple[float, Samples] = (-1e9, {})

    def sample(self, *, max_age: float = 0) -> Samples:
        asked = time.monotonic()
        with self._lock:
            if self._latest[0] < asked - max_age:
                self._latest = time.monotonic(), self._measure()
            return self._latest[1]

    def _measure(self) -> Samples:
        samples = self._of_process()
        try:
            with self._collector.store.reader(_DEADLINE) as rows:
                samples |= self._of_events(rows) | self._of_pipeline(rows)
        except StoreError:  # domain: degrade-silently - absent series read as unknown
            return samples
        for metric in METRICS:
            # An event that grows may move to another series, and a fall would read as a reset.
            if metric.is_counter and (before := self._latest[1].get(metric.name)):
                values = samples[metric.name]
                values |= {key: max(value, before.get(key, 0)) for key, value in values.items()}
        return samples

    def _of_process(self) -> Samples:
        collector, ingress = self._collector, self._ingress
        about = collector.describe()
        answers = dict.fromkeys(_USUAL_STATUSES, 0) | dict(ingress.answers)
        return {
            "step.age": {(): max((collector.clock() - about.last_step).total_seconds(), 0)},
            "working": {(): int(about.working)},
            "otlp.requests": {(str(status),): n for status, n in answers.items()},
            "otlp.records": {
                ("received",): ingress.records,
                ("duplicate",): self._intake.duplicates,
                ("rejected",): ingress.rejected,
            },
            "otlp.queue": {(): self._intake.queued},
        }

    def _of_events(self, rows: Rows) -> Samples:
        events: Counter[Labels] = Counter()
        swallows: Counter[Labels] = Counter()
        registry = self._collector.config.registry
        by_tag: dict[Labels, float] = dict.fromkeys(registry.tag_domains.items(), 0)
        totals = outgoing.event_totals(rows)
        for tag, service, count, failures in totals:
            series = self._series(tag, service)
            events[series] += count
            swallows[series] += failures
            if tag and (domain := registry.domain_of(tag)):
                by_tag[tag, domain] += failures
        # Prometheus sees no increase in a series that begins at 1, so each must begin at 0.
        self._await([*(service for _, service, _, _ in totals), *self._followed_services(rows)])
        for tag, service in self._awaited:
            if domain := registry.domain_of(tag):
                events[tag, domain, service] += 0
                swallows[tag, domain, service] += 0
        return {"events": dict(events), "swallows": dict(swallows), "tag.swallows": by_tag}

    def _followed_services(self, rows: Rows) -> Iterator[str]:
        """Yield the services that sources give to the records that name none."""
        sources = self._collector.config.sources
        named = {each: source.service for source in sources for each in source.patterns}
        yield from filter(None, named.values())
        for ledger in queries.ledgers(rows):
            if "/" in ledger.id and not (ledger.is_dropped or named.get(ledger.pattern)):
                yield service_name(ledger.id.rpartition("/")[2])

    def _await(self, services: list[str]) -> None:
        """Give out series for the registered tags and these services, the loud tags first."""
        registry = self._collector.config.registry
        tags = sorted(registry.tags, key=lambda tag: tag not in registry.loud_tags)
        for pair in itertools.product(tags, dict.fromkeys(services) or [_UNKNOWN]):
            if len(self._awaited) >= MAX_AWAITED:
                return
            self._awaited.add(pair)

    def _series(self, tag: str | None, service: str) -> Labels:
        """A series that has been given out stays, so that no total moves between two."""
        domain = self._collector.config.registry.domain_of(tag)
        admitted, key = self._admitted[domain is not None], (tag or "(none)", service)
        if len(admitted) < (MAX_REGISTERED if domain else MAX_UNREGISTERED):
            admitted.add(key)
        shown, service = key if key in admitted or key in self._awaited else (OTHER, OTHER)
        return shown, domain or ("unregistered" if tag else "untagged"), service

    def _of_pipeline(self, rows: Rows) -> Samples:
        ledgers, outbox = queries.ledgers(rows), queries.outbox_totals(rows)
        flaws: dict[Labels, float] = {(flaw.outcome,): 0 for flaw in Flaw}
        for ledger in ledgers:
            for name, each in ledger.flaws.items():
                flaws[Flaw[name].outcome,] += each.count
        is_forwarding = self._collector.config.settings.forward is not None
        backlog = outgoing.unsent_count(rows) if is_forwarding else None
        return {
            "lines": {(): sum(ledger.lines for ledger in ledgers)},
            "flaws": flaws,
            "lag": {(): sum(queries.unread(rows).values())},
            "alerts": dict(_open_alerts(rows)),
            "outbox": {(state,): outbox[state] for state in ("owed", "stuck")},
            "notifications": {(state,): outbox[state] for state in ("delivered", "abandoned")},
            "forward.backlog": {} if backlog is None else {(): backlog},
            "store.size": {(): self._collector.store.size()},
        }


def _open_alerts(rows: Rows) -> Iterator[tuple[Labels, float]]:
    totals = outgoing.open_alert_totals(rows)
    for severity in ("critical", "warning", "info"):
        for state in ("firing", "acknowledged"):
            yield (severity, state), totals.get((severity, state), 0)
