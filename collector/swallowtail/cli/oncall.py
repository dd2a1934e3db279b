"""`ack`, `resolve`, `note`, `silence` and `silences`."""

import getpass
import os
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from swallowtail.cli.options import ConfigOption, JsonOption
from swallowtail.cli.output import cell, print_json, print_rows, say, to_the_second
from swallowtail.errors import ConfigError, UsageError
from swallowtail.text import shorten

if TYPE_CHECKING:
    from swallowtail.store.database import Store

Id = Annotated[str, typer.Argument(metavar="ID", help="The alert, such as A17.")]
Ids = Annotated[
    list[str],
    typer.Argument(metavar="ID...", help="Such as A17, or the longer name that a message gives."),
]
By = Annotated[str | None, typer.Option(metavar="NAME", help="The default is your login name.")]
Note = Annotated[str | None, typer.Option("--reason", metavar="TEXT", help="For the timeline.")]


def _alert_command(action: str, help: str) -> Callable[..., None]:
    """The command that makes the call `action` on some alerts."""

    def command(
        ids: Ids,
        by: By = None,
        reason: Note = None,
        as_json: JsonOption = False,
        config: ConfigOption = None,
    ) -> None:
        from swallowtail.cli.access import Local, open_access

        with open_access(config, hint=True) as access:
            answer = access.post(action, ids=ids, by=by or _login(), note=reason)
            answered = {alert["id"] for alert in answer}
            for id in dict.fromkeys(name.upper().partition("-")[0] for name in ids):
                if id not in answered:
                    say(f"{id} is {access.get('alert', id=id)['alert']['state']} already.")
            if answer and isinstance(access, Local):
                _pass_on(access.service.store, config)
        for alert in answer:
            if alert["news"]:
                say(
                    f"{alert['id']} is still {alert['state']}, because your message did not show "
                    f"this: {cell(' '.join(alert['news']))} To {action} that too: "
                    f"swallowtail {action} {alert['ref']}"
                )
        if as_json:
            print_json(answer)
        else:
            for alert in answer:
                print(f"{alert['id']} {alert['state']}: {cell(alert['summary'])}")
        if any(alert["news"] for alert in answer):
            raise typer.Exit(1)

    command.__name__, command.__doc__ = action, help  # typer names and describes it by these
    return command


ack = _alert_command("ack", "Take alerts, which stops their reminders and their ladders.")
resolve = _alert_command("resolve", "Close alerts. If one comes back, that is a regression.")


def note(
    id: Id,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What others should know.")],
    by: By = None,
    config: ConfigOption = None,
) -> None:
    """Add a note to an alert's timeline, whatever its state."""
    from swallowtail.cli.access import open_access

    with open_access(config, hint=True) as access:
        alert = access.post("note", id=id, by=by or _login(), note=text)
    print(f"Noted on {alert['id']}: {cell(alert['summary'])}")


def _pass_on(store: "Store", config: Path | None) -> None:
    """With no collector running, it falls to this command to tell PagerDuty or Alertmanager."""
    from swallowtail.config import ConfigFiles
    from swallowtail.runtime.ingest import pass_on_changes

    try:
        for problem in pass_on_changes(ConfigFiles.at(config), store):
            say(problem)
    except ConfigError:  # domain: info - the change is stored, and the next collector sends it
        say("Receivers will hear of this from the next run: their credentials are not set here.")


def silence(
    matchers: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="KEY=VALUE...",
            help="All must match. Keys: id, rule, tag, domain, owner, host, service, severity. "
            "A value may hold *.",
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
    """Hold back the notifications of matching alerts for a while."""
    from swallowtail.cli.access import open_access

    pairs = [matcher.partition("=") for matcher in matchers or ()]
    if not all(key and value for key, _, value in pairs):
        raise UsageError("Write each matcher as KEY=VALUE, such as tag=invoice_poll.")
    with open_access(config, create=not end) as access:
        if end:
            made = access.post("end-silence", id=end, by=by or _login())
        else:
            wanted = {key: value for key, _, value in pairs}
            made = access.post(
                "silence",
                matchers=wanted,
                reason=reason,
                by=by or _login(),
                duration=duration,
                until=until,
            )
            covered = [each["id"] for each in access.get("alerts") if silences_of(each, [made])]
            say(f"It covers {shorten(', '.join(covered), 200) or 'no alert that is open now'}.")
    if as_json:
        print_json([made])
    else:
        print(f"{made['id']} {'ended' if end else 'ends'} at {to_the_second(made['ends'])}")


def silences(as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """List the silences in force."""
    from swallowtail.cli.access import open_access

    with open_access(config, hint=True) as access:
        found = access.get("silences")
    if not as_json:
        found = [s | {"matchers": [f"{k}={v}" for k, v in s["matchers"].items()]} for s in found]
    columns = ("id", "matchers", "ends", "by", "reason")
    print_rows(found, columns, as_json=as_json, empty="No silence is in force.")


def silences_of(alert: dict[str, Any], in_force: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Those that cover an open alert. Both are as the API gives them."""
    from swallowtail.clock import system_clock
    from swallowtail.model.alerts import Silence, split_ref

    if alert["state"] == "resolved":
        return []
    _, version = split_ref(alert["ref"])
    shown: Any = SimpleNamespace(**alert, version=version)
    now = system_clock()
    return [each for each in in_force if msgspec.convert(each, Silence).covers(shown, now)]


def _login() -> str:
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # domain: info - a container's user may have no name
        return f"uid {os.getuid()}"
