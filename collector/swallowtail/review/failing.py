"""Findings about one tag, or one untagged error: what it does in production."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta

from swallowtail.alerting.lifecycle import describe
from swallowtail.clock import format_moment
from swallowtail.config.registry import NEVER_LOSE_DATA
from swallowtail.model.alerts import Alert, Run
from swallowtail.review import kinds
from swallowtail.review.dossier import Dossier, error_of, kind_of
from swallowtail.review.evidence import UNTAGGED, Activity, Cause, Release
from swallowtail.review.findings import Finding, Level, Rating
from swallowtail.review.incidents import WATCH_RULES
from swallowtail.review.prose import code, day, listed, sentence
from swallowtail.text import plural

# A release this close to the hour in which a step began is named beside it.
_RELEASE_BEFORE, _RELEASE_AFTER = timedelta(hours=6), timedelta(hours=2)


@dataclass
class Subject:
    dossier: Dossier
    key: str
    tag: str | None
    alerts: list[Alert]  # open, most severe first
    activity: Activity
    causes: list[Cause]  # the first is the one to quote

    @property
    def name(self) -> str:
        if self.tag or self.key.startswith("rule "):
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
        return "low" if self.dossier.config.registry.entry(self.tag) else "unknown"

    @property
    def likelihood(self) -> Level:
        return self.dossier.likelihood(self.activity)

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
        entry, domain = registry.entry(self.tag), registry.domain_of(self.tag)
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


def failing(dossier: Dossier) -> Iterator[Finding]:
    """Each subject gets the first finding that fits it, and that carries all its alerts."""
    evidence, alerts = dossier.evidence, defaultdict(list)
    specimens = {each.id for each in evidence.specimens}
    for alert in evidence.alerts:
        if alert.is_open and alert.specimen not in specimens and alert.rule not in WATCH_RULES:
            own = alert.rule in dossier.config.settings.custom_rules
            alerts[alert.tag or (f"rule {alert.subject}" if own else alert.subject)].append(alert)
    for key in {*alerts, *(key for key, each in evidence.activity.items() if each.failures)}:
        causes, activity = dossier.causes_of(key), evidence.of(key)
        damage = sum(cause.failures for cause in causes if cause.corruption)
        if not alerts[key] and damage >= activity.failures:
            continue  # its specimen's finding says it all
        tag = alerts[key][0].tag if alerts[key] else key or None
        causes = [cause for cause in causes if not cause.corruption]
        subject = Subject(dossier, key, tag, alerts[key], activity, causes)
        if found := next(filter(None, (check(subject) for check in _CHECKS)), None):
            yield found


def _not_healing(subject: Subject) -> Finding | None:
    alert, entry = subject.alert("not-healing"), subject.dossier.config.registry.entry(subject.tag)
    if not alert:
        return None
    subject.quote(alert)
    field = entry.entity if entry else None
    stuck = [f"{run.entity}" for run in subject.runs if run.entity is not None and field]
    what = f" for {code(f'{field} {stuck[0]}')}" if stuck else ""
    streak = subject.runs[0].failures if subject.runs else alert.count
    finding = subject.finding(
        f"{subject.name} is not healing: {plural(streak, 'failure')} running{what}",
        Rating("high", "high", "manual"),
        f"Fix the cause of {subject.name}, then redo the write{what}.",
        "a later retry stores the data once, and that repeated failure raises an alert",
    )
    finding.failure += f" No retry has succeeded since {format_moment(alert.first_seen)}."
    if stuck[1:]:
        finding.failure += f" Also waiting for one: {listed(map(code, stuck[1:]))}."
    return finding


def _loud(subject: Subject) -> Finding | None:
    dossier = subject.dossier
    if subject.tag not in dossier.config.registry.loud_tags and not subject.alert("loud"):
        return None
    finding = subject.finding(
        f"Loud failure: {subject.name}",
        Rating("high", subject.likelihood, "manual"),
        f"Remove the cause of {subject.name}, and redo the work that it skipped.",
        "the rest of the job finishes, and that its owner is told once",
    )
    past = [a for a in dossier.evidence.alerts if a.rule == "loud" and a.tag == subject.tag]
    finding.response = dossier.response(subject.alerts or past)
    return finding


def _degrading(subject: Subject) -> Finding | None:
    if not (alert := subject.alert("degrading")):
        return None
    trend, began = alert.memo or {}, alert.first_seen
    size = f"{trend['ratio']:.1f}x its usual rate" if trend.get("ratio") else "a new, high rate"
    title = f"{subject.name} has crept up to {size} since {day(began)}"
    action = f"Stop the creep in {subject.name}: see what has grown since {day(began)}."
    if trend.get("kind") == "step":
        title = f"{subject.name} stepped up to {size} on {day(began)}"
        action = f"Find what changed for {subject.name} around {format_moment(began)}."
    if trend.get("kind") == "step" and (release := _release_at(subject.dossier, alert)):
        title = f"{subject.name} stepped up to {size} with release {code(release.version)}"
        command = shlex.join(["swallowtail", "compare", release.follows, release.version])
        action = f"Fix or roll back release {code(release.version)}; see {code(command)}."
    finding = subject.finding(title, _worsening(subject), action, _FALLS_BACK)
    finding.failure += "".join(f" {sentence(detail)}" for detail in alert.details)
    finding.rise = trend.get("ratio") or float("inf")
    return finding


def _release_at(dossier: Dossier, alert: Alert) -> Release | None:
    near = [
        each
        for each in dossier.evidence.releases
        if each.service in alert.services
        and -_RELEASE_AFTER <= alert.first_seen - each.first_seen <= _RELEASE_BEFORE
    ]
    return min(near, key=lambda each: abs(alert.first_seen - each.first_seen), default=None)


def _worsening(subject: Subject) -> Rating:
    impact = "medium" if subject.impact == "low" else subject.impact
    return Rating(impact, subject.likelihood, "automatic" if subject.heals else "manual")


def _persistent(subject: Subject) -> Finding | None:
    if not (alert := subject.alert("persistent")):
        return None
    return subject.finding(
        f"{subject.name} has failed every day since {day(alert.first_seen)}",
        _worsening(subject),
        f"Find what changed for {subject.name} on {day(alert.first_seen)}, and undo or fix it.",
        _FALLS_BACK,
    )


def _custom(subject: Subject) -> Finding | None:
    if not (alert := next((a for a in subject.alerts if a.rule != "unregistered"), None)):
        return None
    impact: dict[str, Level] = {"critical": "high", "warning": "medium", "info": "low"}
    finding = subject.finding(
        f"Rule {code(alert.rule)} is firing: {code(alert.summary)}",
        Rating(impact[alert.severity], "high", "manual"),
        f"Remove the cause of alert {alert.id}, from rule {code(alert.rule)}.",
        "the rule fires, and then ends",
    )
    rule = subject.dossier.config.settings.custom_rules.get(alert.rule)
    finding.effect = sentence(rule.description) if rule and rule.description else finding.effect
    if not subject.tag:
        finding.events = f"{plural(alert.count, 'failure')} since {day(alert.first_seen)}."
        finding.where = f"See {code('swallowtail events')}: the rule names no single tag."
    return finding


def _unproven(subject: Subject) -> Finding | None:
    if subject.dossier.config.registry.domain_of(subject.tag) != NEVER_LOSE_DATA or subject.heals:
        return None
    return subject.finding(
        f"{subject.name} failed, and no retry was seen to succeed",
        Rating("high", subject.likelihood, "unknown"),
        f"Check that the writes behind {subject.name} were made in the end, and log each success.",
        "a later retry stores the data once, and logs that it did",
    )


def _untagged(subject: Subject) -> Finding | None:
    if subject.key != UNTAGGED:
        return None
    finding = subject.finding(
        "Some failures carry no tag",
        Rating("unknown", subject.likelihood, "unknown"),
        f"Log {code(subject.error, 60)} under a registered tag.",
        "the record carries its tag",
    )
    finding.failure = f"The commonest is {finding.failure}"
    return finding


def _unregistered(subject: Subject) -> Finding | None:
    if subject.impact != "unknown":
        return None
    return subject.finding(
        f"{subject.name} is failing, and is not in the registry",
        Rating("unknown", subject.likelihood, "unknown"),
        f"Give {subject.name} a domain and an owner; {code('swallowtail draft')} starts the entry.",
        "what is lost matches the domain that you choose",
    )


def _bug(subject: Subject) -> Finding | None:
    subject.causes.sort(key=lambda cause: kind_of(cause) is not kinds.PROGRAMMING)
    if not subject.causes or subject.kind is not kinds.PROGRAMMING:
        return None
    return subject.finding(
        f"{subject.name} is swallowing a programming error",
        Rating(subject.impact, subject.likelihood, "automatic" if subject.heals else "manual"),
        f"Trace {code(subject.error, 60)} in {subject.name} to its input.",
        "the step now succeeds",
    )


def _over_ceiling(subject: Subject) -> Finding | None:
    evidence, entry = subject.dossier.evidence, subject.dossier.config.registry.entry(subject.tag)
    ceiling, failures = entry.ceiling if entry else None, subject.activity.failures
    rate = failures / ((evidence.now - evidence.since) / timedelta(hours=1))
    if not ceiling or ceiling.per_hour is None or rate <= ceiling.per_hour:
        return None
    if failures < ceiling.min_failures:
        return None
    return subject.finding(
        f"{subject.name} fails {rate:,.2f} times an hour, over its ceiling of {ceiling.per_hour:g}",
        _worsening(subject),
        f"Bring {subject.name} back under its ceiling, or agree a new one.",
        _FALLS_BACK,
    )


_FALLS_BACK = "the caller carries on, and that the failure is logged"
_CHECKS: tuple[Callable[[Subject], Finding | None], ...] = (
    _not_healing,
    _loud,
    _degrading,
    _persistent,
    _custom,
    _unproven,
    _untagged,
    _unregistered,
    _over_ceiling,
    _bug,
)
