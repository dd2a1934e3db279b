"""Events, tags, alerts, specimens and silences."""

from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec

from swallowtail.alerting.reports import report
from swallowtail.config.registry import Registry
from swallowtail.errors import NotFoundError, UsageError, suggest
from swallowtail.model.alerts import Silence, Specimen, State
from swallowtail.model.events import Event
from swallowtail.model.notices import AlertReport
from swallowtail.model.outputs import EventOut, TagOut
from swallowtail.model.search import Search
from swallowtail.service.calls import Params, Service, call
from swallowtail.store import counted, queries
from swallowtail.store.queries import EventFilter, Horizon

# What stands for the domain of an event that has none.
UNREGISTERED, UNTAGGED = "unregistered", "untagged"
MAX_PAGE = 10_000
_WHOLE_TIMELINE = 100_000  # entries


class Filters(Params):
    id: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)] | None = None
    tag: str | None = None
    domain: str | None = None
    host: str | None = None
    service: str | None = None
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


class Page(Filters):
    limit: Annotated[int, msgspec.Meta(ge=1, le=MAX_PAGE)] = 100
    after: str | None = None  # the `next` of the page before
    oldest_first: bool = False


class Since(Params):
    since: str | None = None


class ByState(Params):
    state: State | None = None


class ById(Params):
    id: str


def event_filter(service: Service, params: Filters) -> EventFilter:
    """Return the filter that every count, chart and list of these parameters shares."""
    since, until = service.moment(params.since), service.moment(params.until)
    return EventFilter(
        id=params.id,
        tag=params.tag,
        host=params.host,
        service=params.service,
        fingerprint=params.fingerprint,
        version=params.version,
        failure=params.failure,
        corruption=params.corruption,
        engine=params.engine,
        database=params.database,
        specimen=params.specimen and params.specimen.upper(),
        since=since,
        until=until,
        horizon=Horizon.of(since, service.clock()) if since and not until else None,
        search=Search.of(params.search),
        **_in_domain(service.config.registry, params.domain),
    )


def _in_domain(registry: Registry, spelling: str | None) -> dict[str, Any]:
    if not spelling:
        return {}
    if domain := registry.domain_named(spelling):
        return {"among": registry.tags_in(domain)}
    if spelling == UNREGISTERED:
        return {"tagged": True, "not_among": list(registry.tags)}
    if spelling == UNTAGGED:
        return {"tagged": False}
    hint = suggest(spelling, [*registry.all_domains, UNREGISTERED, UNTAGGED])
    raise UsageError(f'There is no domain "{spelling}". {hint}')


def event_out(event: Event, registry: Registry) -> EventOut:
    values = {name: getattr(event, name, None) for name in EventOut.__struct_fields__}
    values |= {"domain": registry.domain_of(event.tag), "fields": msgspec.Raw(event.fields)}
    return EventOut(**values)  # type: ignore[arg-type]


def page_of(service: Service, params: Page) -> tuple[list[Event], str | None]:
    filter, after = event_filter(service, params), position(params.after)
    with service.store.reader() as rows:
        found = queries.events(
            rows, filter, params.limit + 1, after, oldest_first=params.oldest_first
        )
    if len(found) <= params.limit:
        return found, None
    return found[: params.limit], cursor_at(found[params.limit - 1])


def cursor_at(event: Event) -> str:
    """Return the text that `position` reads, from which a list goes on after this event."""
    time = event.time.replace(tzinfo=None).isoformat(timespec="microseconds")
    return f"{time}Z_{event.id}"


def position(text: str | None) -> tuple[datetime, int] | None:
    if not text:
        return None
    time, _, id = text.partition("_")
    try:
        moment = datetime.fromisoformat(time).astimezone(UTC)
        return moment, int(id[:18])  # more digits may not fit a BIGINT
    except (ValueError, OverflowError):
        raise UsageError('"after" must be the "next" of an earlier page.') from None


@call("events")
def events(service: Service, params: Page) -> dict[str, Any]:
    found, following = page_of(service, params)
    registry = service.config.registry
    return {"events": [event_out(event, registry) for event in found], "next": following}


@call("count")
def count(service: Service, params: Filters) -> int:
    with service.store.reader() as rows:
        return queries.count(rows, event_filter(service, params))


@call("tags")
def tags(service: Service, params: Since) -> list[TagOut]:
    """Declared and seen. Source sites are joined in by the caller, which has the source."""
    registry = service.config.registry
    filter = event_filter(service, Filters(since=params.since))
    with service.store.reader() as rows:
        seen = {row.pop("tag"): row for row in counted.tags(rows, filter)}
    return [
        TagOut(
            tag=tag,
            domain=registry.domain_of(tag),
            owner=registry.owner_of(tag),
            registered=tag in registry.tags,
            description=registry.tags[tag].description if tag in registry.tags else None,
            **seen.get(tag, {}),
        )
        for tag in sorted({*registry.tags, *seen})
    ]


@call("unregistered")
def unregistered(service: Service, params: Params) -> list[tuple[str, int, str | None]]:
    """Each tag with its failures and its latest error."""
    registered = service.config.registry.tags
    with service.store.reader() as rows:
        seen = counted.tags(rows, EventFilter(not_among=list(registered)))
        found = {row["tag"]: row["failures"] for row in seen}
        errors = queries.latest_errors(rows, list(found)) if found else {}
    return [(tag, failures, errors.get(tag)) for tag, failures in sorted(found.items())]


@call("alerts")
def alerts(service: Service, params: ByState) -> list[AlertReport]:
    config = service.config
    with service.store.reader() as rows:
        return [report(a, config) for a in queries.alerts(rows) if params.state in (None, a.state)]


@call("alert")
def alert(service: Service, params: ById) -> dict[str, Any]:
    with service.store.reader() as rows:
        id, _, _ = params.id.upper().partition("-")  # it may be a ref, such as "A17-3fa9c1-12"
        found = queries.alert(rows, id)
        if found is None:
            raise unknown_alert(params.id)
        return {
            "alert": report(found, service.config),
            "subject": found.subject,
            "timeline": queries.timeline(rows, found.id, _WHOLE_TIMELINE),
            "deliveries": queries.deliveries(rows, found.id),
        }


def unknown_alert(id: str) -> NotFoundError:
    return NotFoundError(f'There is no alert "{id}". `swallowtail alerts` lists them.')


@call("specimens")
def specimens(service: Service, params: Params) -> list[Specimen]:
    with service.store.reader() as rows:
        return queries.specimens(rows)


@call("silences")
def silences(service: Service, params: Params) -> list[Silence]:
    with service.store.reader() as rows:
        return [each for each in queries.silences(rows) if each.ends > service.clock()]


@call("stored-events")
def stored_events(service: Service, params: Page) -> dict[str, Any]:
    """With the columns that only Swallowtail needs, for a replay."""
    found, following = page_of(service, params)
    return {"events": found, "next": following}
