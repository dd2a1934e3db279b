"""Lists and counts of events, and the filter that their parameters describe."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated

import msgspec

from swallowtail.api.backend import Backend, Params, call
from swallowtail.api.issue_names import stored_issue
from swallowtail.classify.origins import bounded_stack
from swallowtail.common.errors import UsageError, suggest
from swallowtail.config import Config
from swallowtail.config.registry import Registry
from swallowtail.model import calls
from swallowtail.model.answers.failures import UNREGISTERED, UNTAGGED
from swallowtail.model.events import Event, EventOut, event_out
from swallowtail.model.occurrences import trace_in
from swallowtail.model.outputs import EventList
from swallowtail.model.search import Search
from swallowtail.store import queries
from swallowtail.store.event_filter import EventFilter, Horizon
from swallowtail.store.queries import ListPosition

_LARGEST_PAGE = 10_000
_ID_DIGITS = 18  # more may not fit a BIGINT


class FilterParams(Params):
    """Which events a call is about. Each but `domain` sets the `EventFilter` field of its name."""

    id: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)] | None = None
    tag: str | None = None
    domain: str | None = None
    host: str | None = None
    service: str | None = None
    environment: str | None = None
    namespace: str | None = None
    pod: str | None = None
    container: str | None = None
    node: str | None = None
    issue: str | None = None
    fingerprint: str | None = None
    version: str | None = None
    failure: bool | None = None
    corruption: bool = False
    engine: str | None = None
    database: str | None = None
    specimen: str | None = None
    since: str | None = None
    until: str | None = None
    search: str | None = None


class EventListParams(FilterParams):
    limit: Annotated[int, msgspec.Meta(ge=1, le=_LARGEST_PAGE)] = 100
    after: str | None = None  # the `next` of the page before
    oldest_first: bool = False


@call(calls.EVENTS)
def events(backend: Backend, params: EventListParams) -> EventList[EventOut]:
    page = stored_events(backend, params)
    return EventList(events_out(page.events, backend.config), page.next)


@call(calls.STORED_EVENTS)
def stored_events(backend: Backend, params: EventListParams) -> EventList[Event]:
    filter = event_filter(backend, params)
    after = parse_position(params.after)
    with backend.store.reader() as rows:
        # One more than is wanted shows whether another page follows.
        found = queries.events(
            rows, filter, params.limit + 1, after, oldest_first=params.oldest_first
        )
    if len(found) <= params.limit:
        return EventList(found, next=None)
    page = found[: params.limit]
    return EventList(page, next=format_position(page[-1]))


@call(calls.COUNT)
def count(backend: Backend, params: FilterParams) -> int:
    with backend.store.reader() as rows:
        return queries.count(rows, event_filter(backend, params))


def event_filter(backend: Backend, params: FilterParams) -> EventFilter:
    """Return the filter that every count, chart and list of these parameters shares."""
    since = backend.moment(params.since)
    until = backend.moment(params.until)
    horizon = None
    if since and not until:
        horizon = Horizon.of(since, backend.clock())
    tests = {name: getattr(params, name) for name in FilterParams.__struct_fields__}
    del tests["domain"]
    tests.update(
        issue=params.issue and _surviving_id(backend, params.issue),
        specimen=params.specimen and params.specimen.upper(),
        since=since,
        until=until,
        search=Search.of(params.search),
    )
    filter = EventFilter(**tests, horizon=horizon)
    if params.domain:
        return _in_domain(filter, params.domain, backend.config.registry)
    return filter


def _surviving_id(backend: Backend, name: str) -> str:
    with backend.store.reader() as rows:
        return stored_issue(rows, name, backend.clock()).issue.id


def _in_domain(filter: EventFilter, spelling: str, registry: Registry) -> EventFilter:
    """Narrow a filter to a domain's tags. The store keeps no domain, so an edit moves history."""
    domain = registry.domain_named(spelling)
    if domain:
        return replace(filter, among=registry.keys_in(domain))
    if spelling == UNREGISTERED:
        return replace(filter, tagged=True, not_among=list(registry.key_domains))
    if spelling == UNTAGGED:
        return replace(filter, tagged=False)
    hint = suggest(spelling, domain_names(registry))
    raise UsageError(f'There is no domain "{spelling}". {hint}')


def domain_names(registry: Registry) -> list[str]:
    """Return every name that the `domain` filter takes."""
    return [*registry.all_domains, UNREGISTERED, UNTAGGED]


def events_out(stored: list[Event], config: Config) -> list[EventOut]:
    """Return stored events as users see them, each with its present domain and its links."""
    return [_event_out(event, config) for event in stored]


def _event_out(event: Event, config: Config) -> EventOut:
    out = event_out(event, config.registry.domain_of(event.tag), bounded_stack(event.traceback))
    out.trace_id, out.swallowed = trace_in(event.fields)
    out.trace_url = config.settings.trace_link(out.trace_id)
    return out


def format_position(event: Event) -> str:
    """Return the text from which a list goes on after this event."""
    time = event.time.replace(tzinfo=None).isoformat(timespec="microseconds")
    return f"{time}Z_{event.id}"


def parse_position(text: str | None) -> ListPosition | None:
    """Read what `format_position` wrote."""
    if not text:
        return None
    time, _, id = text.partition("_")
    try:
        return ListPosition(datetime.fromisoformat(time).astimezone(UTC), int(id[:_ID_DIGITS]))
    except (ValueError, OverflowError):
        raise UsageError('"after" must be the "next" of an earlier page.') from None
