"""Where the lines of a large chunk are. NumPy finds newlines four times as fast as `count`."""

from collections.abc import Sequence

_SMALL = 1 << 17  # less than this is not worth importing NumPy for


def line_numbers(data: bytes, offsets: Sequence[int]) -> list[int]:
    """How many newlines come before each offset."""
    if len(data) < _SMALL:
        return [data.count(b"\n", 0, offset) for offset in offsets]
    import numpy as np

    newlines = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    numbers: list[int] = np.searchsorted(newlines, offsets).tolist()
    return numbers
