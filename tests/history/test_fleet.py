"""A pair, a third collector and the first release share an archive. It gives what they were fed."""

import pytest

from swallowtail.common.errors import NotFoundError, UsageError
from tests.history.support import archive_api


@pytest.fixture(scope="module")
def api(fleet):
    with archive_api(fleet) as api:
        yield api


@pytest.fixture(scope="module")
def issues(api):
    return {each["title"]: each for each in api.get("issues")["issues"]}


def test_an_issue_that_several_collectors_saw_is_one_row(issues):
    assert {title: each["count"] for title, each in issues.items()} == {
        "KeyError (in price)": 4 + 3 + 5,
        "KeyError (in checkout)": 2 + 4,
        "KeyError (in refund)": 1,
        "ValueError: no rate (in legacy)": 1,
        "Query failed: database disk image is malformed": 3,
    }
    assert {each["state"] for each in issues.values()} == {None}


def test_an_issue_is_found_by_a_fingerprint_of_either_version(api, issues):
    price = issues["KeyError (in price)"]
    assert sorted(each[:2] for each in price["fingerprints"]) == ["v1", "v2"]
    for fingerprint in price["fingerprints"]:
        assert api.get("count", issue=fingerprint) == 12
    hosts = api.get("issue", id=price["id"].lower())["splits"]["host"]
    assert [(each["value"], each["count"]) for each in hosts] == [
        ("api-1", 5),
        ("old-1", 4),
        ("web-1", 3),
    ]


def test_a_collectors_own_id_means_nothing_here(api):
    with pytest.raises(UsageError, match="one collector's id"):
        api.get("events", issue="I1")
    with pytest.raises(NotFoundError, match="has no issue"):
        api.get("issue", id="H000000000000")


def test_pages_of_events_give_each_once_though_stores_share_times_and_ids(api):
    ids = []
    after = None
    while after or not ids:
        page = api.get("events", limit=7, after=after, failure=True)
        ids += [event["id"] for event in page["events"]]
        after = page["next"]
    assert len(ids) == 23
    assert len(set(ids)) == 23


def test_pages_of_issues_give_each_once(api):
    first = api.get("issues", limit=3)
    second = api.get("issues", limit=3, after=first["next"])
    assert len({each["id"] for each in first["issues"] + second["issues"]}) == 5
    assert second["next"] is None


def test_a_corruption_family_spans_the_collectors(api):
    families = api.get("view-corruption")["families"]
    specimens = [row["specimen"] for row in families.pop("sqlite")]
    assert not families
    assert [(each["id"], each["host"], each["events"], each["repeat"]) for each in specimens] == [
        ("HS3", "api-1", 1, True),
        ("HS2", "web-1", 1, True),
        ("HS1", "old-1", 1, False),
    ]


def test_an_issue_that_another_collector_knew_is_not_new_in_a_release(api):
    issues = api.get("compare", baseline="1.9", candidate="2.0")["issues"]
    assert [(each["title"], each["news"]) for each in issues] == [("KeyError (in refund)", "new")]


def test_a_users_text_stays_text(api):
    assert api.get("count", search="'); DROP VIEW events; -- ? {relation}") == 0
    assert api.get("count", host="web-1' OR 'a' = 'a") == 0
