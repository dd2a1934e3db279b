"""The dashboard asks the archive in the background."""

import threading

import pytest

from swallowtail.common.errors import ArchiveError
from swallowtail.model import calls
from swallowtail_dashboard.archive_answers import ArchiveAnswers, StillAskingError


def test_a_hung_engine_holds_up_no_drawing_and_then_shows_as_an_error():
    gives_up = threading.Event()
    asked = []

    def fetch(call, params):
        asked.append(params["tag"])
        gives_up.wait()
        raise ArchiveError("Spark gave no answer")

    answers = ArchiveAnswers(fetch)
    for tag in ("a", "a", "b", "c"):
        with pytest.raises(StillAskingError):
            answers.ask(calls.COUNT, {"tag": tag}, patience=0)
    gives_up.set()
    for tag in ("a", "b"):
        with pytest.raises(ArchiveError, match="no answer"):
            answers.ask(calls.COUNT, {"tag": tag}, patience=60)
    assert sorted(asked) == ["a", "b"]  # once each, and none was queued behind them
