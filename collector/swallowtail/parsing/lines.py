"""Where the lines of a large chunk are. NumPy finds newlines four times as fast as `count`."""

from collections.abc import Sequence
from typing import Any

_WORTH_NUMPY = 1 << 17  # bytes; it is slow to import


def line_numbers(data: bytes, offsets: Sequence[int]) -> list[int]:
    """How many newlines come before each offset."""
    if len(data) < _WORTH_NUMPY:
        return [data.count(b"\n", 0, offset) for offset in offsets]
    return Lines(data).numbers(offsets)


class Lines:
    def __init__(self, data: bytes) -> None:
        import numpy as np

        self._bytes: Any = np.frombuffer(data, np.uint8)
        self._newlines = np.flatnonzero(self._bytes == ord("\n"))

    def __len__(self) -> int:
        return len(self._newlines)

    def numbers(self, offsets: Sequence[int]) -> list[int]:
        numbers: list[int] = self._newlines.searchsorted(offsets).tolist()
        return numbers

    def start_of_last(self, count: int) -> int:
        """Return the offset after the `count`th newline from the end, or 0 if there are fewer."""
        return int(self._newlines[-count]) + 1 if count <= len(self) else 0

    def are_braced(self) -> bool:
        """Whether each ends with `}`, and each after the first begins with `{"`."""
        data, ends = self._bytes, self._newlines
        if (data[ends - 1 - (data[ends - 1] == ord("\r"))] != ord("}")).any():
            return False
        starts = ends[:-1] + 1
        return bool((data[starts] == ord("{")).all() and (data[starts + 1] == ord('"')).all())
