"""The log of actions: durable, applied once, bounded, and made good after a loss."""

import os
import random
from datetime import timedelta

import pytest

from swallowtail.model.peer_actions import Action
from swallowtail.sharing import log, standing
from swallowtail.store import tables
from tests.pair.two_worlds import LOUD
from tests.sharing.acting_pair import issue_of, issues_of, lines_of

TITLES = [f"{part} is broken" for part in ("Cart", "Mail", "Tax", "Search")]
CART, MAIL, TAX, _ = TITLES


@pytest.mark.long
def test_an_action_that_cannot_be_passed_on_shows_in_status_and_outlives_a_restart(pair):
    pair.is_cut = True
    pair.act(pair.primary, "silence", matchers={"tag": LOUD}, reason="deploy")
    pair.primary.restart()
    pair.skip(seconds=30)
    status = pair.primary.status()
    assert status["pair_actions"]["owed"] == 1
    assert any("has not received 1 action" in each for each in status["problems"])
    pair.heal()
    assert pair.primary.status()["pair_actions"]["owed"] == 0
    assert len(pair.standby.api.get("silences")) == 1


@pytest.mark.long
def test_an_action_whose_receipt_was_lost_is_applied_once_and_then_never_sent(pair):
    pair.fail(CART)
    id = issue_of(pair.primary, CART)["id"]
    pair.primary.api.post("note-issues", ids=[id], by="ada", note="once")
    pair.exchange_of(pair.standby).answer(pair.carry(pair.exchange_of(pair.primary).say([])))
    pair.standby.restart()
    pair.settle()
    assert lines_of(pair.standby, "issue", id) == ["once"]
    pair.carried.clear()
    for member in pair.both:
        member.restart()
    pair.settle()
    assert pair.carried == []


@pytest.mark.long
def test_an_action_of_a_later_release_stays_owed_and_holds_up_no_other(pair):
    with pair.primary.collector.store.transaction() as tx:
        log.owe(tx.state, Action(id="1", kind="snooze", at=pair.now), pair.now)
    pair.act(pair.primary, "silence", matchers={"tag": LOUD}, reason="deploy")
    assert len(pair.standby.api.get("silences")) == 1
    assert pair.primary.status()["pair_actions"]["owed"] == 1


@pytest.mark.long
def test_past_its_limit_the_log_gives_way_to_how_things_stand(pair, monkeypatch):
    for title in TITLES:
        pair.fail(title)
    pair.is_cut = True
    with monkeypatch.context() as patch:
        patch.setattr(log.LIMITS, "owed", 2)
        pair.act(
            pair.primary,
            "mute-issues",
            ids=[each["id"] for each in issues_of(pair.primary).values()],
        )
    actions = pair.primary.status()["pair_actions"]
    assert (actions["owed"], actions["dropped"]) == (2, 2)
    pair.heal()
    assert {each["state"] for each in issues_of(pair.standby).values()} == {"muted"}
    assert pair.primary.status()["pair_actions"]["dropped"] == 0


@pytest.mark.parametrize("loss", ["wiped", "rolled back"])
@pytest.mark.long
def test_a_store_that_has_lost_its_past_is_told_how_things_stand(pair, loss, monkeypatch):
    monkeypatch.setattr(standing, "_PAGE", 2)
    over = pair.act(pair.standby, "silence", matchers={"host": "db-1"}, reason="over")
    backup = pair.back_up(pair.standby) if loss == "rolled back" else {}
    for title in (CART, MAIL, TAX):
        pair.fail(title)
    pair.log()
    pair.act(pair.standby, "end-silence", id=over["id"])
    pair.act(pair.standby, "silence", matchers={"host": "db-2"}, reason="in force")
    pair.act(pair.standby, "mute-issues", ids=[issue_of(pair.primary, CART)["id"]])
    pair.act(pair.standby, "resolve-issues", ids=[issue_of(pair.primary, MAIL)["id"]])
    pair.act(pair.standby, "ack", id=pair.primary.alert("loud")["id"])
    pair.put_back(pair.standby, backup)
    pair.settle()
    states = {title: issue_of(pair.standby, title)["state"] for title in (CART, MAIL, TAX)}
    assert states == {CART: "muted", MAIL: "resolved", TAX: "open"}
    assert pair.standby.alert("loud")["state"] == "acknowledged"
    for member in pair.both:
        assert [each["reason"] for each in member.api.get("silences")] == ["in force"]


@pytest.mark.long
def test_a_new_standby_takes_over_without_announcing_what_is_old(unstarted):
    pair = unstarted
    primary, standby = pair.both
    pair.run_alone(primary)
    for title in (CART, MAIL, TAX):
        primary.log(title, level="error")
    primary.api.post("mute-issues", ids=["I1"], by="ada")
    primary.api.post("resolve-issues", ids=["I2"], by="ada")
    primary.advance(minutes=5)
    pair.pass_time(days=2)
    primary.write(pair.line())
    primary.step()
    primary.api.post("ack", id=primary.alert("loud")["id"], by="ada")
    for member in pair.both:
        pair.join(member)
    pair.settle()
    primary.stop()
    before = len(pair.notices())
    for title in (CART, TAX, MAIL):
        pair.fail(title)
    pair.log()
    pair.wait(90, every=30)
    assert [alert["summary"] for _, alert in pair.notices()[before:]] == [
        f"Regressed issue: {MAIL}"
    ]
    assert issue_of(standby, CART)["state"] == "muted"
    assert standby.alert("loud")["state"] == "acknowledged"


@pytest.mark.long
def test_a_copy_of_the_primarys_folder_can_be_its_standby(pair):
    pair.log()
    pair.put_back(pair.standby, pair.back_up(pair.primary))
    pair.settle()
    pair.log(host="web-2", only=pair.standby)
    pair.log(host="web-3", only=pair.primary)
    (left,) = pair.act(pair.standby, "ack", id=pair.primary.alert("loud")["ref"])
    assert left["state"] == "firing"


def _act_at_random(pair, member, chance):
    known = sorted(each["id"] for each in issues_of(member).values())
    every = [issue.id for issue in member.collector.store.state().issues] or known
    silences = sorted(member.api.get("silences"), key=lambda each: each["reason"])
    alerts = member.alerts("loud")
    choices = [("silence", {"matchers": {"tag": "other"}, "reason": str(pair.now)})]
    if silences:
        choices.append(("end-silence", {"id": chance.choice(silences)["id"]}))
    if alerts:
        choices += [(call, {"id": alerts[0]["ref"]}) for call in ("ack", "resolve")]
    if known:
        ids = [chance.choice(known)]
        choices += [
            *[(f"{verb}-issues", {"ids": ids}) for verb in ("resolve", "reopen", "mute")],
            ("assign-issues", {"ids": ids, "assignee": chance.choice(["bo", "cy", ""])}),
            ("note-issues", {"ids": ids, "note": f"note at {pair.now}"}),
            ("unmerge-issues", {"ids": [chance.choice(sorted(every))]}),
        ]
    if len(known) > 1:
        into, other = chance.sample(known, 2)
        choices.append(("merge-issues", {"ids": [other], "into": into}))
    call, params = chance.choice(choices)
    pair.act(member, call, **params)


def _outcome(member):
    issues = {}
    for title, issue in issues_of(member).items():
        notes = [each for each in lines_of(member, "issue", issue["id"]) if "note at" in each]
        issues[title] = (
            issue["id"],
            issue["state"],
            issue["assignee"],
            issue["count"],
            sorted(notes),
        )
    with member.collector.store.reader() as rows:
        assert tables.inconsistencies(rows) == []
    return (
        issues,
        sorted(each["id"] for each in member.api.get("silences")),
        [each["state"] for each in member.alerts("loud")],
        member.status()["pair_actions"],
    )


@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_CASES", "1"))))
def test_both_come_to_the_same_state_whatever_is_done_to_either(pair, seed):
    chance = random.Random(seed)
    pair.standby_is_ahead = timedelta(seconds=chance.choice([0, -40, -3000]))
    for _ in range(30):
        member = chance.choice(pair.both)
        draw = chance.random()
        if draw < 0.12:
            pair.is_cut = not pair.is_cut
        elif draw < 0.2:
            member.is_frozen = not member.is_frozen
        elif draw < 0.23 and member.is_up:
            member.restart()
        elif draw < 0.38:
            pair.fail(chance.choice(TITLES))
        elif draw < 0.48:
            pair.log(host=chance.choice(["web-1", "web-2"]))
        elif member.is_up:
            _act_at_random(pair, member, chance)
    pair.heal()
    pair.settle()
    assert _outcome(pair.primary) == _outcome(pair.standby)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_CASES", "3"))))
def test_an_alert_fires_on_both_exactly_if_nobody_has_dealt_with_all_of_it(pair, seed):
    chance = random.Random(seed)
    pair.log()
    is_dealt_with = False  # by someone who had been shown every failure so far
    for number in range(14):
        member = chance.choice(pair.both)
        draw = chance.random()
        if draw < 0.2:
            pair.is_cut = not pair.is_cut
        elif draw < 0.35:
            member.is_frozen = not member.is_frozen
            pair.settle()
        elif draw < 0.65:
            pair.log(host=f"host-{number}")
            is_dealt_with = False
        elif member.is_up:
            pair.act(member, chance.choice(["ack", "resolve"]), id=member.alert("loud")["ref"])
            is_dealt_with = True
    pair.heal()
    pair.settle()
    on_primary, on_standby = (member.alert("loud")["state"] for member in pair.both)
    assert on_primary == on_standby
    assert (on_primary == "firing") == (not is_dealt_with)
