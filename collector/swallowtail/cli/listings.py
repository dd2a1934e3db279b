"""`events`, `alerts`, `specimens` and `status`."""

import itertools
import sys
from collections.abc import Iterator
from typing import Annotated, get_args

import msgspec
import typer

from swallowtail.cli import options
from swallowtail.cli.access import all_events, open_access
from swallowtail.cli.history import ArchiveOption, lead_to_archive, open_history
from swallowtail.cli.oncall import silences_covering
from swallowtail.cli.options import ConfigOption, JsonOption
from swallowtail.cli.output import (
    Row,
    brief_origin,
    cell,
    in_environment,
    print_json,
    print_labelled,
    print_listing,
    print_timeline,
    say,
    to_the_second,
)
from swallowtail.cli.unrecognised import unrecognised_lines
from swallowtail.common.errors import UsageError, suggest
from swallowtail.common.text import lost_amount, plural, shorten
from swallowtail.model import calls
from swallowtail.model.alerts import AlertState, Silence, Specimen
from swallowtail.model.events import EventOut
from swallowtail.model.notices import AlertReport
from swallowtail.model.outputs import AlertHistory, OtlpOut, SourceOut, Status
from swallowtail.model.spans import SWALLOWED_MEANS


def events(
    tag: options.Tag = None,
    domain: options.Domain = None,
    host: options.Host = None,
    service: options.Service = None,
    environment: options.Environment = None,
    namespace: options.Namespace = None,
    pod: options.Pod = None,
    container: options.Container = None,
    node: options.Node = None,
    issue: options.Issue = None,
    fingerprint: options.Fingerprint = None,
    since: options.Since = None,
    until: options.Until = None,
    search: options.Search = None,
    failures: options.Failures = False,
    limit: Annotated[int, typer.Option(min=0, metavar="N", help="0 is all.")] = 50,
    count: Annotated[bool, typer.Option("--count", help="Print only how many match.")] = False,
    archive: ArchiveOption = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    filters = options.event_filters(
        tag=tag,
        domain=domain,
        host=host,
        service=service,
        environment=environment,
        namespace=namespace,
        pod=pod,
        container=container,
        node=node,
        issue=issue,
        fingerprint=fingerprint,
        since=since,
        until=until,
        search=search,
        failures=failures,
    )
    with open_history(config, archive=archive) as access:
        listed = itertools.count()
        if count:
            print(access.ask(calls.COUNT, **filters))
        else:
            found = all_events(access, calls.EVENTS, limit, **filters)
            print_listing(
                (event for event, _ in zip(found, listed, strict=False)),
                _event_row,
                as_json=as_json,
                empty="No events match. `swallowtail preview FILE` shows what a file would give.",
            )
        has_reached_end = not limit or next(listed) < limit
        if has_reached_end and not archive:
            lead_to_archive(access, **filters)


def _event_row(event: EventOut) -> Row:
    error = event.error or None
    if not error and event.message != event.tag:
        error = event.message or event.error_type
    row = {
        "time": event.time,
        "host": event.host,
        "service": event.service,
        "tag": event.tag,
        "domain": event.domain,
        "failure": event.failure,
        "error": error,
    }
    if sys.stdout.isatty():  # in a pipe, the error stays the last column
        if event.swallowed:
            row["failure"] = "swallowed"
        return row | {"origin": brief_origin(event.origin or event.site)}
    return row


def alerts(
    id: Annotated[str | None, typer.Argument(help="Show this alert with its timeline.")] = None,
    state: Annotated[str | None, typer.Option(help="firing, acknowledged or resolved.")] = None,
    environment: options.Environment = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    states = get_args(AlertState)
    if state is not None and state not in states:
        raise UsageError(f'There is no state "{state}". {suggest(state, states)}')
    with open_access(config, hint=True) as access:
        silences = [] if as_json else access.ask(calls.SILENCES)
        if id:
            history = access.ask(calls.ALERT, id=id)
        else:
            listed = access.ask(calls.ALERTS, state=state, environment=environment)
    if not id:
        print_listing(
            listed, lambda alert: _alert_row(alert, silences), as_json=as_json, empty="No alerts."
        )
    elif as_json:
        extras = {"timeline": history.timeline, "deliveries": history.deliveries}
        print_json([msgspec.structs.asdict(history.alert) | extras])
    else:
        _print_alert(history, silences)


def _alert_row(alert: AlertReport, silences: list[Silence]) -> Row:
    marks: list[str] = [alert.state]
    if sys.stdout.isatty():  # a program gets the bare state
        if alert.regressions and alert.state != "resolved":
            marks.append("regressed")
        covering = silences_covering(alert, silences)
        if covering:
            marks.append(f"silenced by {covering[0].id}")
    return {
        "id": alert.id,
        "state": ", ".join(marks),
        "severity": alert.severity,
        "rule": alert.rule,
        "owner": alert.owner,
        "count": alert.count,
        "last_seen": alert.last_seen,
        "summary": in_environment(alert.summary, alert.environment),
    }


def _print_alert(history: AlertHistory, silences: list[Silence]) -> None:
    alert = history.alert
    facts = {
        "id": alert.id,
        "ref": alert.ref,
        "summary": alert.summary,
        "news": alert.news,
        "state": alert.state,
        "regressions": alert.regressions,
        "severity": alert.severity,
        "rule": alert.rule,
        "tag": alert.tag,
        "domain": alert.domain,
        "owner": alert.owner,
        "count": str(alert.count),  # as text, so that a zero is shown too
        "hosts": alert.hosts,
        "services": alert.services,
        "environment": alert.environment,
        "namespace": alert.namespace,
        "pod": alert.pod,
        "container": alert.container,
        "node": alert.node,
        "first seen": alert.first_seen,
        "last seen": alert.last_seen,
        "at risk": alert.at_risk,
        "sample": alert.sample,
        "raised at": alert.origin and alert.origin.describe(),
        "handled at": alert.site and alert.site.describe(),
        "swallowed": alert.swallowed and SWALLOWED_MEANS,
        "request": alert.request,
        "trace": alert.trace_url or alert.trace_id,
        "withheld": alert.withheld,
        "runbook": alert.runbook,
        "url": alert.url,
    }
    for label, value in facts.items():
        if value:
            print_labelled(label, value)
    for silence in silences_covering(alert, silences):
        until = to_the_second(silence.ends)
        print_labelled("silenced", f"{silence.id} until {until}: {silence.reason}")
    for detail in alert.details:
        print_labelled("", detail)
    print()
    print_timeline(history.timeline)


def specimens(
    archive: ArchiveOption = False, as_json: JsonOption = False, config: ConfigOption = None
) -> None:
    with open_history(config, archive=archive) as access:
        listed = access.ask(calls.SPECIMENS)
        print_listing(listed, _specimen_row, as_json=as_json, empty="No corruption has been seen.")


def _specimen_row(specimen: Specimen) -> Row:
    row: dict[str, object] = {
        "id": specimen.id,
        "engine": specimen.engine,
        "host": specimen.host,
        "database": specimen.database,
        "first_seen": specimen.first_seen,
        "last_seen": specimen.last_seen,
        "events": specimen.events,
        "collateral": specimen.collateral,
    }
    if sys.stdout.isatty():  # in a pipe, the columns keep their places
        row["environment"] = specimen.environment
    return row


def status(as_json: JsonOption = False, config: ConfigOption = None) -> None:
    with open_access(config, hint=True) as access:
        answer = access.ask(calls.STATUS)
    if as_json:
        print_json([answer])
        return
    if sys.stdout.isatty():
        for label, text in _status_lines(answer):
            print_labelled(label, text)
        say("")
    else:
        for label, text in _status_lines(answer):
            print(f"{label}\t{cell(text)}")
    print_listing(answer.sources, _source_row, as_json=False, empty="No source has been read yet.")


def _status_lines(status: Status) -> Iterator[tuple[str, str]]:
    """Yield the label and the text of each line above the table of sources."""
    yield "health", "ok" if status.healthy else status.health
    for problem in status.problems:
        yield "problem", problem

    collector = status.collector
    if collector:
        pace = "caught up" if collector.ready else "not caught up"
        following = collector.following or "no file; only shippers and OTLP are heard"
        yield "collector", f"process {collector.pid}, {pace}, {collector.watcher}"
        yield "following", shorten(cell(following), 300)
        yield "dashboard", collector.dashboard or "off"
        if collector.pair:
            yield "pair", collector.pair.describe()
        if collector.otlp:
            yield from _otlp_lines(collector.otlp)

    store = status.store
    yield "store", f"{store.events:,} events, {store.bytes / 1e6:,.1f} MB, {store.path}"
    outbox = msgspec.structs.asdict(status.outbox)
    yield "outbox", ", ".join(f"{count:,} {state}" for state, count in outbox.items())
    actions = status.pair_actions
    if actions:
        yield "actions", f"{actions.owed:,} owed to the peer, {actions.waiting:,} waiting here"

    for source in status.sources:
        if source.error and not source.health:  # the others are among the problems
            yield "unread", f"{source.source}: {source.error}"
        for flaw in source.flaws:
            yield flaw.outcome, flaw.describe()
        for gap in source.gaps:
            size = lost_amount(gap.events, gap.bytes) or "an unknown amount"
            yield "gap", f"{source.source}: {size} at {to_the_second(gap.time)}: {gap.reason}"
    yield from unrecognised_lines(status.unrecognised)


def _otlp_lines(otlp: OtlpOut) -> Iterator[tuple[str, str]]:
    yield "otlp", otlp.describe()
    yield from otlp.unstored().items()
    if otlp.warning:
        yield "warning", otlp.warning
    for refusal in otlp.refusals:
        when = f"{plural(refusal.count, 'time')}, last at {to_the_second(refusal.last_seen)}"
        yield "refused", f"{refusal.who}, {when}: {refusal.summary} {refusal.remedy}"


def _source_row(source: SourceOut) -> Row:
    return {
        "source": source.source,
        "lines": source.lines,
        "events": source.events,
        "rejected": source.rejected,
        "cut": source.cut,
        "repaired": source.repaired,
        "gaps": len(source.gaps),
        "lag_bytes": source.lag_bytes,
        "last_write": source.last_write,
        "health": source.health,
        "condition": source.condition,
    }
