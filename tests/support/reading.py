"""Reads bytes as the shipper would, without files or a store."""

import json
from datetime import UTC, datetime

from msgspec.structs import asdict

from swallowtail.classify.classifier import Classifier, Origin
from swallowtail.config import Config
from swallowtail.config.load import load_registry
from swallowtail.config.settings import Settings
from swallowtail.config.sources import Source
from tests.support import SAMPLES

NOW = datetime(2026, 12, 25, 12, tzinfo=UTC)
REGISTRY = load_registry(SAMPLES / "loggers" / "tags.toml")
USUAL = {sieve: Classifier(Config(registry=REGISTRY), set(), sieve=sieve) for sieve in (0, 1)}


def sieve_any_chunk(monkeypatch):
    """The sieve and the columnar path are otherwise kept for chunks larger than a test's."""
    monkeypatch.setattr("swallowtail.parsing.sieve.SMALLEST_CHUNK", 0)
    monkeypatch.setattr("swallowtail.parsing.chunks._FEW_LINES", 0)
    monkeypatch.setattr("swallowtail.classify.filling._SMALLEST_GROUP", 2)


def read(data, *, sieve=True, now=NOW, settings=None, registry=None, **source):
    classifier = USUAL[sieve]
    if settings or registry:
        config = Config(Settings.model_validate(settings or {}), registry or REGISTRY)
        classifier = Classifier(config, set(), sieve=sieve)
    source = Source.model_validate({"paths": "app.log", "timezone": "UTC", **source})
    data = data.encode() if isinstance(data, str) else data
    return classifier.read(data, Origin(source, "app.log", "app", now, now))


def only(data, **options):
    (event,) = read(data, **options).events
    return event


def comparable(reading):
    """Its events, whichever path made them. The order of the keys in `fields` means nothing."""
    events = reading.events + [event for block in reading.blocks for event in block.events()]
    rows = (asdict(event) | {"fields": json.loads(event.fields)} for event in events)
    return sorted(rows, key=lambda row: row["line"])


def labels(events):
    """Events in the shape of the samples' expected files."""
    return [
        {
            "line": event.line,
            "tag": event.tag,
            "domain": REGISTRY.domain_of(event.tag),
            "failure": event.failure,
            "corruption": event.corruption,
        }
        for event in events
    ]


def expected(log):
    return [
        json.loads(line) for line in log.with_suffix(".expected.jsonl").read_text().splitlines()
    ]


LABELLED = sorted(
    log
    for folder in ("loggers", "real")
    for log in (SAMPLES / folder).glob("*.log")
    if log.with_suffix(".expected.jsonl").exists()
)
