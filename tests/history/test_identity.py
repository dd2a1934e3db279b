"""Which of the stores' issues are one, in the cases that a fleet's logs seldom show."""

from datetime import timedelta

from swallowtail.config.registry import Registry
from swallowtail.storage.history.issue_identity import ArchivedIssues, PartCount
from tests.support.world import START

A, B, C = (f"v2:{digit * 16}" for digit in "abc")


def count(part, fingerprint, failures=1, day=0):
    time = START + timedelta(days=day)
    return PartCount(part, fingerprint, None, "shop", None, failures, time, time)


def counts_of(*counts, regrouped=None):
    issues = ArchivedIssues(counts, regrouped or {}, Registry()).issues
    return {id: issue.count for id, issue in issues.items()}


def test_a_merge_on_one_collector_joins_the_others_issues_too():
    merged = [count("one/I1", A), count("one/I1", B, day=1)]
    apart = [count("two/I1", B, day=2), count("two/I2", A, day=2), count("two/I3", C)]
    assert counts_of(*merged, *apart) == {"HAAAAAAAAAAAA": 4, "HCCCCCCCCCCCC": 1}


def test_echoes_with_one_fingerprint_join_no_two_crashes():
    crashes = [count("one/I1", A), count("one/I2", B)]
    echoes = [count("one/I1", C, failures=0), count("one/I2", C, failures=0)]
    assert counts_of(*crashes, *echoes) == {"HAAAAAAAAAAAA": 1, "HBBBBBBBBBBBB": 1}


def test_an_old_fingerprint_joins_nothing_that_an_upgrade_told_apart():
    old = "v1:0123456789abcdef"
    regrouped = {("one/I1", old): A, ("one/I2", old): B}
    found = counts_of(count("one/I1", old), count("one/I2", old), regrouped=regrouped)
    assert found == {"HAAAAAAAAAAAA": 1, "HBBBBBBBBBBBB": 1}


def test_every_stores_overflow_is_one_issue():
    assert counts_of(count("one/I0", "overflow"), count("two/I0", "overflow")) == {"H0": 2}


def test_an_id_still_leads_to_its_issue_when_older_failures_turn_up():
    issues = ArchivedIssues([count("one/I1", B), count("one/I1", A, day=-1)], {}, Registry())
    assert issues.id_of("hbbbbbbbbbbbb") == "HAAAAAAAAAAAA"
    assert issues.present_ids(["HBBBBBBBBBBBB", "H0"]) == {"HBBBBBBBBBBBB": "HAAAAAAAAAAAA"}
