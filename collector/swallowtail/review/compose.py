"""Puts the review together: findings ranked and held against the last report, and the verdict."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from swallowtail.audit import Scan
from swallowtail.config import Config
from swallowtail.review import incidents
from swallowtail.review.controls import Control, controls
from swallowtail.review.coverage import Score, blind_spots, coverage, error_kinds, scorecard
from swallowtail.review.dossier import Dossier
from swallowtail.review.evidence import Evidence
from swallowtail.review.failing import failing
from swallowtail.review.findings import URGENT, Finding, ranked
from swallowtail.review.latent import latent
from swallowtail.review.memory import Edition, Remembered
from swallowtail.review.prose import day
from swallowtail.text import plural

_SOON = 12  # the score of a middling problem that is happening now
_STEPS_PER_STAGE = 8
_CARRIED = timedelta(days=60)  # a finding that nobody can check for this long is dropped
_STATES = ("failing", "missing", "untested")


class Step(NamedTuple):
    text: str
    owner: str | None = None
    finding: int | None = None  # its rank


@dataclass(frozen=True)
class Review:
    evidence: Evidence
    verdict: str
    summary: list[str]
    coverage: list[tuple[str, str]]
    scorecard: list[Score]
    kinds: list[tuple[str, int]]
    findings: list[Finding]
    resolved: list[Remembered]
    unchecked: list[Remembered]  # gone from sight, which is not the same as resolved
    verified: list[Control]
    unverified: list[Control]
    sequence: list[tuple[str, list[Step]]]

    @property
    def edition(self) -> Edition:
        now = self.evidence.now
        current = [
            Remembered(
                key=each.key,
                title=each.title,
                since=each.open_since or now,
                last_reported=now,
                period=now - self.evidence.since,
                feeds=each.feeds,
                paths=each.paths,
            )
            for each in self.findings
        ]
        carried = [each for each in self.unchecked if now - each.last_reported < _CARRIED]
        return Edition(now, [*current, *carried])


def compose(
    evidence: Evidence, config: Config, scan: Scan | None, previous: Edition | None
) -> Review:
    dossier = Dossier(evidence, config, scan)
    finders = (incidents.corruption, incidents.watch, failing, latent)
    findings = ranked([finding for finder in finders for finding in finder(dossier)])
    gone = {each.key: each for each in previous.findings} if previous else {}
    for finding in findings:
        if earlier := gone.pop(finding.key, None):
            finding.open_since = earlier.since
    resolved = [each for each in gone.values() if _would_show(dossier, each)]
    unchecked = [each for each in gone.values() if not _would_show(dossier, each)]
    checked = controls(dossier)
    unverified = [each for state in _STATES for each in checked if each.state == state]
    blind = list(blind_spots(dossier))
    tally = _tally(findings, len(resolved), previous.time if previous else None)
    return Review(
        evidence=evidence,
        verdict=_verdict(findings, blind=bool(blind or unchecked)),
        summary=[tally, *_caveats(dossier, unverified, unchecked), *blind],
        coverage=list(coverage(dossier)),
        scorecard=list(scorecard(dossier, findings)),
        kinds=error_kinds(dossier),
        findings=findings,
        resolved=resolved,
        unchecked=unchecked,
        verified=[each for each in checked if each.state == "verified"],
        unverified=unverified,
        sequence=[(stage, steps) for stage, steps in _sequence(findings, unverified) if steps],
    )


def _would_show(dossier: Dossier, earlier: Remembered) -> bool:
    """Whether this report looked where the finding was, so that its absence means something."""
    scan, evidence = dossier.scan, dossier.evidence
    if earlier.paths:
        return scan is not None and all(map(scan.covers, earlier.paths))
    if not earlier.feeds:
        return True
    heard = [any(feed.days[-2:]) for feed in evidence.feeds if feed.id in earlier.feeds]
    return bool(heard) and all(heard) and evidence.now - evidence.since >= earlier.period / 2


def _verdict(findings: list[Finding], *, blind: bool) -> str:
    if findings and findings[0].rating.is_urgent:
        return "Act now"
    if findings:
        return "Needs attention"
    return "Unknown" if blind else "No findings"


def _tally(findings: list[Finding], resolved: int, previous: datetime | None) -> str:
    urgent = sum(each.rating.is_urgent for each in findings)
    text = plural(len(findings), "finding") + (f", {urgent:,} urgent." if urgent else ".")
    if previous is None:
        return f"{text} There is no earlier report to compare with."
    new = sum(each.status == "new" for each in findings)
    changes = f"{new:,} new, {len(findings) - new:,} still open, {resolved:,} resolved"
    return f"{text} Since the report of {day(previous)} {previous:%H:%M} UTC: {changes}."


def _caveats(
    dossier: Dossier, unverified: list[Control], unchecked: list[Remembered]
) -> Iterator[str]:
    firing = [
        a for a in dossier.evidence.alerts if a.state == "firing" and a.severity == "critical"
    ]
    if firing:
        count = len({each.incident for each in firing})
        yield f"Nobody has acknowledged {plural(count, 'critical incident')}."
    if missing := sum(each.state == "missing" for each in unverified):
        yield f"{plural(missing, 'control')} {'is' if missing == 1 else 'are'} missing."
    if unchecked:
        yield f"{plural(len(unchecked), 'earlier finding')} could not be checked."
    if dossier.scan is None:
        yield "The source was not scanned."


def _sequence(findings: list[Finding], unverified: list[Control]) -> list[tuple[str, list[Step]]]:
    """Stop the damage; make sure that the next failure is heard; fix the rest; then prove it."""

    def fixes(least: int, below: float) -> list[Step]:
        steps = [
            Step(each.action, each.owner, rank)
            for rank, each in enumerate(findings, 1)
            if least <= each.rating.score < below
        ]
        first, rest = steps[:_STEPS_PER_STAGE], steps[_STEPS_PER_STAGE:]
        if len(rest) > 1:
            rest = [Step(f"Work through findings {rest[0].finding} to {rest[-1].finding}.")]
        return [*first, *rest]

    def gaps(*states: str) -> list[Step]:
        texts = (each.step for each in unverified if each.state in states and each.step)
        return [Step(text) for text in dict.fromkeys(texts)]

    tests = [Step("Add each finding's failure-injection test.")] if findings else []
    return [
        ("Stop the damage", fixes(URGENT, float("inf"))),
        ("Make sure the next failure is heard", gaps("failing", "missing")),
        ("Fix what keeps failing", fixes(_SOON, URGENT)),
        ("Tidy up", fixes(0, _SOON)),
        ("Prove it", [*tests, *gaps("untested")]),
    ]
