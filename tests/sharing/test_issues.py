"""What people decide of an issue comes to be the same on both collectors."""

from datetime import timedelta

import pytest

from tests.sharing.acting_pair import issue_of, issues_of, lines_of

CART, MAIL, TAX = "Cart is broken", "Mail is broken", "Tax is broken"


def on_both(pair, title, key):
    return [issue_of(member, title)[key] for member in pair.both]


def test_each_action_on_an_issue_shows_once_on_both(pair):
    pair.fail(CART)
    ids = [issue_of(pair.primary, CART)["id"]]
    steps = [
        ("mark-seen", {}, "seen", True),
        ("assign-issues", {"assignee": "bo"}, "assignee", "bo"),
        ("link-issues", {"link": "https://example.com/1"}, "link", "https://example.com/1"),
        ("mute-issues", {"duration": "1h"}, "state", "muted"),
        ("unmute-issues", {}, "state", "open"),
        ("resolve-issues", {}, "state", "resolved"),
        ("reopen-issues", {"note": "not yet"}, "state", "open"),
        ("note-issues", {"note": "see the chat"}, "state", "open"),
        ("assign-issues", {"assignee": ""}, "assignee", None),
    ]
    for number, (call, params, key, value) in enumerate(steps):
        pair.act(pair.both[number % 2], call, ids=ids, **params)
        assert on_both(pair, CART, key) == [value] * 2
    on_primary, on_standby = (lines_of(member, "issue", ids[0]) for member in pair.both)
    assert len(on_primary) == len(steps) - 1
    assert on_primary == on_standby


@pytest.mark.parametrize("hours", [0, 2, -2])
@pytest.mark.long
def test_the_later_decision_stands_whatever_the_clocks_say(pair, hours):
    pair.standby_is_ahead = timedelta(hours=hours)
    pair.standby.restart()
    pair.primary.restart()
    pair.fail(CART)
    ids = [issue_of(pair.primary, CART)["id"]]
    pair.is_cut = True
    pair.act(pair.primary, "mute-issues", ids=ids)
    pair.act(pair.standby, "resolve-issues", ids=ids)
    pair.act(pair.standby, "assign-issues", ids=ids, assignee="bo")
    pair.act(pair.primary, "assign-issues", ids=ids, assignee="cy")
    pair.heal()
    assert on_both(pair, CART, "state") == ["resolved"] * 2
    assert on_both(pair, CART, "assignee") == ["cy"] * 2
    assert any(
        "a later action here stands" in each for each in lines_of(pair.standby, "issue", ids[0])
    )


@pytest.mark.parametrize("stamped_ahead", [0, 3600])
@pytest.mark.long
def test_old_failures_are_no_regression_for_a_collector_that_catches_up(pair, stamped_ahead):
    pair.standby.is_frozen = True
    for _ in range(2):
        pair.fail(CART, ts=(pair.now + timedelta(seconds=stamped_ahead)).isoformat())
    pair.act(pair.primary, "resolve-issues", ids=[issue_of(pair.primary, CART)["id"]])
    pair.heal()
    assert on_both(pair, CART, "state") == ["resolved"] * 2
    assert pair.standby.alerts("new-issue") == []
    pair.fail(CART)
    assert on_both(pair, CART, "regressed") == [True] * 2


@pytest.mark.long
def test_a_failure_that_only_the_peer_saw_after_a_resolution_is_announced(pair):
    pair.fail(CART)
    pair.is_cut = True
    pair.act(pair.primary, "resolve-issues", ids=[issue_of(pair.primary, CART)["id"]])
    pair.fail(CART, only=pair.standby)
    pair.heal()
    pair.wait(90, every=30)
    assert on_both(pair, CART, "regressed") == [False, True]
    sender, alert = pair.notices()[-1]
    assert (sender, alert["issue_change"]) == ("standby", "regressed")


@pytest.mark.long
def test_a_release_that_was_excused_on_the_peer_is_excused_here(pair):
    pair.fail(CART, version="1.0")
    pair.is_cut = True
    ids = [issue_of(pair.primary, CART)["id"]]
    pair.act(pair.primary, "resolve-issues", ids=ids, next_release=True)
    pair.fail(CART, version="1.0", only=pair.standby)
    pair.heal()
    assert on_both(pair, CART, "state") == ["resolved"] * 2
    pair.fail(CART, version="1.1")
    assert on_both(pair, CART, "regressed") == [True] * 2


@pytest.mark.long
def test_a_mute_does_not_cover_an_environment_that_only_the_peer_has_seen(pair):
    pair.fail(CART, env="staging")
    pair.is_cut = True
    pair.act(pair.primary, "mute-issues", ids=[issue_of(pair.primary, CART)["id"]])
    pair.fail(CART, env="production", only=pair.standby)
    pair.heal()
    assert on_both(pair, CART, "state") == ["muted", "open"]


@pytest.mark.long
def test_merges_that_contradict_each_other_end_in_one_issue(pair):
    for title in (CART, MAIL, TAX):
        pair.fail(title)
    cart, mail, tax = (issue_of(pair.primary, title)["id"] for title in (CART, MAIL, TAX))
    pair.is_cut = True
    pair.act(pair.primary, "merge-issues", ids=[cart, tax], into=mail)
    pair.act(pair.standby, "merge-issues", ids=[mail], into=cart)
    pair.heal()
    assert on_both(pair, CART, "count") == [3] * 2
    pair.act(pair.standby, "unmerge-issues", ids=[mail])
    for member in pair.both:
        assert {title: each["count"] for title, each in issues_of(member).items()} == {
            CART: 2,
            MAIL: 1,
        }


@pytest.mark.long
def test_a_merge_waits_for_both_of_its_issues(pair):
    pair.fail(CART)
    pair.fail(MAIL, only=pair.primary)
    cart, mail = (issue_of(pair.primary, title)["id"] for title in (CART, MAIL))
    pair.act(pair.primary, "merge-issues", ids=[cart], into=mail)
    assert list(issues_of(pair.standby)) == [CART]
    pair.fail(MAIL, only=pair.standby)
    assert list(issues_of(pair.standby)) == [MAIL]
    assert pair.standby.status()["pair_actions"]["waiting"] == 0
