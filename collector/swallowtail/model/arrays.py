"""Between Python's values, NumPy and Arrow. pyarrow's own conversions import pandas."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias

import numpy as np
import pyarrow
from numpy.typing import NDArray

Array: TypeAlias = Any  # Arrow's
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

TIME = pyarrow.timestamp("us")
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


def texts(values: Sequence[str]) -> Array:
    if (data := packed(values)) is not None:
        return unpacked(data)
    encoded = list(map(str.encode, values))
    return _strings(b"".join(encoded), np.cumsum(integers(map(len, encoded))))


def packed(values: Sequence[Any]) -> bytes | None:
    """Each value and a NUL, if all are text without one. It is the quickest test of that, too."""
    try:
        data = "\0".join(values).encode() + b"\0"
    except TypeError:  # domain: info - that is the answer
        return None
    ends = len(data) - np.count_nonzero(np.frombuffer(data, np.uint8))
    return data if ends == len(values) else None


def unpacked(data: bytes, ending: bytes = b"\0") -> Array:
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord(ending))
    return _strings(data.replace(ending, b""), ends - np.arange(len(ends)))


def repeated(text: str | None, count: int) -> Array:
    if text is None:
        return pyarrow.nulls(count, pyarrow.string())
    data = text.encode()
    return _strings(data * count, np.arange(1, count + 1) * len(data))


def _strings(data: bytes, ends: Integers) -> Array:
    offsets = np.zeros(len(ends) + 1, np.int32)
    offsets[1:] = ends
    return pyarrow.StringArray.from_buffers(len(ends), *map(pyarrow.py_buffer, (offsets, data)))


def integers(values: Iterable[int]) -> Integers:
    if isinstance(values, range):
        return np.arange(values.start, values.stop, values.step)
    return np.fromiter(values, np.int64)


def to_arrow(values: Integers | Flags, kind: Any = None) -> Array:
    kind = kind or pyarrow.from_numpy_dtype(values.dtype)
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    return pyarrow.Array.from_buffers(kind, len(values), [None, pyarrow.py_buffer(data)])


def to_numpy(array: Array) -> Integers:
    """Integers, flags or times, with no nulls among them. A time is in microseconds."""
    wide = array.cast(pyarrow.int64())
    if isinstance(wide, pyarrow.ChunkedArray):
        wide = pyarrow.concat_arrays(wide.chunks)
    return np.frombuffer(wide.buffers()[1], np.int64, len(wide), wide.offset * 8)


def to_python(array: Array) -> list[Any]:
    if array.null_count == len(array):
        return [None] * len(array)
    if pyarrow.types.is_integer(array.type):
        numbers: list[int] = to_numpy(array).tolist()
        return numbers
    # Most columns hold a few values many times, and one object for each is enough.
    coded = array.combine_chunks().dictionary_encode(null_encoding="encode")
    if array.type == TIME:
        since = to_numpy(coded.dictionary).view("timedelta64[us]").tolist()
        values = list(map(_EPOCH.__add__, since))
    else:
        values = coded.dictionary.to_pylist()
    if len(values) in (1, len(array)):
        return values * (len(array) // len(values))
    objects: list[Any] = np.fromiter(values, object)[to_numpy(coded.indices)].tolist()
    return objects


def microseconds(time: datetime) -> int:
    return (time - _EPOCH) // _MICROSECOND
