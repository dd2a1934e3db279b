"""What each prefix says, and what only looks like one."""

import json
import random
from datetime import UTC, datetime

import pytest

from swallowtail.model.reading import Flaw
from swallowtail.parsing.abridge import MAX_RECORD
from swallowtail.parsing.prefixes.peeling import may_hold_prefix
from swallowtail.parsing.prefixes.text_prefixes import PREFIXES
from tests.parsing.test_properties import read_in_pieces
from tests.support.prefixed import MOMENT, WRITERS, wrap
from tests.support.reading import CONTEXT, USUAL, only, read

TAG = "stake_refund_failed"
NANOS = "2026-12-24T05:54:12.123456789Z"
TRACE = ["Traceback (most recent call last):", '  File "a.py", line 1, in f', "KeyError: 'x'"]
PARSER = USUAL[True].parser(CONTEXT.source)


def prefixed(lines, *names):
    wrapped = wrap(lines, names, 1, random.Random(0))
    return "".join(f"{line}\n" for lines in wrapped for line in lines)


def test_each_prefix_has_a_writer_whose_lines_no_other_matches():
    matched = set()
    for name in WRITERS:
        line = f"\n{prefixed(['text'], name)}".encode()
        matching = [prefix for prefix in PREFIXES if prefix.regex.match(line)]
        assert len(matching) <= 1, name
        matched.update(matching)
    assert matched == set(PREFIXES)


@pytest.mark.parametrize(
    ("name", "host", "service"),
    [
        ("syslog", "web-1", "shop"),
        ("short-full", "web-1", "shop"),
        ("kubectl", "shop-1", "shop"),
        ("stern-namespace", "live/shop", "shop"),
        ("compose-coloured", CONTEXT.host, "shop"),
        ("heroku", CONTEXT.host, "web"),
        ("fluent-bit", "shop-1", "shop"),
    ],
)
def test_a_prefix_names_the_host_and_the_service(name, host, service):
    event = only(prefixed([TAG], name))
    assert event.host == host
    assert event.service == service


@pytest.mark.parametrize(
    "name", ["docker", "cri", "journal", "vector", "short-full", "short-unix", "timestamp"]
)
def test_a_record_without_a_time_takes_its_prefixs(name):
    assert only(prefixed([TAG], name)).time == MOMENT


@pytest.mark.parametrize(
    ("head", "service"),
    [
        ("<131>Dec 24 05:54:12 shop[7]: ", "shop"),
        ("<131>Dec 24 05:54:12 shop: ", "shop"),
        ("Dec 24 05:54:12 web-1 daemon.err shop[7]: ", "shop"),
        ("Thu Dec 24 05:54:12 2026 local3.err shop: ", "shop"),
        ("Dec 24 05:54:12 mac Shop Helper(Carts)[7] <Error>: ", "Shop Helper"),
        ("Dec 24 05:54:12 mac launchd[1] (test.shop[7]) <Error>: ", "launchd"),
    ],
)
def test_syslogs_other_forms_give_a_level(head, service):
    quiet = "The queue is empty\n" * 40
    event = only(f"{quiet}{head}The till is shut\n{quiet}")
    assert event.level == "error"
    assert event.message == "The till is shut"
    assert event.service == service


def test_the_jobs_that_busyboxs_cron_starts_are_no_failures():
    line = "Thu Dec 24 05:54:12 2026 cron.err crond[7]: USER root pid 8 cmd /srv/sync"
    assert read(line).events == []


def test_the_inner_records_time_and_level_win():
    event = only(f"<11>Dec 24 05:54:12 web-1 shop[7]: 2025-03-01T08:00:00Z WARN {TAG}\n")
    assert event.time == datetime(2025, 3, 1, 8, tzinfo=UTC)
    assert event.level == "warning"


def test_an_inner_prefix_without_a_year_takes_the_outers():
    assert only(prefixed([TAG], "docker", "syslog"), now=MOMENT.replace(year=2031)).time == MOMENT


def test_a_priority_is_heard_through_the_sieve_and_an_inner_prefix():
    quiet = "<14>Dec 24 05:54:12 web-1 shop[7]: [0] served\n" * 300
    loud = "<11>Dec 24 05:54:12 web-1 shop[7]: [0] no luck\n"
    assert only(quiet + loud + quiet).line == 301


def test_a_record_says_which_prefixes_it_had():
    data = prefixed([TAG], "compose", "timestamp").encode()
    assert PARSER.parse(data).records[0].prefixes == ("compose", "timestamp")
    assert PARSER.inner_line(data.rstrip()) == TAG.encode()


@pytest.mark.parametrize("head", ["error", " ERROR", "[main] ERROR", "ERROR", "worker 7 [error]"])
def test_a_records_own_stamp_with_nanoseconds_is_no_prefix(head):
    event = only("\n".join([f"{NANOS} {head} no luck", *TRACE, f"{NANOS} INFO served", ""]))
    assert event.level == "error"
    assert event.error_type == "KeyError"
    assert event.time == datetime(2026, 12, 24, 5, 54, 12, 123456, tzinfo=UTC)


@pytest.mark.parametrize("head", ["INFO web:", "web warning:", "Error web[7]:"])
def test_a_stamp_a_level_and_a_logger_are_not_even_the_outline_of_syslog(head):
    assert not may_hold_prefix(f"2026-12-24T05:54:12Z {head} served\n".encode())


@pytest.mark.parametrize("host", ["i", "INFO1", "in", "errors", "NAS", "db.example.com"])
def test_a_host_may_resemble_a_level(host):
    assert only(f"2026-12-24T05:54:12Z {host} shop[7]: {TAG}\n").host == host


def test_a_sources_pattern_may_take_in_a_prefix():
    pattern = r"^\[pod/(?P<pod>[\w-]+)/\w+\] (?P<level>\w+) (?P<message>.*)"
    event = only("[pod/shop-1/web] error no luck\n", pattern=pattern)
    assert json.loads(event.fields) == {"pod": "shop-1"}


def test_a_users_format_may_take_in_a_prefix():
    own = {"name": "own", "start": r"\[(?P<grade>\d)\] (?P<message>.*)", "level": "error"}
    assert only("[3] no luck\n", settings={"formats": [own]}).message == "no luck"


@pytest.mark.parametrize("indent", ["", " " * len("Dec 24 05:54:12 web-1 shop[7]: ")])
def test_a_trace_may_follow_a_prefix_that_only_its_record_has(indent):
    lines = ["Dec 24 05:54:12 web-1 shop[7]: ERROR no luck", *(indent + line for line in TRACE)]
    event = only("\n".join([*lines, ""]))
    assert event.message == "no luck"
    assert event.traceback == "\n".join(TRACE)


def test_streams_that_have_ended_do_not_run_into_each_other():
    lines = ["0|a | ERROR no luck", *(f"1|b | {line}" for line in TRACE), *["2|c | served"] * 300]
    events = read("\n".join([*lines, ""])).events
    assert [(event.service, event.error_type) for event in events] == [
        ("a", None),
        ("b", "KeyError"),
    ]


def test_a_split_record_is_not_left_cut_once_its_end_has_come():
    first = f'{NANOS} stdout P {{"event": "{TAG}"\n'.encode()
    data = first + f"{NANOS} stdout F }}\n".encode()
    events, _ledger = read_in_pieces(data, [len(first)], flush=False)
    assert [(event.tag, event.cut) for event in events] == [(TAG, False)]


def test_a_fragment_that_proves_to_continue_a_record_is_no_event_of_its_own():
    first = f"{NANOS} stdout F ERROR no luck\n{NANOS} stdout P {TAG}\n".encode()
    data = first + f"{NANOS} stdout F _twice is what it said\n".encode()
    events, _ledger = read_in_pieces(data, [len(first)], flush=False)
    assert [event.line for event in events] == [1]


def test_a_line_of_the_prefixing_program_is_no_part_of_a_record():
    assert only("shop-1  | ERROR no luck\nshop-1 exited with code 1\n").message == "no luck"


@pytest.mark.parametrize("stream", ["orders", "stdout"])
def test_a_record_that_has_dockers_keys_is_no_envelope(stream):
    record = {"level": "error", "event": TAG, "stream": stream, "log": "see above"}
    assert only(json.dumps(record)).tag == TAG


def test_a_collectors_own_tag_leaves_its_envelope_one():
    record = {"tag": "kube.shop", "source": "stderr", "container_name": "/shop", "log": TAG}
    event = only(json.dumps(record))
    assert event.tag == TAG
    assert event.service == "shop"


def test_an_envelope_that_is_too_long_is_cut_and_counted_once():
    line = json.dumps({"log": f"{TAG} {'x' * MAX_RECORD}\n", "stream": "stdout", "time": NANOS})
    reading = read(f"{line}\n")
    assert [(event.tag, event.cut) for event in reading.events] == [(TAG, True)]
    assert reading.flaws == [(1, Flaw.TOO_LONG)]


@pytest.mark.parametrize("names", [(), ("docker",), ("kubectl", "timestamp")])
@pytest.mark.parametrize(
    "bar",
    [
        " 33%|███▎      | 1/3 [00:01<00:02,  1.00it/s]",
        "Epoch 2:   0%|          | 0/90 [00:00<?, ?it/s, loss=0.31]",
        "12it [00:01,  9.91it/s]",
        "Receiving objects:  33% (4/12)",
        "3/9 [=======>......] - ETA: 4s",
    ],
)
def test_a_record_after_a_progress_bar_is_read(bar, names):
    event = only(prefixed([f"\r{bar}\r{bar}2026-05-01 08:00:00,000 ERROR {TAG} n=1"], *names))
    assert event.tag == TAG
    assert event.level == "error"
    assert event.time == datetime(2026, 5, 1, 8, tzinfo=UTC)
