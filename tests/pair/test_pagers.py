"""An alert has one identity at PagerDuty and at Alertmanager, whichever collector sends it."""

import pytest

from tests.support.servers import Reply
from tests.support.services import PagerDuty

ALERTMANAGER = """
[receivers.am]
type = "alertmanager"
url = "{url}/{name}"

[owners.billing]
notify = "am"
"""


@pytest.fixture
def pager(pair):
    with PagerDuty(lambda: pair.now) as service:
        service.settings = f"""
[receivers.pager]
type = "pagerduty"
routing_key = "{"k" * 32}"
url = "{service.url}"

[owners.billing]
notify = "pager"

[owners.default]
notify = "ops"
"""
        yield service


def posts(pair):
    """Return the sender and each alert that Alertmanager was given, but the collectors' own."""
    return [
        (request.path.split("/")[1], alert)
        for request in pair.inbox.accepted
        if request.path.endswith("/api/v2/alerts")
        for alert in request.json
        if alert["labels"]["alertname"] != "pipeline"
    ]


def resolve(member):
    member.act("resolve", ids=[member.alert("loud")["id"]], by="ann")


@pytest.mark.long
def test_two_that_are_cut_apart_wake_someone_once_for_each_turn(pair, pager):
    pair.start(pager.settings)
    pair.log("unknown_thing_failed", only=pair.standby, error="no")  # their counters now differ
    pair.is_cut = True
    pair.wait(9)
    pair.log()
    pair.wait(3)
    assert len(pager.requests) == 2
    assert len(pager.woken) == 1

    pager.pages[pager.woken[0]] = "acknowledged"
    pair.log(host="web-2")
    pair.wait(3)
    for member in pair.both:
        resolve(member)
    pair.wait(3)
    pair.log()
    pair.wait(3)
    assert len(set(pager.woken)) == len(pager.woken) == 3
    assert list(pager.pages.values()) == ["resolved", "resolved", "triggered"]


def test_the_standby_closes_the_page_that_the_primary_opened(pair, pager):
    pair.start(pager.settings)
    pair.log(only=pair.primary)  # so that the standby would name the page otherwise
    pair.log()
    pair.primary.stop()
    resolve(pair.standby)
    pair.wait(9)

    assert list(pager.pages.values()) == ["resolved"]


@pytest.mark.long
def test_a_resolve_on_both_reaches_the_pager_once(pair, pager):
    pair.start(pager.settings)
    pair.log()
    pair.wait(3)
    for member in pair.both[::-1]:
        resolve(member)
    pair.wait(12)

    assert [each.json["event_action"] for each in pager.requests] == ["trigger", "resolve"]


@pytest.mark.long
def test_pages_that_were_opened_apart_are_all_closed(pair, pager):
    pair.start(pager.settings)
    pair.is_cut = True
    pair.log(only=pair.primary)
    pair.log()
    pair.wait(9)
    pair.is_cut = False
    pair.wait(3)
    for member in pair.both:
        resolve(member)
    pair.wait(12)

    assert list(pager.pages.values()) == ["resolved", "resolved"]


@pytest.mark.long
def test_a_failure_that_the_resolving_collector_never_saw_pages_again(pair, pager):
    pair.start(pager.settings)
    pair.log()
    pair.log(only=pair.standby)
    resolve(pair.primary)
    pair.wait(15)

    assert list(pager.pages.values()) == ["resolved", "triggered"]


def test_both_give_alertmanager_equal_labels_under_the_usual_names(pair):
    pair.start(ALERTMANAGER)
    pair.log("unknown_thing_failed", only=pair.standby, error="no")
    pair.is_cut = True
    pair.wait(9)
    pair.log()

    (_, first), (_, second) = [
        each for each in posts(pair) if each[1]["labels"]["owner"] != "default"
    ]
    assert first["labels"] == second["labels"]
    assert first["labels"].keys() == {
        *("alertname", "alert_id", "installation", "incident"),
        *("severity", "owner", "tag", "ref"),
    }


@pytest.mark.long
def test_the_standby_renews_only_once_it_has_taken_over(pair):
    pair.start(ALERTMANAGER)
    pair.log(only=pair.primary)
    pair.log()
    pair.skip(minutes=2)
    assert [sender for sender, _ in posts(pair)] == ["primary", "primary"]

    pair.primary.stop()
    pair.wait(9)
    pair.skip(minutes=1)
    first, *_, last = posts(pair)
    assert last[0] == "standby"
    assert last[1]["labels"] == first[1]["labels"]


@pytest.mark.long
def test_the_standby_renews_while_the_primary_cannot(pair):
    pair.start(ALERTMANAGER)
    pair.log()
    pair.inbox.answer = lambda request: Reply(503 if "primary" in request.path else 200)
    pair.skip(minutes=1)
    pair.skip(minutes=1)

    assert posts(pair)[-1][0] == "standby"


@pytest.mark.long
def test_a_collector_that_returns_does_not_renew_labels_that_have_ended(pair):
    pair.start(ALERTMANAGER)
    pair.log()
    pair.primary.stop()
    pair.wait(9)
    pair.log(host="web-2")
    (_, old), (_, new), (_, ended) = posts(pair)[0], *posts(pair)[-2:]
    assert ended["labels"] == old["labels"]
    assert new["labels"]["incident"] == old["labels"]["incident"]

    before = len(posts(pair))
    pair.primary.start()
    pair.settle()
    pair.skip(minutes=1)
    assert posts(pair)[before:]
    assert all(alert["labels"] == new["labels"] for _, alert in posts(pair)[before:])
