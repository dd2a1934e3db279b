"""Keeps the C allocator from holding on to what DuckDB has freed. Only glibc needs this."""

import ctypes
import gc

_C_LIBRARY = ctypes.CDLL(None)
_M_ARENA_MAX = -8


def use_one_arena() -> None:
    """Call this before threads start, in a process that will reopen the store many times.

    Each opening starts new threads, which glibc spreads over arenas that it cannot fully trim.
    """
    if hasattr(_C_LIBRARY, "malloc_trim"):
        _C_LIBRARY.mallopt(_M_ARENA_MAX, 1)


def release() -> None:
    """Give what is free back to the system. The collector seldom looks for cycles by itself."""
    gc.collect()
    if hasattr(_C_LIBRARY, "malloc_trim"):
        _C_LIBRARY.malloc_trim(0)
