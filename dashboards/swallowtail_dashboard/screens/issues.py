"""The list of issues, where they are triaged."""

from swallowtail.model import calls
from swallowtail.model.answers.issue_pages import TABS
from swallowtail_dashboard import controls
from swallowtail_dashboard.page_context import PageContext
from swallowtail_dashboard.screens import issue

_SORTS = {
    "attention": "New and rising first",
    "last_seen": "Last seen",
    "first_seen": "First seen",
    "count": "Most failures",
}
_ARCHIVE_SORTS = _SORTS | {"attention": "Rising first"}
_NOBODY = "(nobody)"
_CHOSEN = ("service", "environment", "assignee", "owner")  # in the toolbar
_LINKED = ("tag", "host", "version")  # set by links alone


def show(page: PageContext) -> None:
    url = page.url
    id = url.get("id")
    if id:
        issue.show(page, id)
        return
    controls.heading(page, "Issues", ranged=False)
    toolbar = controls.toolbar()
    with toolbar:
        controls.search(page, "Search issues")
        sort = controls.menu(
            page, "sort", _ARCHIVE_SORTS if url.from_archive else _SORTS, width=180
        )
    state = url.one_of("state", ("all", "rising") if url.from_archive else TABS)
    filters: dict[str, object] = {"search": url.get("q"), **url.given(*_CHOSEN, *_LINKED)}
    if url.get("assignee") == _NOBODY:
        filters |= {"assignee": None, "unassigned": True}
    data = page.history(calls.VIEW_ISSUES, tab=state, sort=sort, page=url.page_number, **filters)
    with toolbar:
        controls.choice(page, "service", data.choices.services, width=150)
        controls.environment_choice(page, data.choices.environments)
        if not url.from_archive:
            controls.choice(page, "assignee", [_NOBODY, *data.choices.assignees], width=150)
        if data.owners or url.get("owner"):
            controls.choice(page, "owner", data.owners, width=140)
    page.show(
        "archived_issues" if url.from_archive else "issues",
        data=data,
        state=state,
        chips=[*controls.cut_short(url, *_CHOSEN), *_LINKED],
        filtered=any(filters.values()),
    )
