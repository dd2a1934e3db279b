"""`stopgap-review`: a temporary escalation has been quiet for long enough."""

from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct

from swallowtail.alerting.context import Context, epoch_hour
from swallowtail.alerting.lifecycle import end_unless, fire, from_condition
from swallowtail.alerting.liveness import pulses
from swallowtail.clock import format_duration
from swallowtail.config.registry import Stopgap

RULE = "stopgap-review"


class Countdown(Struct):
    tag: str
    ref: str
    engines: list[str]
    quiet_since: datetime | None
    due_at: datetime | None
    state: Literal["waiting", "due", "unknown"]
    silent: list[str]  # the feeds whose silence makes it unknown


def countdowns(context: Context) -> list[Countdown]:
    tags = context.config.registry.tags
    return [_countdown(context, tag, entry.stopgap) for tag, entry in tags.items() if entry.stopgap]


def _countdown(context: Context, tag: str, stopgap: Stopgap) -> Countdown:
    now, period, state = context.now, stopgap.review_after_quiet, context.state
    engines = sorted({each.engine for each in state.specimens if tag in each.tags})
    history = context.history.tag_history(tag, engines)
    configured = [pattern for source in context.config.sources for pattern in source.patterns]
    feeds = history.feeds or configured or [each.id for each in state.sources]
    began = [source.first_seen for feed in feeds if (source := state.sources.get(feed))]
    since = history.last_failure or max(began, default=None)
    if since is None:
        return Countdown(tag, stopgap.ref, engines, None, None, "unknown", feeds)
    start = max(since, now - period)
    alive = pulses(context.config, context.history, start - timedelta(weeks=2), now)
    silent = [
        feed
        for feed in feeds
        if feed not in alive
        or feed in state.doubted_feeds
        or not alive[feed].alive_throughout(epoch_hour(start) - 1, epoch_hour(now))
    ]
    due = since + period
    verdict: Literal["waiting", "due"] = "due" if now >= due else "waiting"
    return Countdown(
        tag, stopgap.ref, engines, since, due, "unknown" if silent else verdict, silent
    )


def review(context: Context) -> None:
    standing = set()
    for each in countdowns(context):
        if each.quiet_since and each.due_at and context.now >= each.due_at:
            standing.add(each.tag)
            if each.state == "due":
                quiet = format_duration(each.due_at - each.quiet_since)
                summary = f"{each.tag} has been quiet for {quiet}: review its stopgap ({each.ref})"
                signal = from_condition(context, RULE, each.tag, summary, each.due_at)
                signal.tag, signal.lasting = each.tag, True
                fire(context, signal)
    why = "It has failed again, or is no longer a stopgap."
    end_unless(context, RULE, lambda alert: alert.subject in standing, why)
