"""Lists of issues, one issue with its history, and the registry entry that would claim it."""

from dataclasses import replace
from typing import Annotated

import msgspec

from swallowtail.api import issue_pages
from swallowtail.api.backend import Backend, Params, call
from swallowtail.api.events import events_out
from swallowtail.api.issue_names import stored_issue
from swallowtail.api.listings import IdParams
from swallowtail.api.transactions import changing_state
from swallowtail.common.errors import UsageError
from swallowtail.config import Config
from swallowtail.issues.claims import claim_issues
from swallowtail.issues.ownership import owners_across, owners_of
from swallowtail.issues.refs import ref_of
from swallowtail.model import calls
from swallowtail.model.events import Event, EventOut
from swallowtail.model.issues import Issue, IssueSort, IssueState, is_archived
from swallowtail.model.outputs import IssueEntryOut, IssueHistory, IssueList, IssueOut
from swallowtail.store import claimable_issues, issue_queries
from swallowtail.store.issue_filter import IssueFilter

_LARGEST_PAGE = 10_000


class IssueFilterParams(Params):
    """Which issues a call is about."""

    state: IssueState | None = None
    service: str | None = None
    environment: str | None = None
    assignee: str | None = None
    owner: str | None = None
    tag: str | None = None
    since: str | None = None  # it has failed since then
    search: str | None = None
    unseen: bool = False


class IssueListParams(IssueFilterParams):
    sort: IssueSort = "attention"
    limit: Annotated[int, msgspec.Meta(ge=1, le=_LARGEST_PAGE)] = 100
    after: str | None = None  # the `next` of the page before


class EntryParams(IdParams):
    tag: str | None = None
    domain: str | None = None
    owner: str | None = None


@call(calls.ISSUES)
def issues(backend: Backend, params: IssueListParams) -> IssueList:
    _follow_registry(backend)
    filter = issue_filter(backend, params)
    given = issue_pages.numbers_in(params.after)
    filter = replace(filter, without_numbers=given)
    with backend.store.reader() as rows:
        # One more than is wanted shows whether another page follows.
        found = issue_queries.issues(
            rows, filter, backend.clock(), sort=params.sort, limit=params.limit + 1
        )
    config = backend.config
    page = [issue_out(config, each.issue) for each in found[: params.limit]]
    if len(found) == len(page):
        return IssueList(page, next=None)
    given += [each.issue.ordinal for each in found[: params.limit]]
    return IssueList(page, next=issue_pages.token_of(given))


def _follow_registry(backend: Backend) -> None:
    """Give the issues the tags that an edit of the registry claims, if no collector has."""
    if backend.live is None and not backend.is_archive:
        with changing_state(backend) as state:
            claim_issues(state, backend.config.registry, backend.clock())


def issue_filter(backend: Backend, params: IssueFilterParams) -> IssueFilter:
    """Return the filter that these parameters describe."""
    if backend.is_archive and (params.state or params.assignee or params.unseen):
        raise UsageError(
            "The archive holds events, and not what people have done about them. It cannot "
            "select issues by their state, their assignee, or whether they were seen."
        )
    filter = IssueFilter(
        states=(params.state,) if params.state else (),
        service=params.service,
        environment=params.environment,
        assignee=params.assignee,
        tag=params.tag,
        since=backend.moment(params.since),
        text=params.search,
        unseen=params.unseen,
    )
    if params.owner:
        return replace(filter, ids=_owned_by(backend, params.owner, params.environment))
    return filter


def _owned_by(backend: Backend, owner: str, environment: str | None) -> list[str]:
    """Return the ids of an owner's issues. The store keeps no owner, so an edit moves history."""
    config = backend.config
    with backend.store.reader() as rows:
        groups = claimable_issues.alike_issues(rows)
    ids = []
    for group in groups:
        environments = [environment] if environment else group.environments
        if owner in owners_across(config, group.tag, group.services, environments, group.places):
            ids += group.ids
    return ids


@call(calls.ISSUE)
def issue(backend: Backend, params: IdParams) -> IssueHistory:
    _follow_registry(backend)
    config = backend.config
    with backend.store.reader() as rows:
        found = stored_issue(rows, params.id, backend.clock())
        id = found.issue.id
        return IssueHistory(
            issue=issue_out(config, found.issue),
            merged=found.members,
            first_event=_event_out(config, issue_queries.first_event(rows, id)),
            latest_event=_event_out(config, issue_queries.latest_event(rows, id)),
            splits=dict(issue_queries.splits(rows, id).items()),
            timeline=issue_queries.timeline(rows, id),
        )


def _event_out(config: Config, event: Event | None) -> EventOut | None:
    if event is None:
        return None
    return events_out([event], config)[0]


def issue_out(config: Config, issue: Issue) -> IssueOut:
    """Return an issue as users see it. It must be whole, and in its present state."""
    is_paired = config.settings.pair is not None
    return IssueOut(
        id=issue.id,
        title=issue.title,
        state=None if is_archived(issue.id) else issue.state,
        regressed=issue.regressed_at is not None,
        count=issue.count,
        first_seen=issue.first_seen,
        last_seen=issue.last_seen,
        fingerprints=issue.fingerprints,
        tag=issue.tag,
        services=issue.services,
        environments=issue.environments,
        origin=issue.origin,
        site=issue.site,
        assignee=issue.assignee,
        link=issue.link,
        domain=config.registry.domain_of(issue.tag),
        owners=owners_of(config, issue),
        muted_until=issue.mute.until if issue.mute and issue.state == "muted" else None,
        seen=issue.seen_at is not None,
        swallowed=issue.swallowed,
        ref=issue.id if is_archived(issue.id) else ref_of(issue, in_pair=is_paired),
    )


@call(calls.ISSUE_ENTRY)
def issue_entry(backend: Backend, params: EntryParams) -> IssueEntryOut:
    """Draft the entry that claims an issue. With no domain, only its name is suggested."""
    # This loads the writer of TOML, which few runs need.
    from swallowtail.audit.adoption import issue_entries
    from swallowtail.audit.adoption.registry_writer import as_toml

    _follow_registry(backend)
    config = backend.config
    registry = config.registry
    with backend.store.reader() as rows:
        issue = stored_issue(rows, params.id, backend.clock()).issue
        logged_tags = claimable_issues.tags_of_others(rows, issue.id)
    issue_entries.check_claimable(issue, registry)
    tag = params.tag or issue_entries.suggested_tag(issue, {*registry.written_tags, *logged_tags})
    issue_entries.check_tag(tag, issue, registry)
    toml = None
    domain = None
    if params.domain:
        entry = issue_entries.claiming_entry(config, issue, tag, params.domain, params.owner)
        toml = as_toml([entry])
        domain = registry.domain_named(params.domain)
    return IssueEntryOut(
        issue=issue.id,
        tag=tag,
        domains={name: each.description for name, each in registry.all_domains.items()},
        toml=toml,
        remarks=list(issue_entries.remarks_on(issue, tag, domain, logged_tags)),
    )
