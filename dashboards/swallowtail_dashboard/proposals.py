"""Registry entries, ready to paste, for what nobody has claimed."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from swallowtail.audit.adoption.drafts import drafts
from swallowtail.audit.adoption.entries import Entry, as_toml, can_register
from swallowtail.audit.adoption.patterns import claiming_keys, fixed_words
from swallowtail.classify.claims import exception_line
from swallowtail.classify.verdicts import FAILURE_ENDINGS
from swallowtail.text import plural
from swallowtail_dashboard.sites import Source
from swallowtail_dashboard.wording import gist

Row = Mapping[str, Any]
_GUESS = {"domain": "degrade-silently"}
_TODO = "TODO: the domain is a guess."
_LONGEST_NAME = 100


def for_tags(failing: Sequence[Row], source: Source, registered: Collection[str]) -> dict[str, str]:
    """With a scan, the domain comes from the handler's marker, as `draft` has it."""
    seen = [(each["tag"], each["failures"], gist(each["example"])) for each in failing]
    if source.scan and source.registry:
        entries = drafts(source.scan, seen, source.registry)
    else:
        entries = [Entry(tag, _GUESS, (_TODO,)) for tag, _, _ in seen if can_register(tag)]
    return {each.tag: as_toml([each]) for each in entries if each.tag not in registered}


def for_untagged(failure: Row, taken: set[str]) -> str | None:
    """None if it has no words for a pattern to hold on to. Its name is added to `taken`."""
    example = failure["example"]
    message, error_type, error = example["message"], example["error_type"], example["error"]
    words = fixed_words(message)[:4] or fixed_words(exception_line(error_type, error))[:4]
    if not words:
        return None
    name = _name(words)
    if name in taken and error_type:  # one message often stands over several exceptions
        name = _name(words + fixed_words(error_type.rpartition(".")[2]))
    if name in taken:
        name = f"{name}_{failure['fingerprint'][-6:]}"
    taken.add(name)
    seen = f"{plural(failure['failures'], 'failure')} in production."
    keys = _GUESS | claiming_keys(message, error_type, error)
    return as_toml([Entry(name, keys, (seen, _TODO))])


def _name(words: list[str]) -> str:
    name = "_".join(words)[:_LONGEST_NAME]
    return name if name.endswith(FAILURE_ENDINGS) else f"{name}_failed"
