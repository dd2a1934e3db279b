"""How rotation names a log's older files."""

import re
from functools import lru_cache
from typing import NamedTuple

_PACKED = re.compile(r"\.(?:gz|zst|zstd|bz2|xz)$", re.IGNORECASE)
_DATE = r"(?:19|20)\d\d-?\d\d-?\d\d(?:[-_T.]?\d[\d:.-]*?)?"
_EXTENSION = r"(?P<extension>\.[A-Za-z]\w{0,5})"
_ROTATED = [
    re.compile(pattern)
    for pattern in (
        rf"(?P<stem>.+?)[._-]{_DATE}",  # app.log-20260101, app.log.2026-01-01_03
        r"(?P<stem>.*\D)\.(?P<number>\d{1,4})",  # app.log.1
        r"(?P<stem>.+\.\w+)(?:\.old|\.bak|-\d{10})",
        rf"(?P<stem>.+?)[._-]{_DATE}(?:_\d[\d_-]*)?{_EXTENSION}",  # app-2026-01-01.log
        rf"(?P<stem>.*\D)\.(?P<number>\d{{1,3}}){_EXTENSION}",  # app.1.log
    )
]


class Name(NamedTuple):
    live: str  # the name of the file that is being written
    number: int | None
    unpacked: str


@lru_cache(maxsize=20_000)
def read_name(name: str) -> Name:
    unpacked = _PACKED.sub("", name) or name
    for pattern in _ROTATED:
        if found := pattern.fullmatch(unpacked):
            parts = found.groupdict()
            number = int(parts["number"]) if parts.get("number") else None
            return Name(parts["stem"] + parts.get("extension", ""), number, unpacked)
    return Name(unpacked, None, unpacked)


def is_packed(path: str) -> bool:
    return _PACKED.search(path) is not None


def service_name(live_name: str) -> str:
    """The file "forum.log" is the service "forum"."""
    return re.sub(r"\.(?:log|jsonl?|ndjson|txt|out|err)$", "", live_name) or live_name
