"""Lists what is failing: each tag, untagged issue or user's rule, with its alerts and evidence."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from swallowtail.config.registry import Tag
from swallowtail.issues.ownership import owners_across
from swallowtail.model.alerts import Alert, FailureRun
from swallowtail.model.answers.handler_list import HandlerRow
from swallowtail.model.answers.review import UNTAGGED, ErrorExample, FailureActivity, ReviewedIssue
from swallowtail.model.issues import is_archived
from swallowtail.reports.prose import code, codes, sentence
from swallowtail.reports.review import issue_wording
from swallowtail.reports.review.context import ReviewContext
from swallowtail.reports.review.earlier_reports import FAILING
from swallowtail.reports.review.error_categories import (
    OTHER,
    PROGRAMMING,
    ErrorCategory,
    category_of,
    category_of_example,
)
from swallowtail.reports.review.findings import Level, Rating, ReviewFinding
from swallowtail.reports.review.places import describe_places
from swallowtail.reports.review.responses import describe_response
from swallowtail.rules import catalog, unregistered

_RULE_PREFIX = "rule "  # starts the key of a user's rule that names no single tag


@dataclass
class FailingSubject:
    """One thing that is failing, from which `tag_findings` makes at most one finding."""

    context: ReviewContext
    key: str
    tag: str | None
    alerts: list[Alert]  # open, most severe first
    activity: FailureActivity
    issues: list[ReviewedIssue]  # the first is the one to quote

    @property
    def issue(self) -> ReviewedIssue | None:
        return next(iter(self.issues), None)

    @property
    def example(self) -> ErrorExample | None:
        """Return the record to quote, which is never another issue's."""
        if self.issue:
            return self.context.example_of(self.issue)
        return next(iter(self.context.examples_of(self.key)), None)

    @property
    def handlers(self) -> list[HandlerRow]:
        """Return the handlers that swallowed the issue to quote."""
        return self.context.handlers_of(self.issue.issue.id) if self.issue else []

    @property
    def entry(self) -> Tag | None:
        return self.context.registry.entry(self.tag)

    @property
    def name(self) -> str:
        if self.tag:
            return code(self.tag)
        if self.key.startswith(_RULE_PREFIX):
            return code(self.alerts[0].rule)
        if self.issue:
            return self.key
        return f"Untagged {code(self.error, 60)}"

    @property
    def heading(self) -> str:
        """Return its name for a title, where an issue's id alone would say nothing."""
        if self.issue and not self.tag:
            return f"{self.key} {code(self.issue.issue.title, 120)}"
        return self.name

    @property
    def error(self) -> str:
        if self.example:
            return self.example.description
        if self.issue:
            return self.issue.issue.title
        samples = (alert.sample for alert in self.alerts if alert.sample)
        return next(samples, "no error is kept")

    @property
    def category(self) -> ErrorCategory:
        if self.issue:
            return _category_of_issue(self.context, self.issue)
        if self.example:
            return category_of_example(self.example)
        return category_of(None, self.error, self.key)

    @property
    def bugs(self) -> list[ReviewedIssue]:
        """Return its open issues that are programming errors."""
        return [
            each
            for each in self.issues
            if each.issue.state == "open" and _category_of_issue(self.context, each) is PROGRAMMING
        ]

    @property
    def impact(self) -> Level:
        # A domain says what a fault in the surroundings risks. Nobody has allowed for a bug.
        if self.context.is_grave(self.tag) or self.bugs:
            return "high"
        return "low" if self.entry else "unknown"

    @property
    def likelihood(self) -> Level:
        return self.context.likelihood(self.activity)

    @property
    def recoverability(self) -> Literal["automatic", "manual"]:
        return "automatic" if self.heals and not self.bugs else "manual"

    @property
    def unhealed(self) -> list[FailureRun]:
        """Return its runs of failures that no success has ended, longest first."""
        return [run for run in self.context.evidence.unhealed if run.tag == self.tag]

    @property
    def heals(self) -> bool:
        """Return whether a retry succeeded in the period, and none is a day overdue."""
        evidence = self.context.evidence
        history = evidence.retries.get(self.key)
        if not (history and history.last_healed and history.last_healed >= evidence.since):
            return False
        return all(evidence.now - run.last_seen <= timedelta(days=1) for run in self.unhealed)

    def alert_of(self, rule: str) -> Alert | None:
        return next((alert for alert in self.alerts if alert.rule == rule), None)

    def lead_with_error_of(self, alert: Alert) -> None:
        """Quote the error that raised this alert, which need not be the commonest."""
        self.issues.sort(key=lambda each: each.issue.id != alert.issue)

    def finding(self, *, title: str, rating: Rating, action: str, expect: str) -> ReviewFinding:
        """Return a finding about it. `expect` ends the sentence "Assert that"."""
        context = self.context
        remedy = self.category.remedy
        broad = [row.place for row in self.handlers if context.is_broad(row)]
        if broad and self.category is PROGRAMMING:
            remedy += f" Narrow the handler at {codes(broad)}, so that bugs surface."
        if self.entry and self.entry.runbook:
            remedy += f" Runbook: {code(self.entry.runbook)}."
        issue = self.issue.issue if self.issue else None
        finding = ReviewFinding(
            key=FAILING + self.key,
            title=title,
            rating=rating,
            owner=self._owner(),
            category=self.category.name,
            failure=f"{code(self.error)}.",
            effect=self._effect(),
            where=describe_places(context, [self.tag] if self.tag else [], self.example, issue),
            events=context.describe_counts(self.activity),
            action=action,
            remedy=remedy,
            test=f"{self.category.fault}. Assert that {expect}.",
            failures=self.activity.failures,
            has_failed=True,
            alerts=self.alerts,
            response=self.describe_response(self.alerts),
            subjects=[self.key],
            charted=self.activity,
            feeds=self.activity.feeds,
            issue=self.issue,
        )
        if self.issue:
            finding.about_issue = issue_wording.describe_issue(context, self.issue)
        if self.issues[1:]:
            finding.failure = f"In {self.issues[0].issue.id}: {finding.failure}"
            finding.issue_rows = list(map(self._row, self.issues))
            unlisted = self.activity.failures - sum(each.failures for each in self.issues)
            if unlisted:
                finding.events += f" Of the period's, {unlisted:,} are in issues not listed here."
        return finding

    def describe_response(self, alerts: list[Alert]) -> str:
        """Say what became of these alerts, and of the announcement of the issue to quote."""
        announcement = self.issue and self.context.announcement_of(self.issue.issue)
        if announcement:
            alerts = [*alerts, announcement]
        return describe_response(self.context, alerts)

    def _row(self, reviewed: ReviewedIssue) -> list[str]:
        example = self.context.example_of(reviewed)
        return issue_wording.issue_row(
            self.context, reviewed, example.description if example else ""
        )

    def _owner(self) -> str:
        if self.alerts:
            return self.alerts[0].owner
        if self.issue is None:
            return self.context.registry.owner_of(self.tag)
        issue = self.issue.issue
        environments = list(self.issue.environments)
        places = [issue.origin, issue.site]
        config = self.context.config
        return ", ".join(owners_across(config, self.tag, issue.services, environments, places))

    def _effect(self) -> str:
        if self.entry is None:
            return self._unregistered_effect()
        registry = self.context.registry
        domain = registry.all_domains[registry.domain_of(self.tag) or ""]
        return sentence(self.entry.description or domain.description or "Not described")

    def _unregistered_effect(self) -> str:
        marked = next((row for row in self.handlers if row.domain and row.reason), None)
        if marked:
            marker = code(f"{marked.domain} - {marked.reason}", 300)
            return f"The registry does not say. The marker at {code(marked.place)} says {marker}."
        if self.tag in self.context.registry.drafts:
            return "Unknown: its entry in the registry is a guess."
        if self.issue and not self.tag:
            # An archive's id means nothing to the collector on which that command is run.
            command = "swallowtail tag" if is_archived(self.key) else f"swallowtail tag {self.key}"
            return f"Unknown, until {code(command)} gives it a domain."
        return "Unknown: the registry does not say what it puts at risk."


def failing_subjects(context: ReviewContext) -> Iterator[FailingSubject]:
    """Yield what has an open alert or failed in the period, less what `incident_findings` has."""
    evidence = context.evidence
    alerts_by_key = _open_alerts(context)
    failed = (key for key, activity in evidence.activity.items() if activity.failures)
    for key in {*alerts_by_key, *failed} - {UNTAGGED}:
        alerts = alerts_by_key.get(key, [])
        if _is_set_aside(context, key, alerts):
            continue
        examples = context.examples_of(key)
        activity = evidence.activity_of(key)
        corrupt = sum(example.failures for example in examples if example.corruption)
        if not alerts and corrupt >= activity.failures:
            continue  # its specimen's finding says it all
        issues = context.issues_of(key)
        tag = alerts[0].tag if alerts else key
        if issues:
            tag = None if key == issues[0].issue.id else key
        # Corruption has a finding of its own, so another issue is quoted here if there is one.
        damaged = {example.issue for example in examples if example.corruption}
        issues.sort(key=lambda each: each.issue.id in damaged)
        yield FailingSubject(context, key, tag, alerts, activity, issues)


def _is_set_aside(context: ReviewContext, key: str, alerts: list[Alert]) -> bool:
    """Return whether people have resolved or muted all of a key's issues, and that settles it."""
    if any(alert.rule != unregistered.RULE.name for alert in alerts):
        return False
    state = context.evidence.states.get(key)
    return state == "resolved" or (state == "muted" and not context.is_grave(key))


def _category_of_issue(context: ReviewContext, reviewed: ReviewedIssue) -> ErrorCategory:
    if reviewed.issue.is_overflow:
        return OTHER
    example = context.example_of(reviewed)
    if example:
        return category_of_example(example)
    return category_of(reviewed.issue.error_type, reviewed.issue.title, reviewed.key)


def _open_alerts(context: ReviewContext) -> dict[str, list[Alert]]:
    """Return, by key, the open alerts that are about neither a specimen nor the monitoring."""
    specimen_ids = {specimen.id for specimen in context.evidence.specimens}
    by_key = defaultdict(list)
    for alert in context.evidence.alerts:
        if not alert.is_open or alert.specimen in specimen_ids:
            continue
        if not catalog.rule_named(alert.rule).about_failures:
            continue
        if alert.tag:
            by_key[alert.tag].append(alert)
        elif alert.rule in context.config.settings.custom_rules:
            by_key[_RULE_PREFIX + alert.subject].append(alert)
        else:
            by_key[context.evidence.key_of(alert.subject)].append(alert)
    return by_key
