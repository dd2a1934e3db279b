from datetime import date, timedelta

import pytest

from swallowtail.storage.archive.requests import Question
from tests.history.sample_calls import sample_calls
from tests.history.support import (
    ARCHIVED_AT,
    archive_api,
    collector,
    feed,
    month_of_logs,
    write_archive,
)
from tests.storage.archive.support import NOON, PRIMARY, Archive


def by_month(archive, *ranges):
    """Return the day and the count of each row of `monthly`, over ranges of days in May."""
    days = [(date(2026, 5, first), date(2026, 5, last)) for first, last in ranges]
    query = "SELECT day(date) AS day, sum(events) AS n FROM monthly_by_place GROUP BY 1 ORDER BY 1"
    question = Question(query, (), (None, None), {}, None, {}, {"monthly_by_place": days})
    return [(row["day"], row["n"]) for row in archive.open().answerer.answer(question).to_pylist()]


def test_a_months_rollup_is_used_only_where_one_range_holds_it_and_while_it_is_current(archive):
    for day in range(2):
        archive.write(PRIMARY, {"message": "a", "time": NOON + timedelta(days=day)})
    archive.tidy()
    assert by_month(archive, (1, 31)) == [(4, 2)]
    assert by_month(archive, (1, 4), (5, 31)) == [(4, 1), (5, 1)]
    assert by_month(archive, (5, 31)) == [(5, 1)]
    archive.write(PRIMARY, "late")
    assert by_month(archive, (1, 31)) == [(4, 2), (5, 1)]


@pytest.mark.long
def test_every_call_has_the_same_answer_from_rollups_as_from_events(tmp_path, inbox):
    world = collector(tmp_path / "one", inbox, tmp_path / "archive")
    feed(world, month_of_logs())
    write_archive(world)
    world.stop()

    def answers():
        with archive_api(world.folder) as api:
            calls = sample_calls(api, ARCHIVED_AT)
            calls.append(("view-heat", {"since": "365d"}))
            return [api.get(call, **params) for call, params in calls]

    from_events = answers()
    assert Archive(tmp_path, tmp_path / "archive").tidy().rolled_up > 12
    for answer, expected in zip(answers(), from_events, strict=True):
        assert answer == expected
