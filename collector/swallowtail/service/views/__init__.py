"""The dashboard's calls. Each gathers one page's data from one view of the store."""

from swallowtail.service.views import alerts, corruption, events, overview, records, subject

__all__ = ["alerts", "corruption", "events", "overview", "records", "subject"]
