"""What the forms on the alert pages do.

The forms are plain HTML, and assets/forms.js sends their fields here. So an action names what the
browser showed, whatever has been drawn since, and a note stays in the browser until it is saved.
"""

from typing import Any, Literal

import msgspec

from swallowtail.errors import SwallowtailError, UsageError
from swallowtail_dashboard.charts import Data
from swallowtail_dashboard.identity import current_user
from swallowtail_dashboard.visit import collector

_MOST_NAMED = 10
_LONGEST_NOTE = 2000  # the collector's limit


class _Form(msgspec.Struct):
    """The fields of a submitted form."""

    action: Literal["ack", "resolve", "note", "silence", "end-silence"]
    ids: list[str]
    note: str = ""
    request: str | None = None  # the same when a note is sent again, so that it is written once
    matchers: str = "{}"  # JSON
    duration: str = ""
    reason: str = ""


class _Outcome(msgspec.Struct):
    tone: Literal["good", "warning", "critical"]  # critical means that nothing was done
    text: str


def handle(submitted: dict[str, Any]) -> dict[str, str] | None:
    """Do what a form asks, and return the answer for the browser."""
    if (user := current_user()) is None:
        return None  # the page is about to ask for a sign-in
    try:
        outcome = _act(msgspec.convert(submitted, _Form), user)
    except (SwallowtailError, msgspec.MsgspecError) as error:  # domain: info - the page shows it
        outcome = _Outcome("critical", f"That did not work. {error}")
    return msgspec.structs.asdict(outcome) | {"to": submitted["attempt"]}


def _act(form: _Form, user: str) -> _Outcome:
    if form.action == "silence":
        return _silence(form, user)
    if not form.ids:
        raise UsageError("Tick an alert first.")
    if form.action == "end-silence":
        ended = collector().act("end-silence", {"id": form.ids[0], "by": user})
        return _Outcome("good", f"Ended silence {ended['id']}: {_scope(ended)}")
    if len(form.note.strip()) > _LONGEST_NOTE:
        raise UsageError(f"A note can be {_LONGEST_NOTE:,} characters at most. Shorten it.")
    params = {"by": user, "note": form.note.strip() or None, "request": form.request}
    if form.action == "note":
        if params["note"] is None:
            raise UsageError("Type a note first.")
        collector().act("note", params | {"id": form.ids[0]})
        return _Outcome("good", "The note is in the timeline.")
    return _changes(form, collector().act(form.action, params | {"ids": form.ids}))


def _changes(form: _Form, alerts: list[Data]) -> _Outcome:
    """Say which alerts were changed, and which had news that the page did not show."""
    verb = "Acknowledged" if form.action == "ack" else "Resolved"
    changed = [each["id"] for each in alerts if not each["news"]]
    with_news = [each for each in alerts if each["news"]]
    sentences = []
    if changed:
        sentences.append(f"{verb} {_some_of(changed)}.")
    for alert in with_news[:_MOST_NAMED]:
        sentences.append(f"{alert['id']} has changed since you looked, and is {alert['state']}.")
        sentences.extend(alert["news"])
    if unnamed := [each["id"] for each in with_news[_MOST_NAMED:]]:
        sentences.append(f"So have {_some_of(unnamed)}.")
    if not alerts:
        sentences.append("That was done already.")
    if form.note.strip():
        sentences.append("Your note is in the timeline.")
    return _Outcome("warning" if with_news else "good", " ".join(sentences))


def _some_of(ids: list[str]) -> str:
    named = ", ".join(ids[:_MOST_NAMED])
    if len(ids) > _MOST_NAMED:
        return f"{named} and {len(ids) - _MOST_NAMED} more"
    return named


def _silence(form: _Form, user: str) -> _Outcome:
    if not form.reason.strip():
        raise UsageError("A silence needs a reason, so that others know when it can end.")
    matchers = msgspec.json.decode(form.matchers, type=dict[str, str])
    params = {"matchers": matchers, "reason": form.reason, "duration": form.duration, "by": user}
    made = collector().act("silence", params)
    return _Outcome("good", f"Started silence {made['id']}: {_scope(made)}")


def _scope(silence: Data) -> str:
    return " ".join(f"{key}={value}" for key, value in silence["matchers"].items())
