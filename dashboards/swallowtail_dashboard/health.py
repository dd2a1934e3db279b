"""Whether what the pages show can be believed, and the overview's verdict."""

from dataclasses import dataclass, field
from typing import Any, Literal

from swallowtail.text import plural

Tone = Literal["good", "unknown", "warning", "critical"]
Data = dict[str, Any]


@dataclass(frozen=True)
class Finding:
    tone: Tone
    headline: str
    details: list[str] = field(default_factory=list)
    stale: bool = False


def unreachable(cause: str) -> Finding:
    advice = "Until it answers, assume that nothing is read and nobody is alerted."
    return Finding(
        "critical", "The collector is down. This page is stale.", [cause, advice], stale=True
    )


def trouble(status: Data) -> Finding | None:
    """The banner for a collector that answers."""
    collector, problems = status["collector"], status["problems"]
    failing = {each["receiver"]: each["error"] for each in status["deliveries"] if each["error"]}
    if not collector or not collector["working"]:
        return Finding(
            "critical", "The collector has stalled. This page is stale.", problems, stale=True
        )
    if status["outbox"]["stuck"]:
        return Finding("critical", "Notifications are not being delivered.", problems)
    if failing:
        causes = [f'Delivery to "{name}" failed: {error}' for name, error in failing.items()]
        return Finding("warning", "Notifications are late, and being retried.", causes + problems)
    if not collector["ready"]:
        return Finding("warning", "The collector is catching up. Counts are incomplete.", problems)
    if problems:
        return Finding(
            "warning", "The pipeline needs attention. Failures may be missing.", problems
        )
    return None


def alerts_in(pulse: Data, state: str, *severities: str) -> int:
    return sum(
        each["alerts"]
        for each in pulse["alerts"]
        if each["state"] == state and (not severities or each["severity"] in severities)
    )


def verdict(pulse: Data, worsening: int, banner: Finding | None) -> Finding:
    """It is good only if the pipeline is whole and has read something."""
    critical, warnings = (alerts_in(pulse, "firing", each) for each in ("critical", "warning"))
    in_hand = alerts_in(pulse, "acknowledged", "critical", "warning")
    counted = [
        (critical, f"{plural(critical, 'critical alert')} firing"),
        (worsening, f"{plural(worsening, 'tag')} getting worse"),
        (0 if critical else warnings, f"{plural(warnings, 'warning')} firing"),
        (in_hand, f"{plural(in_hand, 'alert')} acknowledged"),
    ]
    if said := [text for count, text in counted if count]:
        return Finding("critical" if critical else "warning", ", ".join(said))
    status = pulse["status"]
    if banner:
        return Finding("unknown", "Health is unknown until the pipeline is back in order")
    if not status["store"]["events"] and not any(each["lines"] for each in status["sources"]):
        return Finding("unknown", "Nothing has been read yet")
    return Finding("good", "All quiet: nothing is firing, and nothing is getting worse")
