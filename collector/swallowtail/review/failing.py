"""Findings about one tag, or one untagged error: what it does in production."""

import shlex
from collections.abc import Callable, Iterator
from datetime import timedelta

from swallowtail.clock import format_moment
from swallowtail.config.registry import NEVER_LOSE_DATA
from swallowtail.model.alerts import Alert
from swallowtail.review import kinds
from swallowtail.review.dossier import Dossier, kind_of
from swallowtail.review.evidence import UNTAGGED, Release
from swallowtail.review.findings import Finding, Level, Rating
from swallowtail.review.prose import code, day, listed, sentence
from swallowtail.review.subjects import Subject, subjects
from swallowtail.text import plural

# A release this close to the hour in which a step began is named beside it.
_RELEASE_BEFORE, _RELEASE_AFTER = timedelta(hours=6), timedelta(hours=2)
_FALLS_BACK = "the caller carries on, and that the failure is logged"


def failing(dossier: Dossier) -> Iterator[Finding]:
    """Each subject gets the first finding that fits it, and that carries all its alerts."""
    for subject in subjects(dossier):
        if found := next(filter(None, (check(subject) for check in _CHECKS)), None):
            yield found


def _not_healing(subject: Subject) -> Finding | None:
    if not (alert := subject.alert("not-healing")):
        return None
    subject.quote(alert)
    field = subject.entry.entity if subject.entry else None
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
    if trend.get("kind") != "step":
        title = f"{subject.name} has crept up to {size} since {day(began)}"
        action = f"Stop the creep in {subject.name}: see what has grown since {day(began)}."
    elif release := _release_at(subject.dossier, alert):
        title = f"{subject.name} stepped up to {size} with release {code(release.version)}"
        command = shlex.join(["swallowtail", "compare", release.follows, release.version])
        action = f"Fix or roll back release {code(release.version)}; see {code(command)}."
    else:
        title = f"{subject.name} stepped up to {size} on {day(began)}"
        action = f"Find what changed for {subject.name} around {format_moment(began)}."
    finding = subject.finding(title, _worsening(subject), action, _FALLS_BACK)
    finding.failure += "".join(f" {sentence(detail)}" for detail in alert.details)
    finding.rise = trend.get("ratio") or float("inf")
    return finding


def _release_at(dossier: Dossier, alert: Alert) -> Release | None:
    near = [
        each
        for each in dossier.evidence.releases
        if each.service in alert.services
        and not set(each.hosts).isdisjoint(alert.hosts)
        and -_RELEASE_AFTER <= alert.first_seen - each.first_seen <= _RELEASE_BEFORE
    ]
    return min(near, key=lambda each: abs(alert.first_seen - each.first_seen), default=None)


def _worsening(subject: Subject) -> Rating:
    impact = "medium" if subject.impact == "low" else subject.impact
    return Rating(impact, subject.likelihood, subject.recoverability)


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
        Rating(subject.impact, subject.likelihood, subject.recoverability),
        f"Trace {code(subject.error, 60)} in {subject.name} to its input.",
        "the step now succeeds",
    )


def _over_ceiling(subject: Subject) -> Finding | None:
    evidence, entry = subject.dossier.evidence, subject.entry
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


# The gravest first.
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
