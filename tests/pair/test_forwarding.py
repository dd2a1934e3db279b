"""What both collectors of a pair forward can be stored once."""

from datetime import timedelta

from msgspec.structs import replace

from swallowtail.config import Config
from swallowtail.config.pair import Pair
from swallowtail.config.settings import Settings
from swallowtail.model.events import EVENT_FIELDS, Event
from swallowtail.runtime.forwarding import _uid
from tests.support.world import START


def test_a_shipped_line_has_one_uid_from_both_and_no_other_line_has_it():
    config = Config(Settings(pair=Pair(role="primary", peer="http://localhost:1")))
    blank = Event(**{name: each.default for name, each in EVENT_FIELDS.items()})
    here = replace(blank, id=1, time=START, received=START, feed="ship:a", source="x.log", line=7)
    there = replace(here, id=9, received=START + timedelta(seconds=1))
    others = [replace(here, line=8), replace(here, feed="ship:b"), replace(here, message="rotated")]

    assert _uid(here, "one", config) == _uid(there, "two", config)
    assert len({_uid(each, "one", config) for each in (here, *others)}) == 4
    assert _uid(here, "one", Config()) != _uid(there, "two", Config())
