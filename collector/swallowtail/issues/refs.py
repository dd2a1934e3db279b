"""Names an issue as a page or a message showed it, so that an action cannot hide a regression.

A ref, such as `I7-19b6b9c8a41`, is the id with the time at which the issue last became news.
Each collector of a pair has such a time of its own. So there it is the time of the resolution that
the issue has regressed from, after a 0.
"""

import re
from datetime import datetime
from typing import NamedTuple

from swallowtail.issues.ids import shared_id
from swallowtail.model import shared_ids
from swallowtail.model.issues import Issue

_NAME = re.compile(f"(?P<id>I{shared_ids.ANY})(?:-(?P<stamp>[0-9A-F]{{1,16}}))?")


class IssueName(NamedTuple):
    """An id or a ref, taken apart."""

    id: str
    stamp: int | None  # None for a bare id, which stands for the issue as it is
    is_of_pair: bool = False

    def predates(self, issue: Issue) -> bool:
        """Return whether the issue has news that was not shown with this name.

        That is a regression, or else a replaced store has given the id to another issue.
        """
        if self.stamp is None:
            return False
        if self.is_of_pair:
            return _stamp_in_pair(issue) not in (0, self.stamp)
        return self.stamp < _stamp(issue.regressed_at or issue.opened_at)


def ref_of(issue: Issue, *, in_pair: bool = False) -> str:
    """Return the name of the issue as it is at present."""
    if in_pair:
        return f"{shared_id(issue)}-0{_stamp_in_pair(issue):x}"
    return f"{issue.id}-{_stamp(issue.regressed_at or issue.opened_at):x}"


def parse_name(text: str) -> IssueName | None:
    """Return the parts of an issue's id or ref, in any case, or None if the text is neither."""
    found = _NAME.fullmatch(text.strip().upper())
    if found is None:
        return None
    stamp = found["stamp"]
    if stamp is None:
        return IssueName(found["id"], None)
    return IssueName(found["id"], int(stamp, 16), is_of_pair=stamp.startswith("0"))


def _stamp_in_pair(issue: Issue) -> int:
    if issue.regressed_at is None or issue.state != "open":
        return 0
    if issue.is_overflow:
        return _stamp(issue.regressed_at)  # each flood is news, with no resolution between
    return _stamp(issue.resolution.at) if issue.resolution else 0


def _stamp(time: datetime) -> int:
    return int(time.timestamp() * 1000)
