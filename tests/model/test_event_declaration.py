"""Every field that the event declares has a place in each derived shape."""

from datetime import UTC, datetime

import msgspec
import pytest
from msgspec.structs import asdict, replace

from swallowtail.classify.event_masking import EventMasker
from swallowtail.config import Config
from swallowtail.model.blocks import EventBlock
from swallowtail.model.events import EVENT_FIELDS, Event, EventOut, Origin, event_out
from swallowtail.otlp import event_codec, from_protobuf
from swallowtail.storage import event_columns

NOON = datetime(2026, 5, 4, 12, 0, 0, 7, tzinfo=UTC)
ORIGIN = '{"path":"a.py","line":7,"function":"run"}'
SITE = '{"path":"b.py","line":9,"function":"main"}'
RELEASED_COLUMNS = """
    id time received host service tag domain failure level message error_type error traceback
    corruption database fingerprint fields version weight source line cut owner
"""


def full_event():
    """Return an event in which no field has its default, and no two texts or numbers are equal."""
    values = {}
    for number, (name, field) in enumerate(EVENT_FIELDS.items(), 2):
        by_type = {str: f"its {name}", int: number, float: number / 2, bool: True, datetime: NOON}
        values[name] = by_type[field.type]
    values |= {"level": "warning", "fields": '{"n":1}', "origin": ORIGIN, "site": SITE}
    return Event(**values)


def test_the_store_keeps_every_field(world):
    world.start()
    with world.collector.store.transaction() as tx:
        tx.add_events([full_event()])
    with world.collector.store.reader() as rows:
        assert rows.load(Event, "FROM events") == [full_event()]


def test_a_block_keeps_every_field():
    assert EventBlock.of([full_event()]).events() == [full_event()]


@pytest.mark.parametrize("spread", [False, True])
def test_otlp_carries_every_field_but_the_id(spread):
    event = full_event()
    body = event_codec.encode([event_codec.Parcel("u", 1, event)], {}, spread=spread)
    (scope,) = from_protobuf.read(body)
    (record,) = scope.logs
    assert event_codec.decode(record, scope.resource, event.feed).event == replace(event, id=0)


def test_json_has_every_field_but_the_internal_ones():
    encoded = msgspec.json.encode(event_out(full_event(), "info", stack=None))
    expected = asdict(full_event()) | {"domain": "info", "fields": {"n": 1}}
    expected |= {
        "origin": Origin("a.py", 7, "run"),
        "site": Origin("b.py", 9, "main"),
        "stack": None,
        "trace_id": None,
        "trace_url": None,
        "swallowed": False,
    }
    for internal in ("contention", "catch_up", "feed", "unstamped", "echo_of"):
        del expected[internal]
    assert asdict(msgspec.json.decode(encoded, type=EventOut)) == expected


def test_an_export_has_the_released_columns_in_their_order():
    released = RELEASED_COLUMNS.split()
    schema = event_columns.schema(archived=False)
    assert [name for name in schema.names if name in released] == released
    worked_out = {"stack", "trace_id", "trace_url", "swallowed"}
    assert set(schema.names) == {*EventOut.__struct_fields__, "owner"} - worked_out
    assert schema.field("weight").type == "int32"


def test_every_text_from_a_log_is_masked():
    texts = {name: "password=X9" for name, field in EVENT_FIELDS.items() if field.type is str}
    event = replace(full_event(), **texts | {"fields": '{"password":"X9"}'})
    masked = asdict(EventMasker(Config()).event(event))
    unmasked = {name for name, value in masked.items() if "X9" in str(value)}
    assert unmasked == {"level", "corruption", "source", "feed", "issue"}
