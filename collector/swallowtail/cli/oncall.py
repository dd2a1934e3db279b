"""`ack`, `resolve`, `note`, `silence` and `silences`."""

from pathlib import Path
from typing import Annotated

import typer

from swallowtail.cli.access import open_access
from swallowtail.cli.acting import By, Reason, person, tell_pagers
from swallowtail.cli.options import ConfigOption, JsonOption
from swallowtail.cli.output import (
    Row,
    cell,
    in_environment,
    print_json,
    print_listing,
    say,
    to_the_second,
)
from swallowtail.cli.triage import act
from swallowtail.common.api_client import Call
from swallowtail.common.clock import system_clock
from swallowtail.common.errors import UsageError
from swallowtail.common.text import shorten
from swallowtail.issues.refs import parse_name
from swallowtail.model import calls
from swallowtail.model.alerts import Alert, Silence, split_ref
from swallowtail.model.notices import AlertReport

Ids = Annotated[
    list[str],
    typer.Argument(metavar="ID...", help="Such as A17, or the longer name that a message gives."),
]


def ack(
    ids: Ids,
    by: By = None,
    reason: Reason = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    _respond(calls.ACK, ids, by=by, reason=reason, as_json=as_json, config=config)


def resolve(
    ids: Annotated[
        list[str],
        typer.Argument(metavar="ID...", help="Issues, such as I7, or alerts, such as A17."),
    ],
    next_release: Annotated[
        bool,
        typer.Option(
            "--next-release", help="Pass over an issue's failures in the releases so far."
        ),
    ] = False,
    by: By = None,
    reason: Reason = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    if _are_issues(ids):
        done = "resolved in the next release" if next_release else "resolved"
        params = {"ids": ids, "note": reason, "next_release": next_release}
        act(calls.RESOLVE_ISSUES, done, config, as_json, by=by, **params)
    elif next_release:
        raise UsageError("--next-release is for issues, such as I7. An alert is resolved at once.")
    else:
        _respond(calls.RESOLVE, ids, by=by, reason=reason, as_json=as_json, config=config)


def _respond(
    action: Call[list[AlertReport]],
    ids: list[str],
    *,
    by: str | None,
    reason: str | None,
    as_json: bool,
    config: Path | None,
) -> None:
    """Acknowledge or resolve alerts. Exit with 1 if any was left because it has news."""
    with open_access(config, hint=True) as access:
        alerts = access.ask(action, ids=ids, by=person(by), note=reason)
        answered = {alert.id for alert in alerts}
        for id in dict.fromkeys(name.upper().partition("-")[0] for name in ids):
            if id in answered:
                continue
            named = access.ask(calls.ALERT, id=id).alert  # in a pair, it may have another id too
            if named.id not in answered:
                say(f"{id} is {named.state} already.")
        if alerts:
            tell_pagers(access, config)

    with_news = [alert for alert in alerts if alert.news]
    for alert in with_news:
        say(
            f"{alert.id} is still {alert.state}, because your message did not show "
            f"this: {cell(' '.join(alert.news))} To {action.name} that too: "
            f"swallowtail {action.name} {alert.ref}"
        )
    for alert in alerts:
        if alert.rule == "new-issue" and alert.state == "resolved":
            command = f"swallowtail resolve {alert.issue}"
            say(f"{alert.id} only announced {alert.issue}. To close the issue too: {command}")
    if as_json:
        print_json(alerts)
    else:
        for alert in alerts:
            summary = in_environment(alert.summary, alert.environment)
            print(f"{alert.id} {alert.state}: {cell(summary)}")
    if with_news:
        raise typer.Exit(1)


def note(
    ids: Annotated[
        list[str], typer.Argument(metavar="ID...", help="Issues, such as I7, or one alert.")
    ],
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What others should know.")],
    by: By = None,
    config: ConfigOption = None,
) -> None:
    if parse_name(text):
        raise UsageError(
            'Give the ids and then the text, as in `swallowtail note I7 I9 "the disk was full"`.'
        )
    if _are_issues(ids):
        act(calls.NOTE_ISSUES, "noted", config, as_json=False, ids=ids, by=by, note=text)
        return
    if len(ids) > 1:
        raise UsageError("A note goes on one alert at a time. Put its text in quotes.")
    with open_access(config, hint=True) as access:
        alert = access.ask(calls.NOTE, id=ids[0], by=person(by), note=text)
    print(f"Noted on {alert.id}: {cell(alert.summary)}")


def _are_issues(ids: list[str]) -> bool:
    """Return whether the ids name issues, and not alerts. One action cannot take both."""
    others = [id for id in ids if parse_name(id) is None]
    if 0 < len(others) < len(ids):
        raise UsageError(
            f'"{cell(others[0])}" is not an issue, as the other ids are. Name issues and alerts in '
            "separate commands, and put any text in quotes."
        )
    return not others


def silence(
    matchers: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="KEY=VALUE...",
            help="All must match. Keys: id, rule, tag, domain, owner, host, service, "
            "environment, severity. A value may hold *.",
        ),
    ] = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. Required.")] = "",
    duration: Annotated[str, typer.Option("--for", metavar="DURATION", help="How long.")] = "2h",
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Instead of --for.")] = None,
    end: Annotated[str | None, typer.Option(metavar="ID", help="End this silence now.")] = None,
    by: By = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    parsed = _parse_matchers(matchers or [])
    with open_access(config, create=not end) as access:
        if end:
            answer = access.ask(calls.END_SILENCE, id=end, by=person(by))
        else:
            answer = access.ask(
                calls.SILENCE,
                matchers=parsed,
                reason=reason,
                by=person(by),
                duration=duration,
                until=until,
            )
            alerts = access.ask(calls.ALERTS)
            covered = [alert.id for alert in alerts if silences_covering(alert, [answer])]
            say(f"It covers {shorten(', '.join(covered), 200) or 'no alert that is open now'}.")
    if as_json:
        print_json([answer])
    else:
        verb = "ended" if end else "ends"
        print(f"{answer.id} {verb} at {to_the_second(answer.ends)}")


def _parse_matchers(written: list[str]) -> dict[str, str]:
    matchers = {}
    for matcher in written:
        key, _, value = matcher.partition("=")
        if not (key and value):
            raise UsageError("Write each matcher as KEY=VALUE, such as tag=invoice_poll.")
        matchers[key] = value
    return matchers


def silences(as_json: JsonOption = False, config: ConfigOption = None) -> None:
    with open_access(config, hint=True) as access:
        in_force = access.ask(calls.SILENCES)
    print_listing(in_force, _silence_row, as_json=as_json, empty="No silence is in force.")


def _silence_row(silence: Silence) -> Row:
    return {
        "id": silence.id,
        "matchers": [f"{key}={value}" for key, value in silence.matchers.items()],
        "ends": silence.ends,
        "by": silence.by,
        "reason": silence.reason,
    }


def silences_covering(shown: AlertReport, in_force: list[Silence]) -> list[Silence]:
    """Return the silences that cover an alert, which is given as the API shows it."""
    if shown.state == "resolved" or shown.ref is None:
        return []
    now = system_clock()
    _, version = split_ref(shown.ref)
    # A silence looks at no more of an alert than this.
    alert = Alert(
        id=shown.id,
        rule=shown.rule,
        subject="",
        severity=shown.severity,
        tag=shown.tag,
        domain=shown.domain,
        owner=shown.owner,
        hosts=shown.hosts,
        services=shown.services,
        environment=shown.environment,
        incident=shown.incident,
        version=version,
        first_seen=shown.first_seen,
        last_seen=shown.last_seen,
        opened_at=now,
        last_arrival=now,
    )
    return [silence for silence in in_force if silence.covers(alert, now)]
