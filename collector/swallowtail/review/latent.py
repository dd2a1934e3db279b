"""Findings from the source: where an error could be swallowed with nobody ever knowing."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from swallowtail import audit
from swallowtail.audit.checks import CODES
from swallowtail.review.dossier import Dossier
from swallowtail.review.findings import Finding, Rating
from swallowtail.review.prose import code, codes
from swallowtail.text import plural


class _Advice(NamedTuple):
    title: str
    rating: Rating
    effect: str
    action: str


_UNKNOWN = Rating("unknown", "unknown", "unknown")
# An unused tag is a control that cannot fire, and an unreadable file a limit of coverage.
_ADVICE = {
    "untagged-swallow": _Advice(
        "A grave error is swallowed without a trace",
        Rating("high", "unknown", "hard"),
        "Data or urgent work can be lost, and no log would show it.",
        "Log a registered tag, or raise,",
    ),
    "unmarked-swallow": _Advice(
        "Errors are swallowed with no stated domain",
        _UNKNOWN,
        "Nobody has said what these put at risk.",
        "Add a domain marker or a registered tag",
    ),
    "domain-mismatch": _Advice(
        "Source and registry disagree about a domain",
        _UNKNOWN,
        "Alerts follow the registry, so a grave failure may be treated as a mild one.",
        "Make the marker and the registry agree",
    ),
    "dynamic-tag": _Advice(
        "Tags are built at run time",
        _UNKNOWN,
        "A failure may arrive under a tag that has no domain or owner.",
        "Use a literal tag",
    ),
    "unregistered-tag": _Advice(
        "The source logs tags that are not in the registry",
        _UNKNOWN,
        "Their first failure would reach only the daily digest.",
        "Register the tags",
    ),
    "unknown-domain": _Advice(
        "Markers name a domain that does not exist",
        _UNKNOWN,
        "What these put at risk cannot be checked.",
        "Correct the marker",
    ),
}


def latent(dossier: Dossier) -> Iterator[Finding]:
    """A grave swallow stands alone. The rest are one finding for each of the audit's codes."""
    groups = defaultdict(list)
    for each in audit.findings(dossier.scan, dossier.config.registry) if dossier.scan else ():
        failing = each.tag and dossier.evidence.of(each.tag).failures
        if each.code == "untagged-swallow":
            groups[f"{each.code} {each.path} {each.anchor}"].append(each)
        elif each.code in _ADVICE and not (each.code == "unregistered-tag" and failing):
            groups[each.code].append(each)
    return (_finding(dossier, key, found) for key, found in groups.items())


def _finding(dossier: Dossier, key: str, found: list[audit.Finding]) -> Finding:
    first, sites = found[0], [f"{each.path}:{each.line}" for each in found]
    advice, tags = _ADVICE[first.code], sorted({each.tag for each in found if each.tag})
    place = code(sites[0]) if len(sites) == 1 else plural(len(sites), "place")
    failures = sum(dossier.evidence.of(tag).failures for tag in tags)
    return Finding(
        key=key,
        title=f"{advice.title}: {place}",
        rating=advice.rating,
        owner=dossier.config.registry.owner_of(first.tag),
        failure=CODES[first.code] + (f" Tags: {codes(tags)}." if tags else ""),
        effect=advice.effect,
        where=f"{codes(sites, 8)}.",
        events=f"{plural(failures, 'failure')} seen in the period."
        if tags
        else "Unknown: no registered tag counts them.",
        action=f"{advice.action} at {place}.",
        remedy=f"{code('swallowtail audit')} lists them as {first.code}. Run it in CI.",
        test="Make the guarded call raise. Assert that a registered tag is logged, or that "
        "nothing of value is lost.",
        failures=failures,
        paths=sorted({each.path for each in found}),
    )
