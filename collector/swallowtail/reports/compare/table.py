"""Words a comparison in Markdown, fit for a pull request's comment or a job's summary."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Literal, NamedTuple

from swallowtail.common.clock import format_moment
from swallowtail.common.text import plural
from swallowtail.config.registry import Registry
from swallowtail.model.answers.comparison import ComparedIssue, ComparedSide, Comparison
from swallowtail.reports.archive_source import describe_damage, describe_source
from swallowtail.reports.compare import ceilings, new_issues
from swallowtail.reports.compare.ceilings import TagComparison, TagResult
from swallowtail.reports.compare.rates import TagRate
from swallowtail.reports.prose import as_markdown, code, codes, listed, markdown_table

_COLUMNS = ("Tag", "Domain", "Baseline:", "Candidate:", "Change:", "Ceiling", "Result")
_FAILING: dict[TagResult, str] = {"new loud tag": "New and loud", "over ceiling": "Over ceiling"}
_NEWS_HEADINGS = {
    "new": "New issues",
    "regressed": "Regressed issues",
    "overflow": "Too many distinct failures to tell which are new",
}


class ComparisonVerdict(NamedTuple):
    """The first line of `compare`'s output."""

    word: Literal["Pass", "Fail", "No baseline", "Unknown"]
    reason: str

    @property
    def fails_the_build(self) -> bool:
        return self.word in ("Fail", "Unknown")


class JudgedComparison(NamedTuple):
    """A comparison, with its tags and its issues judged. Each list has the worst first."""

    comparison: Comparison
    rows: list[TagComparison]
    issues: list[ComparedIssue]
    fail_on_new_issue: bool
    stale: Mapping[str, datetime]  # the collectors whose events the archive lacks after these times


def judge(
    comparison: Comparison,
    registry: Registry,
    *,
    fail_on_new_issue: bool,
    stale: Mapping[str, datetime] | None = None,
) -> JudgedComparison:
    """Judge the candidate's issues and tags."""
    issues = new_issues.judge(comparison, fail_on_new_issue=fail_on_new_issue)
    rows = ceilings.judge(comparison, registry, issues)
    return JudgedComparison(comparison, rows, issues, fail_on_new_issue, stale or {})


def render(judged: JudgedComparison) -> str:
    """Return the verdict, the two sides, the tables of issues and of tags, and the notes."""
    comparison, rows = judged.comparison, judged.rows
    word, reason = verdict(judged)
    blocks = [f"**{word}.** {as_markdown(reason)}"]
    if comparison.candidate.has_evidence:
        baseline = as_markdown(f"Baseline: {_describe(comparison.baseline)}")
        candidate = as_markdown(f"Candidate: {_describe(comparison.candidate)}")
        blocks.append(f"- {baseline}\n- {candidate}")
        is_mixed = len(comparison.environments) > 1
        blocks += new_issues.render(judged.issues, with_environments=is_mixed)
        if rows:
            blocks.append(markdown_table(_COLUMNS, map(_cells, rows)))
        blocks.append(as_markdown(" ".join(_notes(comparison, rows))))
    return "\n\n".join(blocks) + "\n"


def verdict(judged: JudgedComparison) -> ComparisonVerdict:
    """Return whether the candidate passes, why, and which environments that is true of."""
    word, reason = _verdict(judged)
    archive = judged.comparison.archive
    if archive and archive.damaged:
        # What is left out may be the candidate's worst failures, or the baseline's.
        word = "Unknown"
        reason = f"{describe_damage(archive)} The gate fails without all the evidence."
    elif judged.stale and word in ("Pass", "No baseline"):
        word = "Unknown"
        reason = _explain_staleness(judged.stale)
    return ComparisonVerdict(word, " ".join([reason, *_describe_scope(judged.comparison)]))


def _explain_staleness(stale: Mapping[str, datetime]) -> str:
    lacking = listed(f"{code(name)} after {format_moment(time)}" for name, time in stale.items())
    return (
        f"The archive lacks the events of {lacking}. The gate fails without all the evidence. "
        "Wait for them, or end the window earlier. "
        f"{code('--allow-stale NAME')} passes over a collector that is retired or unconcerned."
    )


def _verdict(judged: JudgedComparison) -> ComparisonVerdict:
    comparison, rows = judged.comparison, judged.rows
    if not comparison.candidate.has_evidence:
        absence = _explain_absence(comparison.candidate, comparison)
        return ComparisonVerdict("Unknown", f"{absence} The gate fails without evidence.")

    reasons = []
    for result, heading in _FAILING.items():
        tags = [row.tag for row in rows if row.result == result]
        if tags:
            reasons.append(f"{heading}: {codes(tags)}.")
    news = list(_describe_issues(judged))
    caveats = []
    if not comparison.baseline.has_evidence:
        checked = "fixed ceilings and loud tags"
        if judged.fail_on_new_issue:
            checked = "fixed ceilings, loud tags and new issues"
        absence = _explain_absence(comparison.baseline, comparison)
        caveats.append(f"{absence} Only {checked} are checked.")
    if any(row.fails for row in rows):
        caveats = [f"No baseline. {caveat}" for caveat in caveats]
        return ComparisonVerdict("Fail", " ".join([*reasons, *news, *caveats]))
    if caveats:
        return ComparisonVerdict("No baseline", " ".join([*caveats, *news]))
    return ComparisonVerdict("Pass", " ".join([*_reasons_for_passing(rows), *news]))


def _describe_issues(judged: JudgedComparison) -> Iterator[str]:
    """Name the issues that fail a gate on new issues, whether or not this is one."""
    blocking = list(filter(new_issues.is_blocking, judged.issues))
    for news, heading in _NEWS_HEADINGS.items():
        ids = [issue.id for issue in blocking if issue.news == news]
        if ids:
            yield f"{heading}: {listed(ids)}."
    if blocking and not judged.fail_on_new_issue:
        yield f"Issues fail the gate only with {code('--fail-on-new-issue')}."
    if judged.comparison.archive and judged.fail_on_new_issue and blocking:
        yield "The archive does not know whether they have been muted or resolved since."
    if judged.fail_on_new_issue and not blocking:
        yield "No open error is new or regressed."


def _describe_scope(comparison: Comparison) -> Iterator[str]:
    if comparison.archive:
        yield describe_source(comparison.archive)
    if comparison.environment:
        yield f"This is of {code(comparison.environment)} alone."
    elif len(comparison.environments) > 1:
        names = codes(comparison.environments)
        yield f"This mixes {names}; {code('--environment')} judges one alone."
    if comparison.unplaced:
        yield f"Left out for naming no environment: {plural(comparison.unplaced, 'failure')}."


def _reasons_for_passing(rows: list[TagComparison]) -> Iterator[str]:
    yield "No tag is over a ceiling, and no loud tag is new."
    unbounded = [row for row in rows if row.result == "higher" and not row.ceiling]
    bursts = [row for row in rows if row.result == "one burst"]
    unknown = [row for row in rows if row.result == "unknown"]
    for heading, among in (
        ("Higher, with no ceiling to stop it", unbounded),
        ("Higher only through one burst, which has ended", bursts),
        ("Not seen running in the candidate, so unknown", unknown),
    ):
        if among:
            yield f"{heading}: {listed(map(_name, among))}."


def _explain_absence(side: ComparedSide, comparison: Comparison) -> str:
    """Return why a side has no evidence."""
    if side.release is not None:
        hint = f"For a time window, write it like {code('7d..')}."
        if comparison.releases:
            hint = f"The latest releases are {codes(comparison.releases[-5:])}."
        return f"No event names release {code(side.release)}. {hint}"
    if side.since and side.until:
        return f"No logs cover {format_moment(side.since)} to {format_moment(side.until)}."
    return f"No release came before {code(comparison.candidate.release)}."


def _describe(side: ComparedSide) -> str:
    if not (side.has_evidence and side.since and side.until):
        return "none"
    text = f"{format_moment(side.since)} to {format_moment(side.until)}"
    if side.release is not None:
        text = f"release {code(side.release)} on {plural(side.hosts or 0, 'host')}, {text}"
    return f"{text} ({_figure(side.watched)} hours watched)"


def _name(row: TagComparison) -> str:
    return code(row.tag) if row.tag else "untagged failures"


def _cells(row: TagComparison) -> list[str]:
    domain = "-"
    if row.tag:
        domain = row.domain or "unregistered"
    return [
        _name(row),
        domain,
        _rate(row.baseline, row),
        _rate(row.candidate, row),
        _change(row),
        ", ".join(_limit(name, limit) for name, limit in row.ceiling.items()) or "-",
        f"FAIL: {row.result}" if row.fails else row.result,
    ]


def _limit(name: str, limit: float) -> str:
    if name == "ratio":
        return f"{limit * 100:.4g}% of attempts"
    if name == "rise":
        return f"{limit:g}x baseline"
    return f"{limit:g}/h"


def _rate(rate: TagRate | None, row: TagComparison) -> str:
    if rate is None:
        return "unknown"
    count = f"{rate.failures:,}"
    if "ratio" in row.ceiling and rate.attempts:
        count += f" of {rate.attempts:,}, {rate.failures / rate.attempts:.1%}"
    if rate.burst:
        count += f"; {rate.burst:,} in one burst"
    return f"{_figure(rate.per_hour)}/h ({count})"


def _change(row: TagComparison) -> str:
    if row.change is None:
        is_new = row.baseline and row.candidate and row.candidate.failures
        return "from 0" if is_new else "-"
    if row.change >= 2:
        return f"{row.change:,.1f}x"
    return f"{row.change - 1:+.0%}"


def _figure(value: float) -> str:
    """Return a number with two or three digits that matter, and never with an exponent."""
    if value >= 100:
        return f"{value:,.0f}"
    if value >= 1:
        return f"{value:.1f}"
    if value >= 0.001:
        return f"{value:.2g}"
    return f"{value:.6f}".rstrip("0").rstrip(".")


def _notes(comparison: Comparison, rows: list[TagComparison]) -> Iterator[str]:
    if not rows:
        yield "Nothing failed."
    elif comparison.candidate.release is None:
        yield "Rates are failures per watched hour, with the count in brackets."
    else:
        yield "Rates are failures an hour, scaled to the whole fleet, with the count in brackets."
    if comparison.unversioned:
        failures = plural(comparison.unversioned, "failure")
        yield f"Left out of the rates for naming no release: {failures}."
    if comparison.ahead:
        yield comparison.ahead.describe(codes(comparison.ahead.hosts))
    for name, side in (("baseline", comparison.baseline), ("candidate", comparison.candidate)):
        if side.thin and side.has_evidence:
            yield f"Watched for only part of the {name}: {codes(side.thin)}."
