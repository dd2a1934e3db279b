"""`persistent`: failures on several days running, after a quiet spell."""

from swallowtail.alerting.context import Context, epoch_hour
from swallowtail.alerting.lifecycle import fire
from swallowtail.alerting.outlook import first_failure_from
from swallowtail.alerting.rules.series_signal import end_if_heard, from_series
from swallowtail.alerting.series import HISTORY, Series

RULE = "persistent"
_LONGEST_QUIET = 28  # days; HISTORY must hold the quiet spell and the run after it

Watched = dict[str, set[int]]  # each feed's epoch hours


def review(context: Context, series: Series, watched: Watched) -> None:
    today = epoch_hour(context.now) // 24
    days = {hour // 24 for hour, count in series.failures.items() if count > 0}
    alert = context.state.open_alert(RULE, series.key)
    last = today if today in days else today - 1
    if last not in days:
        # A day without failures ends it, but not a day without a word from its sources.
        hours = (hour for feed in series.feeds for hour in watched.get(feed, ()))
        if alert and any(hour // 24 == last for hour in hours):
            end_if_heard(context, alert, "A whole day has passed without a failure.")
        return
    first = last
    while first - 1 in days:
        first -= 1
    run = range(first, last + 1)
    if alert:
        began = alert.first_seen
    elif _is_new_run(context, series, watched, run, days):
        began = first_failure_from(context, series, first * 24)
    else:
        return
    signal = from_series(context, RULE, series, began)
    signal.summary += f" has failed on {len(run)} days running"
    signal.memo = {"feeds": series.feeds}
    fire(context, signal)


def _is_new_run(
    context: Context, series: Series, watched: Watched, run: range, days: set[int]
) -> bool:
    """Say whether a run of failing days is long enough, and follows days known to be quiet."""
    rule = context.config.rules_for(series.tag).persistent
    before = range(run.start - max(1, rule.after_quiet.days), run.start)
    if not rule.enabled or len(run) < rule.days or not days.isdisjoint(before):
        return False
    # The series goes back only so far, and the days before it are not known to be quiet.
    oldest = epoch_hour(context.now) // 24 - HISTORY.days
    if run.start - min(len(before), _LONGEST_QUIET) <= oldest:
        return False
    return _was_observed(context, series, watched, before)


def _was_observed(context: Context, series: Series, watched: Watched, days: range) -> bool:
    """Days before the logs begin are unknown, not free of failures."""
    for feed in series.feeds:
        source = context.state.sources.get(feed)
        if source and epoch_hour(source.first_seen) // 24 < days.stop:
            return True
        if any(hour // 24 < days.stop for hour in watched.get(feed, ())):
            return True
    return False
