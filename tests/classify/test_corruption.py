import json
from pathlib import Path

import pytest

from swallowtail.classify.corruption import Signatures

SAMPLE = Path(__file__).parents[1] / "samples" / "corruption-messages.jsonl"
LABELLED = [json.loads(line) for line in SAMPLE.read_text().splitlines()]


@pytest.mark.parametrize("row", LABELLED, ids=lambda row: row["message"][:40])
def test_each_sample_message_gets_its_label(row):
    found = Signatures().find(row["message"])
    assert (found and found.engine) == row["corruption"]
