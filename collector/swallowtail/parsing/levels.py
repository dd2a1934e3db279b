"""The many spellings of a level, reduced to five."""

_SPELLINGS = {
    "debug": "trace debug debug1 debug2 debug3 debug4 debug5 dbg trc verbose silly fine finer "
    "finest",
    "info": "info inf information informational notice note log success system",
    "warning": "warning warn wrn",
    "error": "error err eror exception severe",
    "critical": "critical crit fatal ftl panic dpanic alert emerg emergency",
}
LEVELS = {word: level for level, words in _SPELLINGS.items() for word in words.split()}
FAILING = frozenset({"error", "critical"})
TROUBLED = FAILING | {"warning"}

PINO = {
    "10": "debug",
    "20": "debug",
    "30": "info",
    "40": "warning",
    "50": "error",
    "60": "critical",
}
_PYTHON = {"10": "debug", "20": "info", "30": "warning", "40": "error", "50": "critical"}
_SYSLOG = ("critical", "critical", "critical", "error", "warning", "info", "info", "debug")
_OTEL = ("debug", "debug", "info", "warning", "error", "critical")


def level_named(word: str) -> str | None:
    """Also reads slog's "ERROR+2" and OpenTelemetry's "WARN3"."""
    word = word.strip().lower()
    return LEVELS.get(word) or LEVELS.get(word.partition(" ")[0].rstrip("+-0123456789"))


def level_in(key: str, value: object) -> str | None:
    """The level in a field. What a number means depends on the field's name."""
    text = str(value)
    if not (text.isascii() and text.isdigit() and len(text) < 4):
        return level_named(text) if isinstance(value, str) else None
    if key == "levelno":
        return _PYTHON.get(text)
    if key in ("severity_number", "severitynumber"):
        return _OTEL[(int(text) - 1) // 4] if 1 <= int(text) <= 24 else None
    return PINO.get(text) if key.endswith("level") else None


def syslog_level(priority: int) -> str:
    return _SYSLOG[priority % 8]
