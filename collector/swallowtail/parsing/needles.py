"""The literal text that a line must hold if a tag or a regex is to match it."""

import re
import warnings
from functools import cache
from typing import Any

# Characters that no format escapes, so that they look the same in a file as in a record.
# (Those that JSON may write as \\u00XX are covered by the sieve's needles for such escapes.)
_PLAIN = re.compile(r"[ !#-&(-.0-\[\]-~]+")
_SHORTEST = 3


def literal_needle(text: str) -> list[str] | None:
    """None when there is nothing to look for, so that every line must be read."""
    longest = max(_PLAIN.findall(text.lower()), key=len, default="")
    return [longest] if longest else None


@cache
def regex_needles(pattern: str) -> list[str] | None:
    """Texts of which every match holds at least one."""
    if re.search(r"\[:\^?[a-z]+:\]|\{,", pattern):  # RE2 and Python read these differently
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            parsed = re._parser.parse(pattern)  # type: ignore[attr-defined]
    except (re.error, AttributeError):  # domain: info - the sieve is switched off instead
        return None
    return _required(parsed)


def _required(sequence: Any) -> list[str] | None:
    options: list[list[str] | None] = []
    run = ""
    for operation, argument in sequence:
        name = str(operation)
        if name == "LITERAL":
            run += chr(argument)
            continue
        options.append(literal_needle(run))
        run = ""
        if name == "SUBPATTERN" or (name.endswith("_REPEAT") and argument[0] > 0):
            options.append(_required(argument[-1]))
        elif name == "BRANCH":
            branches = [_required(branch) for branch in argument[1]]
            if all(branches):
                options.append([needle for branch in branches for needle in branch or ()])
    options.append(literal_needle(run))
    best = max(filter(None, options), key=_weakest, default=None)
    return best if best and _weakest(best) >= _SHORTEST else None


def _weakest(needles: list[str]) -> int:
    return min(map(len, needles))
