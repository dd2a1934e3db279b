"""A real shipper and a collector in the test's own process."""

import os
import secrets
import shutil
import subprocess
import sys
import threading
from contextlib import closing
from datetime import timedelta

import trustme

from swallowtail.config.sources import Source
from swallowtail.otlp.client import OtlpClient, logs_url
from swallowtail.otlp.event_codec import Parcel
from swallowtail.ship.backlog import open_backlogs
from swallowtail.ship.briefings import Briefings
from swallowtail.ship.options import ShipOptions
from swallowtail.ship.sender import ShipSender
from swallowtail.ship.spool import Spool, SpoolSegment
from swallowtail.sources.protocol import WantedSources
from swallowtail.store import queries
from swallowtail.store.event_filter import EventFilter
from tests.ship.site import TRACEBACK, line
from tests.support import SAMPLES, wait_for
from tests.support.commands import call
from tests.support.otlp import TOKEN, served
from tests.support.world import SETTINGS


def stored(world):
    with world.collector.store.reader() as rows:
        return sorted(queries.events(rows, EventFilter(), 10_000), key=lambda e: e.id)


def test_a_shipped_event_equals_one_read_from_the_file(world, host):
    for sample in [*SAMPLES.glob("loggers/*.log"), *SAMPLES.glob("real/*.log")]:
        shutil.copy(sample, host.log.parent)
    host.write(line("x", kind="tick", iban="PL61", note="iban=PL61", oops="the heap is toast"))
    for log in host.log.parent.iterdir():
        os.utime(log, (world.now.timestamp() - 60,) * 2)
    source = f'[[sources]]\npaths = "{host.log.parent}"\nhost = "atlas"\ntimezone = "Asia/Tokyo"\n'
    (host.folder / "swallowtail.toml").write_text(source)
    world.configure(
        f'{source}[parsing]\ntag_fields = ["kind", "tag", "event"]\nerror_fields = "oops"\n'
        '[redaction]\nfields = "iban"\n[[signatures]]\nengine = "heap"\npattern = "is toast"\n'
        '[receivers.ops]\ntype = "webhook"\nurl = "{url}"',
        (SAMPLES / "loggers" / "tags.toml").read_text() + '\n[tags.tick]\ndomain = "info"\n',
    )
    with served(world) as server:
        host.once(server.url, paths=())
    by_route = {True: [], False: []}
    for event in stored(world):
        is_shipped, event.id, event.feed = event.feed == "ship:atlas", 0, ""
        by_route[is_shipped].append(event)
    shipped, local = (sorted(by_route[k], key=lambda e: (e.source, e.line)) for k in (True, False))
    assert len(local) > 300
    assert shipped == local
    assert "heap" in {event.corruption for event in shipped}


def test_a_catch_up_is_one_summary_and_a_second_run_adds_nothing(world, server, host):
    noise = (line("logo_fetch_failed", id=secrets.token_hex(200)) for _ in range(3000))
    damage = line("job_failed", error="database disk image is malformed")
    host.write(line("ledger_open_failed") + "".join(noise) + damage)
    with server.paused:
        world.configure(registry='[tags.ledger_open_failed]\ndomain = "fail-loudly"')
    assert "Sent 3,002 events" in host.once(server.url)
    assert "Sent 0 events" in host.once(server.url)
    (message,) = wait_for(world.messages, "the summary")
    assert message["catch_up"]
    assert {alert["rule"] for alert in message["alerts"]} >= {"loud", "corruption"}
    server.advance(hours=1)
    assert world.alerts("source-silent") == []  # nobody expects `--once` to come again


def test_live_lines_growth_a_new_tag_and_silence(world, server, host):
    host.start(server.url, "--expect-every", "2s")
    wait_for(lambda: [s for s in world.status()["sources"] if "app.log" in s["source"]], "a beat")

    host.write("2026-05-04 12:00:00 ERROR ledger_open_failed\n")
    assert not wait_for(world.messages, "the page")[0]["catch_up"]
    host.kill()
    host.write(TRACEBACK)
    host.start(server.url, "--expect-every", "2s")
    wait_for(lambda: world.events()[0]["error_type"] == "OSError", "the traceback")
    assert len(world.events()) == 1
    assert world.alert("loud")["count"] == 1

    with server.paused:
        world.configure(registry='[tags.hello]\ndomain = "info"')
    wait_for(lambda: host.write(line("hello")) or world.events(tag="hello"), "the new tag")

    host.process.terminate()
    assert host.process.wait(30) == 0
    server.advance(seconds=3)
    silent = world.alert("source-silent")
    assert silent["hosts"] == ["atlas"]
    assert silent["state"] == "firing"
    call(world.folder, "ship", "--retire", "--host", "atlas", "--to", server.url)
    server.advance(seconds=3)
    assert world.alert("source-silent")["state"] == "resolved"


def test_half_a_line_that_was_misread_is_withdrawn(world, server, host):
    host.write("2026-05-04 12:00:00 INFO ledger_open_failed")
    host.once(server.url)
    assert len(world.events()) == 1
    host.write("_never is a happy word\n")
    host.once(server.url)
    assert world.events() == []


def test_an_outage_outlasts_the_files(world, server, host, wire):
    host.start(wire.url, "--expect-every", "2s")  # it has never heard from a collector
    wait_for(lambda: host.spooled("SELECT count(*) FROM state WHERE kind = 'ledger'"), "a look")
    host.write(line("tick", n=0))
    host.rotate()
    wire.target = server.port
    wait_for(world.events, "the rotated line")
    wire.cut()
    host.kill()
    host.start(wire.url, "--expect-every", "2s")  # with the settings that it has kept
    for number in (1, 2):
        host.write(line("tick", n=number))
        host.has_read(number + 1)
        host.log.unlink()
    host.kill()
    host.log.touch()
    host.once(server.url)
    assert [event["fields"]["n"] for event in world.events()] == [0, 1, 2]


def test_a_full_spool_pauses_reading_and_loses_nothing(world, server, host, wire):
    host.once(server.url)
    host.start(wire.url, "--spool-size", "1KB", "--expect-every", "2s")
    host.write(line("tick", id=secrets.token_hex(4000)))
    wait_for(lambda: "reading_paused" in host.stderr, "the pause")
    host.write(line("tick"))
    host.has_read(1)
    wire.target = server.port
    wait_for(lambda: len(world.events()) == 2, "both events")


def test_remote_faults_reach_status_and_the_rules(world, server, host):
    sources = '[[sources]]\npaths = ["logs/app.log", "missing/*.log"]\nexpect_every = "30s"'
    (host.folder / "swallowtail.toml").write_text(sources)
    host.write(line("tick") + '{"event": "nothing to keep", "cut short\n' + line("tick"))
    host.once(server.url, paths=(), status=1)
    host.log.write_text(line("tick", other="content"))
    host.once(server.url, paths=(), status=1)
    ledger = world.ledger(f"ship:atlas {host.log}")
    assert ledger["events"] == 3
    assert ledger["rejected"] == 1
    assert len(ledger["gaps"]) == 1
    assert "missing/*.log cannot be read: it matches no file" in " ".join(
        world.status()["problems"]
    )
    server.advance(minutes=11)
    summaries = " ".join(alert["summary"] for alert in world.alerts("pipeline"))
    assert "has a gap" in summaries
    assert "missing/*.log" in summaries
    assert world.alert("source-silent")["hosts"] == ["atlas"]

    host.once(server.url)  # with a plain path, and no expectation
    server.advance(seconds=1)
    assert "missing" not in " ".join(world.status()["problems"])
    assert world.alert("source-silent")["state"] == "resolved"


def test_every_log_is_accounted_for_however_many_there_are(world, site, host):
    for name in "abcde":
        host.log.with_name(f"{name}.log").write_text(line(name=name))
    site.ship(host, source=Source(paths=(str(host.log.with_name("?.log")),)), heartbeat_entries=2)
    assert [world.ledger(f"/{name}.log")["events"] for name in "abcde"] == [1] * 5


def test_a_log_that_is_deleted_while_its_shipper_lives_is_known_to_be(world, site, host):
    everything = Source(paths=(str(host.log.with_name("*.log")),))
    host.write(line())
    host.log.with_name("other.log").write_text(line(other=True))
    site.ship(host, source=everything)
    before = world.ledger(f"ship:atlas {host.log}")
    host.log.unlink()
    site.server.advance(hours=1)
    site.ship(host, source=everything)
    ledger = world.collector.store.state().ledgers.get(before["source"])
    assert ledger.deleted_at is not None
    assert ledger.shipped_from == everything.patterns[0]
    assert world.ledger(before["source"])["last_write"] == before["last_write"]
    assert ledger.lines == 1


def test_a_damaged_spool_is_set_aside_and_reported(world, server, host):
    (host.folder / "state").mkdir()
    (host.folder / "state" / "spool.sqlite").write_bytes(b"garbage" * 1000)
    host.write(line("tick"))
    host.once(server.url, "--state", "state")
    assert len(world.events()) == 1
    assert "spool was damaged" in " ".join(world.status()["problems"])


def test_tls_and_a_token(world, host, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(host.folder / "ca.pem")
    issued = authority.issue_cert("127.0.0.1")
    issued.private_key_and_cert_chain_pem.write_to_path(world.folder / "both.pem")
    server = f'tls_cert = "both.pem"\nrequire_token = true\ningest_tokens = "{TOKEN}"'
    world.configure(f"{SETTINGS}\n[server]\n{server}")
    host.write(line("tick"))
    with served(world) as server:
        with monkeypatch.context() as environment:
            environment.setenv("SWALLOWTAIL_TOKEN", TOKEN)
            untrusted = host.once(server.url, status=1)
        assert "is not trusted" in untrusted
        refused = host.once(server.url, "--ca-file", "ca.pem", status=1)
        assert "Check the token" in refused
        (host.folder / "token").write_text(TOKEN + "\n")
        accepted = host.once(server.url, "--ca-file", "ca.pem", "--token-file", "token")
    assert len(world.events()) == 1
    assert TOKEN not in untrusted + refused + accepted


def test_an_hour_in_the_spool_makes_backlog(world, server, tmp_path):
    with server.paused:
        world.log("tick")
        world.log("tick")
    event = stored(world)[1]
    options = ShipOptions(
        wanted=WantedSources(), host="atlas", folder=tmp_path, spool_limit=1 << 20
    )
    with (
        closing(Spool(tmp_path / "spool")) as spool,
        closing(OtlpClient(logs_url(server.url), {})) as client,
    ):
        (backlog,) = open_backlogs(spool, [client.address])
        sender = ShipSender(options, backlog, client, Briefings([backlog]))
        for minutes in (59, 61):
            spool.save({}, [SpoolSegment([Parcel(uid=str(minutes), revision=1, event=event)])])
            sender.step(world.now + timedelta(minutes=minutes))
    assert [each.catch_up for each in stored(world)[2:]] == [False, True]


def test_a_named_pipe_is_read_to_its_end_and_its_replay_is_passed_over(world, server, host):
    fifo = host.folder / "fifo"
    os.mkfifo(fifo)
    text = ""
    for second in (1, 2):
        text += f"2026-05-04 11:59:0{second} ERROR ledger_open_failed\n{TRACEBACK}"
        writing = threading.Thread(target=fifo.write_text, args=[text], daemon=True)
        writing.start()
        assert "Sent 1 event" in host.once(server.url, paths=["fifo"])
    assert [event["error_type"] for event in world.events()] == ["OSError", "OSError"]


def test_bad_usage(tmp_path, wire):
    for arguments, complaint in [
        (["a.log", "--to", "collector:4318"], "not a web address"),
        (["-", "a.log", "--to", wire.url], "either files or pipes"),
        (["--to", wire.url], "nothing to ship"),
        (["a.log", "--to", wire.url, "--spool-size", "lots"], "not a size"),
    ]:
        assert complaint in call(tmp_path, "ship", *arguments, status=2).stderr


def test_it_is_a_light_process(server, host):
    host.write(line("tick"))
    script = (
        "import atexit, sys; from swallowtail.cli import main; "
        "atexit.register(lambda: print(*sys.modules)); main()"
    )
    command = [sys.executable, "-c", script, "ship", "logs", "--once", "--to", server.url]
    done = subprocess.run(command, cwd=host.folder, capture_output=True, text=True, timeout=60)
    assert "Sent 1 event" in done.stderr
    heavy = {"duckdb", "pyarrow", "numpy", "streamlit", "starlette", "swallowtail.runtime"}
    assert heavy & set(done.stdout.split()) == set()
