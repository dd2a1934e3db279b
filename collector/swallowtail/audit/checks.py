"""The findings: where source and registry disagree, or where a swallow goes unexplained."""

import difflib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec import Struct

from swallowtail.audit.results import Emission, Handler, Scan
from swallowtail.errors import suggest

if TYPE_CHECKING:
    from swallowtail.config.registry import Registry

CODES = {
    "unmarked-swallow": "A handler swallows errors with neither a marker nor a registered tag.",
    "unknown-domain": "A marker names a domain that the registry does not have.",
    "domain-mismatch": "A handler's marker and the registry give its tag different domains.",
    "unregistered-tag": "A failure is logged under a tag that the registry does not have.",
    "untagged-swallow": "A loud or never-lose-data swallow logs no tag, so nobody can be told.",
    "unused-tag": "A registered tag appears nowhere in the source.",
    "dynamic-tag": "A handler builds its tag at run time, so it cannot be checked.",
    "unreadable-file": "A source file cannot be read or parsed, so it was not audited.",
}


class Finding(Struct, frozen=True, gc=False):
    code: str
    path: str
    line: int | None
    tag: str | None
    message: str
    anchor: str = ""  # where it is in its file, in words that stay the same when lines move


def findings(scan: Scan, registry: "Registry") -> list[Finding]:
    """In order of file and line, with the registry's own findings last."""
    found = [each for handler in scan.handlers for each in _check_handler(handler, registry)]
    found += dict.fromkeys(_unregistered(each, registry) for each in unregistered(scan, registry))
    found += (
        Finding("unreadable-file", path, problem.line, None, f"It {problem.cause}")
        for path, problem in scan.unreadable.items()
    )
    found.sort(key=lambda finding: (finding.path, finding.line or 0))
    return [*found, *_unused(scan, registry)]


def unregistered(scan: Scan, registry: "Registry") -> list[Emission]:
    return [e for e in scan.emissions if e.needs_registering and e.tag not in registry.tags]


def _check_handler(handler: Handler, registry: "Registry") -> Iterator[Finding]:
    anchor = f"{handler.function}: {handler.clause}"
    for code, tag, message in _faults(handler, registry):
        yield Finding(code, handler.path, handler.line, tag, message, anchor)


def _faults(handler: Handler, registry: "Registry") -> Iterator[tuple[str, str | None, str]]:
    registered = {tag: domain for tag in handler.tags if (domain := registry.domain_of(tag))}
    named = {marker.domain: registry.domain_named(marker.domain) for marker in handler.markers}
    marked = [domain for domain in named.values() if domain]
    if handler.swallows and not named and not registered:
        remedy = 'Add "# domain: NAME - reason", or log a registered tag.'
        yield "unmarked-swallow", None, f'"{handler.clause}" swallows the error. {remedy}'
    for name in (name for name, domain in named.items() if not domain):
        hint = suggest(name, registry.all_domains)
        yield "unknown-domain", None, f'The marker names domain "{name}". {hint}'
    for tag in _mismatched(registered, marked):
        sides = f'The marker says {marked[0]}, but "{tag}" is registered as {registered[tag]}.'
        yield "domain-mismatch", tag, f"{sides} Change one of them."
    grave = [
        name for name in marked if name == "never-lose-data" or registry.all_domains[name].loud
    ]
    if handler.swallows and grave and not handler.tags and not handler.dynamic:
        remedy = "Log a registered tag, or raise."
        yield "untagged-swallow", None, f"This {grave[0]} swallow logs no tag. {remedy}"
    if handler.dynamic:
        remedy = "Use a literal, and put what varies in a field."
        yield "dynamic-tag", None, f"The tag is built at run time. {remedy}"


def _mismatched(registered: dict[str, str], marked: list[str]) -> list[str]:
    """Beside a tag that agrees with the marker, an `info` tag is only commentary."""
    agrees = any(domain in marked for domain in registered.values())
    allowed = {*marked, "info"} if agrees else set(marked)
    return [tag for tag, domain in registered.items() if marked and domain not in allowed]


def _unregistered(emission: Emission, registry: "Registry") -> Finding:
    tag = emission.tag
    close = difflib.get_close_matches(tag, registry.tags, n=1, cutoff=0.9)
    remedy = f'Did you mean "{close[0]}"?' if close else 'Add it, or run "swallowtail draft".'
    message = f'"{tag}" is not in the registry. {remedy}'
    return Finding(
        "unregistered-tag", emission.path, emission.line, tag, message, emission.function
    )


def _unused(scan: Scan, registry: "Registry") -> Iterator[Finding]:
    if not scan.complete:
        return
    for name, tag in sorted(registry.tags.items()):
        if name not in scan.sites and not tag.claims_records:
            message = (
                f'"{name}" is logged nowhere in the source. Remove it, or add the function that '
                "logs it to [audit] wrappers."
            )
            yield Finding("unused-tag", scan.registry_path, None, name, message)
