"""An entry that Inventory offers claims that failure and no other, and is not offered again."""

import json

import pytest

from swallowtail.config.registry import Registry
from swallowtail_dashboard import proposals
from tests.support.reading import only
from tests.support.world import REGISTRY

TRACE = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    g()\n'
LONG = "the ledger is out of balance " * 60


def failure(message, exception=None, level="error"):
    trace = {"exception": TRACE + exception} if exception else {}
    return {"level": level, "message": message, **trace}


# Each has the failure, the same with other values, and records that only look like it.
CASES = {
    "one word": (
        failure("error"),
        failure("error"),
        [failure("error rate is low", level="info"), failure("error", level="info")],
    ),
    "by its exception": (
        failure("Could not price order 7", "KeyError: 'sku'"),
        failure("Could not price order 81", "KeyError: 'sku'"),
        [
            failure("Could not price order 7", "KeyError: 'price'"),
            failure("Could not price order 7", "TimeoutError: 'sku'"),
            failure("Could not price order 7"),
            failure("Could not ship order 7", "KeyError: 'sku'"),
        ],
    ),
    "with no exception": (
        failure("Upstream said 503"),
        failure("Upstream said 502"),
        [failure("Upstream said 503", "OSError: gone"), failure("Upstream said nothing")],
    ),
    "with no message": (
        failure("", "OSError: cannot open /a/b"),
        failure("", "OSError: cannot open C:\\c"),
        [failure("", "OSError: cannot close /a/b")],
    ),
    "masked": (
        failure("Login with password='a b' refused", "OSError: db://app:x9@db/shop is down"),
        failure("Login with password=other9 refused", "OSError: db://app:y8@db/shop is down"),
        [failure("Login with password='a b' was slow", "OSError: db://app:x9@db/shop is down")],
    ),
    "awkward characters": (
        failure("Zażółć 'a' \"b\" (c)\t\x07\n  next\u2028 7"),
        failure("Zażółć 'a' \"b\" (c)\t\x07\n  next\u2028 8"),
        [failure("Zażółć 'a'")],
    ),
    "long": (
        failure(LONG, f"OSError: {LONG}"),
        failure(LONG, f"OSError: {LONG}"),
        [failure(LONG, f"OSError: {LONG[:400]} but not by much")],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_an_entry_claims_that_failure_and_no_other(world, name):
    first, again, others = CASES[name]
    world.log(None, **first)
    (offered,) = world.api.get("view-unclaimed")
    world.configure(registry=REGISTRY + proposals.for_untagged(offered, set()))
    assert world.api.get("view-unclaimed") == []

    world.write("".join(world.line(None, **record) for record in (again, *others)))
    world.step()
    claimed = [event for event in world.events() if event["tag"]]
    assert [event["line"] for event in claimed] == [2]
    assert claimed[0]["failure"]


def test_a_pattern_for_masked_text_matches():
    entry = {"domain": "fail-loudly", "match": r"^Login with password=\[redacted\] refused"}
    registry = Registry.model_validate({"tags": {"login_failed": entry}})
    record = failure("Login with password=a9 refused", level="info")
    assert only(json.dumps(record), registry=registry).tag == "login_failed"


def test_an_entry_may_not_claim_every_failure_without_an_exception():
    registry = Registry.model_validate({"tags": {"a": {"domain": "info", "match_error": "^$"}}})
    assert 'Add a "match"' in next(registry.mistakes())
