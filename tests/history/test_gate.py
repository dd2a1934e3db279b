"""`compare --archive` passes only on what it can see."""

from datetime import timedelta

import pytest

from swallowtail.common.errors import UsageError
from swallowtail.config.registry import Registry
from swallowtail.model.answers.archive import ArchivedStore, Provenance
from swallowtail.model.answers.comparison import ComparedSide, Comparison
from swallowtail.reports.compare import table
from swallowtail.reports.compare.staleness import stale_collectors
from swallowtail.reports.prose import as_markdown
from tests.history.support import collector, crash, feed, write_archive
from tests.support.commands import call
from tests.support.world import START

HOUR = timedelta(hours=1)


def verdict(hours, behind, allowed=()):
    """Judge the last so many hours, with one of two collectors so many hours behind."""
    stores = [
        ArchivedStore(store=name, collector=f"{name}:/data", pair=None, fresh_as_of=time)
        for name, time in (("east", START), ("west", START - behind * HOUR))
    ]
    since = START - hours * HOUR
    comparison = Comparison(
        baseline=ComparedSide(since=since - hours * HOUR, until=since, watched=hours),
        candidate=ComparedSide(since=since, until=START, watched=hours),
        archive=Provenance(engine="DuckDB", stores=stores, damaged=[], version=""),
    )
    stale = stale_collectors(comparison, HOUR, allowed)
    return table.verdict(table.judge(comparison, Registry(), fail_on_new_issue=False, stale=stale))


@pytest.mark.parametrize(
    ("hours", "behind", "word"),
    [(24, 1, "Pass"), (168, 2, "Unknown"), (1, 0.5, "Unknown"), (24, 1000, "Unknown")],
)
def test_only_the_usual_delay_may_be_missing_and_only_from_a_long_side(hours, behind, word):
    assert verdict(hours, behind).word == word


def test_a_stale_collector_is_named_and_can_be_passed_over():
    assert "lacks the events of `west` after" in as_markdown(verdict(24, 5).reason)
    assert verdict(24, 5, ["west"]).word == "Pass"
    with pytest.raises(UsageError, match=r'no collector "wets"\. It has "west", "east"'):
        verdict(24, 5, ["wets"])


@pytest.mark.long
def test_a_regression_fails_the_gate_as_it_does_on_the_store(tmp_path, inbox):
    world = collector(tmp_path / "a", inbox, "archive")
    feed(world, [(world.now - HOUR, crash("price")), (world.now - HOUR, crash("checkout"))])
    world.api.post("resolve-issues", ids=["I1"], by="ida")
    world.advance(hours=2)
    feed(world, [(world.now, crash("price")), (world.now, crash("checkout"))])
    write_archive(world)
    world.stop()

    ends = [(START + hours * HOUR).isoformat() for hours in (-2, 1, 3)]
    gate = ["compare", "--fail-on-new-issue", f"{ends[0]}..{ends[1]}", f"{ends[1]}..{ends[2]}"]
    for source in ([], ["--archive"]):
        text = call(world.folder, *gate, *source, status=1).stdout
        assert text.count("FAIL: regressed") == 1
        assert "(in price)" in text
        assert "(in checkout)" not in text
