"""`rules test`: plays a user's timeline through the real parser and the real rules."""

from collections.abc import Iterator
from datetime import UTC
from typing import Any

from swallowtail.alerting import lifecycle
from swallowtail.classify.classifier import Classifier, Origin
from swallowtail.config import Config
from swallowtail.config.sources import Source
from swallowtail.config.timelines import Expectation, Step, Timeline
from swallowtail.errors import UsageError, suggest
from swallowtail.model.batch import Batch
from swallowtail.model.reading import SourceState
from swallowtail.runtime.simulator import Simulator

Told = dict[str, Any]


def play(config: Config, timeline: Timeline) -> list[str]:
    """What did not go as expected."""
    simulator = Simulator(config, timeline.start.astimezone(UTC))
    classifier = Classifier(config, set())
    mistakes = []
    for number, step in enumerate(timeline.steps, 1):
        if step.log is not None:
            _log(simulator, classifier, step, step.log)
        elif step.wait:
            simulator.advance(simulator.now + step.wait)
        elif step.expect is not None:
            mistakes += [f"step {number}: {each}" for each in _compare(simulator, step.expect)]
        elif not _act(simulator, step):
            mistakes.append(f'step {number}: no alert of "{step.ack or step.resolve}" is open')
    simulator.store.close()
    return mistakes


def _source(config: Config, written: str | None) -> tuple[Source, str]:
    if written is None:
        return Source(paths=("test",)), "test"
    by_path = {path: source for source in config.sources for path in source.patterns}
    for path in (written, str(config.path(written))):
        if path in by_path:
            return by_path[path], path
    known = [path for source in config.settings.sources for path in source.patterns]
    raise UsageError(f'No source has the path "{written}". {suggest(written, known)}')


def _log(simulator: Simulator, classifier: Classifier, step: Step, line: str) -> None:
    source, feed = _source(simulator.config, step.source)
    names = {"host": step.host or source.host or "test", "service": step.service or source.service}
    source = source.model_copy(update=names)
    data = (line.rstrip("\n") + "\n").encode()
    repeats, copies = (step.times, 1) if step.every else (1, step.times)
    for repeat in range(repeats):
        if step.every and repeat:
            simulator.advance(simulator.now + step.every)
        now = simulator.now
        origin = Origin(source, "test", "test", now, now, feed=feed)
        events = [event for _ in range(copies) for event in classifier.read(data, origin).events]
        batch = Batch(events=events)
        state = simulator.store.state().sources.get(feed) or SourceState(id=feed, first_seen=now)
        state.last_write, batch.sources[feed] = now, state
        batch.alive.add((feed, now.replace(minute=0, second=0, microsecond=0)))
        simulator.step(batch)


def _act(simulator: Simulator, step: Step) -> bool:
    change = lifecycle.acknowledge if step.ack else lifecycle.resolve
    with simulator.store.transaction() as tx:
        alerts = [
            a for a in tx.state.open_alerts() if (step.ack or step.resolve) in (a.rule, a.tag)
        ]
        for alert in alerts:
            change(tx.state, alert, "test", None, simulator.now)
    simulator.step()
    return bool(alerts)


def _compare(simulator: Simulator, expected: tuple[Expectation, ...]) -> Iterator[str]:
    keys = [key for key in Expectation.model_fields if key != "receiver"]
    told = [
        {key: getattr(alert, key) for key in keys} | {"receiver": delivery.receiver}
        for delivery in simulator.sent
        for alert in delivery.notice.alerts
    ]
    simulator.sent.clear()
    wishes = [each.model_dump(exclude_none=True) for each in expected]
    for wish in sorted(wishes, key=len, reverse=True):  # the most particular choose first
        match = next((each for each in told if wish.items() <= each.items()), None)
        if match:
            told.remove(match)
        else:
            yield f"not sent: {_shown(wish)}"
    yield from (f"sent, and not expected: {_shown(each)}" for each in told)


def _shown(told: Told) -> str:
    return " ".join(f"{key}={value}" for key, value in told.items() if value is not None)
