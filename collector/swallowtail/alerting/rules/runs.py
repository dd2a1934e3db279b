"""The open runs of each never-lose-data tag, in an order that spares `not-healing` any search."""

from collections import OrderedDict
from datetime import datetime

from swallowtail.config.rules import NotHealing
from swallowtail.model.alerts import Run
from swallowtail.model.events import Event
from swallowtail.model.state import State

# For one tag, this many stuck runs are kept and as many others, so that memory stays bounded.
MAX_RUNS = 20_000


class TagRuns:
    """Both pools have the run that has been quiet for longest first."""

    def __init__(self, state: State, tag: str) -> None:
        self.tag = tag
        self.stuck: OrderedDict[str, Run] = OrderedDict()
        self.failing: OrderedDict[str, Run] = OrderedDict()
        self._table = state.runs
        self._overflow_id = f"{tag}\toverflow"  # an entity's run has a space after the tag
        self._rule = NotHealing()

    @property
    def overflow(self) -> Run | None:
        """The tally of the runs that were dropped for lack of room."""
        return self._table.get(self._overflow_id)

    @property
    def needs_someone(self) -> bool:
        return bool(self.stuck or self.overflow)

    def follow(self, rule: NotHealing) -> None:
        """Sort the runs by the rule's thresholds, if it is another than before."""
        if rule is self._rule:
            return
        self._rule = rule
        runs = self.all()
        self.stuck.clear()
        self.failing.clear()
        for run in sorted(runs, key=lambda run: run.last_arrival):
            self._pool_of(run)[run.id] = run

    def get(self, entity: str | None) -> Run | None:
        return self._table.get(self._id(entity))

    def extend(self, entity: str | None, failure: Event, now: datetime) -> Run:
        """Add a failure to its entity's run. It is called very often."""
        id, time, quiet = self._id(entity), failure.time, self._rule.resets_after_quiet
        run = self.failing.pop(id, None) or self.stuck.pop(id, None)
        if run is None or now - run.last_arrival >= quiet or time - run.last_seen >= quiet:
            run = Run(
                id=id,
                tag=self.tag,
                entity=entity,
                first_seen=time,
                last_seen=time,
                last_arrival=now,
            )
        elif time > run.last_seen:
            run.last_seen = time
        run.failures += failure.weight
        run.last_arrival = now
        pool = self._pool_of(run)
        pool[id] = self._table.put(run)
        if len(pool) > MAX_RUNS:
            # The newcomer is the one to keep: it may be the next to get stuck.
            self._drop(next(iter(pool.values())), now)
        return run

    def remove(self, run: Run) -> None:
        self.stuck.pop(run.id, None)
        self.failing.pop(run.id, None)
        self._table.remove(run.id)
        if len(self.stuck) + len(self.failing) <= MAX_RUNS // 2:
            self._table.remove(self._overflow_id)  # retries are evidently working

    def all(self) -> list[Run]:
        return [*self.stuck.values(), *self.failing.values()]

    def expire(self, now: datetime) -> None:
        """Remove the runs that have been quiet for too long."""
        cutoff = now - self._rule.resets_after_quiet
        for pool in (self.stuck, self.failing):
            while pool and (oldest := next(iter(pool.values()))).last_arrival <= cutoff:
                self.remove(oldest)
        if self.overflow and self.overflow.last_arrival <= cutoff:
            self._table.remove(self._overflow_id)

    def _drop(self, run: Run, now: datetime) -> None:
        overflow = self.overflow or Run(
            id=self._overflow_id,
            tag=self.tag,
            entity=None,
            first_seen=run.first_seen,
            last_seen=run.last_seen,
            last_arrival=now,
            overflow=True,
        )
        overflow.failures += run.failures
        overflow.last_arrival = now
        self.remove(run)
        self._table.put(overflow)

    def _pool_of(self, run: Run) -> OrderedDict[str, Run]:
        limit = self._rule.failures if run.entity is None else self._rule.failures_per_entity
        return self.stuck if run.failures >= limit else self.failing

    def _id(self, entity: str | None) -> str:
        return self.tag if entity is None else f"{self.tag} {entity}"


class Runs:
    """Every tag's runs."""

    def __init__(self, state: State) -> None:
        self._state = state
        self.by_tag: dict[str, TagRuns] = {}
        for run in state.runs:
            runs = self._of(run.tag)
            if not run.overflow:
                runs.failing[run.id] = run  # until `follow` has sorted them

    def of(self, tag: str, rule: NotHealing) -> TagRuns:
        runs = self._of(tag)
        runs.follow(rule)
        return runs

    def _of(self, tag: str) -> TagRuns:
        if tag not in self.by_tag:
            self.by_tag[tag] = TagRuns(self._state, tag)
        return self.by_tag[tag]
