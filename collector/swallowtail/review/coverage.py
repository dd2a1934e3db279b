"""What the review could see, and each domain's figures."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from swallowtail.config.registry import INFO
from swallowtail.review import kinds
from swallowtail.review.dossier import WELL_WATCHED, Dossier
from swallowtail.review.evidence import UNTAGGED, Activity
from swallowtail.review.findings import Finding
from swallowtail.review.prose import code, codes, day, listed
from swallowtail.text import plural

EXPIRED = "expired"
_BLIND = {"silent": "Silent", "deleted": "Deleted", "rejected": "Not understood"}


class Score(NamedTuple):
    domain: str
    tags: int | None
    failing: int | None
    sites: int | None  # None when the source was not scanned
    failures: int | None  # None when there were none, but most of the period was not watched
    before: int | None  # None when the two periods were not watched alike
    daily: list[int]
    watched: list[bool]
    state: str


def blind_spots(dossier: Dossier) -> Iterator[str]:
    """Why quiet may not mean healthy."""
    evidence = dossier.evidence
    if not any(feed.watched for feed in evidence.feeds):
        yield "No logs cover this period."
    elif thin := [feed for feed in evidence.feeds if feed.watched < WELL_WATCHED]:
        shares = (f"{code(dossier.shown(feed.id))} ({feed.watched:.0%})" for feed in thin)
        yield f"Watched for only part of the period: {listed(shares)}."
    gaps = [(s, gap) for s in evidence.ledgers for gap in s.gaps if gap.time >= evidence.since]
    if gaps:
        places = codes(dict.fromkeys(dossier.shown(source.source) for source, _ in gaps))
        yield f"Lines were lost unread in {plural(len(gaps), 'gap')}, in {places}."
    current = {feed.id for feed in evidence.feeds}
    if broken := [s.source for s in evidence.ledgers if s.error and s.pattern in current]:
        yield f"Not being read: {codes(map(dossier.shown, broken))}."
    for condition, words in _BLIND.items():
        if logs := [each.source for each in evidence.ledgers if each.condition == condition]:
            yield f"{words}: {codes(map(dossier.shown, logs))}."


def coverage(dossier: Dossier) -> Iterator[tuple[str, str]]:
    yield "Logs", " ".join(_logs(dossier))
    yield "Source", " ".join(_source(dossier))
    registry, evidence = dossier.config.registry, dossier.evidence
    unseen = sorted(tag for tag in registry.tags if tag not in evidence.activity)
    text = f"{plural(len(registry.tags), 'tag')}, {len(registry.loud_tags):,} loud."
    yield "Registry", text + (f" Never seen in production: {codes(unseen)}." if unseen else "")
    yield (
        "Assumed",
        "The registry's domains are right. A source's silence is quiet only while it is of a "
        "length usual for that source. A swallow that logs nothing is visible only in the source.",
    )


def _logs(dossier: Dossier) -> Iterator[str]:
    feeds, ledgers = dossier.evidence.feeds, dossier.evidence.ledgers
    if whole := [feed for feed in feeds if feed.watched >= WELL_WATCHED]:
        least = min(feed.watched for feed in whole)
        share = "all" if least > 0.995 else f"at least {least:.0%}"
        yield f"Watched for {share} of the period: {codes(dossier.shown(f.id) for f in whole)}."
    yield from blind_spots(dossier)
    if ahead := dossier.evidence.ahead:
        yield ahead.describe(codes(ahead.hosts))
    for feed in [each for each in feeds if not each.days[-1]][:5]:
        last = f"since {day(feed.last_heard)}" if feed.last_heard else "in the days charted"
        yield f"Nothing from {code(dossier.shown(feed.id))} {last}."
    if lines := sum(each.lines for each in ledgers):
        rejected = sum(each.rejected for each in ledgers)
        yield f"{plural(lines, 'line')} read in all, {rejected:,} rejected."
    if behind := sum(each.lag_bytes for each in ledgers) // 10**6:
        yield f"{behind:,} MB are yet to be read."


def _source(dossier: Dossier) -> Iterator[str]:
    if (scan := dossier.scan) is None:
        yield f"Not scanned. Give {code('report')} a path, or set {code('[audit] paths')}."
        return
    yield (
        f"{plural(scan.files, 'file')} in {codes(dossier.shown(str(r)) for r in scan.roots)}: "
        f"{plural(len(scan.handlers), 'handler')}, {scan.swallowing:,} swallowing."
    )
    if not scan.complete:
        yield f"That is only part of {code('[audit] paths')}."
    if scan.unreadable:
        yield f"Could not be read, so not audited: {codes(scan.unreadable)}."
    if absent := sorted(tag for tag in dossier.config.registry.tags if tag not in scan.sites):
        yield f"Registered, and not found there: {codes(absent, 3)}."


def scorecard(dossier: Dossier, findings: list[Finding]) -> Iterator[Score]:
    registry, groups = dossier.config.registry, defaultdict(list)
    tagless = {UNTAGGED, *(each.subject for each in dossier.evidence.alerts if not each.tag)}
    for tag in {*registry.tags, *dossier.evidence.activity}:
        activity = dossier.evidence.of(tag)
        other = "untagged" if tag in tagless else "unregistered"
        groups[registry.domain_of(tag) or other].append(activity)
    for domain in (*registry.all_domains, "unregistered", "untagged"):
        declared = domain in registry.all_domains and domain != INFO
        if declared or any(any(each.daily) for each in groups[domain]):
            yield _score(dossier, domain, groups[domain], findings)


def _score(dossier: Dossier, domain: str, group: list[Activity], findings: list[Finding]) -> Score:
    evidence, scan, keys = dossier.evidence, dossier.scan, {each.key for each in group}
    feeds = sorted({feed for each in group for feed in each.feeds})
    tagged, failures = domain != "untagged", sum(each.failures for each in group)
    watched = any(feed.watched >= 0.5 for feed in evidence.among(feeds))
    own = [each for each in findings if keys.intersection(each.subjects)]
    if own:
        state = "act now" if own[0].rating.is_urgent else "attention"
    elif not group:
        state = "no tags"
    elif any(blind_spots(dossier)):
        state = "unknown"
    else:
        state = "no finding" if failures else "quiet"
    return Score(
        domain=domain,
        tags=len(group) if tagged else None,
        failing=sum(bool(each.failures) for each in group) if tagged else None,
        sites=sum(len(scan.sites.get(key, ())) for key in keys) if scan and tagged else None,
        failures=failures if failures or watched else None,
        before=sum(each.failures_before for each in group) if evidence.can_compare(feeds) else None,
        daily=[sum(each.daily[age] for each in group) for age in range(evidence.days)],
        watched=evidence.watched_days(feeds),
        state=state,
    )


def error_kinds(dossier: Dossier) -> list[tuple[str, int]]:
    """Return the failures of each kind. Only the count is left of those that have expired."""
    counts = Counter(dossier.evidence.kinds)
    rest = sum(each.failures for each in dossier.evidence.activity.values()) - counts.total()
    found = sorted(((kind.name, counts[kind.name]) for kind in kinds.KINDS), key=lambda k: -k[1])
    return [each for each in (*found, (EXPIRED, rest)) if each[1] > 0]
