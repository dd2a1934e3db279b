"""`events`, `alerts`, `specimens` and `status`."""

import sys
from typing import Annotated, Any, get_args

import typer

from swallowtail.cli import options
from swallowtail.cli.oncall import silences_of
from swallowtail.cli.options import ConfigOption, JsonOption
from swallowtail.cli.output import cell, print_json, print_rows, say, to_the_second
from swallowtail.errors import UsageError, suggest
from swallowtail.text import lost_amount, shorten

_ALERT_KEYS = (
    "id ref summary news state regressions severity rule tag domain owner count hosts services "
    "first_seen last_seen at_risk sample withheld runbook url"
)


def events(
    tag: options.Tag = None,
    domain: options.Domain = None,
    host: options.Host = None,
    service: options.Service = None,
    since: options.Since = None,
    until: options.Until = None,
    search: options.Search = None,
    failures: options.Failures = False,
    limit: Annotated[int, typer.Option(min=0, metavar="N", help="0 is all.")] = 50,
    count: Annotated[bool, typer.Option("--count", help="Print only how many match.")] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """List stored events, newest first."""
    from swallowtail.cli.access import all_events, open_access

    filters = options.event_filters(tag, domain, host, service, since, until, search, failures)
    with open_access(config, hint=True) as access:
        if count:
            print(access.get("count", **filters))
            return
        rows = all_events(access, limit, **filters)
        print_rows(
            rows if as_json else (row | {"error": row["error"] or _said(row)} for row in rows),
            ("time", "host", "service", "tag", "domain", "failure", "error"),
            as_json=as_json,
            empty="No events match. `swallowtail preview FILE` shows what a file would give.",
        )


def _said(event: dict[str, Any]) -> str | None:
    return None if event["message"] == event["tag"] else str(event["message"])


def alerts(
    id: Annotated[str | None, typer.Argument(help="Show this alert with its timeline.")] = None,
    state: Annotated[str | None, typer.Option(help="firing, acknowledged or resolved.")] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """List alerts in every state, or show one."""
    from swallowtail.cli.access import open_access
    from swallowtail.model.alerts import State

    if state is not None and state not in get_args(State):
        raise UsageError(f'There is no state "{state}". {suggest(state, get_args(State))}')
    with open_access(config, hint=True) as access:
        found = access.get("alert", id=id) if id else access.get("alerts", state=state)
        silences = [] if as_json else access.get("silences")
    if not id:
        columns = ("id", "state", "severity", "rule", "owner", "count", "last_seen", "summary")
        if sys.stdout.isatty() and not as_json:  # a program gets the bare state
            found = [alert | {"state": _marked_state(alert, silences)} for alert in found]
        print_rows(found, columns, as_json=as_json, empty="No alerts.")
    elif as_json:
        print_json([found["alert"] | {key: found[key] for key in ("timeline", "deliveries")}])
    else:
        _print_alert(found["alert"], silences)
        print_rows(found["timeline"], ("time", "kind", "by", "text"), as_json=False, empty="")


def _marked_state(alert: dict[str, Any], silences: list[dict[str, Any]]) -> str:
    marks = [alert["state"]]
    if alert["regressions"] and alert["state"] != "resolved":
        marks.append("regressed")
    if covering := silences_of(alert, silences):
        marks.append(f"silenced by {covering[0]['id']}")
    return ", ".join(marks)


def _print_alert(alert: dict[str, Any], silences: list[dict[str, Any]]) -> None:
    for key in _ALERT_KEYS.split():
        if alert[key] or key == "count":
            print(f"{key.replace('_', ' '):10} {cell(alert[key])}")
    for each in silences_of(alert, silences):
        until = to_the_second(each["ends"])
        print(f"{'silenced':11}{each['id']} until {until}: {cell(each['reason'])}")
    for line in alert["details"]:
        print(f"{'':11}{cell(line)}")
    print()


def specimens(as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """List episodes of database corruption, oldest first."""
    from swallowtail.cli.access import open_access

    with open_access(config, hint=True) as access:
        found = access.get("specimens")
    columns = (
        "id",
        "engine",
        "host",
        "database",
        "first_seen",
        "last_seen",
        "events",
        "collateral",
    )
    print_rows(found, columns, as_json=as_json, empty="No corruption has been seen.")


def status(as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Show the pipeline's health, and each source's ledger."""
    from swallowtail.cli.access import open_access

    with open_access(config, hint=True) as access:
        found = access.get("status")
    if as_json:
        print_json([found])
        return
    for name, text in _overview(found):
        print(f"{name:10} {cell(text)}" if sys.stdout.isatty() else f"{name}\t{cell(text)}")
    counts = ("lines", "events", "rejected", "cut", "repaired", "gaps", "lag_bytes")
    columns = ("source", *counts, "last_write", "health", "condition")
    rows = [each | {"gaps": len(each["gaps"])} for each in found["sources"]]
    if sys.stdout.isatty():
        say("")
    print_rows(rows, columns, as_json=False, empty="No source has been read yet.")


def _overview(status: dict[str, Any]) -> list[tuple[str, str]]:
    collector, store, outbox = status["collector"], status["store"], status["outbox"]
    lines = [("health", "ok" if status["healthy"] else status["health"])]
    lines += [("problem", problem) for problem in status["problems"]]
    if collector:
        pace = "caught up" if collector["ready"] else "not caught up"
        lines.append(("collector", f"process {collector['pid']}, {pace}, {collector['watcher']}"))
        following = collector["following"] or "no file; only shippers and OTLP are heard"
        lines.append(("following", shorten(cell(following), 300)))
        lines.append(("dashboard", collector["dashboard"] or "off"))
    lines.append(
        ("store", f"{store['events']:,} events, {store['bytes'] / 1e6:,.1f} MB, {store['path']}")
    )
    lines.append(("outbox", ", ".join(f"{count:,} {state}" for state, count in outbox.items())))
    for source in status["sources"]:
        if source["error"] and not source["health"]:  # the others are among the problems
            lines.append(("unread", f"{source['source']}: {source['error']}"))
        lines += [(flaw["outcome"], describe_flaw(flaw)) for flaw in source["flaws"]]
        for gap in source["gaps"]:
            size = lost_amount(gap["events"], gap["bytes"]) or "an unknown amount"
            when = to_the_second(gap["time"])
            lines.append(("gap", f"{source['source']}: {size} at {when}: {gap['reason']}"))
    return lines


def describe_flaw(flaw: dict[str, Any]) -> str:
    lines = "1 line" if flaw["count"] == 1 else f"{flaw['count']:,} lines, the latest"
    return f"{lines} at {flaw['path']}:{flaw['line']}: {flaw['reason']}"
