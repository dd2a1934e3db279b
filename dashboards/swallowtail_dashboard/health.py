"""Whether what the pages show can be believed, and the overview's verdict."""

from dataclasses import dataclass, field
from typing import Any, Literal

from swallowtail.text import plural

Tone = Literal["good", "unknown", "warning", "critical"]
Data = dict[str, Any]

_BANNERS: dict[str, tuple[Tone, str]] = {
    "down": ("critical", "The collector has stalled. This page is stale."),
    "stalled": ("critical", "The collector has stalled. This page is stale."),
    "undelivered": ("critical", "Notifications are not being delivered."),
    "late": ("warning", "Notifications are late, and being retried."),
    "faulty": ("warning", "The pipeline needs attention. Failures may be missing."),
    "catching-up": ("warning", "The collector is catching up. Counts are incomplete."),
    "doubtful": ("warning", "A source is not being heard. Failures may be missing."),
    "unheard": ("warning", "No source is being heard. Failures may be missing."),
}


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
    """Return the banner for a collector that answers. It words the verdict, and adds nothing."""
    if status["healthy"] or _is_new(status):
        return None
    tone, headline = _BANNERS[status["condition"]]
    is_stale = status["condition"] in ("down", "stalled")
    details = [problem.replace("`", "") for problem in status["problems"]]
    return Finding(tone, headline, details, stale=is_stale)


def _is_new(status: Data) -> bool:
    """Return whether all that is wrong is that nothing has been read yet."""
    has_read = status["store"]["events"] or any(each["lines"] for each in status["sources"])
    return status["condition"] in ("doubtful", "unheard") and not has_read


def alerts_in(pulse: Data, state: str, *severities: str) -> int:
    return sum(
        each["alerts"]
        for each in pulse["alerts"]
        if each["state"] == state and (not severities or each["severity"] in severities)
    )


def verdict(pulse: Data, worsening: int, banner: Finding | None, unsorted: int = 0) -> Finding:
    """Return the overview's headline. `unsorted` counts failures that have no registered tag."""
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
    if banner:
        return Finding("unknown", "Health is unknown until the pipeline is back in order")
    if not pulse["status"]["healthy"]:
        return Finding("unknown", "Nothing has been read yet")
    if unsorted:  # nobody has said what these put at risk, so they cannot be called harmless
        failures = plural(unsorted, "failure")
        return Finding("unknown", f"{failures} without a registered tag, and nobody was paged")
    return Finding("good", "All quiet: nothing is firing, and nothing is getting worse")
