"""Seeded fuzzing. `FUZZ_CASES=100000 make test ARGS=tests/parsing` runs a long campaign."""

import itertools
import os
import random
from collections import Counter
from datetime import timedelta
from zoneinfo import ZoneInfo

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from swallowtail.classify.classifier import Classifier
from swallowtail.classify.columnar import ColumnarClassifier
from swallowtail.classify.filling import zoned_times
from swallowtail.config import Config
from swallowtail.config.registry import Registry
from swallowtail.config.settings import Settings
from swallowtail.config.sources import Source
from swallowtail.config.values import compile_regex
from swallowtail.model.arrays import microseconds, packed
from swallowtail.model.batch import Batch
from swallowtail.model.reading import Cursor, Flaw, Ledger
from swallowtail.parsing import chunks, tracebacks
from swallowtail.parsing.needles import regex_needles
from swallowtail.parsing.timestamps import read_time
from swallowtail.sources.tail import Step, Tail
from tests.support import mutation
from tests.support.reading import NOW, USUAL, Origin, comparable, read

CASES = int(os.environ.get("FUZZ_CASES", 300))


def test_the_sieve_never_changes_a_result():
    skipped = 0
    sieve = USUAL[True].parser(Source(paths=("a",))).sieve
    for seed in range(CASES):
        data = mutation.log(random.Random(seed))
        sieved, whole = read(data), read(data, sieve=False)
        assert sieved == whole, f"seed {seed}"
        assert Flaw.UNREADABLE not in dict(whole.flaws).values(), f"seed {seed}"
        msgspec.json.encode(whole.events)
        skipped += sum(end - start for start, end in sieve.spans(data)[0]) < len(data) / 2
    assert skipped > CASES / 3


def test_the_short_cuts_for_clean_text_never_change_a_result(monkeypatch):
    logs = [mutation.log(random.Random(seed), noise=1) for seed in range(CASES)]
    quick = [read(data, sieve=False) for data in logs]
    monkeypatch.setattr(chunks, "is_clean", lambda _: False)
    monkeypatch.setattr(tracebacks, "_MAX_REMEMBERED", 0)
    assert [read(data, sieve=False) for data in logs] == quick


def test_the_columnar_path_equals_the_general_path(capfd):
    config = Config(
        Settings.model_validate({"redaction": {"fields": ["cvv2"], "patterns": ["card 4[0-9]+"]}}),
        Registry.model_validate({"tags": mutation.TAGS}),
    )
    fast, general = ColumnarClassifier(config, set()), Classifier(config, set(), sieve=False)
    in_bulk = total = 0
    for seed in range(CASES):
        rng = random.Random(seed)
        source = Source(paths=("a",), timezone=rng.choice(["UTC", "Asia/Tokyo"]))
        origin = Origin(
            source, "a", "app", NOW, NOW, rng.randrange(1, 9), old_before=NOW - timedelta(1)
        )
        data = mutation.json_log(rng)
        got, wanted = fast.read(data, origin), general.read(data, origin)
        assert comparable(got) == comparable(wanted), f"seed {seed}"
        assert Counter(got.flaws) == Counter(wanted.flaws), f"seed {seed}"
        assert (got.lines, got.open_lines) == (wanted.lines, wanted.open_lines), f"seed {seed}"
        in_bulk, total = in_bulk + sum(map(len, got.blocks)), total + got.size
    assert in_bulk > total / 4
    assert "bulk_reading_failed" not in capfd.readouterr().err


_STAMPS = st.builds(
    "{}-{:02}-{:02}{}{:02}{}{}{}".format,
    st.sampled_from([1970, 2000, 2024, 2099, 2610, 9999]),
    st.integers(1, 13),
    st.integers(1, 31),
    st.sampled_from("TT t_"),
    st.integers(0, 24),
    st.sampled_from(["", ":07", ":07:59", ":07:59", ":07:60", ":60:00", "0759"]),
    st.just("") | st.from_regex(r"[.,][0-9]{0,11}", fullmatch=True),
    st.sampled_from(["Z", "Z", "z", "", "+02", "-0330", "+05:45", "+24:00", "-00:61", " +01:00"]),
)


@settings(max_examples=CASES * 3)
@given(_STAMPS)
def test_a_stamp_that_arrow_reads_means_the_same_to_the_general_path(stamp):
    if (times := zoned_times(packed([stamp]))) is not None:
        assert times.tolist() == [microseconds(read_time(stamp, ZoneInfo("Asia/Tokyo"), None, NOW))]


def test_arrow_reads_the_usual_stamps():
    stamps = ["2026-03-01T12:00:00Z", "2026-03-01 13:00:00.000000999+01:00"]
    assert zoned_times(packed(stamps)).tolist() == [1772366400_000000] * 2


class Growing:
    def __init__(self):
        self.data = b""

    def read(self, offset, length):
        return self.data[offset : offset + length]


def read_in_pieces(data, cuts, flush):
    content, stored, ids = Growing(), {}, itertools.count(1)
    cursor, ledger = Cursor(id="", family="", pattern="", path=""), Ledger(id="", pattern="")
    origin = Origin(Source(paths=("app.log",), timezone="UTC"), "app.log", "app", NOW, NOW)
    for cut in [*cuts, len(data)]:
        content.data, step = data[:cut], Step(USUAL[True], ids, NOW, Batch())
        Tail(cursor).advance(content, step, origin, ledger, flush=flush)
        for id in step.batch.superseded:
            del stored[id]
        stored |= {event.id: msgspec.structs.replace(event, id=0) for event in step.batch.events}
    return sorted(stored.values(), key=lambda event: event.line), ledger


@pytest.mark.parametrize("flush", [False, True], ids=["whole lines", "half lines too"])
def test_where_reading_pauses_never_changes_a_result(flush):
    for seed in range(CASES):
        rng = random.Random(seed)
        data = mutation.log(rng, noise=rng.randrange(2))
        whole = read(data)
        events, ledger = read_in_pieces(
            data, sorted(rng.sample(range(len(data)), min(len(data), 6))), flush
        )
        assert events == whole.events, f"seed {seed}"
        assert (ledger.lines, ledger.events) == (whole.lines, len(events)), f"seed {seed}"
        assert sum(each.count for each in ledger.flaws.values()) == len(whole.flaws), f"seed {seed}"


@given(st.binary(max_size=300))
def test_any_bytes_are_read_and_cost_no_neighbour(junk):
    good = b'{"event": "stake_refund_failed"}\n'
    reading = read(good + junk + b"\n" + good)
    assert (reading.events[0].line, reading.events[-1].line) == (1, reading.lines)
    assert Flaw.UNREADABLE not in dict(reading.flaws).values()


_PIECES = st.sampled_from(
    ["abc", "Def", "x y", "(ghi|jkl)", "(mno)?", "p+", r"\d", ".", "|", "(?:qrs)*"]
)


@given(st.lists(_PIECES, min_size=1, max_size=5).map("".join), st.data())
def test_whatever_a_regex_matches_holds_one_of_its_needles(pattern, data):
    text = data.draw(st.from_regex(pattern, fullmatch=True, alphabet=st.characters(codec="ascii")))
    needles = regex_needles(pattern)
    assert compile_regex(pattern).search(text)
    assert needles is None or any(needle in text.lower() for needle in needles)
