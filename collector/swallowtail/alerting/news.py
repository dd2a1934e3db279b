"""What counts as news: the one place that decides when a known alert needs someone again.

News is the same in every state. It fires an acknowledged or resolved alert, passes a silence that
named the alert, is beyond the reach of an action on an earlier message, and wakes a pager.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from swallowtail.alerting import silencing
from swallowtail.alerting.context import Context
from swallowtail.alerting.signals import Signal
from swallowtail.clock import format_duration
from swallowtail.config.rules import Rule
from swallowtail.model.alerts import CAME_BACK, RANK, Alert, News, Severity

NOT_NOTIFIED = "it was read with --no-notify"
REWOUND = "rewound"  # the mark that changes when the store is restored or rebuilt
MAX_NAMES = 200  # in a report
_NAMED = 5  # in a sentence
_STALE = timedelta(days=1)


class Found(NamedTuple):
    news: News
    starts_over: bool  # it is told, and climbs, as if nobody had heard of it


def find(
    context: Context, alert: Alert, signal: Signal, severity: Severity, rule: Rule
) -> Found | None:
    """Return what the signal says that nobody has been told of this alert, if anything."""
    if not alert.is_open:
        is_back = _is_back(alert, signal)
        return Found(News(causes=[CAME_BACK]), True) if is_back else None
    restart = f"It is now {severity}." if RANK[severity] > RANK[alert.severity] else None
    if not _is_failing(alert, signal):
        return Found(News(causes=[restart]), True) if restart else None
    causes = _unforeseen(context, alert, signal)
    # Whoever silenced this very alert expects it to go on, for as long as the silence says.
    if not silencing.is_silenced_by_name(context.state, alert, context.now):
        restart = restart or _first_live_failure(alert, signal)
        causes += _lapses(alert, signal, rule, context.now)
    hosts = _new_hosts(context, alert, signal)
    news = News(
        causes=[restart, *causes] if restart else causes,
        hosts=hosts[:MAX_NAMES],
        host_count=len(hosts),
        entities=signal.entities[:MAX_NAMES],
        entity_count=len(signal.entities),
    )
    if news == News():
        return None
    return Found(news, starts_over=bool(restart) or alert.state != "firing")


def _is_back(alert: Alert, signal: Signal) -> bool:
    if signal.last_seen > alert.last_seen:
        return True
    if signal.muted:
        return False  # an import of old logs does not undo what someone has resolved
    # With no new failure, someone who resolved it by hand has seen all there is.
    return bool(signal.added) or alert.changed_by is None


def _is_failing(alert: Alert, signal: Signal) -> bool:
    goes_on = signal.lasting or signal.added or signal.last_seen > alert.last_seen
    return bool(goes_on) and not signal.muted


def _unforeseen(context: Context, alert: Alert, signal: Signal) -> list[str]:
    state, causes = context.state, []
    if alert.rewound != state.mark(REWOUND):
        # It may have been resolved since the backup, or acknowledged at a pager.
        causes.append("It has failed since Swallowtail's store was put back to an earlier time.")
    services = sorted(set(signal.services).difference(alert.services))
    if services and silencing.is_silenced_by_service(state, alert, context.now):
        causes.append("It has spread to another service while it was silenced.")
    return causes


def _first_live_failure(alert: Alert, signal: Signal) -> str | None:
    if alert.state != "firing":
        return None
    if alert.withheld == NOT_NOTIFIED:
        return "It goes on, and nobody had been told."
    if is_stale(alert) and signal.added and not signal.catch_up:
        return "It was long over when it was first read, and is failing again."
    return None


def _lapses(alert: Alert, signal: Signal, rule: Rule, now: datetime) -> list[str]:
    span = format_duration(rule.ack_lapses_after)
    if alert.state == "acknowledged":
        quiet = max(now - alert.last_arrival, signal.first_seen - alert.last_seen)
        if signal.added and quiet >= rule.refire_after_quiet:
            return ["It failed again after a quiet spell."]
        if alert.changed_at and now - alert.changed_at >= rule.ack_lapses_after:
            return [f"It is still failing {span} after it was acknowledged."]
        return []
    # A pager does not say when its page is acknowledged, so that has to be assumed.
    paged_at = alert.announced_at if alert.handed_to and not alert.is_untold else None
    if paged_at and now - paged_at >= rule.ack_lapses_after:
        return [f"It is still failing {span} after it was paged."]
    return []


def _new_hosts(context: Context, alert: Alert, signal: Signal) -> list[str]:
    return sorted(_unheard_among(alert, signal.hosts) - _excused(context, alert, signal))


def still_unheard(context: Context, alert: Alert, signal: Signal) -> list[str]:
    """Return the hosts that nobody will have been told of once the alert has taken the signal."""
    if signal.muted:
        return sorted({*alert.unheard_hosts, *_unheard_among(alert, signal.hosts)})
    if not _is_failing(alert, signal):
        return alert.unheard_hosts
    others = set(alert.unheard_hosts).difference(signal.hosts)
    return sorted(others | _excused(context, alert, signal))


def _unheard_among(alert: Alert, hosts: list[str]) -> set[str]:
    return set(hosts).difference(alert.hosts) | set(hosts).intersection(alert.unheard_hosts)


def _excused(context: Context, alert: Alert, signal: Signal) -> set[str]:
    """Return the new hosts that a silence for those hosts keeps from being news."""
    hosts = _unheard_among(alert, signal.hosts)
    return silencing.silenced_apart(context.state, alert, hosts, context.now)


def is_stale(alert: Alert) -> bool:
    """Found while catching up, and over by then. A silence is not over: it is still going on."""
    ongoing = alert.rule in ("source-silent", "pipeline")
    return alert.catch_up and not ongoing and alert.opened_at - alert.last_seen > _STALE


def merged(earlier: News | None, later: News) -> News:
    if earlier is None:
        return later
    return News(
        causes=list(dict.fromkeys([*earlier.causes, *later.causes])),
        hosts=[*earlier.hosts, *later.hosts][:MAX_NAMES],
        host_count=earlier.host_count + later.host_count,
        entities=[*earlier.entities, *later.entities][:MAX_NAMES],
        entity_count=earlier.entity_count + later.entity_count,
    )


def is_only_spread(alert: Alert) -> bool:
    """Whether what it has yet to tell is new hosts or entities and nothing else."""
    return alert.due in ("regression", "news") and alert.news is not None and not alert.news.causes


def coalesced_until(alert: Alert, window: timedelta, now: datetime) -> datetime | None:
    """Return when its spread may next be told: the first at once, and then one a window."""
    told = alert.spread_told_at
    if is_only_spread(alert) and told and told <= now < told + window:
        return told + window
    return None


def sentences(news: News | None) -> list[str]:
    if news is None:
        return []
    said = list(news.causes)
    if news.hosts:
        said.append(f"It has spread to {_some(news.hosts, news.host_count)}.")
    if news.entities:
        said.append(f"Newly stuck: {_some(news.entities, news.entity_count)}.")
    return said


def _some(names: list[str], count: int) -> str:
    named = ", ".join(names[:_NAMED])
    return named if count <= _NAMED else f"{named} and {count - _NAMED:,} more"
