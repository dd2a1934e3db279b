"""`rules replay`: what this configuration would have sent over stored history."""

import itertools
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from swallowtail.alerting import lifecycle
from swallowtail.config import Config
from swallowtail.model.events import Event
from swallowtail.model.notices import Delivery
from swallowtail.runtime.simulator import Simulator
from swallowtail.store.recent import Rejudge

_STEPS = 720
_BATCH = 20_000


def step_for(since: datetime, until: datetime) -> timedelta:
    """A long replay moves in longer steps, so that its time depends mostly on its events."""
    return timedelta(minutes=max(1, round((until - since) / _STEPS / timedelta(minutes=1))))


def replay(
    config: Config,
    earlier: Iterable[Event],
    events: Iterable[Event],
    since: datetime,
    until: datetime,
) -> Iterator[Delivery]:
    """Both are oldest first. `earlier` is the past of baselines and families, and is not told."""
    simulator, judge, step = Simulator(config, since), Rejudge(config), step_for(since, until)
    for batch in _batches(_judged(earlier, judge)):
        simulator.feed(batch, muted=True)
    with simulator.store.transaction() as tx:
        for alert in tx.state.open_alerts():
            lifecycle.resolve(tx.state, alert, "replay", None, since)
    for number, group in itertools.groupby(
        _judged(events, judge), lambda e: (e.time - since) // step
    ):
        simulator.advance(since + number * step, step)
        for batch in _batches(group):
            simulator.now = batch[-1].time
            simulator.feed(batch)
        yield from _drain(simulator)
    simulator.advance(until, step)
    yield from _drain(simulator)
    simulator.store.close()


def _drain(simulator: Simulator) -> list[Delivery]:
    sent, simulator.sent = simulator.sent, []
    return sent


def _batches(events: Iterator[Event]) -> Iterator[list[Event]]:
    while batch := list(itertools.islice(events, _BATCH)):
        yield batch


def _judged(events: Iterable[Event], judge: Rejudge) -> Iterator[Event]:
    """The registry may have changed, so each event's tag and failure are decided afresh."""
    for event in events:
        verdict = judge.verdict(event)
        event.tag = verdict.tag or event.tag
        event.failure = (
            verdict.failure or bool(event.corruption and event.failure) or not verdict.kept
        )
        event.catch_up = False
        yield event
