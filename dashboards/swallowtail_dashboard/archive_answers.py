"""Asks for the archive's answers in the background, so that a slow engine holds up no page."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from swallowtail.common.api_client import Answer, Call
from swallowtail.common.errors import SwallowtailError
from swallowtail.model.answers.history import Archived, from_archive
from swallowtail_dashboard.cached_client import shared_client

_MOST_REMEMBERED = 50
_AT_ONCE = 2  # the collector has one more place, which is left for others
_TIMEOUT = 600.0  # seconds; the collector gives up on its engine well before
_PATIENCE = 3.0  # seconds for which a drawing waits, when it has nothing to show
_ANSWER_STANDS = 60.0  # seconds; the archive changes about once an hour
_ERROR_STANDS = 10.0


class StillAskingError(SwallowtailError):
    """The archive has yet to answer. A later drawing of the page will have its answer."""


@dataclass
class _Question:
    outcome: Any = None  # the latest answer, or the error that came in its place
    stands_until: float = 0
    is_asked: bool = False
    has_outcome: threading.Event = field(default_factory=threading.Event)


class ArchiveAnswers:
    """The archive's latest answers, which all open pages share."""

    def __init__(self, fetch: Callable[[Call[Any], Mapping[str, object]], Any]) -> None:
        self._fetch = fetch
        self._questions: OrderedDict[str, _Question] = OrderedDict()
        self._lock = threading.Lock()
        self._places = threading.Semaphore(_AT_ONCE)

    def ask(
        self, call: Call[Answer], params: Mapping[str, object], patience: float = _PATIENCE
    ) -> Archived[Answer]:
        """Return the latest answer or raise the latest error, and ask again if that is old."""
        question = self._question(from_archive(call), params)
        if not question.has_outcome.wait(patience):
            raise StillAskingError("The archive has not answered yet.")
        if isinstance(question.outcome, Exception):
            raise question.outcome.with_traceback(None)
        answer: Archived[Answer] = question.outcome
        return answer

    def _question(self, call: Call[Any], params: Mapping[str, object]) -> _Question:
        key = repr((call.name, sorted(params.items())))
        with self._lock:
            question = self._questions.setdefault(key, _Question())
            self._questions.move_to_end(key)
            if len(self._questions) > _MOST_REMEMBERED:
                self._questions.popitem(last=False)
            is_due = not question.is_asked and time.monotonic() >= question.stands_until
            # With no place free, the page's next drawing tries again. So nothing queues up behind
            # a hung engine for a reader who has moved on.
            if is_due and self._places.acquire(blocking=False):
                question.is_asked = True
                arguments = (question, call, params)
                threading.Thread(target=self._answer, args=arguments, daemon=True).start()
        return question

    def _answer(self, question: _Question, call: Call[Any], params: Mapping[str, object]) -> None:
        try:
            question.outcome = self._fetch(call, params)
            question.stands_until = time.monotonic() + _ANSWER_STANDS
        except Exception as error:  # domain: degrade-silently - each page that asks raises it
            question.outcome = error
            question.stands_until = time.monotonic() + _ERROR_STANDS
        question.is_asked = False
        self._places.release()
        question.has_outcome.set()


@cache
def shared_archive() -> ArchiveAnswers:
    return ArchiveAnswers(lambda call, params: shared_client().client(_TIMEOUT).ask(call, **params))
