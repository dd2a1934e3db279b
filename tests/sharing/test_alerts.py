"""Acknowledgements, resolutions, notes and silences reach both collectors, and hide no news."""

from datetime import timedelta

import pytest

from tests.alerts.support import HEALER
from tests.pair.two_worlds import LOUD
from tests.sharing.acting_pair import lines_of


def states(pair, rule="loud"):
    return [member.alert(rule)["state"] for member in pair.both]


def test_each_action_on_an_alert_shows_once_on_both(pair):
    pair.log()
    id = pair.primary.alert("loud")["id"]
    pair.act(pair.standby, "ack", id=id, note="looking")
    assert states(pair) == ["acknowledged"] * 2
    assert pair.primary.alert("loud")["changed_by"] == "ada"

    pair.act(pair.primary, "note", id=id, note="the disk was full")
    pair.act(pair.primary, "resolve", id=id)
    assert states(pair) == ["resolved"] * 2
    for member in pair.both:
        assert lines_of(member, "alert", id) == ["looking", "the disk was full", "Resolved."]
    assert pair.told() == ["primary first"]


def test_an_acknowledgement_leaves_a_host_that_only_the_peer_has_seen(pair):
    pair.log()
    pair.log(host="web-2", only=pair.standby)
    pair.act(pair.primary, "ack", id=pair.primary.alert("loud")["ref"])
    assert states(pair) == ["acknowledged", "firing"]


@pytest.mark.long
def test_an_acknowledgement_leaves_an_entity_that_only_the_peer_has_seen(pair):
    for member, invoices in zip(pair.both, ([1], [1, 2]), strict=True):
        for invoice in invoices:
            member.write(pair.line("invoice_entry_failed", invoice=invoice) * 5)
    pair.settle()
    pair.act(pair.primary, "ack", id=pair.primary.alert("not-healing")["ref"])
    assert states(pair, "not-healing") == ["acknowledged", "firing"]
    pair.log(HEALER, invoice=2)
    assert states(pair, "not-healing") == ["acknowledged"] * 2


@pytest.mark.parametrize(("pause", "state"), [(1, "acknowledged"), (25 * 60, "firing")])
@pytest.mark.long
def test_a_late_acknowledgement_leaves_a_failure_after_a_quiet_spell(pair, pause, state):
    pair.log()
    pair.is_cut = True
    pair.act(pair.primary, "ack", id=pair.primary.alert("loud")["ref"])
    pair.pass_time(minutes=pause)
    pair.log(only=pair.standby)
    pair.heal()
    assert pair.standby.alert("loud")["state"] == state


@pytest.mark.long
def test_a_late_resolution_makes_a_regression_of_a_later_failure(pair):
    pair.log()
    id = pair.primary.alert("loud")["id"]
    pair.act(pair.primary, "ack", id=id)
    pair.is_cut = True
    pair.act(pair.primary, "resolve", id=id)
    pair.log(only=pair.standby)
    pair.heal()
    pair.wait(9)
    assert states(pair) == ["resolved", "firing"]
    assert pair.told()[-1] == "standby regression"


@pytest.mark.parametrize("is_told_first", [True, False])
@pytest.mark.parametrize("ends_with", ["ack", "resolve", None])
@pytest.mark.long
def test_a_collector_that_was_away_comes_to_the_same_state(pair, is_told_first, ends_with):
    pair.standby.is_frozen = True
    pair.log()
    id = pair.primary.alert("loud")["id"]
    pair.act(pair.primary, "ack", id=id)
    pair.act(pair.primary, "resolve", id=id)
    pair.log(host="web-2")
    if ends_with:
        pair.act(pair.primary, ends_with, id=id)
    if not is_told_first:
        pair.standby.collector.pair.exchange(lambda question: pair._ask(pair.primary, question))
        pair.standby.step()
    pair.heal()
    pair.wait(12)
    expected = {"ack": "acknowledged", "resolve": "resolved", None: "firing"}[ends_with]
    assert states(pair) == [expected] * 2
    assert pair.standby.alert("loud")["hosts"] == ["web-2"]
    assert [each for each in pair.told() if each.startswith("standby")] == []


@pytest.mark.parametrize(("call", "state"), [("ack", "acknowledged"), ("resolve", "resolved")])
@pytest.mark.long
def test_an_action_holds_while_the_peer_reads_what_the_person_saw(pair, call, state):
    lines = []
    for host in ("web-1", "web-2", "web-3"):
        pair.log(host=host, only=pair.primary)
        lines.append(pair.line(host=host))
    pair.act(pair.primary, call, id=pair.primary.alert("loud")["ref"])
    assert pair.standby.status()["pair_actions"]["waiting"] == 1
    pair.standby.restart()
    for line in lines:
        pair.standby.write(line)
        pair.settle()
        assert pair.standby.alert("loud")["state"] == state
    assert pair.standby.status()["pair_actions"]["waiting"] == 0
    pair.log(host="web-4", only=pair.standby)
    assert pair.standby.alert("loud")["state"] == "firing"


@pytest.mark.long
def test_a_long_backlog_is_no_quiet_spell(unstarted):
    pair = unstarted
    pair.start('[rules.loud]\nrefire_after_quiet = "1h"\n')
    pair.log()
    pair.act(pair.primary, "ack", id=pair.primary.alert("loud")["ref"])
    pair.standby.is_frozen = True
    for _ in range(4):
        pair.pass_time(minutes=20)
        pair.log()
    pair.heal()
    pair.wait(12)
    assert states(pair) == ["acknowledged"] * 2
    assert pair.told() == ["primary first"]


@pytest.mark.parametrize("hours", [3, -3])
@pytest.mark.long
def test_a_silence_lasts_as_long_on_a_clock_that_differs(pair, hours):
    pair.standby_is_ahead = timedelta(hours=hours)
    pair.standby.restart()
    pair.settle()
    made = pair.act(pair.primary, "silence", matchers={"tag": LOUD}, reason="deploy", duration="1h")
    pair.skip(minutes=59)
    assert [each["id"] for each in pair.standby.api.get("silences")] == [made["id"]]
    pair.skip(minutes=2)
    assert pair.standby.api.get("silences") == []


@pytest.mark.long
def test_a_silence_holds_on_both_and_can_be_ended_on_either(pair):
    made = pair.act(pair.standby, "silence", matchers={"tag": LOUD}, reason="deploy")
    pair.log()
    pair.wait(12)
    assert pair.told() == []
    pair.act(pair.primary, "end-silence", id=made["id"])
    assert pair.standby.api.get("silences") == []
    assert pair.told() == ["primary first"]


@pytest.mark.long
def test_a_silence_for_one_alert_waits_for_it_and_lets_its_news_through(pair):
    pair.log(only=pair.primary)
    line = pair.line()
    ref = pair.primary.alert("loud")["ref"]
    pair.act(pair.primary, "silence", matchers={"id": ref}, reason="known")
    pair.primary.stop()
    pair.standby.write(line)
    pair.wait(12)
    assert pair.told() == ["primary first"]
    pair.log(host="web-2")
    assert pair.told() == ["primary first", "standby news"]
