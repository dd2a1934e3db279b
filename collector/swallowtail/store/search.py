"""Turns a search into a test on the events table, in the SQL that DuckDB and Spark share."""

from collections.abc import Sequence

from swallowtail.model.search import Search
from swallowtail.store.sql import Sql, all_of

# In the order in which a page shows them, so that a phrase can run from one into the next.
_SHOWN = (
    "tag",
    "message",
    "error_type",
    "error",
    "host",
    "service",
    "environment",
    "version",
    "level",
    "namespace",
    "pod",
    "container",
    "node",
    "traceback",
    "fields",
    "corruption",
    "database",
)
_AS_SHOWN = {"error_type": "error_type || ':'"}
_LIKELIEST = ("error", "message")
_PREFILTER_WORDS = 4


def matching(search: Search) -> Sql:
    """Return the test that is true for the events that `search` finds."""
    if search.words == (search.phrase,):
        # A word alone is not looked for in the log's path, where it would match every line.
        in_text = _any_contains(_SHOWN, search.phrase)
    else:
        in_text = _has_phrase(search)
    # A fingerprint matches only whole, because its digits mean nothing.
    return Sql(f"(fingerprint = ? OR {in_text.text})", [search.phrase, *in_text.values])


def _has_phrase(search: Search) -> Sql:
    """Return the test for a phrase that may run across columns.

    Joining the columns costs far more than searching them. So a row is joined only if it holds the
    phrase's rarest words, and does not plainly hold the phrase in one of the likeliest columns.
    """
    rarest = sorted(search.words, key=_rarity, reverse=True)[:_PREFILTER_WORDS]
    has_words = all_of(*(_has_word(word, search.phrase) for word in rarest))
    plainly = _any_contains(_LIKELIEST, search.phrase)
    columns = ", ".join(_AS_SHOWN.get(column, column) for column in _SHOWN)
    as_shown = f"concat_ws(' ', {columns}, source || ':' || line)"
    # Spark's patterns ignore case only in ASCII, so both sides are put in lower case.
    fits = f"regexp_extract(lower({as_shown}), ?, 0) <> ''"
    # DuckDB may reorder an AND, but not a CASE.
    has_phrase = f"CASE WHEN {plainly.text} THEN true ELSE {fits} END"
    return Sql(
        f"CASE WHEN {has_words.text} THEN {has_phrase} ELSE false END",
        [*has_words.values, *plainly.values, search.pattern],
    )


def _has_word(word: str, phrase: str) -> Sql:
    columns = [*_SHOWN, "source"]
    if word.isdigit() and f":{word}" in phrase:  # as in "app.log:1042"
        columns.append("CAST(line AS STRING)")
    return _any_contains(columns, word)


def _rarity(word: str) -> tuple[bool, int]:
    """Return a sort key. Ids and numbers are rarer than words, and long words than short ones."""
    return not word.isalpha(), len(word)


def _any_contains(columns: Sequence[str], text: str) -> Sql:
    tests = " OR ".join(f"contains(lower({column}), lower(?))" for column in columns)
    return Sql(f"({tests})", [text] * len(columns))
