"""Words what state a finding's alerts are in, and who was told of each."""

from collections import defaultdict

from swallowtail.common.clock import format_moment
from swallowtail.common.text import plural
from swallowtail.model.alerts import Alert
from swallowtail.reports.prose import code, codes, day, listed, sentence
from swallowtail.reports.review.context import ReviewContext
from swallowtail.rules import new_issue

_MOST_GROUPS = 4


def describe_response(context: ReviewContext, alerts: list[Alert]) -> str:
    """Say what became of each alert. Those that fared alike share a sentence."""
    if context.evidence.archive:
        return "Unknown, since the archive holds no alerts."
    if not alerts:
        return "No alert is open."
    is_any_told = any(context.evidence.reached.get(alert.id) for alert in alerts)
    ids_by_fate = defaultdict(list)
    for alert in alerts:
        delivery = _describe_delivery(context, alert, is_any_told=is_any_told)
        ids_by_fate[f"{_describe_state(alert)}. {delivery}"].append(alert.id)
    fates = list(ids_by_fate.items())
    sentences = [f"{listed(ids)}: {fate}" for fate, ids in fates[:_MOST_GROUPS]]
    left_out = sum(len(ids) for _, ids in fates[_MOST_GROUPS:])
    if left_out:
        sentences.append(f"And {plural(left_out, 'more alert')}.")
    return " ".join(sentences)


def _describe_state(alert: Alert) -> str:
    if alert.rule == new_issue.RULE.name:  # it ends by itself, whatever the issue does
        return f"opened for {alert.issue} on {day(alert.opened_at)}"
    if alert.state == "firing" or alert.changed_at is None:
        return f"{alert.state} since {format_moment(alert.opened_at)}"
    if alert.changed_by:
        return f"{alert.state} by {code(alert.changed_by)} on {day(alert.changed_at)}"
    return f"{alert.state} on {day(alert.changed_at)}"


def _describe_delivery(context: ReviewContext, alert: Alert, *, is_any_told: bool) -> str:
    reached = context.evidence.reached.get(alert.id, [])
    people = [name for name in reached if not context.is_terminal(name)]
    if people:
        return f"Delivered to {codes(people)}."
    if reached:
        return "It reached only the terminal."
    if alert.first_told_at:  # the notice is still owed, was given up, or is too old to be kept
        return f"A notice was queued on {day(alert.first_told_at)}, and no delivery is on record."
    lead = "Not sent" if is_any_told else "Nobody has been told"
    return sentence(f"{lead}: {alert.withheld or 'no notice has been sent yet'}")
