"""A request to read some files once, whether the collector was started for it or not."""

import os
import secrets
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

import msgspec

from swallowtail.config.sources import Source
from swallowtail.model.outputs import FlawOut, JobOut, flaws_of
from swallowtail.model.reading import Ledger
from swallowtail.sources.shipper import STDIN, Shipper

Counts = tuple[int, int, dict[str, int]]


@dataclass
class Job:
    sources: tuple[Source, ...]
    pipes: list[str] = field(default_factory=list)  # paths, or "-" for standard input
    notify: bool = True
    out: JobOut = field(default_factory=lambda: JobOut(id=secrets.token_hex(8)))
    _before: dict[str, Counts] = field(default_factory=dict)

    @property
    def patterns(self) -> set[str]:
        patterns = {pattern for source in self.sources for pattern in source.patterns}
        return patterns | ({STDIN} if self.pipes else set())

    def begin(self, shipper: Shipper, now: datetime) -> None:
        self._before = {ledger.id: _counts(ledger) for ledger in shipper.ledgers()}
        for path in self.pipes:
            shipper.add_stream(STDIN, partial(_open_pipe, path), now)

    def measure(self, shipper: Shipper, *, done: bool) -> None:
        families = shipper.files.families(self.patterns)
        left = sum(family.unread for family in families)
        out = JobOut(id=self.out.id, done=done, bytes_left=left)
        out.bytes_total = max(self.out.bytes_total, left)
        for ledger in shipper.ledgers(self.patterns):
            lines, events, flaws = self._before.get(ledger.id, (0, 0, {}))
            out.lines += ledger.lines - lines
            out.events += ledger.events - events
            out.flaws += _new_flaws(ledger, flaws)
            if ledger.error:
                out.problems.append(f"{ledger.id}: {ledger.error}")
        named = [pattern for source in self.sources for pattern in source.paths]
        matched = shipper.files.discovery.matched
        out.problems += [
            f"{pattern}: it matches no file" for pattern in named if pattern not in matched
        ]
        self.out = out


def _open_pipe(path: str) -> int:
    return os.dup(0) if path == "-" else os.open(path, os.O_RDONLY)


def _counts(ledger: Ledger) -> Counts:
    return ledger.lines, ledger.events, {flaw.reason: flaw.count for flaw in flaws_of(ledger)}


def _new_flaws(ledger: Ledger, before: dict[str, int]) -> list[FlawOut]:
    return [
        msgspec.structs.replace(flaw, count=flaw.count - before.get(flaw.reason, 0))
        for flaw in flaws_of(ledger)
        if flaw.count > before.get(flaw.reason, 0)
    ]
