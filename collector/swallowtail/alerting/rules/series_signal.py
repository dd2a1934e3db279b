"""What the alerts of `degrading` and `persistent` have in common."""

from datetime import datetime

from swallowtail.alerting.context import Context, epoch_hour
from swallowtail.alerting.lifecycle import Signal, end, from_condition
from swallowtail.alerting.series import Series
from swallowtail.model.alerts import Alert
from swallowtail.text import shorten


def from_series(context: Context, rule: str, series: Series, began: datetime) -> Signal:
    """Return a signal for the failures since `began`. Its summary is only the series' name."""
    signal = from_condition(context, rule, series.key, "", began)
    signal.tag, signal.hosts, signal.services = series.tag, series.hosts, series.services
    signal.muted = signal.muted or all(feed in context.muted_feeds for feed in series.feeds)
    signal.last_seen = max(series.last_seen or began, began)
    signal.total = sum(n for hour, n in series.failures.items() if hour >= epoch_hour(began))
    if known := context.state.open_alert(rule, series.key):
        signal.sample, signal.traceback = known.sample, known.traceback
    elif sample := context.history.sample(series):
        signal.sample, signal.traceback = sample.text, sample.traceback
    signal.summary = series.tag or f'"{shorten(signal.sample or series.key, 80)}" (untagged)'
    return signal


def end_if_heard(context: Context, alert: Alert, why: str) -> None:
    """End an alert, unless a log of its feeds has fallen silent: the failures may be in that."""
    if context.state.doubted_feeds.isdisjoint((alert.memo or {}).get("feeds", ())):
        end(context, alert, why)
