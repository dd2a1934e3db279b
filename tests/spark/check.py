"""History on a real Spark cluster, beside DuckDB: `make spark`.

The file's name keeps it out of `make test`. The last test stops the cluster.
"""

import inspect
import json
import os
import shutil
from collections import Counter
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest
from playwright.sync_api import expect

from swallowtail.model.answers.history import HISTORY_CALLS
from swallowtail.storage.history import questions
from tests.history.sample_calls import sample_calls
from tests.history.support import archive_api, line
from tests.spark import documented
from tests.spark.cluster import ENVIRONMENT, WORKERS, install, running_cluster
from tests.spark.fleet import PATIENCE, RELEASED_PRICE_CRASHES, RELEASED_RECORDS, Fleet, configure
from tests.support import wait_for
from tests.support.browser import append, chromium, dashboard_of, load, new_context, visit
from tests.support.commands import call, listing
from tests.support.processes import Running

# Left alone, the engines put these letters in lower case differently. Each finds four events.
ODD_CASES = ("city=izmir", "ΟΔΟΣ 5")
ASKING = "section[role=status]"
ERROR = "section[role=alert], [data-key=damage]"
SHORT = 15  # seconds of `[archive] timeout`, where the cluster is not meant to answer
WATCHER = """
[dashboard]
listen = "127.0.0.1:0"
refresh_every = "1s"

[receivers.ops]
type = "webhook"
url = "{url}"
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    client = install(ENVIRONMENT)
    with (
        running_cluster(ENVIRONMENT, tmp_path_factory.mktemp("cluster"), is_brief=True) as cluster,
        mock.patch.dict(os.environ, client),
    ):
        yield cluster


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    fleet = Fleet(tmp_path_factory.mktemp("fleet"), datetime.now(UTC))
    fleet.write()
    return fleet


def reader(folder, archive, cluster=None, seconds=PATIENCE, settings=""):
    """Return a folder whose settings read the archive on the cluster, or else on DuckDB."""
    engine = f'engine = "{cluster.address}"\n' if cluster else ""
    return configure(folder, archive, settings=f'{engine}timeout = "{seconds}s"\n{settings}')


def copy_of(fleet, folder):
    """Return a copy of the archive. Its files keep their times, so its rollups stay in use."""
    return shutil.copytree(fleet.archive, folder / "archive")


@contextmanager
def dashboard(folder):
    """Run a collector, and yield a browser's page on its dashboard."""
    with Running(folder) as collector, chromium() as browser:
        context = new_context(browser)
        expect.set_options(timeout=PATIENCE * 1000)
        yield load(context.new_page(), f"{dashboard_of(collector)}/pipeline")


def leaves(value, path=""):
    """Return each value that holds no other, by its path. An empty list is such a value."""
    if not value or not isinstance(value, dict | list):
        return {path: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {
        place: leaf for key, each in parts for place, leaf in leaves(each, f"{path}/{key}").items()
    }


def compare_engines(folder, archive, cluster, now, calls):
    """Check that each call has one answer on both engines, and return the answers."""
    assert cluster.busy_workers() == WORKERS
    answers = []
    # One folder serves both, since a report names the paths of its sources.
    with (
        archive_api(reader(folder, archive), now) as duckdb,
        archive_api(reader(folder, archive, cluster), now) as spark,
    ):
        for name, params in calls:
            expected = leaves(duckdb.get(name, **params))
            if "/archive/engine" in expected:
                assert expected["/archive/engine"] == "DuckDB"
                expected["/archive/engine"] = f"Spark at {cluster.address}"
            answers.append(spark.get(name, **params))
            assert leaves(answers[-1]) == expected, (name, params)
    return answers


@pytest.fixture(scope="module")
def calls(fleet, tmp_path_factory):
    with archive_api(reader(tmp_path_factory.mktemp("calls"), fleet.archive), fleet.now) as api:
        samples = sample_calls(api, fleet.now)
    within_a_month = (fleet.earlier + timedelta(hours=36)).isoformat()
    return [
        *samples,
        ("tags", {"since": within_a_month}),
        *(("count", {"search": text}) for text in ODD_CASES),
    ]


def test_the_sample_calls_reach_every_call_and_every_question(fleet, calls, tmp_path):
    assert {name for name, _ in calls} == {each.name for each in HISTORY_CALLS}
    with ExitStack() as stack:
        spies = {
            name: stack.enter_context(mock.patch.object(questions, name, wraps=function))
            for name, function in inspect.getmembers(questions, inspect.isfunction)
            if function.__annotations__.get("return") is questions.Question
        }
        api = stack.enter_context(archive_api(reader(tmp_path, fleet.archive), fleet.now))
        for name, params in calls:
            api.get(name, **params)
    assert spies
    assert [name for name, spy in spies.items() if not spy.called] == []


def test_every_question_has_the_same_answer_on_both_engines(cluster, fleet, calls, tmp_path):
    answers = compare_engines(tmp_path, fleet.archive, cluster, fleet.now, calls)
    assert answers[calls.index(("count", {}))] == fleet.records
    for text in ODD_CASES:
        assert answers[calls.index(("count", {"search": text}))] == 4


def test_days_without_rollups_have_the_same_answer_too(cluster, fleet, tmp_path):
    """An engine must then match the pair's copies itself, and count from the events."""
    archive = copy_of(fleet, tmp_path)
    fleet.drop_some_rollups(archive)
    calls = [("count", {}), ("count", {"search": "in price"}), ("issues", {"since": "2d"})]
    answers = compare_engines(tmp_path, archive, cluster, fleet.now, calls)
    assert answers[:2] == [fleet.records, fleet.price_crashes]


def test_the_documented_statements_agree_with_the_store(cluster, tmp_path):
    archive = documented.write_archive(tmp_path)
    answers = documented.select_in_spark(cluster.address, archive, documented.WHOLE_IN_SPARK)
    queries = documented.IN_DUCKDB | {"whole events": documented.WHOLE_IN_DUCKDB}
    for (name, query), in_spark in zip(queries.items(), answers, strict=True):
        rows = listing(tmp_path, "sql", query, "--limit", 1_000_000)
        in_store = [list(row.values()) for row in rows]
        assert in_store, name
        differing = Counter(map(json.dumps, in_spark))
        differing.subtract(map(json.dumps, in_store))
        assert [row for row, surplus in differing.items() if surplus][:4] == [], name


def test_the_documented_table_counts_a_pair_once_and_reads_an_old_file(cluster, fleet):
    query = "SELECT count(*), count_if(host = 'old-1' AND origin IS NULL) FROM swallowtail_events"
    *_, rows = documented.select_in_spark(cluster.address, fleet.archive, query)
    assert rows == [[fleet.records, RELEASED_RECORDS]]


def test_the_dashboard_draws_from_spark(cluster, fleet, tmp_path, inbox):
    archive = copy_of(fleet, tmp_path)
    folder = reader(tmp_path, archive, cluster, settings=WATCHER.format(url=inbox.url))
    with dashboard(folder) as page:

        def show(path, key, **query):
            visit(page, path, source="archive", **query)
            drawn = page.locator(f".st-key-page-{path} {key}")
            expect(drawn.or_(page.locator(ERROR)).first).to_be_visible()
            assert page.locator(ERROR).all_inner_texts() == []
            assert f"on Spark at {cluster.address}" in page.locator(".archive-source").inner_text()
            return drawn

        price = show("issues", "a.row.issue").filter(has_text="in price")
        assert price.locator(".count").inner_text() == str(fleet.price_crashes)
        assert show("trends", "a.row.heat", range="30d").filter(has_text="in price").count() == 1
        # Two hosts of the pair, two of the third collector, and the first release's.
        assert "on 5 hosts" in show("corruption", ".tiles").inner_text()
        assert show("events", "[data-key=events] details", range="7d", host="edge-1").count() == 2


@pytest.mark.parametrize("is_disguised", [False, True], ids=["cut short", "same size and time"])
def test_a_damaged_file_is_named(cluster, fleet, tmp_path, is_disguised):
    """A file that looks unchanged is not checked beforehand, so it is Spark that fails on it."""
    archive = copy_of(fleet, tmp_path)
    (file,) = archive.glob("date=2026-04-14/*.parquet")
    before = file.stat()
    file.write_bytes(file.read_bytes()[:-100])
    if is_disguised:
        os.truncate(file, before.st_size)
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    arguments = ["events", "--archive", "--count", "--search", "in price"]
    done = call(reader(tmp_path, archive, cluster), *arguments, status=1)
    assert "on Spark" in done.stderr
    assert "This is incomplete" in done.stderr
    assert file.name in done.stderr
    assert done.stdout == f"{fleet.price_crashes - RELEASED_PRICE_CRASHES}\n"


def check_error(page, folder, complaint):
    """Check that a command and the open page each give this error, and no answer."""
    done = call(folder, "events", "--archive", "--count", status=1)
    assert done.stdout == ""
    assert complaint in done.stderr
    expect(page.locator(ERROR)).to_be_visible()
    assert complaint in page.locator(ERROR).inner_text()
    assert page.locator(".archive-source, .tiles, a.row").count() == 0


def check_paging(folder, inbox, host):
    """Log a loud failure on this host, and wait for its page."""
    loud = {"event": "ledger_open_failed", "level": "error", "error": "gone", "host": host}
    append(folder / "app.log", line(datetime.now(UTC), **loud))
    wait_for(lambda: any(host.encode() in each.body for each in inbox.accepted), "the page")


def test_a_frozen_cluster_is_an_error_until_it_thaws(cluster, fleet, tmp_path, inbox):
    archive = copy_of(fleet, tmp_path)
    folder = reader(tmp_path, archive, cluster, SHORT, WATCHER.format(url=inbox.url))
    with dashboard(folder) as page:
        for part, path in (("worker", "issues"), ("connect", "trends")):
            with cluster.frozen(part):
                visit(page, path, source="archive")
                check_error(page, folder, f"Spark gave no answer from the archive within {SHORT} s")
                visit(page, "pipeline")
                expect(page.locator("[data-key=outbox]")).to_be_attached()
    patient = reader(tmp_path / "patient", archive, cluster)
    done = call(patient, "events", "--archive", "--count", "--host", "old-1")
    assert done.stdout == f"{RELEASED_RECORDS}\n"


def test_a_cluster_that_hangs_and_then_dies_holds_up_no_paging(cluster, fleet, tmp_path, inbox):
    archive = copy_of(fleet, tmp_path)
    folder = reader(tmp_path, archive, cluster, settings=WATCHER.format(url=inbox.url))
    with dashboard(folder) as page:
        with cluster.frozen("worker"):
            visit(page, "issues", source="archive")
            expect(page.locator(ASKING)).to_be_visible()
            check_paging(folder, inbox, "while-frozen")
            assert page.locator(ASKING).is_visible()
            cluster.stop()
        check_error(page, folder, f"Spark at {cluster.address} cannot be reached")
        check_paging(folder, inbox, "while-stopped")
