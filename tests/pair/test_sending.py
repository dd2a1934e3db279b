"""Who sends: once while both live, and the standby when the primary cannot."""

from datetime import timedelta

import pytest

from swallowtail.common.errors import StoreError
from swallowtail.config.rules import RuleLimits
from swallowtail.runtime import collector
from tests.alerts.support import ENTRY, HEALER
from tests.support.servers import Reply

LADDER = """
[receivers.boss]
type = "webhook"
url = "{url}/{name}/boss"

[owners.billing]
notify = "ops"
escalate = [{ after = "10m", notify = "boss" }]
"""
TALLY = '[custom_rules.many]\nmatch = { tag = "logo_*" }\nwindow = "5m"\ncount = 3\n'
TWO_RECEIVERS = LADDER.replace('notify = "ops"', 'notify = ["ops", "boss"]')


def refuse(inbox, *paths):
    inbox.answer = lambda request: Reply(503 if request.path in paths else 200)


def test_each_notice_of_an_alerts_life_goes_once(pair):
    pair.start(LADDER)
    pair.log()
    pair.log(host="web-2")
    pair.skip(minutes=11)
    pair.log()
    pair.skip(minutes=20)
    pair.skip(hours=4)
    pair.wait(12)

    assert pair.told() == ["primary first", "primary news", "primary follow-up", "primary reminder"]
    assert pair.told("boss") == ["primary escalation", "primary follow-up", "primary reminder"]
    assert "The primary has sent the first notice." in pair.standby.timeline()
    assert "The primary has escalated it." in pair.standby.timeline()


@pytest.mark.long
def test_notices_are_compared_by_what_they_cover_however_they_were_batched(pair):
    pair.start()
    lines = [pair.line(host=host) for host in ("a", "b", "c")]
    pair.standby.write("".join(lines[::-1]))
    pair.standby.step()
    for line in lines:
        pair.primary.write(line)
        pair.primary.step()
    pair.wait(12)
    assert pair.told() == ["primary first", "primary news"]  # the third host waits for its window
    assert "Held back: the primary is about to send it." in pair.standby.timeline()

    pair.skip(minutes=5)
    pair.wait(12)
    assert pair.told() == ["primary first", "primary news", "primary news"]
    assert pair.standby.alert("loud")["withheld"] is None


@pytest.mark.long
def test_bursts_and_digests_go_once(pair):
    pair.start(announces_issues=True)
    for error in ("KeyError", "OSError", "ValueError"):
        pair.log("it broke", level="error", error_type=error, error="no")
    pair.log("it was slow", level="warning", error="timed out")
    pair.wait(12)
    pair.skip(minutes=1)
    pair.skip(hours=22)
    pair.wait(12)

    announced = [each for each in pair.told() if "resolved" not in each]
    assert announced == ["primary first"] * 3 + ["primary digest"]


@pytest.mark.parametrize(
    ("fault", "why"),
    [
        ("dies", "does not answer"),
        ("freezes", "does not answer"),
        ("sticks", "has stopped making progress"),
        ("cannot store", "cannot store events"),
    ],
)
@pytest.mark.long
def test_the_standby_takes_over_and_the_primary_repeats_nothing(pair, monkeypatch, fault, why):
    pair.start()
    primary = pair.primary
    commit = collector.commit

    def full_disk(store, *arguments):
        if store is primary.collector.store:
            raise StoreError("The disk is full.")
        commit(store, *arguments)

    if fault == "dies":
        primary.stop()
    if fault == "cannot store":
        monkeypatch.setattr(collector, "commit", full_disk)
    primary.is_frozen = fault == "freezes"
    primary.is_stuck = fault == "sticks"
    pair.log()
    pair.wait(9)

    ((sender, alert),) = pair.notices()
    assert sender == "standby"
    assert alert["details"][0] == f"The standby has taken over, because the primary {why}."
    assert pair.standby.faults()[0].startswith("The standby has taken over. The primary at")

    monkeypatch.undo()
    primary.is_frozen = primary.is_stuck = False
    if fault != "sticks":
        primary.step()  # before its link has had a turn
    pair.wait(12)
    assert pair.told() == ["standby first"]
    assert pair.standby.faults() == []
    assert "The standby has sent the first notice." in primary.timeline()


@pytest.mark.long
def test_the_standby_climbs_the_ladder_from_where_the_primary_was(pair):
    pair.start(LADDER)
    pair.standby.stop()
    pair.log()
    pair.skip(minutes=8)
    pair.standby.start()
    pair.settle()
    pair.primary.stop()
    pair.wait(9)
    pair.skip(minutes=2)

    assert pair.told() == ["primary first"]
    assert pair.told("boss") == ["standby escalation"]


@pytest.mark.long
def test_the_standby_serves_only_the_receiver_that_the_primary_cannot_reach(pair):
    pair.start(TWO_RECEIVERS)
    refuse(pair.inbox, "/primary/ops")
    pair.log()
    pair.wait(9)
    assert pair.told() == ["standby first"]
    assert "cannot deliver to ops" in pair.standby.faults()[0]

    refuse(pair.inbox)
    pair.skip(minutes=5)
    assert pair.told() == ["standby first"]
    assert pair.told("boss") == ["primary first"]


@pytest.mark.long
def test_a_receiver_that_is_down_for_both_doubles_nothing_for_the_others(pair):
    pair.start(TWO_RECEIVERS)
    refuse(pair.inbox, "/primary/ops", "/standby/ops")
    pair.log()
    pair.wait(12)
    pair.log(host="web-2")
    pair.wait(12)

    assert pair.told("boss") == ["primary first", "primary news"]


@pytest.mark.long
def test_both_send_while_they_cannot_see_each_other_and_only_then(pair):
    pair.start()
    pair.is_cut = True
    pair.log()
    pair.wait(9)
    assert pair.told() == ["primary first", "standby first"]

    pair.is_cut = False
    pair.wait(3)
    pair.skip(hours=4)
    pair.wait(12)
    assert pair.told() == ["primary first", "standby first", "primary reminder"]


def test_an_event_that_reached_only_the_standby_alerts_once(pair):
    pair.start()
    pair.log(only=pair.standby)
    late = pair.line()
    pair.wait(9)
    pair.primary.write(late)
    pair.wait(12)

    ((sender, alert),) = pair.notices()
    assert sender == "standby"
    assert alert["details"][0] == "The standby sent this, because the primary did not."


@pytest.mark.long
def test_a_host_that_only_the_standby_heard_from_is_news(pair):
    pair.start()
    pair.log()
    pair.log(host="web-2", only=pair.standby)
    pair.wait(9)

    assert pair.told() == ["primary first", "standby news"]


@pytest.mark.long
def test_a_regression_is_not_covered_by_the_notice_before_it(pair):
    pair.start()
    pair.log()
    pair.is_cut = True  # so the standby goes on believing that the primary's alert is firing
    pair.standby.act("resolve", ids=[pair.standby.alert("loud")["id"]], by="ann")
    pair.log(only=pair.standby)
    pair.wait(9)

    assert pair.told() == ["primary first", "standby regression"]


@pytest.mark.long
def test_a_collector_that_returns_repeats_nothing_of_what_was_dealt_with(pair):
    pair.start(LADDER)
    pair.primary.stop()
    pair.wait(9)
    pair.log()
    pair.log(host="web-2")
    pair.standby.act("resolve", ids=[pair.standby.alert("loud")["id"]], by="ann")
    pair.standby.restart()
    pair.primary.chunk = 1
    pair.primary.start()
    pair.settle()
    pair.skip(hours=5)
    assert pair.told() == ["standby first", "standby news"]
    assert pair.primary.alert("loud")["state"] == "resolved"

    pair.log()
    assert pair.told()[2:] == ["primary regression"]


@pytest.mark.long
def test_a_backlog_that_goes_beyond_what_the_peer_saw_is_paged(pair):
    pair.start()
    pair.primary.stop()
    pair.wait(9)
    pair.log()
    pair.standby.act("resolve", ids=[pair.standby.alert("loud")["id"]], by="ann")
    pair.log(only=pair.primary)
    pair.primary.start()
    pair.settle()

    assert pair.told() == ["standby first", "primary first"]


@pytest.mark.long
def test_a_notice_that_was_owed_at_a_crash_is_not_sent_after_the_standbys(pair):
    pair.start()
    refuse(pair.inbox, "/primary/ops")
    pair.log()
    pair.primary.stop()
    refuse(pair.inbox)
    pair.wait(9)
    pair.primary.start()
    pair.wait(12)

    assert pair.told() == ["standby first"]
    assert "The standby has delivered it to ops." in pair.primary.timeline()


@pytest.mark.long
def test_a_standby_that_joins_later_announces_nothing_that_the_primary_knew(pair):
    pair.start(LADDER, announces_issues=True)
    pair.standby.stop()
    crash = {"level": "error", "error_type": "KeyError", "error": "no"}
    pair.log("it broke", only=pair.primary, **crash)
    pair.log(only=pair.primary)
    pair.primary.act("ack", ids=[pair.primary.alert("loud")["id"]], by="ann")
    for _ in range(3):
        pair.skip(hours=9)
    pair.log(only=pair.primary)
    pair.primary.act("ack", ids=[pair.primary.alert("loud")["id"]], by="ann")
    assert pair.primary.alert("new-issue")["state"] == "resolved"
    before = pair.told()

    pair.standby.start()
    pair.log("it broke", **crash)
    pair.log()
    pair.wait(12)
    pair.skip(minutes=11)
    pair.wait(12)
    assert pair.told() == before
    assert pair.told("boss") == []


@pytest.mark.parametrize("role", ["primary", "standby"])
@pytest.mark.long
def test_two_of_one_role_are_reported_and_both_page(pair, role):
    pair.primary.role = pair.standby.role = role
    pair.start()
    pair.log()

    assert pair.told() == ["primary first", "standby first"]
    for member in pair.both:
        assert f"is a {role} too, so both send every notice" in member.faults()[0]


@pytest.mark.long
def test_a_registry_that_differs_is_an_alert_of_each_but_a_comment_is_not(pair):
    pair.start()
    registry = (pair.standby.folder / "tags.toml").read_text()
    pair.standby.configure(registry="# a comment\n" + registry)
    pair.wait(36, every=6)
    assert pair.primary.faults() == []

    pair.standby.configure(registry=registry.replace("fail-loudly", "info"))
    pair.wait(42, every=6)
    for member in pair.both:
        assert "differs from this collector in its registry" in member.faults()[0]
    senders = {request.path for request in pair.inbox.accepted}
    assert senders == {"/primary/ops", "/standby/ops"}


@pytest.mark.long
def test_a_missing_standby_stays_an_alert_through_a_restart(pair):
    pair.start()
    pair.standby.stop()
    pair.wait(9)
    pair.primary.restart()
    pair.wait(12)

    (request,) = pair.inbox.accepted
    assert request.json["alerts"][0]["summary"].startswith("This primary has no standby.")
    assert pair.primary.status()["collector"]["pair"]["peer_state"] == "does not answer"


@pytest.mark.long
def test_an_end_that_only_the_standby_saw_stops_neither_the_alert_nor_its_repeats(pair):
    pair.start()
    for _ in range(5):
        pair.log(ENTRY, invoice="1", error="no")
    assert pair.told() == ["primary first"]
    pair.log(HEALER, invoice="1", only=pair.standby)
    assert pair.standby.alert("not-healing")["state"] == "resolved"
    pair.wait(12)
    pair.skip(hours=25)

    assert pair.told() == ["primary first", "primary follow-up"]


@pytest.mark.long
def test_a_limit_that_is_passed_by_another_host_on_each_is_told_once(pair):
    pair.start(TALLY)
    lines = [pair.line("logo_fetch_failed", host, error="no") for host in "abc"]
    for member, order in ((pair.primary, lines), (pair.standby, lines[::-1])):
        for line in order:
            member.write(line)
            member.step()
    pair.wait(12)

    assert pair.told() == ["primary first"]


@pytest.mark.long
def test_a_backlog_is_no_surge_to_a_collector_that_returns(pair):
    pair.start(TALLY)
    pair.primary.stop()
    for _ in range(3):
        pair.log("logo_fetch_failed", error="no")
        pair.skip(minutes=10)
    pair.primary.open()
    pair.settle()
    pair.wait(12)

    assert len(pair.primary.events()) == 3
    assert pair.told() == []


@pytest.mark.long
def test_a_flood_of_new_issues_goes_once_whichever_of_them_each_has_room_for(pair):
    for member in pair.both:
        member.rule_limits = RuleLimits(waiting_issues=4)
    pair.start(announces_issues=True)
    lines = []
    for letter in "ABCDEFGHIJKL":
        pair.now += timedelta(milliseconds=100)
        lines.append(pair.line("it broke", level="error", error_type=f"{letter}Error", error="no"))
    for member, order in ((pair.primary, lines), (pair.standby, lines[::-1])):
        for line in order:
            member.write(line)
            member.step()
    pair.wait(45)
    assert set(pair.told()) == {"primary first"}
    assert "7 more new issues" in pair.notices()[-1][1]["summary"]

    pair.primary.stop()
    pair.wait(12)
    assert set(pair.told()) == {"primary first"}


@pytest.mark.long
def test_a_notice_that_both_are_refused_goes_to_the_next_receiver_once(pair):
    pair.start(LADDER)
    pair.inbox.answer = lambda request: Reply(400 if request.path.endswith("ops") else 200)
    pair.log()
    pair.wait(15)

    assert pair.told("boss") == ["primary first"]
