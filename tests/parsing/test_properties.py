"""Seeded fuzzing. `FUZZ_CASES=100000 make test ARGS=tests/parsing` runs a long campaign."""

import itertools
import os
import random

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from swallowtail.config.sources import Source
from swallowtail.config.values import compile_regex
from swallowtail.model.events import Batch
from swallowtail.model.reading import Cursor, Flaw, Ledger
from swallowtail.parsing.needles import regex_needles
from swallowtail.sources.tail import Step, Tail
from tests.support import mutation
from tests.support.reading import NOW, USUAL, Origin, read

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
        skipped += sum(end - start for start, end in sieve.spans(data)) < len(data) / 2
    assert skipped > CASES / 3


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
