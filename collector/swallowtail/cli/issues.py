"""`issues`: the list of issues, or one with its trace, its splits and its timeline."""

import sys
from collections.abc import Callable, Iterator
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import Annotated, get_args

import msgspec
import typer

from swallowtail.cli import options
from swallowtail.cli.history import ArchiveOption, open_history
from swallowtail.cli.options import ConfigOption, JsonOption
from swallowtail.cli.output import (
    Row,
    brief_origin,
    print_json,
    print_labelled,
    print_listing,
    print_timeline,
    say,
    to_the_second,
)
from swallowtail.common.api_client import ApiAccess
from swallowtail.common.clock import format_duration, system_clock
from swallowtail.common.errors import UsageError, suggest
from swallowtail.common.text import one_line
from swallowtail.model import calls
from swallowtail.model.answers.history import ONLY_ARCHIVED
from swallowtail.model.issues import IssueSort, IssueState, Split
from swallowtail.model.outputs import IssueHistory, IssueOut
from swallowtail.model.spans import SWALLOWED_MEANS

_SCREENFUL = 50
_PAGE_SIZE = 10_000


def issues(
    id: Annotated[str | None, typer.Argument(help="Show this issue in full.")] = None,
    state: Annotated[str | None, typer.Option(help="open, resolved or muted.")] = None,
    unseen: Annotated[bool, typer.Option("--unseen", help="Only what nobody has seen.")] = False,
    service: options.Service = None,
    environment: options.Environment = None,
    assignee: Annotated[str | None, typer.Option(metavar="NAME", help="Only theirs.")] = None,
    owner: Annotated[str | None, typer.Option(metavar="NAME", help="Only this owner's.")] = None,
    tag: options.Tag = None,
    since: options.Since = None,
    search: Annotated[str | None, typer.Option(help="Text in the title, tag or origin.")] = None,
    sort: Annotated[
        str, typer.Option(help="attention, last_seen, first_seen or count.")
    ] = "attention",
    limit: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="0 is all. The default is 50 in a table, else all."),
    ] = None,
    archive: ArchiveOption = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    _check_choice("state", state, get_args(IssueState))
    _check_choice("order", sort, get_args(IssueSort))
    if limit is None:
        limit = _SCREENFUL if sys.stdout.isatty() and not as_json else 0
    if id and archive:
        _show_archived_issue(id, config, as_json=as_json)
        return
    if id:
        _show_issue(id, config, as_json=as_json)
        return
    with open_history(config, archive=archive) as access:
        found = _all_issues(
            access,
            limit,
            state=state,
            unseen=unseen,
            service=service,
            environment=environment,
            assignee=assignee,
            owner=owner,
            tag=tag,
            since=options.pinned(since),
            search=search,
            sort=sort,
        )
        listed = list(islice(found, limit or None))
        has_more = next(found, None) is not None
        as_row = _table_rows(listed) if sys.stdout.isatty() else _issue_row
        print_listing(listed, as_row, as_json=as_json, empty="No issues match.")
        if has_more:
            say("There are more. --limit 0 lists them all.")


def _check_choice(noun: str, given: str | None, choices: tuple[str, ...]) -> None:
    if given is not None and given not in choices:
        raise UsageError(f'There is no {noun} "{given}". {suggest(given, choices)}')


def _all_issues(access: ApiAccess, wanted: int, **params: object) -> Iterator[IssueOut]:
    """Yield the issues page by page, each once, though the order may change between pages."""
    size = min(wanted + 1, _PAGE_SIZE) if wanted else _PAGE_SIZE
    yielded: set[str] = set()
    after = None
    while True:
        page = access.ask(calls.ISSUES, limit=size, after=after, **params)
        yield from (issue for issue in page.issues if issue.id not in yielded)
        if page.next is None:
            return
        yielded.update(issue.id for issue in page.issues)
        after = page.next


def _issue_row(issue: IssueOut) -> Row:
    return {
        "id": issue.id,
        "state": issue.state,
        "count": issue.count,
        "last_seen": issue.last_seen,
        "services": issue.services,
        "assignee": issue.assignee,
        "origin": brief_origin(issue.origin or issue.site),
        "title": issue.title,
    }


def _table_rows(listed: list[IssueOut]) -> Callable[[IssueOut], Row]:
    """Return how a terminal shows these issues: briefly, so that the titles have room."""
    now = system_clock()
    filled = {key for issue in listed for key, value in _issue_row(issue).items() if value}

    def as_row(issue: IssueOut) -> Row:
        age = format_duration(max(now - issue.last_seen, timedelta(seconds=1)))
        row = {**_issue_row(issue), "state": _marked_state(issue), "last_seen": f"{age} ago"}
        if issue.swallowed:
            row["state"] = f"{row['state']}, swallowed"
        return {key: value for key, value in row.items() if key in filled}

    return as_row


def _marked_state(issue: IssueOut) -> str | None:
    """Return the state as a person wants it, which tells apart the open issues that are news."""
    if issue.state != "open":
        return issue.state
    if issue.regressed:
        return "regressed"
    return "open" if issue.seen else "new"


def _show_issue(id: str, config: Path | None, *, as_json: bool) -> None:
    # Reading source needs the configuration and the scanner, which a listing does without.
    from swallowtail.cli.issue_handlers import find_handlers, print_handlers

    with open_history(config, archive=False) as access:
        history = access.ask(calls.ISSUE, id=id)
        evidence = access.ask(calls.HANDLER_EVIDENCE, issue=history.issue.id)
        is_only_archived = not history.latest_event and access.ask(ONLY_ARCHIVED, issue=id)
    if as_json:
        parts = msgspec.structs.asdict(history)
        parts["handlers"] = find_handlers(config, evidence, history.issue.id)
        print_json([msgspec.structs.asdict(parts.pop("issue")) | parts])
        return
    _print_issue(history)
    if is_only_archived and history.issue.fingerprints:
        say(f"`swallowtail issues --archive {history.issue.fingerprints[0]}` shows its events.")
    sys.stdout.flush()  # a first scan of a large project takes a while
    print_handlers(find_handlers(config, evidence, history.issue.id))


def _show_archived_issue(name: str, config: Path | None, *, as_json: bool) -> None:
    with open_history(config, archive=True) as access:
        history = access.ask(calls.ISSUE, id=name)
        if as_json:
            parts = msgspec.structs.asdict(history)
            print_json([msgspec.structs.asdict(parts.pop("issue")) | parts])
        else:
            _print_issue(history)


def _print_issue(history: IssueHistory) -> None:
    for label, value in _facts(history).items():
        if value:
            print_labelled(label, value)
    event = history.latest_event
    if event is None:
        print("\nIts events have expired.")
    else:
        print(f"\nThe latest event, on {one_line(event.host)} at {to_the_second(event.time)}:")
        for text in filter(None, [event.message, event.traceback or event.error]):
            for line in text.replace("\r\n", "\n").rstrip().expandtabs(4).split("\n"):
                print(f"  {one_line(line)}")
    if history.timeline:
        print()
        print_timeline(history.timeline)


def _facts(history: IssueHistory) -> dict[str, object]:
    issue = history.issue
    latest = history.latest_event
    facts: dict[str, object] = {
        "id": issue.id,
        "ref": issue.ref,
        "title": issue.title,
        "state": _marked_state(issue),
        "muted until": issue.muted_until and to_the_second(issue.muted_until),
        "count": f"{issue.count:,}",
        "first seen": to_the_second(issue.first_seen),
        "last seen": to_the_second(issue.last_seen),
        "raised at": issue.origin and issue.origin.describe(),
        "handled at": issue.site and issue.site.describe(),
        "swallowed": issue.swallowed and SWALLOWED_MEANS,
        "trace": latest and (latest.trace_url or latest.trace_id),
        "tag": issue.tag,
        "domain": issue.domain,
        "owner": issue.owners,
        "assignee": issue.assignee,
        "link": issue.link,
        "merged": history.merged,
        "fingerprint": issue.fingerprints,
    }
    return facts | {name: _describe(splits) for name, splits in history.splits.items()}


def _describe(splits: list[Split]) -> str:
    """Return each value with its failures, or "" if no failure has a value."""
    if not any(each.value for each in splits):
        return ""
    return ", ".join(f"{each.value or 'none'} ({each.count:,})" for each in splits)
