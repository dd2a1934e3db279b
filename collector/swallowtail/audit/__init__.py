"""Holds source code against the registry.

Worker processes import this package, so it names `config` only in annotations and starts quickly.
"""

from swallowtail.audit.checks import Finding, findings
from swallowtail.audit.results import Handler, Scan
from swallowtail.audit.scanner import scan

__all__ = ["Finding", "Handler", "Scan", "findings", "scan"]
