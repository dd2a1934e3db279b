"""An id, a ref or a link means the same on both collectors, or is clearly unknown."""

import re

import msgspec
import pytest

from swallowtail.common.errors import NotFoundError, UsageError
from swallowtail.model.notices import Notice
from swallowtail.notify.message import compose
from tests.sharing.acting_pair import issue_of, issues_of
from tests.support.issues import trace

CART, MAIL = "Cart is broken", "Mail is broken"
MALFORMED = "database disk image is malformed"


def last_message(pair):
    return compose(msgspec.convert(pair.inbox.accepted[-1].json, Notice)).text


def ref_to_acknowledge(pair):
    return re.search(r"swallowtail ack (\S+)", last_message(pair))[1]


@pytest.mark.long
def test_two_that_have_never_met_give_the_same_ids(unstarted):
    pair = unstarted
    pair.is_cut = True
    pair.start(announces_issues=True)
    for member, titles in zip(pair.both, ([CART, MAIL], [MAIL, CART]), strict=True):
        for title in titles:
            pair.fail(title, only=member)
    pair.log(error=MALFORMED, db="ledger.db")

    def names(member):
        alerts = [each for each in member.alerts() if each["rule"] != "pipeline"]
        specimens = member.api.get("specimens")
        return (
            {title: each["id"] for title, each in issues_of(member).items()},
            {each["summary"]: each["id"] for each in alerts},
            [each["id"] for each in specimens],
        )

    assert [len(each) for each in names(pair.primary)] == [3, 4, 1]
    assert names(pair.primary) == names(pair.standby)
    on_primary, on_standby = ({each["id"] for each in member.events()} for member in pair.both)
    assert on_primary.isdisjoint(on_standby)
    assert max(on_primary | on_standby) < 2**53


@pytest.mark.long
def test_a_trace_that_comes_late_on_one_side_gives_the_same_id(pair):
    head = f"{pair.now:%Y-%m-%d %H:%M:%S},000 ERROR shop: Checkout failed\n"
    pair.primary.write(head)
    pair.settle()
    pair.primary.write(trace("total"))
    pair.standby.write(head + trace("total"))
    pair.wait(6)
    on_primary, on_standby = ([each["id"] for each in issues_of(one).values()] for one in pair.both)
    assert len(on_primary) == 1
    assert on_primary == on_standby
    assert pair.told() == ["primary first"]


@pytest.mark.long
@pytest.mark.parametrize("standby_has_heard", [True, False])
def test_a_trace_that_follows_the_notice_of_its_head_gives_no_second(pair, standby_has_heard):
    for member in pair.both:
        member.write(f"{pair.now:%Y-%m-%d %H:%M:%S},000 ERROR shop: Checkout failed\n")
    pair.settle()
    pair.is_cut = not standby_has_heard
    pair.wait(1, every=1)
    ((_, announced),) = pair.notices()
    for member in pair.both:
        member.write(trace("total"))
    pair.settle()
    pair.is_cut = False
    pair.wait(45)
    assert pair.told() == ["primary first"]
    pair.act(pair.standby, "resolve-issues", ids=[announced["issue"]])
    for member in pair.both:
        issue = member.api.get("issue", id=announced["issue"])["issue"]
        assert (issue["state"], issue["origin"]["function"]) == ("resolved", "total")


@pytest.mark.long
def test_the_command_of_a_primary_that_died_at_once_works_on_the_standby(pair):
    pair.is_cut = True
    pair.standby.is_frozen = True
    pair.log(error=MALFORMED, db="ledger.db")
    ref = ref_to_acknowledge(pair)
    pair.primary.stop()
    pair.standby.is_frozen = False
    pair.settle()
    answer = pair.act(pair.standby, "ack", id=ref)
    states = {each["rule"]: each["state"] for each in answer}
    assert states == {"corruption": "acknowledged", "loud": "acknowledged"}


@pytest.mark.parametrize("news", ["host", "regression"])
@pytest.mark.long
def test_the_peers_ref_does_not_reach_later_news(pair, news):
    pair.log()
    ref = ref_to_acknowledge(pair)
    pair.primary.stop()
    if news == "regression":
        pair.standby.api.post("resolve", id=ref, by="ada")
        pair.standby.write(pair.line())  # even within the same second
        pair.settle()
    else:
        pair.log(host="web-2")
    (left,) = pair.act(pair.standby, "ack", id=ref)
    assert left["state"] == "firing"
    assert left["news"]


@pytest.mark.long
def test_the_peers_ref_of_an_issue_does_not_reach_its_regression(pair):
    pair.fail(CART, only=pair.primary)
    pair.fail(CART)
    before = issue_of(pair.primary, CART)["ref"]
    assert pair.act(pair.standby, "resolve-issues", ids=[before])["changed"]
    pair.fail(CART)
    assert pair.act(pair.standby, "resolve-issues", ids=[before])["outdated"]
    after = issue_of(pair.primary, CART)["ref"]
    assert pair.act(pair.standby, "resolve-issues", ids=[after])["changed"]


@pytest.mark.long
def test_what_only_the_peer_has_is_unknown(pair):
    pair.fail(CART, only=pair.primary)
    pair.fail(MAIL, only=pair.standby)
    with pytest.raises(NotFoundError, match="on this collector"):
        pair.act(pair.standby, "resolve-issues", ids=[issue_of(pair.primary, CART)["id"]])
    with pytest.raises(NotFoundError, match="on this collector"):
        pair.act(pair.standby, "ack", id=pair.primary.alert("new-issue")["ref"])


@pytest.mark.long
def test_a_specimen_whose_start_one_has_missed_is_known_by_both_names(pair):
    pair.log("sync_failed", error=MALFORMED, db="ledger.db", only=pair.primary)
    pair.pass_time(minutes=5)
    pair.log("sync_failed", error=MALFORMED, db="ledger.db")
    pair.settle()
    theirs = pair.primary.alert("corruption")
    assert theirs["id"] != pair.standby.alert("corruption")["id"]
    assert len(pair.standby.events(specimen=theirs["specimen"])) == 1
    pair.act(pair.standby, "ack", id=theirs["id"])
    assert pair.primary.alert("corruption")["state"] == "acknowledged"


@pytest.mark.long
def test_the_numbers_of_an_older_collector_go_on_in_the_pair(unstarted):
    pair = unstarted
    pair.run_alone(pair.primary)
    pair.primary.log(CART, level="error")
    pair.primary.write(pair.line())
    pair.primary.step()
    old_ref = pair.primary.alert("loud")["ref"]
    for member in pair.both:
        pair.join(member)
    pair.settle()
    pair.fail(CART)
    pair.log()
    assert issue_of(pair.standby, CART)["id"] == "I1"
    assert pair.standby.alert("loud")["id"] == "A2"
    pair.act(pair.primary, "ack", id=old_ref)
    assert pair.standby.alert("loud")["state"] == "acknowledged"


@pytest.mark.long
def test_a_number_that_each_gave_to_something_else_acts_on_neither(unstarted):
    pair = unstarted
    for member, titles in zip(pair.both, ([CART, MAIL], [MAIL, CART]), strict=True):
        pair.run_alone(member)
        for title in titles:
            member.log(title, level="error")
        member.api.post("silence", matchers={"tag": member.name}, reason=member.name, by="ada")
        pair.join(member)
    pair.settle()
    with pytest.raises(UsageError, match="each collector gave the id I1"):
        pair.act(pair.standby, "resolve-issues", ids=["I1"])
    with pytest.raises(UsageError, match="each collector gave the id A1"):
        pair.act(pair.standby, "ack", id="A1")
    with pytest.raises(NotFoundError):
        pair.act(pair.standby, "end-silence", id="M1")
    on_primary, on_standby = (one.api.get("silences") for one in pair.both)
    assert len(on_primary) == 2
    assert sorted(each["id"] for each in on_primary) == sorted(each["id"] for each in on_standby)

    answer = pair.act(pair.standby, "resolve-issues", ids=[issue_of(pair.primary, CART)["ref"]])
    assert [each["title"] for each in answer["changed"]] == [CART]
    assert issue_of(pair.primary, CART)["state"] == "resolved"
    assert issue_of(pair.primary, MAIL)["state"] == "open"


@pytest.mark.long
def test_a_message_links_to_both_dashboards(unstarted):
    pair = unstarted
    pair.start('[dashboard]\npublic_url = "https://{name}.example.com"\n')
    pair.log()
    id = pair.standby.alert("loud")["id"]
    assert f"Alert: https://primary.example.com/alerts?id={id}" in last_message(pair)
    assert f"If that is down: https://standby.example.com/alerts?id={id}" in last_message(pair)


@pytest.mark.long
def test_the_pages_of_a_list_give_each_issue_once(pair):
    for title in (CART, MAIL, "Tax is broken"):
        pair.fail(title)
    first = pair.primary.api.get("issues", limit=2)
    second = pair.primary.api.get("issues", limit=2, after=first["next"])
    assert len({each["id"] for each in first["issues"] + second["issues"]}) == 3
    assert second["next"] is None
