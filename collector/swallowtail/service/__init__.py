"""Every question and action, written once for the API and for commands that hold the store."""

from swallowtail.service import actions, data, listings, review, scrub, status, views
from swallowtail.service.calls import CALLS, Live, Service

__all__ = [
    "CALLS",
    "Live",
    "Service",
    "actions",
    "data",
    "listings",
    "review",
    "scrub",
    "status",
    "views",
]
