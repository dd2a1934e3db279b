"""A search, as a test on the events table."""

from swallowtail.model.search import Search

# In the order in which a page shows them, so that a phrase can run from one into the next.
_SHOWN = (
    "tag",
    "message",
    "error_type",
    "error",
    "host",
    "service",
    "version",
    "level",
    "traceback",
    "fields",
    "corruption",
    "database",
)
_AS_SHOWN = {"error_type": "error_type || ':'"}
_LIKELIEST = ("error", "message")
_SIFTED_WORDS = 4


def matching(search: Search) -> tuple[str, list[object]]:
    """Return the SQL that is true for the events that `search` finds, and its values."""
    sql, values = _in_text(search)
    # A fingerprint matches only whole, because its digits mean nothing.
    return f"(fingerprint = ? OR {sql})", [search.phrase, *values]


def _in_text(search: Search) -> tuple[str, list[object]]:
    if search.words == (search.phrase,):
        # A word alone is not looked for in the log's path, where it would match every line.
        return _holding(_SHOWN), [search.phrase] * len(_SHOWN)

    # Joining the columns costs far more than searching them. So a row is joined only if it holds
    # the rarest words, and does not plainly hold the phrase.
    tests = ["true"]
    values: list[object] = []
    for word in sorted(search.words, key=_rarity, reverse=True)[:_SIFTED_WORDS]:
        columns: tuple[str, ...] = (*_SHOWN, "source")
        if word.isdigit() and (f":{word}" in search.phrase):
            columns += ("line::VARCHAR",)
        tests.append(_holding(columns))
        values += [word] * len(columns)
    parts = ", ".join(_AS_SHOWN.get(column, column) for column in _SHOWN)
    joined = f"concat_ws(' ', {parts}, source || ':' || line)"
    # DuckDB may reorder an AND, but not a CASE.
    matches = f"CASE WHEN {_holding(_LIKELIEST)} THEN true ELSE regexp_matches({joined}, ?) END"
    values += [*[search.phrase] * len(_LIKELIEST), search.pattern]
    return f"CASE WHEN {' AND '.join(tests)} THEN {matches} ELSE false END", values


def _rarity(word: str) -> tuple[bool, int]:
    """Ids and numbers are rarer than words, and long words rarer than short ones."""
    return not word.isalpha(), len(word)


def _holding(columns: tuple[str, ...]) -> str:
    tests = (f"contains(lower({column}), lower(?))" for column in columns)
    return f"({' OR '.join(tests)})"
