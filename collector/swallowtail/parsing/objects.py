"""A chunk in which every line is one JSON object, decoded in bulk."""

from typing import Any, NamedTuple

import msgspec

from swallowtail.parsing.abridge import CUT
from swallowtail.parsing.jsonlines import count_json_lines
from swallowtail.parsing.sieve import Sieve, is_utf8, long_lines

_decode_lines = msgspec.json.Decoder(dict[str, Any]).decode_lines


class Objects(NamedTuple):
    """Those that may be events. The last line is always among them."""

    objects: list[dict[str, Any]]
    numbers: list[int]  # of their lines, from 0
    text: bytes  # their lines


def read_objects_in_bulk(data: bytes, sieve: Sieve | None) -> Objects | None:
    """None for any other chunk, and for one with a flaw to count."""
    if not (data.startswith(b'{"') and data.endswith(b"\n")) or any(True for _ in long_lines(data)):
        return None
    if not data.isascii() and (CUT.encode() in data or not is_utf8(data)):
        return None
    hits = sieve.hits(data) if sieve else None
    if hits is None:
        text, numbers = data, list(range(data.count(b"\n")))
    else:
        text, numbers = _lines_at(data, [*hits, len(data) - 1])
        if count_json_lines(data) != numbers[-1] + 1:
            return None
    try:
        objects = _decode_lines(text)
    except (ValueError, RecursionError):  # domain: info - the general path reads it
        return None
    return Objects(objects, numbers, text) if len(objects) == len(numbers) else None


def _lines_at(data: bytes, hits: list[int]) -> tuple[bytes, list[int]]:
    lines, numbers = [], []
    number, end = -1, 0
    for hit in hits:
        if hit >= end:
            start = data.rfind(b"\n", end, hit) + 1 or end
            number += data.count(b"\n", end, start) + 1
            end = data.find(b"\n", hit) + 1
            lines.append(data[start:end])
            numbers.append(number)
    return b"".join(lines), numbers
