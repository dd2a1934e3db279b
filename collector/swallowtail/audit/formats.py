"""Findings as lines for an editor and as SARIF for code scanning, and handlers as rows."""

import os
import re
from collections import Counter
from typing import Any
from urllib.parse import quote

import msgspec

from swallowtail import __version__
from swallowtail.audit.checks import CODES, Finding
from swallowtail.audit.facts import digest_of
from swallowtail.audit.results import Handler, Scan
from swallowtail.config.files import read_text
from swallowtail.text import one_line

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_ENTRY = re.compile(r"""\s*(?:\[\s*)?(?:tags\s*\.\s*)?(?:"(.+?)"|'(.+?)'|([\w-]+))\s*[\]=.]""")


def located(findings: list[Finding], scan: Scan) -> list[Finding]:
    """Editors and code scanning need a line: an unused tag's entry, or else the first."""
    entries: dict[str | None, int] = {}
    if any(finding.code == "unused-tag" for finding in findings):
        for number, line in enumerate(read_text(scan.base / scan.registry_path).split("\n"), 1):
            if found := _ENTRY.match(line):
                entries.setdefault(found[1] or found[2] or found[3], number)
    return [
        each if each.line else msgspec.structs.replace(each, line=entries.get(each.tag, 1))
        for each in findings
    ]


def as_line(finding: Finding) -> str:
    return one_line(f"{finding.path}:{finding.line}: {finding.code} {finding.message}")


def as_row(handler: Handler) -> dict[str, Any]:
    row = msgspec.structs.asdict(handler)
    del row["markers"]
    lists = {"caught": list(handler.caught), "tags": list(handler.tags)}
    return {**row, **lists, "domain": handler.domain, "reason": handler.reason}


def as_sarif(findings: list[Finding]) -> dict[str, Any]:
    rules = [{"id": code, "shortDescription": {"text": text}} for code, text in CODES.items()]
    driver = {"name": "swallowtail", "version": __version__, "rules": rules}
    seen: Counter[str] = Counter()
    results = []
    for finding in findings:
        identity = digest_of(
            repr((finding.path, finding.code, finding.anchor, finding.tag)).encode()
        )
        seen[key := identity.hex()[:32]] += 1
        results.append(_result(finding, f"{key}:{seen[key]}"))
    run = {"tool": {"driver": driver}, "results": results}
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _result(finding: Finding, fingerprint: str) -> dict[str, Any]:
    uri = ("file://" if finding.path.startswith(os.sep) else "") + quote(finding.path)
    place = {"artifactLocation": {"uri": uri}, "region": {"startLine": finding.line}}
    return {
        "ruleId": finding.code,
        "ruleIndex": list(CODES).index(finding.code),
        "level": "error",
        "message": {"text": finding.message},
        "locations": [{"physicalLocation": place}],
        # GitHub follows a finding from run to run by the second alone.
        "partialFingerprints": {
            "swallowtail/v1": fingerprint,
            "primaryLocationLineHash": fingerprint,
        },
    }
