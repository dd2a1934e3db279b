"""One issue: its trace, where and when it fails, and what people have done about it."""

import shlex
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial
from typing import NamedTuple

from swallowtail.common.errors import SwallowtailError, UsageError
from swallowtail.model import calls
from swallowtail.model.answers.handler_list import IssueHandler
from swallowtail.model.answers.issue_pages import IssuePage
from swallowtail.model.answers.ranges import LONGEST_RANGE
from swallowtail_dashboard import controls
from swallowtail_dashboard.code_scan import CodeScan, shared_scanner
from swallowtail_dashboard.handler_joins import issue_handlers
from swallowtail_dashboard.page_context import PageContext
from swallowtail_dashboard.source_links import source_link
from swallowtail_dashboard.time_axis import TimeAxis, stacked_plot
from swallowtail_dashboard.url_state import range_around


class _Swallowed(NamedTuple):
    """The handlers that swallowed an issue's failures, or why they are not known."""

    code: CodeScan
    handlers: Sequence[IssueHandler] = ()
    source_link: Callable[[str, int], str | None] | None = None
    problem: str | None = None


def show(page: PageContext, id: str) -> None:
    url = page.url
    if url.get("make") == "tag" and not url.from_archive:
        _show_tag_entry(page, id)
        return
    controls.heading(page, "Issue" if ":" in id else id.upper(), under="issues")
    which = url.one_of("event", ("latest", "first"))
    data = page.history(calls.VIEW_ISSUE, issue=id, event=which, **url.period)
    issue = data.issue
    page.show("issue_head", data=data, issue=issue)

    axis = TimeAxis.of(data, page.times)
    plot = stacked_plot(
        axis,
        {"Failures": data.failures},
        colour=lambda name: "var(--accent)",
        href=lambda bar: url.link("events", issue=issue.id, **axis.zoom(bar)),
    )
    plot.marks = axis.release_marks(data.releases)
    page.show(
        "issue",
        data=data,
        issue=issue,
        which=which,
        axis=axis,
        plot=plot,
        lifetime=_lifetime(data),
        swallowed=None if url.from_archive else _swallowed(page, issue.id),
    )


def _swallowed(page: PageContext, id: str) -> _Swallowed:
    code = shared_scanner().latest()
    if code.source is None:
        return _Swallowed(code)
    try:
        evidence = page.ask(calls.HANDLER_EVIDENCE, issue=id)
    except SwallowtailError as error:  # domain: info - its card says so, and the rest is drawn
        return _Swallowed(code, problem=str(error))
    handlers = issue_handlers(code.source, evidence, id)
    return _Swallowed(code, handlers, partial(source_link, code.source))


def _lifetime(data: IssuePage) -> dict[str, str | None]:
    """Return the URL parameters for a range that holds all of the issue's failures."""
    if not timedelta(0) < data.window.now - data.issue.first_seen < LONGEST_RANGE:
        return {}  # a wrong clock has dated it where no range can begin
    return range_around(data.issue.first_seen, data.issue.last_seen) | {"to": None}


def _show_tag_entry(page: PageContext, id: str) -> None:
    """Ask for a name and a domain, and show the registry entry that would claim the issue."""
    url = page.url
    controls.heading(page, f"Tag {id.upper()}", ranged=False, under="issues")
    issue = page.ask(calls.ISSUE, id=id).issue
    if issue.domain:  # the entry has been added, perhaps while this page was open
        page.show("issue_tag", issue=issue)
        return
    entry = page.ask(calls.ISSUE_ENTRY, id=id)
    chosen = url.given("tag", "domain", "owner")
    mistake = None
    try:
        entry = page.ask(calls.ISSUE_ENTRY, id=id, **chosen)
    except UsageError as error:  # domain: info - the form stays, and says what to change
        mistake = str(error)
    command = ["swallowtail", "tag", issue.id, "--name", entry.tag]
    for name, value in url.given("domain", "owner").items():
        command += [f"--{name}", value]
    page.show(
        "issue_tag",
        issue=issue,
        entry=entry,
        mistake=mistake,
        command=shlex.join([*command, "--write"]),
    )
