"""Finds the issue that a call names, or says why there is none."""

import re
from datetime import datetime

from swallowtail.common.errors import NotFoundError, UsageError
from swallowtail.common.text import one_line, shorten
from swallowtail.issues.refs import IssueName, parse_name
from swallowtail.model.issues import ListedIssue, is_archived
from swallowtail.store import issue_queries
from swallowtail.store.rows import Rows


def issue_name(text: str) -> IssueName:
    """Return the parts of an issue's id or ref, or raise a UsageError."""
    name = parse_name(text)
    if name:
        return name
    shown = one_line(shorten(text, 60))
    if is_archived(text.strip().upper()):
        raise UsageError(
            f'"{shown}" is an issue of the archive, which --archive shows. To find it in this '
            "store, give one of its fingerprints to `swallowtail issues --search`."
        )
    if re.match(r"[Aa][0-9]", text):
        raise UsageError(
            f'"{shown}" is an alert, and this takes an issue, such as I7. '
            "`swallowtail issues` lists them."
        )
    raise UsageError(
        f'"{shown}" is not an issue\'s id, such as I7. `swallowtail issues` lists them.'
    )


def no_such_issue(id: str) -> NotFoundError:
    return NotFoundError(f'There is no issue "{shorten(id, 60)}". `swallowtail issues` lists them.')


def stored_issue(rows: Rows, text: str, now: datetime) -> ListedIssue:
    """Return the issue with this id or ref, or the one that it is merged into."""
    id = rows.archive.issue_id(text) if rows.archive else issue_name(text).id
    found = issue_queries.issue(rows, id, now)
    if found is None:
        raise no_such_issue(id)
    return found
