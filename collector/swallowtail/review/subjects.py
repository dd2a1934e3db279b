"""What is failing: each tag, untagged error or user's rule, with its alerts and its evidence."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from swallowtail.alerting.lifecycle import describe
from swallowtail.config.registry import Tag
from swallowtail.model.alerts import Alert, Run
from swallowtail.review import kinds
from swallowtail.review.dossier import Dossier, error_of, kind_of
from swallowtail.review.evidence import Activity, Cause
from swallowtail.review.findings import Finding, Level, Rating
from swallowtail.review.incidents import WATCH_RULES
from swallowtail.review.prose import code, sentence

_RULE = "rule "  # starts the key of a user's rule that names no single tag


@dataclass
class Subject:
    dossier: Dossier
    key: str
    tag: str | None
    alerts: list[Alert]  # open, most severe first
    activity: Activity
    causes: list[Cause]  # the first is the one to quote

    @property
    def entry(self) -> Tag | None:
        return self.dossier.config.registry.entry(self.tag)

    @property
    def name(self) -> str:
        if self.tag or self.key.startswith(_RULE):
            return code(self.tag or self.alerts[0].rule)
        return f"Untagged {code(self.error, 60)}"

    @property
    def error(self) -> str:
        samples = (alert.sample for alert in self.alerts if alert.sample)
        return error_of(self.causes[0]) if self.causes else next(samples, "no error is kept")

    @property
    def kind(self) -> kinds.Kind:
        return kind_of(self.causes[0]) if self.causes else kinds.kind_of(None, self.error, self.key)

    @property
    def impact(self) -> Level:
        if self.dossier.is_grave(self.tag):
            return "high"
        return "low" if self.entry else "unknown"

    @property
    def likelihood(self) -> Level:
        return self.dossier.likelihood(self.activity)

    @property
    def recoverability(self) -> Literal["automatic", "manual"]:
        return "automatic" if self.heals else "manual"

    @property
    def runs(self) -> list[Run]:
        return [run for run in self.dossier.evidence.unhealed if run.tag == self.tag]

    @property
    def heals(self) -> bool:
        """Whether a retry succeeded in the period, and none is a day overdue."""
        evidence = self.dossier.evidence
        retries = evidence.retries.get(self.key)
        overdue = any(evidence.now - run.last_seen > timedelta(days=1) for run in self.runs)
        healed = retries.last_healed if retries else None
        return healed is not None and healed >= evidence.since and not overdue

    def alert(self, rule: str) -> Alert | None:
        return next((alert for alert in self.alerts if alert.rule == rule), None)

    def quote(self, alert: Alert) -> None:
        """Lead with the error that raised this alert, which need not be the commonest."""
        self.causes.sort(key=lambda c: describe(c.error_type, c.error, c.message) != alert.sample)

    def finding(self, title: str, rating: Rating, action: str, expect: str) -> Finding:
        dossier, registry = self.dossier, self.dossier.config.registry
        entry, domain = self.entry, registry.domain_of(self.tag)
        effect = entry.description if entry else "Unknown: nobody has said what it puts at risk."
        effect = effect or registry.all_domains[domain or ""].description or "Not described."
        runbook = f" Runbook: {code(entry.runbook)}." if entry and entry.runbook else ""
        return Finding(
            key=f"failing {self.key}",
            title=title,
            rating=rating,
            owner=self.alerts[0].owner if self.alerts else registry.owner_of(self.tag),
            kind=self.kind.name,
            failure=f"{code(self.error)}.",
            effect=sentence(effect),
            where=dossier.where([self.tag] if self.tag else [], self.causes),
            events=dossier.counts(self.activity),
            action=action,
            remedy=self.kind.remedy + runbook,
            test=f"{self.kind.fault}. Assert that {expect}.",
            failures=self.activity.failures,
            alerts=self.alerts,
            response=dossier.response(self.alerts),
            subjects=[self.key],
            series=self.key if any(self.activity.daily) else None,
            feeds=self.activity.feeds,
        )


def subjects(dossier: Dossier) -> Iterator[Subject]:
    """Whatever has an open alert or failed in the period, less what `incidents` reports."""
    evidence, by_key = dossier.evidence, _open_alerts(dossier)
    for key in {*by_key, *(key for key, each in evidence.activity.items() if each.failures)}:
        alerts, causes, activity = by_key.get(key, []), dossier.causes_of(key), evidence.of(key)
        damage = sum(cause.failures for cause in causes if cause.corruption)
        if not alerts and damage >= activity.failures:
            continue  # its specimen's finding says it all
        tag = alerts[0].tag if alerts else key or None
        yield Subject(dossier, key, tag, alerts, activity, [c for c in causes if not c.corruption])


def _open_alerts(dossier: Dossier) -> dict[str, list[Alert]]:
    specimens = {each.id for each in dossier.evidence.specimens}
    by_key = defaultdict(list)
    for alert in dossier.evidence.alerts:
        if alert.is_open and alert.specimen not in specimens and alert.rule not in WATCH_RULES:
            custom = alert.rule in dossier.config.settings.custom_rules
            by_key[alert.tag or (_RULE + alert.subject if custom else alert.subject)].append(alert)
    return by_key
