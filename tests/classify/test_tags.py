"""Ids are not tags, and the room for unregistered tags is given out fairly."""

import json

import pytest

from swallowtail.classify import classifier
from swallowtail.classify.classifier import Classifier, Origin
from swallowtail.classify.columnar import ColumnarClassifier
from swallowtail.config import Config
from swallowtail.config.registry import Registry
from swallowtail.config.sources import Source
from tests.support.reading import NOW, comparable, only, sieve_any_chunk

ORIGIN = Origin(Source(paths=("a",), timezone="UTC"), "a", "app", NOW, NOW)


@pytest.mark.parametrize(
    "word",
    [
        *("order_7", "user:42", "order_12345_failed", "req_8f3a9c", "cus_NffrFeUfNV2Hib"),
        *("job.3f2b8c1e-aaaa-4bbb-8ccc-0123456789ab", "export_2026-05-04.csv"),
    ],
)
def test_an_id_is_no_tag_and_its_failure_is_kept(word):
    event = only(json.dumps({"message": f"{word} could not be handled", "level": "error"}))
    assert event.tag is None
    assert event.failure


@pytest.mark.parametrize(
    "word",
    [
        *("s3_upload_failed", "oauth2_error", "http_503", "step_2_failed", "sha256_mismatch"),
        *("iso8601_parse_failed", "ed25519.bad_key", "boto.S3UploadFailedError", "sync_v2"),
    ],
)
def test_a_digit_alone_makes_no_id(word):
    assert only(json.dumps({"event": word, "level": "error"})).tag == word


def test_a_registered_tag_may_look_like_an_id():
    registry = Registry.model_validate({"tags": {"alarm_7": {"domain": "fail-loudly"}}})
    assert only("alarm_7 is ringing\n", registry=registry).tag == "alarm_7"


def test_ten_thousand_ids_leave_room_for_a_tag(world):
    world.write("".join(world.line(f"order_{n} is stuck", level="error") for n in range(10_001)))
    world.log("payout_failed")
    assert [tag for tag, _, _ in world.api.get("unregistered")] == ["payout_failed"]
    assert world.api.get("count") == 10_002


def test_ids_that_are_stored_as_tags_leave_room_for_a_tag():
    stored = {f"order_{number}" for number in range(10_000)}
    (event,) = Classifier(Config(), stored).read(b"payout_failed\n", ORIGIN).events
    assert event.tag == "payout_failed"


def test_reaching_the_limit_alerts(world, monkeypatch):
    monkeypatch.setattr(classifier, "MAX_UNREGISTERED_TAGS", 1)
    world.log("refund_failed")
    world.log("payout_failed")
    world.advance(minutes=1)
    assert "unregistered tags" in world.alert("pipeline")["summary"]


def test_both_paths_admit_the_same_tags_at_the_limit(monkeypatch):
    sieve_any_chunk(monkeypatch)
    monkeypatch.setattr(classifier, "MAX_UNREGISTERED_TAGS", 5)
    records = [{"event": f"{letter}_failed"} for letter in "abcdefghij"]
    for record in records[1::2]:
        record["error"] = "refused"  # another group, which the bulk path reads later
    data = "".join(json.dumps(record) + "\n" for record in records).encode()
    general, bulk = Classifier(Config(), set()), ColumnarClassifier(Config(), set())
    for _ in range(2):
        by_line, by_column = general.read(data, ORIGIN), bulk.read(data, ORIGIN)
        assert comparable(by_column) == comparable(by_line)
        assert by_column.flaws == by_line.flaws
    assert by_column.blocks
    assert bulk.unregistered == {f"{letter}_failed" for letter in "abcde"}
