"""`docker logs -f app | swallowtail ship -`, with real processes and default flags."""

import signal
import subprocess

import pytest

from tests.ship.site import TRACEBACK, line, ticks
from tests.support import wait_for
from tests.support.processes import COMMAND

pytestmark = pytest.mark.long


class Piped:
    def __init__(self, folder, number, arguments):
        self._log = folder / f"stderr-{number}"
        with self._log.open("wb") as stderr:
            command = [*COMMAND, "ship", "-", *arguments]
            self.process = subprocess.Popen(
                command, cwd=folder, stdin=subprocess.PIPE, stderr=stderr, bufsize=0
            )

    @property
    def stderr(self):
        return self._log.read_text()

    def write(self, text):
        self.process.stdin.write(text.encode())

    def end(self, text="", status=0):
        self.write(text)
        self.process.stdin.close()
        assert self.process.wait(60) == status, self.stderr
        return self.stderr


@pytest.fixture
def pipe(host):
    started = []

    def start(url, *arguments):
        started.append(Piped(host.folder, len(started), ["--to", url, *arguments]))
        return started[-1]

    yield start
    for each in started:
        each.process.kill()
        each.process.wait()
        each.process.stdin.close()
        assert "Traceback" not in each.stderr, each.stderr


def stamped(*numbers):
    return "".join(line(ts=f"2026-05-04T11:59:{n:02}.25Z", n=n) for n in numbers)


def test_a_quiet_pipe_is_sent_at_once_and_its_traceback_joins_it(world, site, pipe):
    def prefixed(text):
        stamp = "2026-05-04T11:59:30.123456789Z"
        return "".join(f"web-1  | {stamp} {each}\n" for each in text.splitlines())

    piped = pipe(site.url, "--environment", "staging")
    piped.write(prefixed("ERROR:app:ledger_open_failed password=hunter2x9"))
    wait_for(world.messages, "the page")
    piped.write(prefixed(TRACEBACK))
    wait_for(lambda: world.events()[0]["error_type"], "the traceback")
    piped.write("ERROR:app:logo_fetch_failed with no newline")
    wait_for(lambda: world.events(tag="logo_fetch_failed"), "the last record")
    piped.end()
    loud, _ = world.events()
    assert loud["error_type"] == "OSError"
    assert loud["service"] == "web"
    assert loud["environment"] == "staging"
    assert "hunter2x9" not in str(loud)
    assert world.alert("loud")["count"] == 1


def test_several_at_once_raise_no_clash_and_no_silence(world, site, host, pipe):
    pipes = [pipe(site.url) for _ in range(3)]
    for count, each in enumerate(pipes, 1):
        each.write(stamped(1))  # three programs that happen to say the same
        wait_for(lambda: len(site.numbers()) == count, "the event")  # noqa: B023
    pipes[0].end()
    pipes[1].process.kill()
    pipes[2].process.send_signal(signal.SIGTERM)
    assert pipes[2].process.wait(60) == 0
    assert site.problems() == ""
    site.server.advance(hours=3)
    assert world.alerts() == []


def test_a_replay_adds_only_what_is_new_in_whichever_folder(world, site, pipe):
    crash = TRACEBACK
    other = pipe(site.url)
    wait_for(lambda: "shipper_started" in other.stderr, "it to take the first folder")
    pipe(site.url).end(stamped(1, 2, 2) + crash)
    other.end()
    site.server.advance(days=30)
    said = pipe(site.url).end(stamped(2, 2) + crash + stamped(2, 3) + crash)
    assert "Passed over 3 events" in said
    assert site.numbers() == [1, 2, 2, 2, 3]
    assert sum(each["error_type"] == "OSError" for each in world.events()) == 2
    assert world.ledger(":stdin stdin")["events"] == 3


def test_the_same_words_without_a_stamp_are_a_new_failure(world, site, pipe):
    for _ in range(2):
        pipe(site.url).end("built 2026-01-01 10:00:00\nERROR:app:ledger_open_failed\n")
    assert world.alert("loud")["count"] == 2


def test_what_a_stop_in_an_outage_leaves_is_said_and_sent_by_the_next(site, wire, pipe):
    wire.target = site.server.port
    first, second = pipe(wire.url), pipe(wire.url)
    for number, each in enumerate((first, second)):
        each.write(ticks(number))
    wait_for(lambda: len(site.numbers()) == 2, "both")
    wire.cut()
    for number, each in enumerate((first, second), 2):
        each.write(ticks(number))
        each.process.send_signal(signal.SIGINT)
    for each in (first, second):
        assert each.process.wait(60) == 1
        assert "lacks 1 event, kept in" in each.stderr
    wire.target = site.server.port
    pipe(wire.url)
    wait_for(lambda: len(site.numbers()) >= 4, "what both folders held")
    assert site.numbers() == [0, 1, 2, 3]


@pytest.mark.parametrize("is_same_run", [True, False])
def test_input_is_kept_until_a_collector_has_given_its_registry(
    site, host, wire, pipe, is_same_run
):
    piped = pipe(wire.url)
    piped.write(stamped(1) + line("noise") * 10_000 + stamped(2))  # more than a pipe holds
    if not is_same_run:
        piped.process.terminate()
        assert piped.process.wait(60) == 1
        assert "bytes of input are kept" in piped.stderr
        piped = pipe(wire.url)
        piped.write(stamped(1, 2))
    wire.target = site.server.port
    piped.end(ticks(3))
    assert site.numbers() == [1, 2, 3]
    assert list(host.folder.rglob("unread-*")) == []


def test_a_laggard_is_told_how_many_events_a_full_spool_dropped(site, other_site, wire, pipe):
    wire.target = other_site.server.port
    piped = pipe(site.url, "--to", wire.url, "--spool-size", "1KB")
    piped.write(ticks(0))
    wait_for(other_site.numbers, "the first event")
    wire.cut()
    for number in range(1, 8):
        piped.write(ticks(number))
        wait_for(lambda: number in site.numbers(), "the live one to get it")  # noqa: B023
    wire.target = other_site.server.port
    piped.end()
    missing = 8 - len(other_site.numbers())
    assert missing > 0
    assert [gap.events for gap in other_site.gaps()] == [missing]
    assert site.gaps() == []


def test_leftovers_never_go_to_another_collector(site, other_site, wire, pipe):
    kept = pipe(wire.url)
    kept.write(ticks(1))
    wait_for(lambda: "shipping_failed" in kept.stderr, "its start")
    kept.process.terminate()
    assert kept.process.wait(60) == 1
    pipe(other_site.url).end(ticks(2))
    assert other_site.numbers() == [2]
