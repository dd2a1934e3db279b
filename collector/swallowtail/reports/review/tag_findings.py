"""Findings about what one tag, or one untagged issue, does in production."""

import shlex
from collections.abc import Iterator
from datetime import timedelta
from math import inf
from typing import Any

from swallowtail.common.clock import format_moment
from swallowtail.common.text import plural
from swallowtail.config.registry import NEVER_LOSE_DATA
from swallowtail.model.alerts import Alert
from swallowtail.model.answers.review import FollowingRelease
from swallowtail.model.issues import ARCHIVED_OVERFLOW, OVERFLOW
from swallowtail.reports.prose import code, codes, day, sentence
from swallowtail.reports.review.context import ReviewContext
from swallowtail.reports.review.error_categories import PROGRAMMING
from swallowtail.reports.review.findings import Level, Rating, ReviewFinding
from swallowtail.reports.review.subjects import FailingSubject, failing_subjects
from swallowtail.rules import degrading, loud, not_healing, persistent, unregistered

# A release this close to the hour in which a step began is named beside it.
_RELEASE_BEFORE = timedelta(hours=6)
_RELEASE_AFTER = timedelta(hours=2)
_NEW_RISE = timedelta(hours=1)  # until then, its rate an hour is only an extrapolation
_IMPACTS: dict[str, Level] = {"critical": "high", "warning": "medium", "info": "low"}


def tag_findings(context: ReviewContext) -> Iterator[ReviewFinding]:
    """Yield, for each subject, the first finding that fits it. That one carries all its alerts."""
    for subject in failing_subjects(context):
        for check in _CHECKS:
            finding = check(subject)
            if finding:
                yield finding
                break


def _not_healing(subject: FailingSubject) -> ReviewFinding | None:
    alert = subject.alert_of(not_healing.RULE.name)
    if alert is None:
        return None
    subject.lead_with_error_of(alert)
    entities = []
    for_entity = ""
    if subject.entry and subject.entry.entity:
        entities = [run.entity for run in subject.unhealed if run.entity is not None]
        if entities:
            for_entity = f" for {code(f'{subject.entry.entity} {entities[0]}')}"
    streak = subject.unhealed[0].failures if subject.unhealed else alert.count
    finding = subject.finding(
        title=f"{subject.name} is not healing: {plural(streak, 'failure')} running{for_entity}",
        rating=Rating("high", "high", "manual"),
        action=f"Fix the cause of {subject.name}, then redo the write{for_entity}.",
        expect="a later retry stores the data once, and that repeated failure raises an alert",
    )
    finding.failure += f" No retry has succeeded since {format_moment(alert.first_seen)}."
    if entities[1:]:
        finding.failure += f" Also waiting for one: {codes(entities[1:])}."
    return finding


def _loud(subject: FailingSubject) -> ReviewFinding | None:
    context = subject.context
    if not context.registry.is_loud(subject.tag) and not subject.alert_of(loud.RULE.name):
        return None
    finding = subject.finding(
        title=f"Loud failure: {subject.name}",
        rating=Rating("high", subject.likelihood, "manual"),
        action=f"Remove the cause of {subject.name}, and redo the work that it skipped.",
        expect="the rest of the job finishes, and that its owner is told once",
    )
    past = [each for each in context.evidence.alerts_of(loud.RULE.name) if each.tag == subject.tag]
    past.sort(key=lambda alert: alert.last_seen, reverse=True)
    finding.response = subject.describe_response(subject.alerts or past)
    return finding


def _degrading(subject: FailingSubject) -> ReviewFinding | None:
    alert = subject.alert_of(degrading.RULE.name)
    if alert is None:
        return None
    subject.lead_with_error_of(alert)
    trend = alert.memo or {}
    began = alert.first_seen
    release = _release_near(subject.context, alert)
    if trend.get("kind") != "step":
        when = f"since {day(began)}"
        action = f"Stop the creep in {subject.name}: see what has grown since {day(began)}."
    elif release:
        when = f"with release {code(release.version)}"
        command = shlex.join(["swallowtail", "compare", release.follows, release.version])
        action = f"Fix or roll back release {code(release.version)}; see {code(command)}."
    else:
        when = f"on {day(began)}"
        action = f"Find what changed for {subject.name} around {format_moment(began)}."
        action = _fix_of_bug(subject) or action
    finding = subject.finding(
        title=f"{subject.heading} {_describe_rise(trend)} {when}",
        rating=_worsening(subject),
        action=action,
        expect=_expectation(subject),
    )
    if subject.context.evidence.now - began >= _NEW_RISE:
        finding.failure += "".join(f" {sentence(detail)}" for detail in alert.details)
    finding.rise = trend.get("ratio") or inf
    return finding


def _describe_rise(trend: dict[str, Any]) -> str:
    """Return how far it has risen, and in which part if the figure is not of the whole."""
    ratio = trend.get("ratio")
    is_step = trend.get("kind") == "step"
    if trend.get("count"):
        rise = f"failed {plural(trend['count'], 'time')} in under an hour"
    elif ratio:
        verb = "stepped up" if is_step else "has crept up"
        rise = f"{verb} to {ratio:.1f}x its usual rate"
    else:
        rise = "began to fail often" if is_step else "has been failing more and more often"
    if trend.get("scope"):
        return f"{rise} ({code(trend['scope'])})"
    return rise


def _release_near(context: ReviewContext, alert: Alert) -> FollowingRelease | None:
    """Return the release that reached the alert's service and hosts closest to its start."""
    near = [
        release
        for release in context.evidence.releases
        if release.service in alert.services
        and not set(release.hosts).isdisjoint(alert.hosts)
        and -_RELEASE_AFTER <= alert.first_seen - release.first_seen <= _RELEASE_BEFORE
    ]
    return min(near, key=lambda release: abs(alert.first_seen - release.first_seen), default=None)


def _worsening(subject: FailingSubject) -> Rating:
    """Return the rating of something that is getting worse, which is never of low impact."""
    impact = "medium" if subject.impact == "low" else subject.impact
    return Rating(impact, subject.likelihood, subject.recoverability)


def _persistent(subject: FailingSubject) -> ReviewFinding | None:
    alert = subject.alert_of(persistent.RULE.name)
    if alert is None:
        return None
    subject.lead_with_error_of(alert)
    began = day(alert.first_seen)
    action = f"Find what changed for {subject.name} on {began}, and undo or fix it."
    return subject.finding(
        title=f"{subject.heading} has failed every day since {began}",
        rating=_worsening(subject),
        action=_fix_of_bug(subject) or action,
        expect=_expectation(subject),
    )


def _other_rule(subject: FailingSubject) -> ReviewFinding | None:
    """Report a user's rule, or any other that has no wording of its own here."""
    alerts = [alert for alert in subject.alerts if alert.rule != unregistered.RULE.name]
    if not alerts:
        return None
    alert = alerts[0]
    impact = "high" if subject.bugs else _IMPACTS[alert.severity]
    finding = subject.finding(
        title=f"Rule {code(alert.rule)} is firing: {code(alert.summary)}",
        rating=Rating(impact, "high", "manual"),
        action=f"Remove the cause of alert {alert.id}, from rule {code(alert.rule)}.",
        expect="the rule fires, and then ends",
    )
    rule = subject.context.config.settings.custom_rules.get(alert.rule)
    if rule and rule.description:
        finding.effect = sentence(rule.description)
    if not subject.tag:
        finding.events = f"{plural(alert.count, 'failure')} since {day(alert.first_seen)}."
        finding.where = f"See {code('swallowtail events')}: the rule names no single tag."
    return finding


def _no_retry_seen(subject: FailingSubject) -> ReviewFinding | None:
    if subject.context.registry.domain_of(subject.tag) != NEVER_LOSE_DATA or subject.heals:
        return None
    name = subject.name
    return subject.finding(
        title=f"{name} failed, and no retry was seen to succeed",
        rating=Rating("high", subject.likelihood, "unknown"),
        action=f"Check that the writes behind {name} were made in the end, and log each success.",
        expect="a later retry stores the data once, and logs that it did",
    )


def _overflow(subject: FailingSubject) -> ReviewFinding | None:
    if subject.key not in (OVERFLOW, ARCHIVED_OVERFLOW):
        return None
    command = f"swallowtail events --issue {subject.key}"
    if subject.context.evidence.archive:
        command += " --archive"
    finding = subject.finding(
        title="There are too many distinct failures to give each an issue",
        rating=Rating("high", subject.likelihood, "manual"),
        action=f"Stop the flood; see {code(command)}.",
        expect="its repeats are one issue",
    )
    finding.failure = f"They are unrelated. The latest is {finding.failure}"
    finding.effect = "A new failure may go unannounced among them."
    return finding


def _untagged(subject: FailingSubject) -> ReviewFinding | None:
    if subject.tag or subject.issue is None:
        return None
    issue = subject.issue.issue
    impact = subject.impact
    if issue.is_mere_warning and not subject.bugs:
        impact = "low"
    action = f"Find the cause of {issue.id}, or mute it if it is harmless."
    return subject.finding(
        title=subject.heading,
        rating=Rating(impact, subject.likelihood, "manual" if subject.bugs else "unknown"),
        action=_fix_of_bug(subject) or action,
        expect=_expectation(subject),
    )


def _unregistered(subject: FailingSubject) -> ReviewFinding | None:
    if subject.entry or subject.context.is_grave(subject.tag):
        return None
    name = subject.name
    title = f"{name} is failing, and is not in the registry"
    action = f"Give {name} a domain and an owner; {code('swallowtail draft')} starts the entry."
    if subject.tag in subject.context.registry.drafts:
        title = f"{name} is failing, and its entry in the registry is only a draft"
        action = f"Choose the domain of {name}, and delete its {code('draft = true')}."
    return subject.finding(
        title=title,
        rating=Rating("unknown", subject.likelihood, "unknown"),
        action=action,
        expect="what is lost matches the domain that you choose",
    )


def _over_ceiling(subject: FailingSubject) -> ReviewFinding | None:
    ceiling = subject.entry.ceiling if subject.entry else None
    if ceiling is None or ceiling.per_hour is None:
        return None
    evidence = subject.context.evidence
    failures = subject.activity.failures
    rate = failures / ((evidence.now - evidence.since) / timedelta(hours=1))
    if rate <= ceiling.per_hour or failures < ceiling.min_failures:
        return None
    name = subject.name
    return subject.finding(
        title=f"{name} fails {rate:,.2f} times an hour, over its ceiling of {ceiling.per_hour:g}",
        rating=_worsening(subject),
        action=f"Bring {name} back under its ceiling, or agree a new one.",
        expect=_expectation(subject),
    )


def _programming_error(subject: FailingSubject) -> ReviewFinding | None:
    bugs = subject.bugs
    if not bugs:
        return None
    subject.issues.sort(key=lambda each: each not in bugs)  # even if another error is commoner
    return subject.finding(
        title=f"{subject.name} is swallowing a programming error",
        rating=Rating(subject.impact, subject.likelihood, subject.recoverability),
        action=_fix_of_bug(subject) or f"Fix the bug under {subject.name}.",
        expect=_expectation(subject),
    )


def _fix_of_bug(subject: FailingSubject) -> str | None:
    """Return the first step of the remedy, if the issue to quote is a programming error."""
    if subject.issue is None or subject.category is not PROGRAMMING:
        return None
    issue = subject.issue.issue
    place = subject.context.place_of(subject.issue)
    if place:
        return f"Fix the bug behind {issue.id} at {code(place)}."
    return f"Fix the bug behind {issue.id}, {code(subject.error, 60)}."


def _expectation(subject: FailingSubject) -> str:
    """Return what a test should assert. A fault is to be survived, and a bug to be gone."""
    if subject.category is PROGRAMMING:
        return "the step now succeeds"
    return "the caller carries on, and that the failure is logged"


# The gravest first.
_CHECKS = (
    _not_healing,
    _loud,
    _degrading,
    _persistent,
    _other_rule,
    _no_retry_seen,
    _overflow,
    _untagged,
    _over_ceiling,
    _programming_error,
    _unregistered,
)
