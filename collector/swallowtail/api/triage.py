"""What people do to issues. Each call takes several, and does all of its work or none."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Annotated, NamedTuple

import msgspec

from swallowtail.alerts.issue_alerts import follow_issues
from swallowtail.api import triage_remarks
from swallowtail.api.actions import Name, Text
from swallowtail.api.backend import Backend, Params, call
from swallowtail.api.issue_names import issue_name, no_such_issue
from swallowtail.api.issues import issue_out
from swallowtail.api.transactions import changing_state
from swallowtail.common.clock import parse_duration
from swallowtail.common.errors import UsageError
from swallowtail.config import Config
from swallowtail.issues import life
from swallowtail.issues.claims import claim_issues
from swallowtail.issues.life import IssueAction
from swallowtail.model import calls
from swallowtail.model.issues import Issue
from swallowtail.model.outputs import IssueOut, TriageOut
from swallowtail.model.state import State

_Change = Callable[[State, Issue, IssueAction], bool]  # it returns whether it changed anything
_Remarks = Callable[[Config, State, list[Issue]], Iterator[str]]


class TriageParams(Params, kw_only=True):
    ids: Annotated[list[str], msgspec.Meta(min_length=1, max_length=10_000)]  # ids or refs
    by: Name
    note: Text | None = None
    request: Name | None = None  # a note is written once for each value of this


class ResolveParams(TriageParams, kw_only=True):
    next_release: bool = False


class MuteParams(TriageParams, kw_only=True):
    """With none of these, the mute is for good."""

    duration: str | None = None
    until: str | None = None
    until_worse: bool = False


class AssignParams(TriageParams, kw_only=True):
    assignee: Annotated[str, msgspec.Meta(max_length=200)]  # "" is nobody


class LinkParams(TriageParams, kw_only=True):
    link: Text  # "" removes it


class MergeParams(TriageParams, kw_only=True):
    into: str | None = None  # by default, the oldest


class _Named(NamedTuple):
    """The surviving issues that a call names, each once."""

    current: list[Issue]
    outdated: list[Issue]  # they have regressed since the ref that names them


@call(calls.RESOLVE_ISSUES)
def resolve(backend: Backend, params: ResolveParams) -> TriageOut:
    def change(state: State, issue: Issue, action: IssueAction) -> bool:
        return life.resolve(state, issue, action, next_release=params.next_release)

    return _change_each(backend, params, change, remarks=triage_remarks.after_resolving)


@call(calls.REOPEN_ISSUES)
def reopen(backend: Backend, params: TriageParams) -> TriageOut:
    return _change_each(backend, params, life.reopen)


@call(calls.MUTE_ISSUES)
def mute(backend: Backend, params: MuteParams) -> TriageOut:
    until = _end_of_mute(backend, params)

    def change(state: State, issue: Issue, action: IssueAction) -> bool:
        return life.mute(state, issue, action, until=until, until_worse=params.until_worse)

    return _change_each(backend, params, change, remarks=triage_remarks.after_muting)


def _end_of_mute(backend: Backend, params: MuteParams) -> datetime | None:
    if params.duration is not None and params.until is not None:
        raise UsageError("Give a mute a length (--for) or an end (--until), and not both.")
    if params.duration is None and params.until is None:
        return None
    now = backend.clock()
    try:
        end = backend.moment(params.until) or now + parse_duration(params.duration or "")
    except ValueError as error:
        raise UsageError(str(error)) from None
    if end <= now:
        raise UsageError("A mute must end in the future. For a length of time, use --for.")
    return end


@call(calls.UNMUTE_ISSUES)
def unmute(backend: Backend, params: TriageParams) -> TriageOut:
    def change(state: State, issue: Issue, action: IssueAction) -> bool:
        return issue.state_at(action.now) == "muted" and life.reopen(state, issue, action)

    return _change_each(backend, params, change)


@call(calls.ASSIGN_ISSUES)
def assign(backend: Backend, params: AssignParams) -> TriageOut:
    def change(state: State, issue: Issue, action: IssueAction) -> bool:
        return life.assign(state, issue, action, params.assignee.strip() or None)

    return _change_each(backend, params, change, also_outdated=True)


@call(calls.LINK_ISSUES)
def link(backend: Backend, params: LinkParams) -> TriageOut:
    def change(state: State, issue: Issue, action: IssueAction) -> bool:
        return life.link(state, issue, action, params.link.strip() or None)

    return _change_each(backend, params, change, also_outdated=True)


@call(calls.NOTE_ISSUES)
def note(backend: Backend, params: TriageParams) -> TriageOut:
    if not (params.note or "").strip():
        raise UsageError("The note is empty.")
    return _change_each(backend, params, life.add_note, also_outdated=True)


@call(calls.MARK_SEEN)
def mark_seen(backend: Backend, params: TriageParams) -> TriageOut:
    def change(state: State, issue: Issue, action: IssueAction) -> bool:
        return life.mark_seen(state, issue, action.now)

    return _change_each(backend, params, change)


def _change_each(
    backend: Backend,
    params: TriageParams,
    change: _Change,
    *,
    also_outdated: bool = False,
    remarks: _Remarks | None = None,
) -> TriageOut:
    """Make one change to each named issue.

    One that has regressed since it was shown is left alone. `also_outdated` is for a change that
    hides nothing: it is made all the same, and the regression stays unseen.
    """
    action = _action(backend, params)
    answer = TriageOut()
    with changing_state(backend) as state:
        named = _look_up(state, params.ids)
        # With no collector running, an edit of the registry has not yet reached the issues.
        claim_issues(state, backend.config.registry, action.now)
        for issue in named.current:
            has_changed = change(state, issue, action)
            listed = answer.changed if has_changed else answer.unchanged
            listed.append(_shown(backend, state, issue))
        follow_issues(state, named.current, action.by, action.now)
        if remarks:
            answer.remarks = list(remarks(backend.config, state, named.current))
        for issue in named.outdated:
            if also_outdated:
                seen_at = issue.seen_at
                listed = answer.changed if change(state, issue, action) else answer.unchanged
                issue.seen_at = seen_at
                state.issues.put(issue)
            else:
                listed = answer.outdated
            listed.append(_shown(backend, state, issue))
    return answer


@call(calls.MERGE_ISSUES)
def merge(backend: Backend, params: MergeParams) -> TriageOut:
    """Merge the issues, and answer with the one that survives. If any is outdated, none is."""
    action = _action(backend, params)
    names = [params.into, *params.ids] if params.into else params.ids
    if len({issue_name(name).id for name in names}) < 2:
        raise UsageError("Name at least two issues to merge.")
    with changing_state(backend) as state:
        issues, outdated = _look_up(state, names)
        if outdated:
            return TriageOut(outdated=[_shown(backend, state, each) for each in outdated])
        if len(issues) == 1:
            return TriageOut(unchanged=[_shown(backend, state, issues[0])])
        if not params.into:
            issues.sort(key=lambda issue: issue.ordinal)
        survivor = life.merge(state, issues, action)
        follow_issues(state, issues, action.by, action.now)
        claim_issues(state, backend.config.registry, action.now)
        remarks = list(triage_remarks.after_merging(survivor, issues))
        return TriageOut(changed=[_shown(backend, state, survivor)], remarks=remarks)


@call(calls.UNMERGE_ISSUES)
def unmerge(backend: Backend, params: TriageParams) -> TriageOut:
    """Take each issue out of its merge. For a survivor, take out all that are merged into it."""
    action = _action(backend, params)
    with changing_state(backend) as state:
        named = {issue.id: issue for issue in (_get(state, name) for name in params.ids)}
        freed = {
            each.id: each for issue in named.values() for each in life.unmerge(state, issue, action)
        }
        claim_issues(state, backend.config.registry, action.now)
        answer = TriageOut(changed=[_shown(backend, state, each) for each in freed.values()])
        if not freed:
            answer.unchanged = [_shown(backend, state, each) for each in named.values()]
    return answer


def _action(backend: Backend, params: TriageParams) -> IssueAction:
    return IssueAction(params.by, backend.clock(), params.note, params.request)


def _get(state: State, text: str) -> Issue:
    id = issue_name(text).id
    issue = state.issues.get(id)
    if issue is None:
        raise no_such_issue(id)
    return issue


def _look_up(state: State, names: list[str]) -> _Named:
    """Return the issues that these ids and refs stand for, or raise if any is unknown."""
    state.issues.preload([issue_name(name).id for name in names])
    survivors: dict[str, Issue] = {}
    current: dict[str, Issue] = {}
    for name in names:
        survivor = state.issues.survivor(_get(state, name))
        survivors[survivor.id] = survivor
        if not issue_name(name).predates(survivor):
            current[survivor.id] = survivor
    outdated = [issue for id, issue in survivors.items() if id not in current]
    return _Named(list(current.values()), outdated)


def _shown(backend: Backend, state: State, issue: Issue) -> IssueOut:
    whole = state.issues.whole(issue)
    present = msgspec.structs.replace(whole, state=whole.state_at(backend.clock()))
    return issue_out(backend.config, present)
