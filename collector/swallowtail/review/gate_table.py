"""`compare` in Markdown, fit for a pull request's comment or a job's summary."""

from collections.abc import Iterator

from swallowtail.clock import format_moment
from swallowtail.review.gate import Line, Measure
from swallowtail.review.prose import as_markdown, code, codes, listed, markdown_table
from swallowtail.review.sides import Side, Sides
from swallowtail.text import plural

_COLUMNS = ("Tag", "Domain", "Baseline:", "Candidate:", "Change:", "Ceiling", "Result")
_LIMITS = {"per_hour": "{:g}/h", "ratio": "{:.4g}% of attempts", "rise": "{:g}x baseline"}


def has_evidence(side: Side) -> bool:
    return bool(side.watched or side.counts)


def render(sides: Sides, lines: list[Line]) -> str:
    word, reason = verdict(sides, lines)
    blocks = [f"**{word}.** {as_markdown(reason)}"]
    if has_evidence(sides.candidate):
        about = (f"Baseline: {_about(sides.baseline)}", f"Candidate: {_about(sides.candidate)}")
        blocks.append("\n".join(f"- {as_markdown(each)}" for each in about))
        blocks += [markdown_table(_COLUMNS, map(_row, lines))] if lines else []
        blocks.append(as_markdown(" ".join(_notes(sides, lines))))
    return "\n\n".join(blocks) + "\n"


def verdict(sides: Sides, lines: list[Line]) -> tuple[str, str]:
    if not has_evidence(sides.candidate):
        return "Unknown", f"{_absent(sides.candidate, sides)} The gate fails without evidence."
    missing = ""
    if not has_evidence(sides.baseline):
        missing = f"{_absent(sides.baseline, sides)} Only fixed ceilings and loud tags are checked."
    reasons = [
        f"{heading}: {codes(tags)}."
        for result, heading in (("new loud tag", "New and loud"), ("over ceiling", "Over ceiling"))
        if (tags := [line.tag for line in lines if line.result == result])
    ]
    if reasons:
        return "Fail", " ".join([*reasons, *(["No baseline.", missing] if missing else [])])
    if missing:
        return "No baseline", missing
    reasons = ["No tag is over a ceiling, and no loud tag is new."]
    if rising := [_name(line) for line in lines if line.result == "higher" and not line.ceiling]:
        reasons.append(f"Higher, with no ceiling to stop it: {listed(rising)}.")
    if bursts := [_name(line) for line in lines if line.result == "one burst"]:
        reasons.append(f"Higher only through one burst, which has ended: {listed(bursts)}.")
    if unknown := [_name(line) for line in lines if line.result == "unknown"]:
        reasons.append(f"Not seen running in the candidate, so unknown: {listed(unknown)}.")
    return "Pass", " ".join(reasons)


def _absent(side: Side, sides: Sides) -> str:
    if side.release is not None:
        known = f"The latest releases are {codes(sides.releases[-5:])}."
        hint = known if sides.releases else f"For a time window, write it like {code('7d..')}."
        return f"No event names release {code(side.release)}. {hint}"
    if side.since and side.until:
        return f"No logs cover {format_moment(side.since)} to {format_moment(side.until)}."
    return f"No release came before {code(sides.candidate.release)}."


def _about(side: Side) -> str:
    if not (has_evidence(side) and side.since and side.until):
        return "none"
    text = f"{format_moment(side.since)} to {format_moment(side.until)}"
    if side.release is not None:
        text = f"release {code(side.release)} on {plural(side.hosts or 0, 'host')}, {text}"
    return f"{text} ({_figure(side.watched)} hours watched)"


def _name(line: Line) -> str:
    return code(line.tag) if line.tag else "untagged failures"


def _row(line: Line) -> list[str]:
    limits = (
        _LIMITS[name].format(limit * 100 if name == "ratio" else limit)
        for name, limit in line.ceiling.items()
    )
    return [
        _name(line),
        line.domain or ("unregistered" if line.tag else "-"),
        _measure(line.baseline, line),
        _measure(line.candidate, line),
        _change(line),
        ", ".join(limits) or "-",
        f"FAIL: {line.result}" if line.fails else line.result,
    ]


def _measure(measure: Measure | None, line: Line) -> str:
    if measure is None:
        return "unknown"
    count = f"{measure.failures:,}"
    if "ratio" in line.ceiling and measure.attempts:
        count += f" of {measure.attempts:,}, {measure.failures / measure.attempts:.1%}"
    if measure.burst:
        count += f"; {measure.burst:,} in one burst"
    return f"{_figure(measure.per_hour)}/h ({count})"


def _change(line: Line) -> str:
    if line.change is None:
        return "from 0" if line.baseline and line.candidate and line.candidate.failures else "-"
    return f"{line.change:,.1f}x" if line.change >= 2 else f"{line.change - 1:+.0%}"


def _figure(value: float) -> str:
    if value >= 1:
        return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"
    return f"{value:.2g}" if value >= 0.001 else f"{value:.6f}".rstrip("0").rstrip(".")


def _notes(sides: Sides, lines: list[Line]) -> Iterator[str]:
    if not lines:
        yield "Nothing failed."
    elif sides.candidate.release is None:
        yield "Rates are failures per watched hour, with the count in brackets."
    else:
        yield "Rates are failures an hour, scaled to the whole fleet, with the count in brackets."
    if sides.unversioned:
        yield f"Left out for naming no release: {plural(sides.unversioned, 'failure')}."
    if sides.ahead:
        yield sides.ahead.describe(codes(sides.ahead.hosts))
    for name, side in (("baseline", sides.baseline), ("candidate", sides.candidate)):
        if side.thin and has_evidence(side):
            yield f"Watched for only part of the {name}: {codes(side.thin)}."
