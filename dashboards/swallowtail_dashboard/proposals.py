"""Registry entries, ready to paste, for what nobody has claimed."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from swallowtail.audit.adoption.drafts import drafts
from swallowtail.audit.adoption.entries import Entry, as_toml, can_register
from swallowtail.text import plural
from swallowtail_dashboard.sites import Source
from swallowtail_dashboard.wording import gist

Row = Mapping[str, Any]
_GUESS = {"domain": "degrade-silently"}
_TODO = "TODO: the domain is a guess."
# What differs between two occurrences: quoted text, and words that hold a digit or a path.
_VARYING = re.compile(r"""(?<!\w)(?:"[^"]*"|'[^']*')|\S*[\d/@]\S*""")
_SPECIAL = re.compile(r"[\\.^$*+?()\[\]{}|]")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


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
    message = _UNPRINTABLE.split((failure["example"] or {}).get("message", "").strip())[0][:120]
    fixed = _VARYING.split(message)
    if not any(character.isalpha() for character in "".join(fixed)):
        return None
    words = re.findall("[a-z]+", " ".join(fixed).lower())[:4] or ["untagged"]
    name = "_".join(words if words[-1] == "failed" else [*words, "failed"])
    if name in taken:
        name = f"{name}_{failure['fingerprint'][-6:]}"
    taken.add(name)
    pattern = ".+".join(_SPECIAL.sub(r"\\\g<0>", part) for part in fixed)
    seen = f"{plural(failure['failures'], 'failure')} in production."
    return as_toml([Entry(name, {**_GUESS, "match": pattern}, (seen, _TODO))])
