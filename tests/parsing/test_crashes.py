"""Which record a trace belongs to, and crashes that print none."""

import json
import random
from textwrap import indent

import pytest

from swallowtail.model.reading import Flaw
from tests.parsing.test_properties import CASES, read_in_pieces
from tests.parsing.test_stacks import TRACES
from tests.support import mutation
from tests.support.reading import only, read

T, S = "stake_refund_failed", "2026-12-20 10:11:12,345"
HEADER = "Traceback (most recent call last):"
CAUGHT = (
    f"{HEADER}\n  File \"/srv/job.py\", line 9, in run\n    size = sizes[kind]\nKeyError: 'wide'"
)
UNCAUGHT = CAUGHT.replace("in run", "in <module>")
CHAIN = (
    f"{CAUGHT}\n\nDuring handling of the above exception, another exception occurred:\n\n"
    f'{HEADER}\n  File "/srv/job.py", line 12, in run\nsocket.timeout: timed out'
)
JAVA = (
    "java.io.IOException: closed\n\tat com.example.Till.close(Till.java:3)\n"
    "Caused by: java.net.SocketException: reset\n\t... 1 more"
)
NODE = "Error: no card\n    at pay (/srv/a.js:1:1)"
GO = "panic: no rates\n\ngoroutine 1 [running]:\nmain.load()\n\t/srv/main.go:9 +0x1d"
PERL = "no card at till.pl line 3.\n\tmain::pay() called at till.pl line 9"
QUIET = f"{S} INFO The queue is empty\n" * 40


def outline(text):
    return [(e.line, e.tag, e.failure, e.error_type) for e in read(text).events]


def behind(head, trace):
    return "".join(f"{head.format(n % 10)} {line}\n" for n, line in enumerate(trace.split("\n")))


def test_a_crash_after_an_info_tag_is_a_failure_of_its_own():
    events = outline(f"{S} INFO startup items=3\n{UNCAUGHT}")
    assert events == [(1, "startup", False, None), (2, None, True, "KeyError")]


def test_a_crash_in_a_container_has_its_own_lines_time():
    text = f"2026-12-20T10:00:00Z stderr F {S} INFO Ready\n"
    text += behind("2026-12-20T11:00:00Z stderr F", UNCAUGHT)
    assert only(text).time.hour == 11


def test_an_error_under_an_info_tag_keeps_a_caught_traceback_but_not_a_crash():
    assert outline(f"{S} ERROR startup\n{CAUGHT}") == [(1, "startup", False, "KeyError")]
    events = outline(f"{S} ERROR startup\n{UNCAUGHT}")
    assert events == [(1, "startup", False, None), (2, None, True, "KeyError")]


@pytest.mark.parametrize(
    ("above", "line"),
    [
        (f"{S} WARNING Retrying after this error", 1),
        (f"{S} WARNING Failed to price", 1),
        (f"{S} WARNING The queue is long", 2),
        ("level=warn msg=slow", 2),
        (f"{S} INFO", 2),
        ("[20/Dec/2026:10:11:12] HTTP ", 1),
        (f"{S} INFO Ignoring this exception", 1),
        (f"{S} DEBUG The cache was skipped:", 1),
        ("<<job 7>> could not save the order", 1),
        (f"{S} INFO 12 passed, 0 failed", 2),
        (f"{S} INFO GET /error 200", 2),
        (f"{S} INFO Finished with no error", 2),
    ],
)
def test_a_line_keeps_the_traceback_that_it_may_have_logged(above, line):
    event = only(f"{QUIET}{above}\n{UNCAUGHT}\n{QUIET}")
    assert event.line == 40 + line
    assert event.error_type == "KeyError"


@pytest.mark.parametrize(
    ("function", "line"),
    [("run", 1), ("<module>", 2), ("_run_module_as_main", 2), ("_bootstrap_inner", 2)],
)
def test_a_harmless_warning_gives_up_a_traceback_that_nothing_caught(function, line):
    trace = CAUGHT.replace("in run", f"in {function}")
    assert only(f"{S} WARNING The queue is long\n{trace}").line == line


@pytest.mark.parametrize("margin", ["  ", "\t"])
@pytest.mark.parametrize("above", ["", "Served\n\n", f"{S} INFO Served\n"])
@pytest.mark.parametrize("trace", [CAUGHT, JAVA, NODE, GO], ids=["python", "java", "node", "go"])
def test_indented_traces_stand_alone(trace, above, margin):
    first, second = read(above + indent(f"{trace}\n\n{trace}\n", margin) + QUIET).events
    assert first.line == above.count("\n") + 1
    assert second.line == first.line + trace.count("\n") + 2
    assert first.traceback == trace
    assert second.traceback == trace


def test_a_failure_keeps_only_the_first_indented_trace():
    text = f"{S} ERROR {T}\n" + indent(f"{NODE}\n{NODE}", "  ")
    assert outline(text) == [(1, T, True, "Error"), (4, None, True, "Error")]


def test_an_indented_trace_is_not_taken_into_the_trace_above():
    assert [event.line for event in read(f"{NODE}\n\n{indent(NODE, '  ')}").events] == [1, 4]


def test_an_indented_error_with_no_frames_stays_in_its_message():
    text = "startup counts\n  KeyError: 3\n  panic: 0"
    assert only(f"{S} INFO {text}").message == text


@pytest.mark.parametrize(
    ("lines", "messages"),
    [
        (["", "No jar", "", "-----", "No key", ""], ["No jar", "No key"]),
        ([""], [""]),  # as `log.error(TimeoutError())` writes it
    ],
)
@pytest.mark.parametrize("head", ["[ERROR]", "2026-12-20 10:11:12,34{} ERROR"])
def test_the_empty_lines_of_a_report_are_no_events(head, lines, messages):
    events = read(QUIET + behind(head, "\n".join(lines)) + QUIET).events
    assert [event.message for event in events] == messages


def test_an_empty_error_of_a_later_second_is_its_own():
    assert len(read(f"{S} ERROR No jar\n2026-12-20 10:11:13,000 ERROR").events) == 2


def test_a_crash_report_with_no_frames_does_not_take_the_next_crash():
    report = "=CRASH REPORT==== 1-May-2025::08:00:01 ===\n  crasher:\n    exception exit: shut\n"
    assert outline(f"{report}\n{UNCAUGHT}") == [
        (1, None, True, "exit"),
        (5, None, True, "KeyError"),
    ]


def test_a_trace_that_dotnet_has_flattened_gives_its_errors():
    trace = (
        "System.TimeoutException: Late\n ---> System.IO.IOException: Shut\n"
        "   at System.Net.Socket.Read()\n   --- End of inner exception stack trace ---\n"
        "   at Shop.Till.Pay(Int32 id) in /src/Till.cs:line 33"
    )
    flat = trace.replace("\n", " ")
    event = only(f"{QUIET}info: Shop.Till[0] Not paid {flat}\n{QUIET}")
    assert event.message == "Not paid"
    assert event.traceback == trace
    assert only(json.dumps({"message": "Not paid", "exception": flat})).traceback == trace


def test_an_error_printed_after_a_harmless_line_is_not_lost_in_it():
    assert only(f"{S} INFO Reading the settings:\nError: no such file").line == 2


def test_what_another_program_printed_is_part_of_a_failures_text():
    assert only(f"{S} ERROR git said:\nerror: no branch").message == "git said:\nerror: no branch"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Segmentation fault", "Segmentation fault"),
        ("Aborted (core dumped)", "Aborted"),
        ("Killed", "Killed"),
        ("run.sh: line 3:   812 Killed                  ./job", "Killed"),
        ("run.sh: line 3: 28102 Bus error               (core dumped) ./job", "Bus error"),
        ("free(): invalid pointer\nAborted", "free(): invalid pointer"),
        ("*** stack smashing detected ***: terminated", "stack smashing detected ***: terminated"),
        (
            "terminate called after throwing an instance of 'std::range_error'\n  what():  none",
            "std::range_error: none",
        ),
        (
            "job: job.c:3: main: Assertion `n == 0' failed.\nAborted",
            "job: job.c:3: main: Assertion `n == 0' failed.",
        ),
        ("panic: no rates", "panic: no rates"),
        ("Fatal Python error: Aborted", "Fatal Python error: Aborted"),
    ],
)
def test_a_crash_with_no_trace_is_a_failure(text, message):
    event = only(f"{QUIET}{text}\n{QUIET}")
    assert event.line == 41
    assert event.failure
    assert event.message == message
    assert event.origin is None


def test_a_signal_is_not_taken_into_the_failure_above():
    assert [e.line for e in read(f"{S} ERROR {T}\nKilled\nKilled").events] == [1, 2, 3]


@pytest.mark.parametrize(
    "text",
    [
        "Killed 3 idle workers",
        "Aborted",
        f"{S} INFO Segmentation fault",
        "src/cart.js:12\nsrc/till.js:3\nReady",
        f'{S} INFO here\nStack (most recent call last):\n  File "a.py", line 1, in f\n    f()',
        f"{S} INFO steps\n   1: mix\n   2: bake",
        "#1 building the image",
        "Use of uninitialized value $size in addition (+) at till.pl line 2.",
        "cart.lua:12: loaded",
        "** (Optional) set a token",
        "  ↳ app/models/cart.rb:12:in `total'",
        json.dumps({"level": "info", "msg": "The manual says:\npanic: keep calm\nKilled"}),
    ],
)
def test_what_only_resembles_a_crash_is_no_event(text):
    assert read(text).events == []


def test_prints_after_an_exception_with_no_frames_are_not_its_message():
    event = only("sqlite3.DatabaseError: database disk image is malformed\nReady\nSteady")
    assert event.message == "sqlite3.DatabaseError: database disk image is malformed"


@pytest.mark.parametrize(
    ("before", "message"), [("", "KeyError: 'wide'"), (f"{T}: ", f"{T}:"), ("Oh no ", "Oh no")]
)
def test_a_traceback_may_begin_on_the_records_own_line(before, message):
    text = json.dumps({"msg": f"{before}{CAUGHT}"})
    assert only(text).traceback == CAUGHT
    event, _next = read(f"{S} WARNING {before}{CAUGHT}\n{S} WARNING Failed: again").events
    assert event.level == "warning"
    assert event.message == message
    assert event.traceback == CAUGHT


@pytest.mark.parametrize("trace", [CHAIN, JAVA], ids=["python", "java"])
@pytest.mark.parametrize(
    "head",
    [
        "[2026-12-20 10:11:12,34{}: WARNING/ForkPoolWorker-1]",
        "[2026-12-20T10:11:12.34{}+0000] {{subprocess.py:93}} INFO -",
        "10:11:12,34{} ERROR [stderr] (default task-1)",
        "[rank0]:",
    ],
)
def test_a_trace_may_repeat_the_head_on_every_line(head, trace):
    event = only(QUIET + behind(head, trace) + QUIET)
    assert event.line == 41
    assert event.traceback == trace


def test_a_repeated_head_ends_with_its_trace():
    text = behind(f"{S} ERROR", f"{CAUGHT}\n{T}\n{CAUGHT}\nDisk: full")
    assert [(e.line, e.error_type) for e in read(text).events] == [
        *((1, "KeyError"), (5, "KeyError"), (10, None))
    ]


def test_a_traceback_logged_later_is_not_the_earlier_failures():
    text = f"{S} ERROR {T}\n2026-12-20 10:11:13,000 ERROR {CAUGHT}"
    assert outline(text) == [(1, T, True, None), (2, None, True, "KeyError")]


def test_the_source_above_a_caret_is_no_evidence_of_corruption():
    text = (
        '/srv/a.js:1\nfail("database disk image is malformed")\n^\n\nTypeError: no\n    at a.js:1:1'
    )
    assert only(text).corruption is None


def test_a_loggers_message_stays_although_a_crash_would_begin_with_it():
    event = only(f"ERROR:asyncio:Task exception was never retrieved\nfuture: <Task>\n{CAUGHT}")
    assert event.message == "Task exception was never retrieved\nfuture: <Task>"


def test_locals_are_dropped_from_a_traceback_inside_another_languages():
    inner = CAUGHT.replace("\nKeyError", "\n    card = 'hunter2'\nKeyError")
    assert "hunter2" not in only(json.dumps({"stack": f"{JAVA}\n{inner}"})).traceback


@pytest.mark.parametrize("trace", [CAUGHT, JAVA, NODE, PERL])
def test_a_second_trace_under_a_failure_stands_alone(trace):
    first, second = read(f"{S} ERROR {T}\n{trace}\n{trace}").events
    assert first.traceback == trace
    assert second.traceback == trace


def test_a_printed_go_error_keeps_its_message_and_a_files_name_joins_none():
    assert only("no rates\nmain.load\n\t/srv/main.go:9").message == "no rates"
    assert only(f"{T}\nmain.py").message == T


@pytest.mark.parametrize(
    ("trace", "error_type"),
    [
        (CAUGHT.replace("KeyError", "binascii.Error"), "binascii.Error"),
        (CAUGHT.replace("KeyError", "requests.exceptions.Timeout"), "requests.exceptions.Timeout"),
        (CAUGHT.replace("KeyError", "Exception"), "Exception"),
        (CAUGHT.replace("KeyError", "Error"), "Error"),
        (CAUGHT.replace("KeyError: 'wide'", "KeyboardInterrupt"), "KeyboardInterrupt"),
        (JAVA.replace("java.io.IOException", "java.lang.Exception"), "java.lang.Exception"),
    ],
)
@pytest.mark.parametrize("above", ["", f"{S} ERROR {T}\n"])
def test_an_exception_may_be_named_like_a_tag_or_a_level(above, trace, error_type):
    assert only(above + trace).error_type == error_type


def test_a_padded_level_starts_a_record_even_after_a_traceback():
    text = f"    INFO Ready\n   ERROR {T}\n{CAUGHT}\n   ERROR Disk full\n WARNING {T}"
    assert [event.line for event in read(text).events] == [2, 7, 8]


@pytest.mark.parametrize("sieve", [True, False])
def test_a_padded_level_starts_a_record_directly_under_indented_frames(sieve):
    frames = "    at pay (/srv/shop/pay.js:7:3)\n" * 3
    text = f"   ERROR Not paid\nError: declined\n{frames}   ERROR Disk full\n    INFO Ready\n"
    events = read(text, sieve=sieve).events
    assert [event.message for event in events] == ["Not paid", "Disk full"]


def damaged_traces(rng):
    pieces = [trace["text"] for trace in rng.sample(TRACES, 3)]
    pieces += [behind(f"{S} INFO", rng.choice([CHAIN, JAVA])), f"{S} ERROR startup", UNCAUGHT]
    pieces += [f"{S} INFO could not start:", f"{S} INFO startup", T, "Killed"]
    pieces += [indent(each, rng.choice(["  ", "\t"])) for each in [*pieces[:2], NODE]]
    pieces += [f"{S} WARNING The queue is long", f"{S} ERROR"]
    parts = []
    for piece in rng.sample(pieces, 5):
        lines = piece.encode().split(b"\n")
        cut = lines[rng.choice((0, 0, 0, 1, 3)) :][: rng.choice((99, 99, 1, 4))]
        parts.append(rng.choice(mutation.NOISE) * rng.choice((0, 0, 30)))
        parts.append(mutation.mutated(rng, b"\n".join(cut)) + b"\n")
    return b"".join(parts)


@pytest.mark.long
def test_neither_the_sieve_nor_a_pause_changes_how_traces_are_read():
    for seed in range(CASES // 2):
        rng = random.Random(seed)
        data = damaged_traces(rng)
        whole = read(data, sieve=False)
        assert read(data) == whole, f"seed {seed}"
        assert Flaw.UNREADABLE not in dict(whole.flaws).values(), f"seed {seed}"
        cuts = sorted(rng.sample(range(len(data)), 3))
        assert read_in_pieces(data, cuts, flush=False)[0] == whole.events, f"seed {seed}"
