"""The rules' settings. Each can be set for all tags in `swallowtail.toml`, or for one tag."""

from datetime import timedelta
from typing import Annotated

from pydantic import Field, PositiveInt

from swallowtail.config.values import Duration, Names, Section, Url, Values
from swallowtail.model.alerts import Severity


class Rule(Section):
    enabled: bool = True
    severity: Severity = "warning"
    follow_up_after: Duration = timedelta(minutes=15)
    """How long further events are gathered before one follow-up gives their count."""
    remind_every: Duration | None = None
    """Until acknowledged. The default is 4h for a critical alert and 24h for a warning."""
    refire_after_quiet: Duration = timedelta(hours=24)
    """An acknowledged alert fires again on a failure after this long without one."""
    ack_lapses_after: Duration = timedelta(hours=24)
    """An alert that still fails this long after it was acknowledged, or paged, fires again."""


class CriticalRule(Rule):
    severity: Severity = "critical"


class InfoRule(Rule):
    severity: Severity = "info"


class Corruption(Rule):
    ends_after_quiet: Duration = timedelta(days=4)
    """A specimen ends after this long without an event."""
    collateral_within: Duration = timedelta(minutes=10)
    """Lock errors this close to a specimen's events are its collateral."""


class CorruptionRepeat(CriticalRule):
    within: Duration = timedelta(days=30)


class NotHealing(CriticalRule):
    failures_per_entity: PositiveInt = 3
    failures: PositiveInt = 5
    """For a tag without an entity."""
    resets_after_quiet: Duration = timedelta(days=4)


class Degrading(Rule):
    min_ratio: Annotated[float, Field(gt=1)] = 1.5
    """The smallest rise over the baseline that is worth an alert."""
    learn_for: Duration = timedelta(days=3)
    """How much history a baseline needs."""


class Persistent(Rule):
    days: PositiveInt = 3
    after_quiet: Duration = timedelta(days=7)


class PipelineRule(Rule):
    after: Duration = timedelta(minutes=10)
    """How long a source may be unreadable or match no file."""


class Rules(Section):
    loud: CriticalRule = CriticalRule()
    corruption: Corruption = Corruption()
    corruption_repeat: CorruptionRepeat = Field(CorruptionRepeat(), alias="corruption-repeat")
    not_healing: NotHealing = Field(NotHealing(), alias="not-healing")
    degrading: Degrading = Degrading()
    persistent: Persistent = Persistent()
    source_silent: CriticalRule = Field(CriticalRule(), alias="source-silent")
    pipeline: PipelineRule = PipelineRule()
    unregistered: InfoRule = InfoRule()
    stopgap_review: InfoRule = Field(InfoRule(), alias="stopgap-review")

    def named(self, name: str) -> Rule | None:
        attribute = name.replace("-", "_")
        return getattr(self, attribute) if attribute in Rules.model_fields else None

    def changed_by(self, other: "Rules") -> "Rules":
        """These rules with the keys that `other` sets explicitly."""
        changes = {}
        for name in other.model_fields_set:
            rule = getattr(other, name)
            keys = {key: getattr(rule, key) for key in rule.model_fields_set}
            changes[name] = getattr(self, name).model_copy(update=keys)
        return self.model_copy(update=changes) if changes else self


class Match(Section):
    """Which events a rule counts. Names may hold `*`; all the given keys must match."""

    tag: Names = ()
    domain: Names = ()
    host: Names = ()
    service: Names = ()
    fields: dict[str, Values] = {}


class CustomRule(Rule):
    match: Match = Match()
    window: Duration = timedelta(minutes=15)
    count: PositiveInt = 1
    """Fires at this many failures in the window."""
    ratio: Annotated[float, Field(gt=0, le=1)] | None = None
    """If set, failures must also be this share of the matching events."""
    min_events: PositiveInt = 10
    """How many events a ratio needs."""
    group_by: Names = ()
    """One alert for each value of these: tag, host, service or any field."""
    owner: str | None = None
    description: str | None = None
    runbook: Url | None = None
