"""One crash that several layers log is one failure, and two faults that meet are two."""

import json
from datetime import timedelta

import pytest

from tests.support.issues import IssueWatch
from tests.support.world import REGISTRY

pytestmark = [pytest.mark.in_memory, pytest.mark.long]
FLASK = ("/venv/lib/python3.11/site-packages/flask/app.py", "dispatch")


@pytest.fixture
def issues(world, monkeypatch):
    world.start()
    return IssueWatch(world, monkeypatch)


def trace(*calls, error="KeyError: 'ann'"):
    frames = [("/srv/shop/cart.py", call) if isinstance(call, str) else call for call in calls]
    lines = [f'  File "{path}", line 7, in {function}\n' for path, function in frames]
    return f"Traceback (most recent call last):\n{''.join(lines)}{error}\n"


def record(world, message, traceback=""):
    return f"{world.now:%Y-%m-%d %H:%M:%S},250 ERROR {message}\n{traceback}"


def access(world, path, status=500):
    return f'10.0.0.1 - - [{world.now:%d/%b/%Y:%H:%M:%S %z}] "GET {path} HTTP/1.1" {status} 9\n'


def flask_crash(world, path, view):
    return record(world, f"Exception on {path} [GET]", trace(FLASK, view))


def uvicorn_request(path, view):
    response = f'INFO:     10.0.0.1:4000 - "GET {path} HTTP/1.1" 500 Internal Server Error\n'
    return [response, f"ERROR:    Exception in ASGI application\n{trace(view)}"]


def write(world, parts, together, file="app.log"):
    for part in ["".join(parts)] if together else parts:
        world.write(part, file)
        world.step()


def counts_by_function(issues):
    issues.counts()  # checks them against the events
    return {issue.origin and issue.origin.function: issue.count for issue in issues.listed()}


each_way = pytest.mark.parametrize("together", [True, False], ids=["one batch", "line by line"])


@each_way
def test_an_error_that_is_logged_and_raised_again_is_one_issue(world, issues, together):
    inner = record(world, "Charge failed", trace("charge", "find"))
    outer = record(world, "Request failed", trace(FLASK, "pay", "charge", "find"))
    write(world, [inner, outer], together)
    assert issues.counts() == {"I1": 1}
    assert issues.changes() == ["I1 new"]


def test_an_error_that_is_logged_and_then_wrapped_is_one_issue(world, issues):
    cause = trace("charge", "find")
    link = "\nThe above exception was the direct cause of the following exception:\n\n"
    wrapped = cause + link + trace(FLASK, "pay", "charge", error="shop.Declined: no card")
    write(world, [record(world, "Charge failed", cause), record(world, "Gave up", wrapped)], True)
    assert issues.counts() == {"I1": 1}


def test_a_fault_in_the_handler_is_an_issue_of_its_own(world, issues):
    cause = trace("charge", "find")
    link = "\nDuring handling of the above exception, another exception occurred:\n\n"
    second = cause + link + trace("charge", "refund", error="ValueError: bad amount")
    write(world, [record(world, "Charge failed", cause), record(world, "Gave up", second)], True)
    assert counts_by_function(issues) == {"find": 1, "refund": 1}


def test_one_error_from_two_callers_is_two_issues(world, issues):
    parts = [record(world, "Request failed", trace(view, "find")) for view in ("pay", "search")]
    write(world, parts, True)
    assert issues.counts() == {"I1": 1, "I2": 1}


@each_way
def test_a_line_that_quotes_the_next_traces_error_is_its_issue(world, issues, together):
    crash = trace("price", error="ZeroDivisionError: division by zero")
    parts = [record(world, "No price: division by zero"), record(world, "Request failed", crash)]
    write(world, parts, together)
    assert counts_by_function(issues) == {"price": 1}


def test_two_victims_of_an_outage_stay_apart(world, issues):
    crash = trace("price", error="OSError: Connection refused")
    parts = [record(world, "No cache: Connection refused"), record(world, "Request failed", crash)]
    write(world, parts, True)
    assert counts_by_function(issues) == {None: 1, "price": 1}


@each_way
def test_each_500_counts_under_the_crash_that_names_its_path(world, issues, together):
    crashes = [flask_crash(world, "/pay/1", "pay"), flask_crash(world, "/find/2", "find")]
    write(world, [*crashes, access(world, "/pay/1?a=b"), access(world, "/find/2")], together)
    assert counts_by_function(issues) == {"pay": 1, "find": 1}
    assert issues.changes() == ["I1 new", "I2 new"]


def test_a_500_that_is_read_before_its_crash_leaves_no_issue_behind(world, issues):
    write(world, [access(world, "/pay/1")], True, file="access.log")
    assert issues.sightings[0].may_grow
    write(world, [flask_crash(world, "/pay/1", "pay")], True)
    assert counts_by_function(issues) == {"pay": 1}
    assert issues.changes() == ["I1 new", "I2 new", "I1 withdrawn"]


@each_way
def test_uvicorns_500_counts_under_the_trace_that_follows_it(world, issues, together):
    requests = [("/a", "pay"), ("/b", "find"), ("/c", "find")]
    write(world, [part for each in requests for part in uvicorn_request(*each)], together)
    assert counts_by_function(issues) == {"pay": 1, "find": 2}


def test_uvicorns_two_streams_are_paired_in_order(world, issues):
    for each in [("/a", "pay"), ("/b", "find"), ("/c", "find")]:
        response, crash = uvicorn_request(*each)
        write(world, [response], True, file="out.log")
        write(world, [crash], True, file="err.log")
    assert counts_by_function(issues) == {"pay": 1, "find": 2}


@pytest.mark.parametrize(
    ("path", "status", "later"), [("/b", 500, 0), ("/a", 502, 0), ("/a", 500, 9)]
)
def test_a_response_that_no_crash_explains_is_an_issue(world, issues, path, status, later):
    write(world, [flask_crash(world, "/a", "pay")], True)
    world.advance(seconds=later)
    write(world, [access(world, path, status)], True)
    assert counts_by_function(issues) == {"pay": 1, None: 1}


def test_a_500_that_is_read_late_counts_under_the_unstamped_crash_above_it(world, issues):
    parts = []
    for path, view in [("/a", "pay"), ("/b", "find"), ("/a", "ship")]:
        parts += [f"Internal Server Error: {path}\n{trace(view)}", access(world, path)]
    world.advance(seconds=30)
    write(world, parts, True)
    assert counts_by_function(issues) == {"pay": 1, "find": 1, "ship": 1}


def test_a_500_follows_its_crash_when_the_rest_of_the_trace_comes(world, issues):
    request = "".join(uvicorn_request("/a", "pay"))
    start, error, rest = request.partition("KeyError")
    write(world, [request, start, error + rest], False)
    assert issues.counts() == {"I1": 2}


def test_an_issue_names_the_line_of_its_latest_failure(world, issues):
    crash = record(world, "Request failed", trace("pay"))
    write(world, [crash, crash.replace("line 7", "line 9")], False)
    assert issues.get("I1").origin.line == 9


def weights(world):
    return [(event["message"], event["weight"]) for event in world.events()]


@each_way
def test_every_layer_is_stored_and_the_crash_counts_once(world, issues, together):
    inner = record(world, "Charge failed", trace("charge", "find"))
    outer = record(world, "Exception on /pay [GET]", trace(FLASK, "pay", "charge", "find"))
    write(world, [inner, outer, access(world, "/pay")] * 3 + [inner], together)
    assert issues.counts() == {"I1": 4}  # the last was handled further up
    assert len(world.events(issue="I1")) == 10
    assert issues.get("I1").services == ["app"]


def test_layers_in_two_logs_count_once_across_a_restart(world, issues):
    def layer(*outer_calls):
        calls = (*outer_calls, "charge", "find")
        return [
            record(world, "It failed", trace(*calls, error=f"KeyError: {n}")) for n in range(40)
        ]

    write(world, [layer()[0], layer(FLASK, "pay")[0]], True)
    write(world, layer()[1:], True)
    world.restart()
    write(world, layer(FLASK, "pay")[1:], True, file="server.log")
    assert issues.counts() == {"I1": 40}


@each_way
@pytest.mark.parametrize("tagged", [0, 1], ids=["inner", "outer"])
def test_the_layer_with_a_tag_is_the_one_that_counts(world, issues, together, tagged):
    messages = ["It failed", "It failed"]
    messages[tagged] = "ledger_open_failed"
    traces = [trace("charge", "find"), trace(FLASK, "pay", "charge", "find")]
    write(world, [record(world, *each) for each in zip(messages, traces, strict=True)], together)
    assert sorted(weights(world)) == [("It failed", 0), ("ledger_open_failed", 1)]
    assert issues.counts() == {"I1": 1}
    assert world.alert("loud")["count"] == 1


@each_way
@pytest.mark.parametrize("words", ["ledger_open_failed order={}", "Could not price order {}"])
def test_the_same_words_about_two_orders_are_two_failures(world, issues, together, words):
    crash = trace("price", error="ZeroDivisionError: division by zero")
    first, second = (f"{words.format(order)} error=division by zero" for order in (42, 43))
    write(world, [record(world, first), record(world, second, crash)], together)
    assert [weight for _, weight in weights(world)] == [1, 1]


def test_two_records_that_each_log_the_tag_both_count(world, issues):
    inner = record(world, "ledger_open_failed while charging", trace("charge", "find"))
    outer = record(world, "ledger_open_failed", trace(FLASK, "pay", "charge", "find"))
    write(world, [inner, outer], True)
    assert world.alert("loud")["count"] == 2


def test_a_claimed_issue_still_counts_each_crash_once(world, issues):
    inner = record(world, "Charge failed", trace("charge", "find"))
    outer = record(world, "Request failed", trace(FLASK, "pay", "charge", "find"))
    write(world, [inner, outer], True)
    claim = f'match_fingerprint = ["{issues.get("I1").fingerprints[0]}"]'
    world.configure(registry=f'{REGISTRY}[tags.pay_failed]\ndomain = "fail-loudly"\n{claim}')
    world.advance(hours=1)
    before = sum(alert["count"] for alert in world.alerts("loud"))
    write(world, [inner, outer], True)
    assert issues.counts() == {"I1": 2}
    assert world.alert("loud")["count"] == before + 1


def test_layers_that_are_read_in_bulk_count_once(world, issues):
    traces = [trace("charge", "find"), trace(FLASK, "pay", "charge", "find")]
    lines = [world.line("It failed", level="error", exception=each) for each in traces]
    write(world, lines * 400, True)
    assert issues.counts() == {"I1": 400}


def test_a_record_cannot_claim_to_stand_for_nothing(world, issues):
    world.write(json.dumps({"level": "error", "msg": "It failed", "occurrences": 0}) + "\n")
    world.step()
    assert weights(world) == [("It failed", 1)]


def test_a_crash_explains_one_500_in_each_log_and_further_ones_count(world, issues):
    write(world, [flask_crash(world, "/józef b", "pay")], True)
    write(world, [access(world, "/j%C3%B3zef%20b")], True, file="nginx.log")
    write(world, [access(world, "/j%C3%B3zef%20b")] * 3, False, file="access.log")
    assert counts_by_function(issues) == {"pay": 3}
    write(world, [flask_crash(world, "/józef b", "pay")], True)  # one of those further ones' own
    assert counts_by_function(issues) == {"pay": 3}


@pytest.mark.parametrize("first", ["app.log", "access.log"])
@pytest.mark.parametrize("server", ["flask", "django", "uvicorn"])
def test_two_logs_are_paired_however_late_and_far_apart_they_are_read(world, issues, server, first):
    logs = {"app.log": [], "access.log": []}
    for number in range(300):
        path = f"/pay/{number % 7}"
        response, crash = uvicorn_request(path, "pay")
        if server != "uvicorn":
            response, crash = access(world, path), flask_crash(world, path, "pay")
        if server == "django":
            crash = f"Internal Server Error: {path}\n{trace('pay')}"
        logs["app.log"].append(crash)
        logs["access.log"].append(response)
        world.now += timedelta(seconds=1)
    for file in sorted(logs, key=lambda each: each != first):
        world.now += timedelta(minutes=1)
        write(world, logs[file], True, file=file)
        world.restart()
    assert counts_by_function(issues) == {"pay": 300}


def test_a_crash_with_no_stamp_does_not_explain_a_500_of_another_hour(world, issues):
    write(world, ["\n"], True)
    write(world, ["\n"], True, file="access.log")
    response, crash = uvicorn_request("/a", "pay")
    write(world, [crash], True)
    world.advance(hours=1)
    write(world, [response], True, file="access.log")
    assert counts_by_function(issues) == {"pay": 1, None: 1}
    world.advance(hours=1)
    write(world, [crash], True)
    assert counts_by_function(issues) == {"pay": 2, None: 1}


def test_a_500_that_is_stamped_at_the_start_of_a_slow_request_has_its_crash(world, issues):
    response = access(world, "/pay")
    world.advance(seconds=30)
    write(world, [flask_crash(world, "/pay", "pay"), response], False)
    assert counts_by_function(issues) == {"pay": 1}


def test_a_500_that_a_django_view_returns_itself_is_one_failure(world, issues):
    write(world, [record(world, "Internal Server Error: /pay"), access(world, "/pay")], False)
    assert issues.counts() == {"I1": 1}
