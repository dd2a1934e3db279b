"""`rules test`, `rules replay` and `notify test`."""

import secrets
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from swallowtail.cli import options
from swallowtail.cli.options import ConfigOption, JsonOption
from swallowtail.cli.output import cell, print_rows, say
from swallowtail.clock import format_duration, parse_moment, system_clock
from swallowtail.errors import UsageError, suggest
from swallowtail.text import plural

if TYPE_CHECKING:
    from swallowtail.model.events import Event


def try_rules(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Timelines in TOML.")],
    config: ConfigOption = None,
) -> None:
    """Run timelines through the real rules, on a clock of their own."""
    from swallowtail.config import ConfigFiles
    from swallowtail.config.files import read_toml, validate
    from swallowtail.config.timelines import Timelines
    from swallowtail.runtime.timelines import play

    loaded, failed = ConfigFiles.at(config).load(credentials=False), 0
    tests = [test for file in files for test in validate(Timelines, read_toml(file), file).tests]
    for test in tests:
        mistakes = play(loaded, test)
        failed += bool(mistakes)
        print(f"{'FAILED' if mistakes else 'ok'}\t{cell(test.name)}")
        for mistake in mistakes:
            print(f"\t{cell(mistake)}")
    say(f"{len(tests) - failed} of {plural(len(tests), 'test')} passed.")
    raise typer.Exit(1 if failed else 0)


def replay(
    since: options.Since = None,
    until: options.Until = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Show what this configuration would have sent over stored history. Nothing is sent."""
    from swallowtail.alerting.series import HISTORY
    from swallowtail.cli.access import all_events, open_access
    from swallowtail.config import ConfigFiles
    from swallowtail.model.events import Event
    from swallowtail.runtime.replay import replay as play
    from swallowtail.runtime.replay import step_for

    loaded, now = ConfigFiles.at(config).load(credentials=False), system_clock()
    with open_access(config) as access:
        stored = access.get("status")["store"]
        if not stored["events"]:
            say("The store holds no events, so there is nothing to replay.")
            return
        start = parse_moment(options.pinned(since) or stored["first_seen"], now)
        end = parse_moment(options.pinned(until) or stored["last_seen"], now)
        end += timedelta(seconds=0 if until else 1)

        def between(first: datetime, last: datetime) -> Iterator["Event"]:
            span = {"since": first.isoformat(), "until": last.isoformat()}
            found = all_events(access, 0, "stored-events", oldest_first=True, **span)
            return (msgspec.convert(each, Event) for each in found)

        sent = list(play(loaded, between(start - HISTORY, start), between(start, end), start, end))
    rows = [
        msgspec.to_builtins(alert)
        | {"time": msgspec.to_builtins(each.created), "receiver": each.receiver}
        for each in sent
        for alert in each.notice.alerts
    ]
    columns = ("time", "receiver", "reason", "severity", "rule", "summary")
    print_rows(rows, columns, as_json=as_json, empty="")
    step = format_duration(step_for(start, end))
    say(
        f"{plural(len(sent), 'message')} would have been sent if nobody had acknowledged "
        f"(replayed in steps of {step})."
    )


def try_receivers(
    receivers: Annotated[
        list[str] | None,
        typer.Argument(metavar="[RECEIVER]...", help="The default is all of them."),
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Send a test message to receivers, now."""
    from swallowtail.config import ConfigFiles
    from swallowtail.config.receivers import TERMINAL
    from swallowtail.notify.direct import notice_about, send_now

    loaded, now = ConfigFiles.at(config).load(), system_clock()
    names = receivers or list(loaded.settings.receivers) or [TERMINAL]
    for name in names:
        if name not in loaded.settings.all_receivers:
            raise UsageError(
                f'There is no receiver "{name}". {suggest(name, loaded.settings.all_receivers)}'
            )
    id, summary = f"test-{secrets.token_hex(4)}", "A test from Swallowtail. Nothing is wrong."
    errors = send_now(
        loaded, names, notice_about(loaded, id, summary, "test", now, now), system_clock
    )
    for name, error in errors.items():
        print(f"{name}\t{'failed' if error else 'delivered'}\t{cell(error)}")
        if not error and loaded.keeps_state(name):
            say(f"The test is now an open alert in {name}, so that you can see it page someone.")
    raise typer.Exit(1 if any(errors.values()) else 0)
