"""Records on which a short cut could go wrong. `test_properties.py` has the random ones."""

import json
from collections import Counter

import pytest

from swallowtail.classify.classifier import Classifier, Origin
from swallowtail.classify.columnar import ColumnarClassifier
from swallowtail.config import Config
from swallowtail.config.settings import Settings
from swallowtail.config.sources import Source
from tests.support.reading import NOW, comparable, only

ORIGIN = Origin(Source(paths=("a",), timezone="UTC"), "a", "app", NOW, NOW)
PLAIN = '{"event":"pad_failed"}\n'
TRACE = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\nOSError: t 5'


def lines(*records):
    return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in records * 2) + PLAIN


def failed(**fields):
    return {"event": "a_failed", **fields}


def masking(*patterns):
    return {"redaction": {"patterns": patterns}}


CASES = {
    "glued, and a blank last line": ('{"event":"a_failed"}{"event":"b_failed"}\n\n', {}),
    "glued, and a blank line": ('{"event":"a_failed"}{"event":"b_failed k=1"}\n\n' + PLAIN, {}),
    "glued, and one on two lines": ('{"event":"a_failed"}{"n":1}\n{"event":\n"b_failed"}\n', {}),
    "a tab after the brace": ('{\t"event":"a_failed"}\n' * 2 + PLAIN, {}),
    "keys that differ in case": (
        lines(
            {"Level": "ERROR", "level": 2, "msg": "a"}, {"level": 2, "Level": "ERROR", "msg": "a"}
        ),
        {},
    ),
    "a key with two possible parts": (
        lines({"service": "s", "app": "a_failed"}),
        {"parsing": {"tag_fields": ["app"]}},
    ),
    "a digit as an escape": (
        lines(failed(error="card 5111"), failed(error="card 4111")),
        masking(r"\x{34}\d{3}"),
    ),
    "what looks like a range": (
        lines(failed(error="acct 1-81234"), failed(error="acct 0-91234")),
        masking(r"0-9\d{4}"),
    ),
    "a signature across message and error": (
        lines(*(failed(message="engine said", error=f"{n} x") for n in (12, 11))),
        {"signatures": [{"engine": "own", "pattern": r"engine said\s11"}]},
    ),
    "a text that its traceback repeats": (
        lines(*(failed(exception=TRACE, **{"exception.message": f"t {n}"}) for n in (5, 6))),
        {},
    ),
    "one container line": ('{"log":"b_failed\\n","stream":"stdout"}\n' + PLAIN, {}),
}


@pytest.mark.parametrize(("text", "settings"), CASES.values(), ids=CASES)
def test_both_paths_agree(text, settings, capfd):
    config, data = Config(Settings.model_validate(settings)), (PLAIN * 3 + text).encode()
    got = ColumnarClassifier(config, set()).read(data, ORIGIN)
    wanted = Classifier(config, set(), sieve=False).read(data, ORIGIN)
    assert comparable(got) == comparable(wanted)
    assert Counter(got.flaws) == Counter(wanted.flaws)
    assert not capfd.readouterr().err


def test_a_fault_in_the_short_cut_is_logged_and_costs_no_event(monkeypatch, capfd):
    monkeypatch.setattr("swallowtail.classify.filling.fill", None)
    assert ColumnarClassifier(Config(), set()).read(PLAIN.encode() * 9, ORIGIN).size == 9
    assert "bulk_reading_failed" in capfd.readouterr().err


@pytest.mark.parametrize("name", ["Пароль", "CONTRASEÑA", "msg"])
def test_a_field_that_is_configured_as_secret_is_masked_on_both_paths(name):
    settings = {"redaction": {"fields": [name]}}
    text = lines(failed(message="", **{name: "hunter2"}))
    bulk = ColumnarClassifier(Config(Settings.model_validate(settings)), set())
    reading = bulk.read(text.encode(), ORIGIN)
    assert reading.blocks
    assert "hunter2" not in repr(comparable(reading))
    assert only(text.splitlines()[0], settings=settings).field(name) == "[redacted]"
