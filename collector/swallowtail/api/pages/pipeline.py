"""The pipeline's own state: the frame around every page, and the outbox."""

from swallowtail.api.backend import Backend, Params, call
from swallowtail.api.events import domain_names
from swallowtail.api.status import status
from swallowtail.model import calls
from swallowtail.model.answers.alerts import OutboxEntry
from swallowtail.model.answers.frame import PageFrame
from swallowtail.store import alert_queries, issue_queries
from swallowtail.store.issue_filter import IssueFilter

_DELIVERIES_SHOWN = 25
_UNSEEN = IssueFilter(states=("open",), unseen=True)


@call(calls.VIEW_FRAME)
def frame(backend: Backend, params: Params) -> PageFrame:
    with backend.store.reader() as rows:
        alerts = alert_queries.counts_by_state_and_severity(rows)
        unseen = issue_queries.count(rows, _UNSEEN, backend.clock())
    return PageFrame(
        status=status(backend, params),
        alerts=alerts,
        unseen_issues=unseen,
        domains=domain_names(backend.config.registry),
        has_archive=backend.config.settings.archive is not None,
    )


@call(calls.VIEW_OUTBOX)
def outbox(backend: Backend, params: Params) -> list[OutboxEntry]:
    with backend.store.reader() as rows:
        return alert_queries.outbox_entries(rows, _DELIVERIES_SHOWN)
