"""Every question and action, written once for the HTTP API and for commands that hold the store.

Importing a module registers its handlers, so this imports them all.
"""

from swallowtail.api import (
    actions,
    compare,
    events,
    handlers,
    history,
    issues,
    listings,
    pages,
    review,
    status,
    storage,
    triage,
)
from swallowtail.api.backend import CALLS, Backend, LiveCollector

__all__ = [
    "CALLS",
    "Backend",
    "LiveCollector",
    "actions",
    "compare",
    "events",
    "handlers",
    "history",
    "issues",
    "listings",
    "pages",
    "review",
    "status",
    "storage",
    "triage",
]
