"""Proposes an entry for each unregistered tag, with the evidence for it in comments."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from swallowtail.audit.adoption.entries import Entry, can_register
from swallowtail.audit.checks import unregistered
from swallowtail.audit.facts import Marker
from swallowtail.audit.results import Emission, Scan
from swallowtail.classify.identifiers import is_identifier
from swallowtail.config.registry import INFO, NEVER_LOSE_DATA, Registry
from swallowtail.text import plural, shorten

# It keeps failures counted and watched, and pages nobody until a person has decided.
_GUESS = "degrade-silently"
_SITES_SHOWN = 3


def drafts(
    scan: Scan, production: Iterable[tuple[str, int, str | None]], registry: Registry
) -> list[Entry]:
    """`production` holds each tag's failure count and a sample error."""
    in_source: dict[str, list[Emission]] = defaultdict(list)
    for emission in unregistered(scan, registry):
        in_source[emission.tag].append(emission)
    # A store of format 1 holds ids, such as `order_1234`, as tags.
    seen = {
        tag: _seen(count, sample) for tag, count, sample in production if not is_identifier(tag)
    }
    return [
        _draft(tag, in_source[tag], [*_logged_at(scan, tag), *seen.get(tag, ())], registry)
        for tag in sorted({*in_source, *seen} - set(registry.tags))
        if can_register(tag)
    ]


def _draft(tag: str, emissions: list[Emission], evidence: list[str], registry: Registry) -> Entry:
    markers = sorted(_markers(emissions, registry), key=lambda m: _gravity(m.domain, registry))
    if not markers:
        todo = "TODO: no marker gives a domain, so this one is a guess."
        return Entry(tag, {"domain": _GUESS}, (*evidence, todo))
    if len(domains := dict.fromkeys(marker.domain for marker in markers)) > 1:
        evidence.append(f"TODO: its markers disagree ({', '.join(domains)}); this is the gravest.")
    chosen = markers[0]
    description = {"description": chosen.reason} if chosen.reason else {}
    return Entry(tag, {"domain": chosen.domain, **description}, tuple(evidence))


def _markers(emissions: list[Emission], registry: Registry) -> Iterator[Marker]:
    for emission in emissions:
        for marker in emission.handler.markers if emission.handler else ():
            if domain := registry.domain_named(marker.domain):
                yield Marker(domain, marker.reason)


def _gravity(domain: str, registry: Registry) -> tuple[bool, bool, bool]:
    """Sorts the gravest first."""
    return not registry.all_domains[domain].loud, domain != NEVER_LOSE_DATA, domain == INFO


def _logged_at(scan: Scan, tag: str) -> list[str]:
    sites = scan.places(tag)
    more = f" and {len(sites) - _SITES_SHOWN} more" if len(sites) > _SITES_SHOWN else ""
    return [f"Logged at {', '.join(sites[:_SITES_SHOWN])}{more}."] if sites else []


def _seen(count: int, sample: str | None) -> list[str]:
    example = f", such as: {shorten(sample, 120)}" if sample else "."
    return [f"{plural(count, 'failure')} in production{example}"]
