"""A finding, and how findings are ranked."""

from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Struct, field

from swallowtail.model.alerts import RANK, Alert, Specimen

URGENT = 18  # a score that two worst ratings and one middling one reach
_WEIGHTS = {"high": 3, "hard": 3, "medium": 2, "manual": 2, "unknown": 2, "low": 1, "automatic": 1}
Level = Literal["high", "medium", "low", "unknown"]


class Rating(NamedTuple):
    """What is unknown weighs as the middle of its scale, never as the best case."""

    impact: Level
    likelihood: Level
    recoverability: Literal["hard", "manual", "automatic", "unknown"]

    @property
    def score(self) -> int:
        return _WEIGHTS[self.impact] * _WEIGHTS[self.likelihood] * _WEIGHTS[self.recoverability]

    @property
    def is_urgent(self) -> bool:
        return self.score >= URGENT


class Finding(Struct, kw_only=True):
    key: str  # the same from one report to the next
    title: str
    rating: Rating
    owner: str
    failure: str
    effect: str
    where: str
    events: str
    action: str  # the first step of the remedy, which also stands alone in the sequence
    remedy: str = ""
    test: str
    kind: str | None = None
    failures: int = 0
    rise: float = 0
    alerts: list[Alert] = field(default_factory=list)
    response: str | None = None  # who was told, and who answered
    subjects: list[str] = field(default_factory=list)  # the tags or fingerprints it is about
    series: str | None = None  # the key to chart
    specimens: list[Specimen] = field(default_factory=list)
    feeds: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    open_since: datetime | None = None  # set when the previous report had it

    @property
    def status(self) -> str:
        return "open" if self.open_since else "new"


def ranked(findings: list[Finding]) -> list[Finding]:
    def weight(each: Finding) -> tuple[float, ...]:
        severity = max((RANK[alert.severity] for alert in each.alerts), default=-1)
        return each.rating.score, severity, _WEIGHTS[each.rating.impact], each.rise, each.failures

    return sorted(sorted(findings, key=lambda each: each.key), key=weight, reverse=True)
