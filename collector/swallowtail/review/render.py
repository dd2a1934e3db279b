"""Lays the review out. Whatever a template prints is escaped, unless this module built it."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined

from swallowtail.clock import format_moment
from swallowtail.review import charts, prose
from swallowtail.review.compose import Review
from swallowtail.review.coverage import Score
from swallowtail.review.evidence import Evidence
from swallowtail.review.findings import Finding

_HEADLINES = 5


class _Built(str):
    """Markup whose text has been escaped already."""


def markdown(review: Review, limit: int) -> str:
    return _render("report.md.jinja", prose.as_markdown, review, limit)


def html(review: Review, limit: int) -> str:
    return _render("report.html.jinja", prose.as_html, review, limit)


def _render(template: str, escape: Callable[[str], str], review: Review, limit: int) -> str:
    environment = Environment(
        loader=PackageLoader("swallowtail.review"),
        finalize=lambda value: value if isinstance(value, _Built) else escape(str(value)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "cell": lambda text: _Built(prose.as_markdown(str(text), in_table=True)),
        "day": prose.day,
        "moment": format_moment,
        "code": prose.code,
    }
    evidence = review.evidence
    return environment.get_template(template).render(
        review=review,
        evidence=evidence,
        headlines=review.findings[: limit or None][:_HEADLINES],
        shown=review.findings[: limit or None],
        facts=_facts,
        figures=_figures,
        sparkline=charts.sparkline,
        chart=partial(_chart, evidence),
        small_chart=lambda s: _Built(charts.small_bars(s.daily, s.watched, _recent(evidence))),
        kinds_chart=lambda: _Built(charts.shares(review.kinds)),
    )


def _facts(finding: Finding) -> Iterator[tuple[str, str]]:
    yield "Failure", finding.failure
    yield "Effect", finding.effect
    yield "Where", finding.where
    yield "Events", finding.events
    if finding.response:
        yield "Alert", finding.response
    yield "Remedy", f"{finding.action} {finding.remedy.strip()}".strip()
    yield "Test to add", finding.test


def _figures(score: Score) -> list[str]:
    """Tags failing, sites, failures, and failures in the period before."""
    tagged = score.tags is not None
    return [
        f"{score.failing:,} of {score.tags:,}" if tagged else "-",
        f"{score.sites:,}" if score.sites is not None else "not scanned" if tagged else "-",
        "unknown" if score.failures is None else f"{score.failures:,}",
        "unknown" if score.before is None else f"{score.before:,}",
    ]


def _recent(evidence: Evidence) -> int:
    return max(1, round((evidence.now - evidence.since) / timedelta(days=1)))


def _chart(evidence: Evidence, finding: Finding) -> _Built:
    if finding.specimens:
        return _Built(charts.episodes(finding.specimens, evidence.now))
    if finding.series is None:
        return _Built()
    activity = evidence.of(finding.series)
    services = {service for alert in finding.alerts for service in alert.services}
    releases = [
        (each.first_seen, each.version)
        for each in evidence.releases
        if finding.rise and each.service in services
    ]
    watched = evidence.watched_days(activity.feeds)
    return _Built(
        charts.daily_bars(activity.daily, watched, _recent(evidence), evidence.now, releases)
    )
