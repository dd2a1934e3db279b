"""Each exception on a span becomes one event, however it is repeated and however it arrives."""

import json
import random
from collections import Counter
from itertools import permutations, zip_longest

import pytest
from opentelemetry.trace import SpanKind, Status, StatusCode, get_current_span

from tests.support.otlp import JSON, PROTOBUF, ask, served
from tests.support.spans import Traced, encode, in_new_trace, post_spans, send
from tests.support.world import SETTINGS

in_memory = pytest.mark.in_memory


def charge():
    raise TimeoutError("the bank gave no answer")


def pay(run):
    with run.span("pay", attributes={"db.statement": "UPDATE cards SET password = 'hunter2-x9'"}):
        charge()


def checkout(run):
    with run.span("checkout"):
        pay(run)


def crashes(run, message=None):
    with run.request(500, **{"url.full": "https://shop.test/cart/7?token=s3cr3t-t0k3n-v4lu3"}):
        try:
            checkout(run)
        except TimeoutError as error:
            if message:
                run.log(message, error)
            raise


def catches(run, times=1, message=None, status=200):
    with run.request(status):
        for _ in range(times):
            try:
                pay(run)
            except TimeoutError as error:
                if message:
                    run.log(message, error)


def records(run, times=1, attributes=None):
    with run.request() as span:
        for _ in range(times):
            try:
                charge()
            except TimeoutError as error:
                span.record_exception(error, attributes, escaped=bool(attributes))


def gives_up(run):
    with run.request(500):
        for is_last in (False, True):
            try:
                pay(run)
            except TimeoutError:
                if is_last:
                    raise


def wraps(run):
    with run.request(500):
        try:
            pay(run)
        except TimeoutError as error:
            raise RuntimeError("the order failed") from error


def fails_in_handler(run):
    with run.request(500):
        try:
            pay(run)
        except TimeoutError:
            raise_bug()


def raise_bug():
    return None.total


def records_and_raises(run):
    with run.request(500) as span:
        try:
            charge()
        except TimeoutError as error:
            span.record_exception(error)
            raise


def passes_quiet_span(run):
    """Its inner span records the exception but sets no status, as is common in JavaScript."""
    with run.request(500), run.span("pay", set_status_on_exception=False):
        charge()


def fails_without_recording(run):
    with run.request(), run.span("checkout"):
        try:
            pay(run)
        except TimeoutError:
            get_current_span().set_status(Status(StatusCode.ERROR))


def by_trace(world):
    found = {}
    for event in world.events():
        found.setdefault(event["fields"]["trace_id"], []).append(event)
    return found


def orders_of(run, most=24):
    """Return the run's parts in every order, or in a sample of them, each as a trace of its own."""
    orders = list(permutations([*run.spans, *run.logs]))
    return list(map(in_new_trace, random.Random(1).sample(orders, min(most, len(orders)))))


def send_in_turns(server, orders):
    """Send each part of a trace in another request. The traces share those requests."""
    for parts in zip_longest(*orders):
        send(server, list(filter(None, parts)))


@in_memory
@pytest.mark.parametrize("media_type", [PROTOBUF, JSON])
def test_a_crash_that_three_spans_record_is_one_masked_event(world, server, media_type):
    run = Traced(crashes)
    send(server, run.spans, media_type)
    (event,) = world.events()
    assert (event["error_type"], event["error"]) == ("TimeoutError", "the bank gave no answer")
    assert (event["host"], event["service"], event["environment"]) == ("web-1", "shop", "prod")
    assert "in crashes" in event["traceback"]
    assert event["origin"]["function"] == "charge"
    assert (event["trace_id"], event["swallowed"]) == (run.trace_id, False)
    assert event["fields"]["http.route"] == "/cart/{id}"
    assert event["fields"]["db.statement"] == "UPDATE cards SET password = [redacted]"
    assert event["fields"]["url.full"] == "https://shop.test/cart/7?token=[redacted]"


@in_memory
def test_any_order_gives_the_same_event_and_keeps_a_logs_tag(world, server):
    send_in_turns(server, orders_of(Traced(crashes, "ledger_open_failed")))
    assert list(map(len, by_trace(world).values())) == [1] * 24
    keys = ("tag", "time", "fingerprint", "traceback", "issue", "source", "weight", "swallowed")
    assert len({tuple(event[key] for key in keys) for event in world.events()}) == 1
    assert {event["fields"]["http.route"] for event in world.events()} == {"/cart/{id}"}
    (issue,) = world.api.get("issues")["issues"]
    assert (issue["tag"], issue["count"]) == ("ledger_open_failed", 24)
    assert world.alert("loud")["count"] == 24


@in_memory
@pytest.mark.parametrize("most", [6, pytest.param(120, marks=pytest.mark.long)])
def test_retries_stay_apart_and_repeats_do_not_in_any_order(world, server, most):
    expected = {
        "swallowed twice": (Traced(catches, 2), 2),
        "logged each time": (Traced(catches, 2, "Could not pay"), 2),
        "recorded twice on one span": (Traced(records, 2), 2),
        "the last attempt crashes": (Traced(gives_up), 2),
        "its handler has a bug": (Traced(fails_in_handler), 2),
        "wrapped": (Traced(wraps), 1),
        "recorded and raised again": (Traced(records_and_raises), 1),
    }
    orders = {name: orders_of(run, most) for name, (run, _) in expected.items()}
    send_in_turns(server, [order for each in orders.values() for order in each])
    traces = {name: [order[0]["traceId"] for order in each] for name, each in orders.items()}
    weights = Counter()
    for event in world.events():
        weights[event["trace_id"]] += event["weight"]
    found = by_trace(world)
    for name, (_, number) in expected.items():
        assert {(len(found[id]), weights[id]) for id in traces[name]} == {(number, number)}, name
    assert {found[id][0]["error_type"] for id in traces["wrapped"]} == {"RuntimeError"}


@in_memory
@pytest.mark.long
def test_a_job_that_fails_hundreds_of_times_in_one_trace_is_counted_exactly(world, server):
    run = Traced(catches, 600, "Could not pay")
    for parts in (run.logs[300:], run.spans[:400], run.logs[:300], run.spans[400:]):
        send(server, parts)
    assert Counter((each["weight"], each["swallowed"]) for each in world.events()) == {
        (1, True): 600
    }


@in_memory
def test_only_what_is_known_to_be_swallowed_is_called_so(world, server):
    late_task = Traced(catches)
    late_task.spans[0]["endTimeUnixNano"] = str(int(late_task.spans[1]["endTimeUnixNano"]) + 1)
    expected = {
        "its own span ends well": (Traced(records).spans, True),
        "its parent ends well": (Traced(catches).spans, True),
        "its parent never comes": (Traced(catches).spans[:1], False),
        "its parent ended before it": (late_task.spans, False),
        "the request is refused": (Traced(catches, 1, None, 409).spans, False),
        "its parent fails": (Traced(fails_without_recording).spans, False),
        "it is said to have escaped": (Traced(records, 1, {"attempt": 1}).spans, False),
        "a span further out has it": (Traced(passes_quiet_span).spans, False),
    }
    together = {name: in_new_trace(spans) for name, (spans, _) in expected.items()}
    apart = {name: in_new_trace(spans) for name, (spans, _) in expected.items()}
    send(server, [span for spans in together.values() for span in spans])
    send(server, [spans[0] for spans in apart.values()])
    send(server, [span for spans in apart.values() for span in spans[1:]], JSON)
    found = by_trace(world)
    for sent in (together, apart):
        for name, (_, is_swallowed) in expected.items():
            (event,) = found[sent[name][0]["traceId"]]
            assert event["swallowed"] is is_swallowed, name
    (event,) = found[apart["its parent ends well"][0]["traceId"]]
    assert event["fields"]["http.route"] == "/cart/{id}"


def hands_on(run, status):
    """Record an error as Express does: the router's span has it too, and has no status."""
    with run.request(status), run.span("router", kind=SpanKind.INTERNAL) as router:
        try:
            with run.span("handler", kind=SpanKind.INTERNAL):
                raise TypeError("no user")
        except TypeError as error:
            router.record_exception(error)


@in_memory
def test_an_error_that_a_router_hands_on_is_swallowed_only_if_the_request_ends_well(world, server):
    runs = {status: Traced(hands_on, status) for status in (200, 400, 500)}
    send(server, [span for run in runs.values() for span in run.spans])
    found = by_trace(world)
    for status, run in runs.items():
        (event,) = found[run.trace_id]
        assert event["swallowed"] is (status == 200), status


def records_stack(run, name, message, stack):
    attributes = {"type": name, "message": message, "stacktrace": stack}
    with run.request(200), run.span("call", kind=SpanKind.INTERNAL) as span:
        span.add_event("exception", {f"exception.{key}": attributes[key] for key in attributes})


def test_an_error_of_node_is_one_issue_with_its_log_line_and_is_named_in_full(world):
    world.announces_issues = True
    world.configure(SETTINGS + '[receivers.chat]\ntype = "slack"\nurl = "{url}/chat"\n')
    message = "ENOENT: no such file or directory, open 'rates'"
    stack = f"Error: {message}\n    at load (/srv/shop/rates/index.js:4:48)"
    with served(world) as server:
        send(server, Traced(records_stack, "ENOENT", message, stack).spans)
    world.write(f"{stack}\n")
    world.advance(minutes=2)
    events = world.events()
    assert [event["error_type"] for event in events] == ["Error", "Error"]
    assert events[0]["fields"]["otel.exception.code"] == "ENOENT"
    assert len(world.api.get("issues")["issues"]) == 1
    assert " at rates/index.js:4" in world.messages("chat")[0]["text"]


def test_a_retry_or_a_restart_adds_no_event_issue_or_message(world):
    world.announces_issues = True
    world.configure(SETTINGS)
    run = Traced(crashes, "Could not check out")
    with served(world) as server:
        send(server, run.spans[:1])
    world.step()
    world.restart()
    with served(world) as server:
        for _ in range(2):
            send(server, [*run.spans, *run.logs])
        for span in in_new_trace(run.spans):
            send(server, [span])
    world.advance(minutes=2)
    first, _ = world.events()
    assert first["message"] == "Could not check out"
    assert [issue["count"] for issue in world.api.get("issues")["issues"]] == [2]
    assert world.told() == [["new-issue first"]]


@in_memory
def test_part_of_a_known_crash_is_no_news_until_it_proves_to_be_swallowed(world):
    world.announces_issues = True
    world.configure(SETTINGS)
    with served(world) as server:
        send(server, Traced(crashes).spans)
        inner, request = Traced(catches).spans
        send(server, [inner])
        server.advance(minutes=2)
        assert len(world.messages()) == 1
        send(server, [request])
    world.advance(minutes=2)
    issues = world.api.get("issues")["issues"]
    assert sorted((each["count"], each["swallowed"]) for each in issues) == [(1, False), (1, True)]
    assert [each["alerts"][0]["swallowed"] for each in world.messages()] == [False, True]


@in_memory
@pytest.mark.parametrize("message", ["Could not check out", "ledger_open_failed"])
@pytest.mark.parametrize("is_file_first", [True, False])
def test_a_crash_that_a_log_file_has_too_counts_once(world, server, message, is_file_first):
    run = Traced(crashes, message)

    def write(times):
        with server.paused:
            world.write(run.printed * times)
            world.step()

    if is_file_first:
        write(3)
    for span in zip(in_new_trace(run.spans), in_new_trace(run.spans), strict=True):
        send(server, span)
    if not is_file_first:
        write(3)  # the third request was not sampled

    counted = [event for event in world.events() if event["weight"]]
    assert len(counted) == 3
    assert len({event["trace_id"] for event in counted} - {None}) == 2
    (issue,) = world.api.get("issues")["issues"]
    assert issue["count"] == 3
    if message == "ledger_open_failed":
        assert {event["tag"] for event in counted} == {message}
        assert sum(alert["count"] for alert in world.alerts("loud")) == 3


@in_memory
def test_a_swallow_and_its_trace_are_shown_in_the_issue_and_the_message(world):
    world.announces_issues = True
    world.configure(
        SETTINGS + '[receivers.chat]\ntype = "slack"\nurl = "{url}/chat"\n'
        '[traces]\nurl = \'https://tempo.test/explore?left={"query":"{trace_id}"}\'\n'
    )
    run = Traced(records)
    with served(world) as server:
        send(server, run.spans)
        server.send({"body": {"stringValue": "logo_fetch_failed"}, "attributes": [_HOSTILE_ID]})
    world.step()
    link = f"https://tempo.test/explore?left=%7B%22query%22:%22{run.trace_id}%22%7D"
    swallowed, hostile = world.events()
    assert swallowed["trace_url"] == link
    assert (hostile["trace_id"], hostile["trace_url"]) == ("../x?<b>", None)
    issues = {issue["id"]: issue["swallowed"] for issue in world.api.get("issues")["issues"]}
    assert issues == {"I1": True, "I2": False}
    (alert,) = world.messages()[0]["alerts"]
    assert (alert["swallowed"], alert["trace_url"]) == (True, link)
    assert alert["request"] == "POST /cart/7"
    chat = json.dumps(world.messages("chat")[0])
    assert "Swallowed: the span around it still ended well" in chat
    assert f"Its trace: <{link}>" in chat


_HOSTILE_ID = {"key": "trace_id", "value": {"stringValue": "../x?<b>"}}


def raises_by_name(run, name, message, status):
    with run.request(status), run.span("view", kind=SpanKind.INTERNAL) as span:
        span.add_event("exception", {"exception.type": name, "exception.message": message})


@in_memory
def test_control_flow_other_spans_and_metrics_are_only_counted(world, server):
    expected = [
        ("werkzeug.exceptions.NotFound", "404 Not Found: The requested URL", 404),
        ("fastapi.exceptions.HTTPException", "403: not yours", 403),
        ("django.http.response.Http404", "no such cart", 404),
        ("django.core.exceptions.PermissionDenied", "", 403),
        ("shop.errors.CartNotFound", "7", 404),
        ("StopIteration", "", 200),
    ]
    kept = [
        ("fastapi.exceptions.HTTPException", "503: the bank is away", 503),
        ("shop.errors.CartNotFound", "7", 200),
        ("FileNotFoundError", "prices.csv", 404),
        ("sqlite3.DatabaseError", "database disk image is malformed", 400),
        ("requests.exceptions.HTTPError", "404 Client Error", 200),
    ]
    runs = [Traced(raises_by_name, *each) for each in expected + kept]
    send(server, [span for run in runs for span in run.spans])
    assert [event["error_type"] for event in world.events()] == [each[0] for each in kept]

    for media_type, body in ((PROTOBUF, b"\x0a\x00"), (JSON, b'{"resourceMetrics": [{}]}')):
        headers = {"Content-Type": media_type}
        answer = ask(server.url, "/v1/metrics", body, headers)
        assert (answer.status, answer.body.strip(b"{}")) == (200, b"")
        assert ask(server.url, "/v1/metrics", b"\x0a\x05", headers).status == 400
    otlp = world.status()["collector"]["otlp"]
    assert otlp["spans"] == {"received": 22, "exceptions": 5, "expected": 6}
    assert otlp["metric_exports"] == 2
    assert b"swallowtail_otlp_spans_total 22" in ask(server.url, "/metrics").body


@in_memory
def test_exceptions_that_came_regularly_are_not_missed_when_they_stop(world, server):
    spans = Traced(records).spans
    for _ in range(3):
        send(server, in_new_trace(spans))
        server.advance(minutes=20)
    evidence = world.collector.store.state().evidence.get("otlp:web-1")
    assert evidence.pauses == []  # from which a rhythm would be learnt


@in_memory
def test_bad_spans_get_their_status_and_cost_no_other_span(world, server):
    good, broken = Traced(records).spans[0], Traced(records).spans[0] | {"spanId": "not hex"}
    answer = post_spans(server, encode([good, broken], JSON), JSON)
    assert json.loads(answer.body)["partialSuccess"]["rejectedSpans"] == "1"
    assert len(world.events()) == 1
    assert post_spans(server, encode([broken], JSON), JSON).status == 400
    assert post_spans(server, b"[]", JSON).status == 400
    assert post_spans(server, encode([good])[:-3]).status == 400
    assert post_spans(server, b"").status == 200
    too_many = b'{"resourceSpans":[{"scopeSpans":[{"spans":[%s{}]}]}]}' % (b"{}," * 250_000)
    assert post_spans(server, too_many, JSON).status == 413
    assert post_spans(server, b"\x12\x00" * 8_000_001).status == 413

    not_utf8 = encode(Traced(records).spans).replace(b"the bank", b"the b\xffnk")
    assert post_spans(server, not_utf8).status == 200
    assert world.events()[-1]["error"] == "the b\ufffdnk gave no answer"
