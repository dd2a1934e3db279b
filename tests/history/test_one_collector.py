"""The archive of one collector must answer as that collector's store does."""

import json
import re
from functools import partial
from types import SimpleNamespace

import pytest

from swallowtail.model.answers.history import HISTORY_CALLS
from swallowtail.storage.history import questions
from tests.history.sample_calls import sample_calls
from tests.history.support import (
    ARCHIVED_AT,
    archive_api,
    collector,
    feed,
    month_of_logs,
    write_archive,
)
from tests.support.servers import Inbox

pytestmark = pytest.mark.long

# What people, the rules or the reading of logs have made, and the archive does not hold.
NOT_ARCHIVED = {
    *("state", "ref", "seen", "seen_at", "opened_at", "last_arrival", "slots", "heads"),
    *("provisional", "timeline", "tabs", "alerts", "announcements", "reached", "routes"),
    *("retries", "unhealed", "ledgers", "archive", "stopgaps", "worsening", "change"),
}
IN_NO_ORDER = {"services", "environments", "feeds", "hosts", "issues", "examples", "failures"}


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one")
    with Inbox() as inbox:
        world = collector(folder / "a", inbox, folder / "archive")
        feed(world, month_of_logs())
        write_archive(world)
        with archive_api(world.folder) as archive:
            own = {tuple(each["fingerprints"]): each["id"] for each in _issues(world.api)}
            ids = {each["id"]: own[tuple(each["fingerprints"])] for each in _issues(archive)}
            yield SimpleNamespace(store=world.api, archive=archive, ids=ids, folder=world.folder)
        world.stop()


def _issues(api):
    return api.get("issues")["issues"]


def comparable(value, key=None):
    """Return an answer without what the archive lacks, and with lists in one order."""
    if isinstance(value, dict):
        return {
            key: comparable(each, key) for key, each in value.items() if key not in NOT_ARCHIVED
        }
    if not isinstance(value, list):
        return value
    items = [comparable(each) for each in value]
    if key in IN_NO_ORDER and not any(isinstance(each, int) for each in items):
        return sorted(items, key=lambda each: json.dumps(each, sort_keys=True))
    return items


def leaves(value, path=""):
    """Yield each value that holds no other, with its path."""
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(each, f"{path}/{key}")
    else:
        yield path, value


def with_own_ids(answer, ids):
    text = re.sub(r"H[0-9A-F]{12}", lambda id: ids[id[0]], json.dumps(answer))
    text = re.sub(r'("id": |Z_)\d+?(\d{11})\b', lambda id: f"{id[1]}{int(id[2])}", text)
    return json.loads(text.replace('"HS', '"S'))


def assert_same(both, call, **params):
    from_archive = both.archive.get(call, **params)
    for name in {"id", "issue"} & params.keys():
        params[name] = both.ids[params[name]]
    from_store = both.store.get(call, **params)
    ours = dict(leaves(comparable(with_own_ids(from_archive, both.ids))))
    theirs = dict(leaves(comparable(from_store)))
    differences = {
        path: (ours.get(path), theirs.get(path))
        for path in ours | theirs
        if ours.get(path) != theirs.get(path)
    }
    assert not differences, list(differences.items())[:12]
    return from_store


def id_of(both, function):
    return next(each["id"] for each in _issues(both.archive) if function in each["title"])


@pytest.mark.parametrize(
    "filters",
    [
        {"since": "7d"},
        {"since": "100m"},
        {"since": "365d", "zone": "Asia/Kolkata", "domain": "degrade-silently"},
        {"since": "2026-04-27T03:20Z", "until": "2026-05-02T00:00Z", "environment": "staging"},
        {"since": "30d", "search": "no église ledger, IT'S gone", "failure": True},
        {"since": "30d", "domain": "unregistered", "host": "web-2", "version": "1.9"},
    ],
)
def test_the_events_page(both, filters):
    page = assert_same(both, "view-events", **filters)
    assert page["events"]


def test_lists_of_events_go_on_from_page_to_page(both):
    listed = []
    after = None
    while after or not listed:
        page = both.archive.get("events", limit=300, after=after)
        listed += page["events"]
        after = page["next"]
    assert with_own_ids(listed, both.ids) == both.store.get("events", limit=1000)["events"]


def test_counts(both):
    assert assert_same(both, "count") == 710
    assert assert_same(both, "count", corruption=True) == 6
    assert assert_same(both, "tags", since="5d")


def test_trends(both):
    assert assert_same(both, "view-heat", since="7d", zone="America/New_York")["subjects"]
    assert assert_same(both, "view-subject", since="7d", tag="logo_fetch_failed")["releases"]
    price = id_of(both, "price")
    assert any(assert_same(both, "view-subject", since="7d", issue=price, host="web-1")["band"])


def test_issues(both):
    assert len(assert_same(both, "view-issues", tab="all", sort="count")["issues"]) == 10
    assert assert_same(both, "issues", search="checkout", since="2d", service="shop")["issues"]
    assert assert_same(both, "view-issue", issue=id_of(both, "refund"), since="7d")["shown"]


def test_corruption(both):
    first, second = assert_same(both, "specimens")
    assert (first["collateral"], first["repeat"]) == (1, False)
    assert second["repeat"]


def test_the_evidence_for_a_report(both):
    evidence = assert_same(both, "review", since="7d", handlers=True)
    assert evidence["tally"]["new"] == 1


@pytest.mark.parametrize("sides", [{}, {"candidate": "4d..", "environment": "production"}])
def test_a_comparison(both, sides):
    comparison = assert_same(both, "compare", **sides)
    assert any("refund" in issue["title"] for issue in comparison["issues"])


def test_the_sample_calls_reach_every_call_and_every_question(both, monkeypatch):
    makers = {
        name: function
        for name, function in vars(questions).items()
        if getattr(function, "__annotations__", {}).get("return") is questions.Question
    }
    reached = set()

    def noting(name, *arguments, **keywords):
        reached.add(name)
        return makers[name](*arguments, **keywords)

    for name in makers:
        monkeypatch.setattr(questions, name, partial(noting, name))
    with archive_api(both.folder) as api:
        samples = sample_calls(api, ARCHIVED_AT)
        for call, params in samples:
            assert api.get(call, **params), call
    assert {call for call, _ in samples} == {call.name for call in HISTORY_CALLS}
    assert reached == makers.keys()
