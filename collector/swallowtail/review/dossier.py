"""Evidence, registry and source joined, and the citations that every finding draws from them."""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from swallowtail.audit import Scan
from swallowtail.clock import format_moment
from swallowtail.config import Config
from swallowtail.config.registry import NEVER_LOSE_DATA
from swallowtail.model.alerts import Alert
from swallowtail.review import kinds
from swallowtail.review.evidence import Activity, Cause, Evidence
from swallowtail.review.findings import Level
from swallowtail.review.prose import code, codes, day, listed
from swallowtail.text import plural

WELL_WATCHED = 0.9
_PYTHON_FRAME = re.compile(r'File "([^"\n]+)", line (\d+)')
_OTHER_FRAME = re.compile(
    r"(?<![^\s(])([^\s():]+\.[A-Za-z]{1,5}):(\d+)(?::\d+)?(?:\)|$| \+0x)", re.M
)


@dataclass(frozen=True)
class Dossier:
    evidence: Evidence
    config: Config
    scan: Scan | None

    @cached_property
    def causes(self) -> dict[str, list[Cause]]:
        """In the period, commonest first."""
        found = defaultdict(list)
        for cause in self.evidence.causes:
            found[cause.key].append(cause)
        return found

    def causes_of(self, key: str) -> list[Cause]:
        return self.causes.get(key) or [c for c in self.evidence.older_causes if c.key == key]

    def is_grave(self, tag: str | None) -> bool:
        registry = self.config.registry
        return tag in registry.loud_tags or registry.domain_of(tag) == NEVER_LOSE_DATA

    def is_local(self, receiver: str) -> bool:
        settings = self.config.settings.all_receivers.get(receiver)
        return settings is not None and settings.type == "terminal"

    def shown(self, path: str) -> str:
        return path.removeprefix(f"{self.config.folder}/")

    def where(self, tags: list[str], causes: list[Cause]) -> str:
        parts = [self._sites(tags)] if tags else []
        if frame := next(filter(None, (_frame(cause.traceback) for cause in causes)), None):
            parts.append(f"Raised at {code(self.shown(frame))}.")
        if causes:
            latest = max(causes, key=lambda cause: cause.time)
            parts.append(f"Latest record: {code(f'{self.shown(latest.source)}:{latest.line}')}.")
        return " ".join(parts) or "No record of it is kept."

    def _sites(self, tags: list[str]) -> str:
        if self.scan is None:
            return "Source not scanned."
        sites = [place for tag in tags for place in self.scan.places(tag)]
        return f"Swallowed at {codes(sites)}." if sites else "Not found in the scanned source."

    def counts(self, activity: Activity) -> str:
        text = f"{plural(activity.failures, 'failure')} in the period"
        if activity.hosts:
            text += f", on {codes(activity.hosts)}"
        if self.evidence.can_compare(activity.feeds):
            text += f"; {activity.failures_before:,} in the period before"
        return f"{text}; {activity.failures_ever:,} in all."

    def likelihood(self, activity: Activity) -> Level:
        evidence, last = self.evidence, activity.last_failure
        failing_days = sum(map(bool, activity.daily[-7:]))
        if last and (evidence.now - last <= timedelta(days=1) or failing_days >= 3):
            return "high"
        return "medium" if last or self.is_watched(activity.feeds) else "unknown"

    def is_watched(self, feeds: list[str]) -> bool:
        among = [feed for feed in self.evidence.feeds if feed.id in feeds]
        return bool(among) and all(feed.watched >= WELL_WATCHED for feed in among)

    def response(self, alerts: list[Alert]) -> str:
        if not alerts:
            return "No alert is open."
        states = f"{listed(each.id for each in alerts)}: {alerts[0].state}"
        if alerts[0].changed_by and alerts[0].changed_at:
            states += f" by {code(alerts[0].changed_by)} on {day(alerts[0].changed_at)}"
        else:
            states += f" since {format_moment(alerts[0].opened_at)}"
        reached = {name for each in alerts for name in self.evidence.reached.get(each.id, ())}
        if people := sorted(name for name in reached if not self.is_local(name)):
            return f"{states}. Delivered to {codes(people)}."
        if reached:
            return f"{states}. It reached only the terminal."
        return f"{states}. Nobody has been told: {alerts[0].withheld or 'no notice has arrived'}."


def kind_of(cause: Cause) -> kinds.Kind:
    text = cause.error or cause.message
    return kinds.kind_of_record(
        cause.corruption, cause.contention, cause.error_type, text, cause.key
    )


def error_of(cause: Cause) -> str:
    return ": ".join(filter(None, [cause.error_type, cause.error])) or cause.message


def _frame(traceback: str | None) -> str | None:
    """The innermost: Python prints it last, and other languages first."""
    frames = _PYTHON_FRAME.findall(traceback or "")[::-1] or _OTHER_FRAME.findall(traceback or "")
    return ":".join(frames[0]) if frames else None
