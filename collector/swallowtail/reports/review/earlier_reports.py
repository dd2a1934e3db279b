"""What one report leaves for the next, so that findings can be new, open or resolved."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from swallowtail.common.errors import UsageError
from swallowtail.model.answers.heard import HeardRecord
from swallowtail.model.issues import is_archived

# Reports this close together are drafts of one edition, and share their previous report.
_SAME_EDITION = timedelta(hours=12)
FAILING = "failing "  # starts the key of a finding about a tag or an issue
Moment = Annotated[datetime, Meta(tz=True)]


class EarlierFinding(Struct, kw_only=True, omit_defaults=True):
    """What is kept of a finding, so that a later report can tell what became of it."""

    key: str
    title: str
    since: Moment  # of the first report that had it
    last_reported: Moment
    period: timedelta  # a much shorter one cannot show that it has stopped
    feeds: list[str] = field(default_factory=list)  # to be heard before it can be called resolved
    paths: list[str] = field(default_factory=list)  # to be scanned, likewise

    @property
    def subject(self) -> str | None:
        """Return what was failing, if the finding was about failures."""
        return self.key.removeprefix(FAILING) if self.key.startswith(FAILING) else None


class SavedReport(Struct):
    """The findings of one report, and its counts of handlers."""

    time: Moment
    findings: list[EarlierFinding]
    # Its own first, if it scanned any source, and then earlier ones of other scopes.
    heard: list[HeardRecord] = field(default_factory=list)


class ReportMemory(Struct):
    """The content of `review.json`: the last two reports."""

    version: Literal[1]
    previous: SavedReport | None = None
    latest: SavedReport | None = None
    begun: Moment | None = None  # the first draft of `latest`
    environments: dict[str, "ReportMemory"] = field(default_factory=dict)  # of their own reports

    @property
    def fingerprints(self) -> list[str]:
        """Return the fingerprints by which reports from before issues named their findings.

        The archive's ids of issues are made of fingerprints, and are among them.
        """
        reports = filter(None, (self.previous, self.latest))
        subjects = {finding.subject or "" for report in reports for finding in report.findings}
        return sorted(each for each in subjects if each.startswith("v1:") or is_archived(each))

    @property
    def latest_heard(self) -> list[HeardRecord]:
        """Return the counts that the latest report of each environment left, the newest first."""
        reports = (memory.latest for memory in (self, *self.environments.values()))
        records = [record for report in reports if report for record in report.heard]
        return sorted(records, key=lambda record: record.time, reverse=True)

    def of(self, environment: str | None) -> "ReportMemory":
        """Return the memory of one environment's reports, or of those that cover all."""
        if not environment:
            return self
        return self.environments.get(environment, ReportMemory(version=1))

    def replacing(self, environment: str | None, memory: "ReportMemory") -> "ReportMemory":
        """Return it with another memory in the place of `of(environment)`."""
        if not environment:
            return memory
        return replace(self, environments={**self.environments, environment: memory})

    def previous_at(self, now: datetime) -> SavedReport | None:
        """Return the report that one written at `now` is held against."""
        if self._is_draft(now) and self.previous:
            return self.previous
        return self.latest

    def adding(self, report: SavedReport) -> "ReportMemory":
        """Return the memory with this report as its latest."""
        begun = self.begun if self._is_draft(report.time) else report.time
        previous = self.previous_at(report.time)
        return replace(self, previous=previous, latest=report, begun=begun)

    def _is_draft(self, now: datetime) -> bool:
        return self.begun is not None and now - self.begun < _SAME_EDITION


def read_memory(path: Path) -> ReportMemory:
    """Return the memory in a file, which is empty if there is no such file."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=ReportMemory)
    except FileNotFoundError:  # domain: info - this is the first report, and it says so
        return ReportMemory(version=1)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}. Give --memory a file to read.") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UsageError(
            f"{path} is not a memory of reports ({error}). Delete it to start afresh, or give "
            "--memory another file."
        ) from None
