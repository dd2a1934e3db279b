"""The dashboard's calls. Each gathers one page's data from one view of the store."""

from swallowtail.service.views import incidents, overview, records, subject

__all__ = ["incidents", "overview", "records", "subject"]
