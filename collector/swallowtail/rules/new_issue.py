"""Announces an issue that is new, or is back. It needs neither tags nor history."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from swallowtail.common.text import plural
from swallowtail.config import Config
from swallowtail.config.rules import RuleSettings
from swallowtail.issues.ownership import owner_of
from swallowtail.model.alerts import SEVERITY_RANK, Alert, IssueNews, Severity
from swallowtail.model.events import Event
from swallowtail.model.issues import Sighting
from swallowtail.model.requests import RESPONSE
from swallowtail.rules import corruption, loud
from swallowtail.rules.context import Context
from swallowtail.rules.declaration import Rule
from swallowtail.rules.evidence.backlog_counts import BacklogCounts, only_repeats
from swallowtail.rules.signals import LATE_AFTER, BetterSample, Ending, Outputs, Signal, take_sample
from swallowtail_sdk.programming_errors import is_programming_error

_OPEN_FOR = timedelta(days=1)  # after its notice
# Issues are ranked by their failures, times one of these.
_PROGRAMMING_ERROR_WEIGHT = 10  # it will not go away by itself
_CRASH_LEAD = 10**11  # is added for a trace, so that no flood of messages buries a crash
_OVERFLOW_WEIGHT = 10**12  # it says that other issues may be missing, so it always leads

_SUMMARIES: dict[IssueNews, str] = {
    "new": "New issue",
    "new-environment": "New in this environment",
    "regressed": "Regressed issue",
    "unmuted": "Unmuted issue",
    "now-error": "Issue that is now an error",
}
_OVERFLOW_SUMMARY = "Too many distinct failures: further new ones are counted in one issue"
_OVERFLOW_DETAIL = "They are stored, but none of them is announced by itself."


class _Queue(NamedTuple):
    """Names the alerts that wait for the same message."""

    owner: str | None
    environment: str | None
    severity: Severity | None
    catch_up: bool
    is_crash: bool  # crashes have their own room, which a flood of plain messages cannot fill


def _on_issues(context: Context, sightings: Sequence[Sighting]) -> Outputs:
    announcements = []
    backlog = BacklogCounts.load(context.state, context.now)
    for sighting in sightings:
        alert = context.state.open_alert(RULE.name, sighting.issue.id, _environment(sighting))
        if not (alert or sighting.change):
            continue  # a known issue goes on
        if not RULE.settings_for(context.config, _tag(sighting)).enabled:
            continue
        if alert and only_repeats(alert, sighting):
            backlog.add(alert, sighting)
        elif sighting.change == "withdrawn":
            if alert:
                yield Ending(alert, "Its failure proved to belong to another issue.")
        elif _is_spoken_for(context.config, sighting):
            # Only a late traceback may show the corruption.
            if alert and alert.is_untold and sighting.change == "grew":
                yield Ending(alert, "A loud or corruption alert speaks for it.")
        elif news := _news(context, sighting, alert):
            signal = _signal(context, sighting, news, alert)
            signal.is_announcement = True
            announcements.append(signal)
        elif alert and alert.issue_change:
            signal = _signal(context, sighting, alert.issue_change, alert)
            if sighting.change == "grew":
                yield BetterSample(alert, signal)
            yield signal
    if announcements:
        yield from _capped(context, announcements)
    if backlog.is_due(context.now):
        yield from backlog.take(context.state)
    backlog.save(context.state)


def _on_tick(context: Context) -> Outputs:
    """Bring the counts up to date. A catch-up ends with a tick, so its summary has them all."""
    backlog = BacklogCounts.load(context.state, context.now)
    yield from backlog.take(context.state)
    backlog.save(context.state)


def _environment(sighting: Sighting) -> str | None:
    if sighting.issue.is_overflow:
        return None  # it has one notice, however many environments fill it
    return sighting.environment


def _tag(sighting: Sighting) -> str | None:
    if sighting.issue.is_overflow:
        return None  # its failures are of any number of tags
    return sighting.sample.tag


def _is_spoken_for(config: Config, sighting: Sighting) -> bool:
    """Return whether a loud or corruption alert tells of these failures."""
    tag = _tag(sighting)
    if sighting.sample.corruption and not sighting.issue.is_overflow:
        return corruption.RULE.settings_for(config, tag).enabled or _is_loud(config, tag)
    return _is_loud(config, tag)


def _is_loud(config: Config, tag: str | None) -> bool:
    return config.registry.is_loud(tag) and loud.RULE.settings_for(config, tag).enabled


def _news(context: Context, sighting: Sighting, alert: Alert | None) -> IssueNews | None:
    """Return what there is to announce, if anything. `alert` is the issue's open one."""
    if sighting.issue.state_at(context.now) != "open":
        return None
    if _is_read_quietly(context, sighting):
        return None  # `ingest --no-notify` makes its issues known, and that is all
    change = sighting.change
    if change is None or change == "grew" or change == "withdrawn":
        return None
    if change == "now-error" and (alert or not _was_only_in_digest(context, sighting)):
        return None  # an open alert is told again by itself if its severity rises
    return change


def _is_read_quietly(context: Context, sighting: Sighting) -> bool:
    return context.muted or all(feed in context.muted_feeds for feed in sighting.feeds)


def _was_only_in_digest(context: Context, sighting: Sighting) -> bool:
    """Return whether the issue deserves a graver notice than any that it has had."""
    earlier = context.state.alert(RULE.name, sighting.issue.id, _environment(sighting))
    told_as = earlier.severity if earlier else "info"
    return SEVERITY_RANK[_severity(context.config, sighting)] > SEVERITY_RANK[told_as]


def _severity(config: Config, sighting: Sighting) -> Severity:
    """Return the rule's severity, or "info" for an issue that can wait for the digest."""
    tag = _tag(sighting)
    if sighting.issue.is_overflow or _shows_a_bug(sighting.sample):
        return RULE.settings_for(config, tag).severity
    if sighting.issue.is_mere_warning and not _has_own_severity(config, tag):
        return "info"
    return _usual_severity(config, tag)


def _usual_severity(config: Config, tag: str | None) -> Severity:
    """Return the severity of an error that is no programming error."""
    # Whoever registered a tag expects it to fail, and its domain's rules watch it.
    if config.registry.entry(tag) and not _has_own_severity(config, tag):
        return "info"
    return RULE.settings_for(config, tag).severity


def _has_own_severity(config: Config, tag: str | None) -> bool:
    entry = config.registry.entry(tag)
    return entry is not None and "severity" in entry.rules.given_for(RULE.name)


def _shows_a_bug(event: Event) -> bool:
    return is_programming_error(event.error_type, event.error or event.message)


def _signal(context: Context, sighting: Sighting, news: IssueNews, alert: Alert | None) -> Signal:
    """Return the signal that counts a sighting. `alert` is the issue's open one."""
    issue, sample = sighting.issue, sighting.sample
    environment = _environment(sighting)
    weight = _PROGRAMMING_ERROR_WEIGHT if _shows_a_bug(sample) else 1
    signal = Signal(
        rule=RULE.name,
        subject=issue.id,
        environment=environment,
        summary=f"{_SUMMARIES[news]}: {issue.title}",
        first_seen=sighting.first_seen,
        last_seen=sighting.last_seen,
        tag=_tag(sighting),
        added=sighting.count,
        hosts=sighting.hosts,
        services=sighting.services,
        severity=_severity(context.config, sighting),
        owner=owner_of(context.config, issue, environment),
        issue=issue.id,
        issue_change=news,
        memo={"weight": weight, "is_crash": bool(sample.traceback)},
        catch_up=sighting.catch_up,
        muted=_is_read_quietly(context, sighting),
        late=not sighting.catch_up and context.now - sighting.last_seen > LATE_AFTER,
        awaits_trace=sighting.may_grow,
        is_unstamped=sample.unstamped,
    )
    if sighting.may_grow and re.match(RESPONSE, sample.message):
        signal.memo = {"weight": weight, "is_response": True}
    if issue.is_overflow:
        signal.summary = _OVERFLOW_SUMMARY
        signal.details = [_OVERFLOW_DETAIL]
        signal.memo = {"weight": _OVERFLOW_WEIGHT}
    elif sample.traceback or not (alert and alert.traceback):
        # A repeat is often logged without its trace, and must not replace a sample that has one.
        take_sample(signal, sample)
        signal.origin = issue.origin
    elif alert:
        signal.memo = alert.memo
    return signal


def _capped(context: Context, announcements: list[Signal]) -> Outputs:
    """Yield the announcements, worst first. Those that no message has room for share one alert."""
    lengths: dict[_Queue, int] = defaultdict(int)
    crowds: dict[_Queue, str] = {}  # the subject of each full queue's shared alert
    for alert in context.state.open_alerts(RULE.name):
        if alert.is_untold:
            lengths[_queue_of(alert)] += 1
            if alert.issue is None:
                crowds[_queue_of(alert)] = alert.subject
    for signal in sorted(announcements, key=lambda each: -each.added * _weight(each)):
        queue = _queue_of(signal)
        lengths[queue] += 1
        has_room = lengths[queue] <= context.config.rule_limits.waiting_issues
        if has_room or _weight(signal) == _OVERFLOW_WEIGHT:
            yield signal
        else:
            subject = crowds.setdefault(queue, f"issues from {signal.subject} on")
            yield _one_more(context, subject, signal)


def _queue_of(item: Alert | Signal) -> _Queue:
    is_crash = (item.memo or {}).get("is_crash", False)
    return _Queue(item.owner, item.environment, item.severity, item.catch_up, is_crash)


def _one_more(context: Context, subject: str, signal: Signal) -> Signal:
    """Return the signal that counts this issue in a shared alert, whose count is of issues."""
    crowd = context.state.open_alert(RULE.name, subject, signal.environment)
    total = 1
    if crowd and crowd.is_untold:
        total += crowd.count
    return Signal(
        rule=RULE.name,
        subject=subject,
        environment=signal.environment,
        summary=f"{plural(total, 'more new issue')}, too many to announce one by one",
        first_seen=signal.first_seen,
        last_seen=signal.last_seen,
        total=total,
        severity=signal.severity,
        owner=signal.owner,
        issue_change="new",
        is_announcement=total == 1,
        memo={"is_crash": _queue_of(signal).is_crash},
        catch_up=signal.catch_up,
    )


def _weight(item: Alert | Signal) -> int:
    weight: int = (item.memo or {}).get("weight", 0)
    return weight


def _rank(alert: Alert) -> int:
    lead = _CRASH_LEAD if alert.traceback else 0
    return lead + alert.count * _weight(alert)


def _on_interval(context: Context) -> Outputs:
    for alert in context.state.open_alerts(RULE.name):
        announced_at = max(alert.opened_at, alert.announced_at or alert.opened_at)
        if not alert.is_untold and context.now - announced_at >= _OPEN_FOR:
            yield Ending(alert, "It was announced a day ago. The issue's own state is unchanged.")


RULE: Rule[RuleSettings] = Rule(
    name="new-issue",
    settings=RuleSettings,
    on_issues=_on_issues,
    on_tick=_on_tick,
    on_interval=_on_interval,
    leaves_tag=_is_loud,
    usual_severity=_usual_severity,
    tells_once=True,
    follows_up=False,
    rank=_rank,
)
