"""An alert's life: fired, counted, acknowledged, resolved, fired again."""

import secrets
from datetime import datetime
from typing import Literal

from swallowtail.alerts import news, pair_refs, silencing
from swallowtail.alerts.news import NOT_NOTIFIED, REWOUND
from swallowtail.alerts.pair import onsets
from swallowtail.classify.origins import find_origin
from swallowtail.common.text import shorten
from swallowtail.config.registry import DEFAULT_OWNER
from swallowtail.issues.ownership import owner_of_failures
from swallowtail.model.alerts import Alert, News, Reason, Severity
from swallowtail.model.state import State
from swallowtail.rules import catalog
from swallowtail.rules.context import Context
from swallowtail.rules.signals import Signal

TargetState = Literal["acknowledged", "resolved"]

_MAX_SAMPLE = 1000
_MAX_TRACEBACK = 8000


def fire(context: Context, signal: Signal) -> Alert | None:
    """Open the subject's alert or add to it, and return it. Return None if the rule is off."""
    state = context.state
    settings = catalog.settings_named(context.config, signal.rule, signal.tag)
    if settings is None or not settings.enabled:
        return None
    alert = state.alert(signal.rule, signal.subject, signal.environment)
    severity = signal.severity or settings.severity
    version = alert.version if alert else None
    is_paired = context.config.settings.pair is not None
    if alert is None:
        alert = _new_alert(state, signal, context.now)
        if is_paired:
            onsets.note_signal(context, alert, signal, severity, None, is_new=True)
        if signal.issue_change == "regressed":  # its issue is older than its alert
            alert.news = news.of_issue(signal)
            _open(context, alert, signal, severity, "regression")
        else:
            _open(context, alert, signal, severity, "first")
        _advance_version(state, alert)
        state.note(alert, context.now, "fired", signal.summary)
        _note_namesake(state, alert, context.now)
    else:
        detected = news.find(context, alert, signal, severity, settings)
        if is_paired:
            onsets.note_signal(context, alert, signal, severity, detected, is_new=False)
        if detected:
            _take_news(context, alert, signal, severity, detected)
        elif not (alert.is_open and _says_more(alert, signal)):
            return alert  # unchanged, so it need not be saved
    alert.unheard_hosts = news.still_unheard(context, alert, signal)
    _absorb(alert, signal, context.now)
    alert.owner = signal.owner or _owner_by_tag(context, alert)
    if state.is_paired:
        pair_refs.follow(state, alert, context.now, has_news=alert.version != version)
    else:
        alert.in_pair = None  # its ref must hold the only id that a lone collector knows it by
    return state.alerts.put(alert)


def _owner_by_tag(context: Context, alert: Alert) -> str:
    """Return the owner that the alert's tag names, or else the one who claims its latest issue."""
    if alert.tag is None and alert.specimen is None:
        return DEFAULT_OWNER
    issue = context.state.issues.get(alert.issue)
    places = [issue.origin, issue.site] if issue else [alert.origin]
    return owner_of_failures(context.config, alert.tag, alert.services, alert.environment, places)


def _note_namesake(state: State, alert: Alert, now: datetime) -> None:
    """Link a new alert and an open one for the same subject that has no environment.

    The events may have just begun to name theirs. The older alert does not become this one, since
    it may as well stand for another environment, and what people did to it would then hide this.
    """
    older = state.open_alert(alert.rule, alert.subject)
    if alert.environment is None or older is None:
        return
    text = f"{alert.id} stands for this in {alert.environment}, and has its own state."
    state.note(older, now, "related", text)
    state.note(alert, now, "related", f"{older.id} stands for this where no environment is named.")


def _says_more(alert: Alert, signal: Signal) -> bool:
    if signal.added or signal.last_seen > alert.last_seen:
        return True
    in_signal = (signal.summary, signal.details, signal.memo, signal.total or alert.count)
    return in_signal != (alert.summary, alert.details, alert.memo, alert.count)


def _take_news(
    context: Context, alert: Alert, signal: Signal, severity: Severity, detected: news.DetectedNews
) -> None:
    """Record news on a known alert, and make a notice of it due."""
    if context.state.is_paired and (detected.news.causes or not alert.is_open):
        pair_refs.date_news(context.state, alert, signal.first_seen, context.now)
    was_untold = alert.is_untold
    if was_untold and alert.news:
        alert.news = news.merged(alert.news, detected.news)
    else:
        alert.news = detected.news
    text = " ".join(news.sentences(detected.news))
    if detected.starts_over:
        reason: Reason = "regression"
        if not alert.is_open:
            _reset_for_regression(alert, signal)
            if alert.in_pair and signal.issue_change == "new":
                reason = "first"  # its id was once that of a record's head, which then grew
        elif not alert.told:
            reason = "first"
        _open(context, alert, signal, severity, reason)
        context.state.note(alert, context.now, "fired again", text)
    elif not was_untold:  # a thousand hosts that wait for one message make one line
        alert.set_due("news", context.now)
        context.state.note(alert, context.now, "news", text)
    _advance_version(context.state, alert)


def fire_again(context: Context, alert: Alert, why: str) -> None:
    """Have an open alert told, and climb, as if nobody had heard of it."""
    alert.state = "firing"
    alert.news = News(causes=[why])
    alert.opened_at = context.now
    alert.changed_by = alert.changed_at = alert.first_told_at = alert.told_at = None
    alert.handed_to = alert.withheld = None
    alert.rung = 0
    alert.set_due("regression", context.now)
    _advance_version(context.state, alert)
    pair_refs.renew_key(context.state, alert, context.now)
    context.state.note(alert, context.now, "fired again", why)


def _reset_for_regression(alert: Alert, signal: Signal) -> None:
    alert.regressions += 1
    alert.count = 0
    alert.hosts = []
    alert.unheard_hosts = []
    alert.services = []
    alert.first_seen = signal.first_seen
    alert.last_seen = signal.last_seen
    alert.spread_told_at = None


def _advance_version(state: State, alert: Alert) -> None:
    """Give the alert a new ref, which no earlier message holds."""
    alert.version = state.next_number("news")
    if not alert.key or alert.rewound != state.mark(REWOUND):
        # A store that went back gives out the same numbers again, and old messages hold them.
        alert.key = secrets.token_hex(3)
        alert.rewound = state.mark(REWOUND)


def _new_alert(state: State, signal: Signal, now: datetime) -> Alert:
    alert = Alert(
        id=f"A{state.next_number('alert')}",
        rule=signal.rule,
        subject=signal.subject,
        environment=signal.environment,
        severity="info",
        first_seen=signal.first_seen,
        last_seen=signal.last_seen,
        opened_at=now,
        last_arrival=now,
    )
    if state.is_paired:
        alert.issue = signal.issue
        alert.id = pair_refs.new_id(state, alert)
    if not catalog.rule_named(signal.rule).about_specimen:
        start_incident(state, alert, alert.id)
        return alert
    others = alerts_of_specimen(state, signal.subject, signal.environment)
    if others:
        join_incident(state, alert, others[0])
    else:
        start_incident(state, alert, signal.subject)
    return alert


def alerts_of_specimen(state: State, specimen: str, environment: str | None) -> list[Alert]:
    """Return the alerts, in any state, whose subject is this specimen."""
    alerts = (state.alert(rule.name, specimen, environment) for rule in catalog.SPECIMEN_RULES)
    return [alert for alert in alerts if alert]


def start_incident(state: State, alert: Alert, name: str) -> None:
    """Make the alert an incident of its own."""
    alert.incident = name
    alert.page = f"{name}-{secrets.token_hex(8)}"  # a store that is lost or restored reuses names
    state.alerts.put(alert)


def join_incident(state: State, alert: Alert, other: Alert) -> None:
    """Move the alert into the other's incident."""
    alert.incident = other.incident
    alert.page = other.page
    state.alerts.put(alert)


def _open(context: Context, alert: Alert, signal: Signal, severity: Severity, due: Reason) -> None:
    """Make the alert fire, with its ladder and reminders starting from the beginning."""
    alert.state = "firing"
    alert.severity = severity
    alert.opened_at = context.now
    alert.tag = signal.tag
    alert.domain = context.config.registry.domain_of(signal.tag)
    alert.catch_up = signal.catch_up
    alert.late = signal.late
    alert.changed_by = alert.changed_at = None
    alert.first_told_at = alert.told_at = None
    alert.rung = 0
    alert.handed_to = None
    # Reading with --no-notify does not cancel a notice that was already due.
    if signal.muted and not alert.is_untold:
        alert.set_due(None)
        alert.withheld = NOT_NOTIFIED
    else:
        alert.set_due(due, context.now)
        alert.withheld = None


def _absorb(alert: Alert, signal: Signal, now: datetime) -> None:
    """Add the signal's count, times and places to the alert, and take over its wording."""
    before = alert.count
    if signal.total is None:
        alert.count += signal.added
    else:
        alert.count = signal.total
    if signal.muted:
        alert.told_count += alert.count - before  # so that these cause no follow-up
    if signal.added:
        alert.last_arrival = now
        alert.catch_up = alert.catch_up and signal.catch_up
        alert.late = signal.late
    alert.first_seen = min(alert.first_seen, signal.first_seen)
    alert.last_seen = max(alert.last_seen, signal.last_seen)
    alert.hosts = _joined(alert.hosts, signal.hosts)
    alert.services = _joined(alert.services, signal.services)
    alert.summary = signal.summary
    alert.details = signal.details
    alert.memo = signal.memo
    alert.issue = signal.issue or alert.issue
    alert.issue_change = signal.issue_change
    alert.specimen = signal.specimen or alert.specimen
    set_sample(alert, signal)


def _joined(known: list[str], names: list[str]) -> list[str]:
    return sorted([*known, *set(names).difference(known)])


def set_sample(alert: Alert, signal: Signal) -> None:
    """Take the signal's example of the failure, if it has one."""
    if signal.sample is None:
        return
    alert.sample = shorten(signal.sample, _MAX_SAMPLE)
    alert.traceback = _ends_of(signal.traceback or "") or None
    alert.origin = find_origin(signal.traceback) or signal.origin
    alert.occurrence = signal.occurrence
    alert.awaits_trace = signal.awaits_trace


def _ends_of(traceback: str) -> str:
    """Cut the middle from a long traceback: Python says what happened last, and Java first."""
    if len(traceback) <= _MAX_TRACEBACK:
        return traceback
    rest, _, last = traceback.rpartition("\n")
    third = _MAX_TRACEBACK // 3
    return "\n".join([rest[:third], "…", rest[third:][-third:], shorten(last, third)])


def end(context: Context, alert: Alert, why: str) -> None:
    """Resolve an alert whose condition is over."""
    if context.muted or catalog.rule_named(alert.rule).tells_once:
        # People get no all-clear here, but a pager must not be left with an open page.
        alert.told = [name for name in alert.told if context.config.keeps_state(name)]
    alert.details = [why]
    change(context.state, alert, "resolved", by=None, note=why, now=context.now)


def acknowledge(
    state: State, alert: Alert, by: str, note: str | None, now: datetime
) -> list[Alert]:
    """Acknowledge the alert's whole incident as it stands. Return the alerts that changed."""
    return _change_incident(state, alert, "acknowledged", by, note, now)


def resolve(state: State, alert: Alert, by: str, note: str | None, now: datetime) -> list[Alert]:
    """Resolve the alert's whole incident as it stands. Return the alerts that changed."""
    return _change_incident(state, alert, "resolved", by, note, now)


def _change_incident(
    state: State, alert: Alert, to: TargetState, by: str, note: str | None, now: datetime
) -> list[Alert]:
    changing = [each for each in state.incident(alert) if can_become(each, to)]
    for each in changing:
        change(state, each, to, by, note, now)
    return changing


def can_become(alert: Alert, to: TargetState) -> bool:
    return alert.is_open and alert.state != to


def change(
    state: State, alert: Alert, to: TargetState, by: str | None, note: str | None, now: datetime
) -> None:
    """Acknowledge or resolve this one alert."""
    alert.state = to
    alert.changed_by = by
    alert.changed_at = now
    alert.rewound = state.mark(REWOUND)
    if alert.told:
        alert.set_due(to, now)
        alert.withheld = None
    else:
        alert.set_due(None)
        if alert.withheld != NOT_NOTIFIED and not alert.told_at:
            alert.withheld = f"it was {to} before its notice was due"
    state.note(alert, now, to, note or f"{to.capitalize()}.", by)
    if to == "resolved":
        silencing.end_with(state, alert, now)
