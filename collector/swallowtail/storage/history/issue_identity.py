"""Works out which of the stores' issues are one and the same.

Each store numbers its own issues, so I7 means something else in each. Here a store's issue is a
part. Parts that share a fingerprint are one issue, which gets an id that no store has.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime

from msgspec import Struct

from swallowtail.common.errors import NotFoundError, UsageError
from swallowtail.common.text import one_line, shorten
from swallowtail.config.registry import Registry
from swallowtail.issues.grouping import is_current
from swallowtail.issues.opening import OVERFLOW_TITLE
from swallowtail.issues.refs import parse_name
from swallowtail.model.answers.archive import ArchivedStore
from swallowtail.model.issues import ARCHIVED_OVERFLOW, OVERFLOW, Issue, Resolution

_DIGEST = re.compile(r"v[0-9]+:([0-9a-f]{12})[0-9a-f]*")


class PartCount(Struct, gc=False):
    """Some of one part's failures, which agree in all else that is given here."""

    part: str  # the store's name, a slash, and its id for the issue or else a fingerprint
    fingerprint: str
    tag: str | None
    service: str
    environment: str | None
    failures: int  # 0 for echoes
    first_seen: datetime
    last_seen: datetime

    @property
    def is_overflow(self) -> bool:
        return self.part.endswith(f"/{OVERFLOW}")

    @property
    def is_outdated(self) -> bool:
        """Whether its fingerprint is of an earlier version of the grouping."""
        return not (self.is_overflow or is_current(self.fingerprint))


class ArchivedIssues:
    """The archive's issues, without their descriptions.

    `regrouped` has the present fingerprint for each part and outdated fingerprint.
    """

    def __init__(
        self,
        counts: Iterable[PartCount],
        regrouped: Mapping[tuple[str, str], str],
        registry: Registry,
    ) -> None:
        self.issues: dict[str, Issue] = {}
        self.parts: dict[str, list[str]] = {}  # by issue
        self._regrouped = regrouped
        self._named: dict[str, str] = {}  # the issue that each fingerprint's id leads to
        for group in self._groups(sorted(counts, key=_by_start)):
            self._add(group, registry)

    def id_of(self, name: str) -> str:
        """Return the issue that an id or a fingerprint names. A store's own id names none."""
        name = name.strip()
        id = self._named.get(name.upper()) or self._named.get(_id_for(name))
        if id:
            return id
        shown = one_line(shorten(name, 60))
        if parse_name(name):
            raise UsageError(
                f'"{shown}" is one collector\'s id, and means another issue to each of the others. '
                "In the archive, name the issue by one of its fingerprints, or by the id that "
                "`swallowtail issues --archive` gives it."
            )
        raise NotFoundError(
            f'The archive has no issue "{shown}". `swallowtail issues --archive` lists them.'
        )

    def present_ids(self, ids: Iterable[str]) -> dict[str, str]:
        """Return the issue that each of these ids leads to, leaving out those that lead to none."""
        return {id: self._named[id] for id in ids if id in self._named}

    def mark_regressed(self, stores: Iterable[ArchivedStore]) -> None:
        """Mark the issues that have come back on any collector. The latest resolution counts."""
        of_part = {
            f"{store.store}/{each.issue}": each for store in stores for each in store.regressions
        }
        for id, parts in self.parts.items():
            found = [of_part[part] for part in parts if part in of_part]
            if found:
                latest = max(found, key=lambda each: each.resolved_at)
                self.issues[id].regressed_at = latest.regressed_at
                self.issues[id].resolution = Resolution(latest.resolved_at, latest.versions)

    def _present(self, count: PartCount) -> str:
        """Return the fingerprint that these failures would get today."""
        return self._regrouped.get((count.part, count.fingerprint), count.fingerprint)

    def _groups(self, counts: list[PartCount]) -> Iterable[list[PartCount]]:
        """Return the counts of each issue, in the order that they had."""
        leaders: dict[str, str] = {}  # of parts and of fingerprints

        def leader(name: str) -> str:
            while leaders.setdefault(name, name) != name:
                leaders[name] = leaders[leaders[name]]
                name = leaders[name]
            return name

        # An echo ties nothing together: every 500 in an access log has the same fingerprint,
        # whichever crash it is an echo of.
        for count in counts:
            if count.failures:
                leaders[leader(count.part)] = leader(self._present(count))
        groups = defaultdict(list)
        for count in counts:
            if count.part not in leaders:  # it has only echoes, so it brings no others along
                leaders[count.part] = leader(count.fingerprint)
            groups[leader(count.part)].append(count)
        return groups.values()

    def _add(self, group: list[PartCount], registry: Registry) -> None:
        counted = [count for count in group if count.failures] or group
        first = counted[0]
        names = (name for each in counted for name in (self._present(each), each.fingerprint))
        issue = Issue(
            id=ARCHIVED_OVERFLOW if first.is_overflow else _id_for(self._present(first)),
            title=OVERFLOW_TITLE if first.is_overflow else "",
            is_overflow=first.is_overflow,
            fingerprints=[] if first.is_overflow else list(dict.fromkeys(names)),
            services=list(dict.fromkeys(count.service for count in counted)),
            environments=list(dict.fromkeys(filter(None, (each.environment for each in counted)))),
            count=sum(count.failures for count in counted),
            first_seen=first.first_seen,
            last_seen=max(count.last_seen for count in counted),
            opened_at=first.first_seen,
            seen_at=first.first_seen,
        )
        if not issue.is_overflow:
            issue.tag = _tag_of(issue, counted, registry)
        self.issues[issue.id] = issue
        self.parts[issue.id] = sorted({count.part for count in group})
        # An id stays good when older failures turn up, or two issues prove to be one.
        for count in group:
            self._named.setdefault(_id_for(count.fingerprint), issue.id)
        for id in (*map(_id_for, issue.fingerprints), issue.id):
            self._named[id] = issue.id


def _by_start(count: PartCount) -> tuple[datetime, str, str]:
    return count.first_seen, count.fingerprint, count.part


def _tag_of(issue: Issue, counts: list[PartCount], registry: Registry) -> str | None:
    """Return the tag that the issue has last failed under, unless the registry claims it."""
    tagged = [(count.last_seen, count.tag) for count in counts if count.tag]
    logged = max(tagged)[1] if tagged else None
    if logged in registry.tags:
        return logged
    return next(filter(None, map(registry.fingerprint_claims.get, issue.fingerprints)), logged)


def _id_for(fingerprint: str) -> str:
    """Return H and the first digits of a fingerprint."""
    found = _DIGEST.fullmatch(fingerprint)
    if found:
        return f"H{found[1].upper()}"
    digest = hashlib.blake2b(fingerprint.encode(errors="replace"), digest_size=6)
    return f"H{digest.hexdigest().upper()}"
