"""What a search means, wherever one is typed: a phrase, in any case, as it was shown.

Text is copied from a page or a terminal, which do not show it as it is stored. They fold white
space, put ": " and " · " between its parts, decode or add escapes, and cut it with "…". The
phrase becomes an RE2 pattern that allows for each of these.
"""

import json
import re
from dataclasses import dataclass

import re2

from swallowtail.common.errors import UsageError

LONGEST = 2000  # characters

_FIELD_NAME_ENDS = r'":"?'  # what stands between a name and its value in JSON
_GAP = rf"(?:[\s\pZ·:]|\\[nrt]|{_FIELD_NAME_ENDS})"
_PIECES = re.compile(
    r"(?P<optional_gap>(?<=[:,]) )"
    r"|(?P<gap> )"
    r"|(?P<escape>\\(?:[nrt]|x[0-9a-f]{2}|u20[26][0-9a-f]))"
    r"|(?P<control>[\x00-\x1f])"
    r"|(?P<word>\w+)"
    r"|."
)
_STANDS_FOR = {
    "\\": r"\\{1,2}",  # doubled in the fields' JSON
    '"': r'\\?"',
    "=": f"(?:=|{_FIELD_NAME_ENDS})",
    ":": f"(?::|{_FIELD_NAME_ENDS})",
    "…": ".*",
}


@dataclass(frozen=True)
class Search:
    """A phrase to look for."""

    phrase: str
    pattern: str  # for RE2, which DuckDB also uses, and for a text in lower case
    words: tuple[str, ...]  # each is in any text that matches, letter for letter

    @classmethod
    def of(cls, typed: str | None) -> "Search | None":
        """Return the search for what was typed, or None if that is blank."""
        phrase = " ".join(word for word in _well_formed(typed or "").split() if word != "·")
        if not phrase:
            return None
        if len(phrase) > LONGEST:
            raise UsageError(f"A search can be {LONGEST:,} characters at most. Use a part of it.")
        pieces = list(_PIECES.finditer(phrase))
        words = tuple(piece[0] for piece in pieces if piece.lastgroup == "word")
        pattern = "".join(map(_pattern, pieces))
        return cls(phrase, f"(?is){pattern}", words)

    def finds(self, *texts: str | None) -> bool:
        """Return whether the phrase is in these texts, read one after another."""
        joined = " ".join(filter(None, texts))
        return re2.search(self.pattern, _lower(_well_formed(joined))) is not None


def _well_formed(text: str) -> str:
    """Replace lone surrogates, which RE2 cannot take."""
    return text.encode(errors="replace").decode()


def _lower(text: str) -> str:
    """Return a text in lower case as DuckDB gives it: one letter for one, wherever it stands."""
    return text.replace("İ", "i").replace("Σ", "σ").lower()


def _pattern(piece: re.Match[str]) -> str:
    """Return the pattern for each way in which one piece of a phrase may be stored."""
    text = piece[0]
    match piece.lastgroup:
        case "optional_gap":  # a page spaces out the JSON that the store keeps compact
            return f"{_GAP}*"
        case "gap":
            return f"{_GAP}+"
        case "escape":  # the "\n" of "C:\new", or a line break as a terminal shows it
            character = text.encode().decode("unicode_escape")
            return rf"(?:\\{{1,2}}{text[1:]}|{_raw_or_in_json(character)})"
        case "control":
            return _raw_or_in_json(text)
        case _:
            return _STANDS_FOR.get(text) or str(re2.escape(_lower(text)))


def _raw_or_in_json(character: str) -> str:
    return rf"(?:\x{{{ord(character):x}}}|{re2.escape(json.dumps(character)[1:-1])})"
