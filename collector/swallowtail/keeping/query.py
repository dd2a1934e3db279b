"""Hands a user's SQL to the sandbox process, and reads its answer."""

import json
import signal
import subprocess
import sys
from typing import Any, NamedTuple

from swallowtail.errors import StoreDamagedError, StoreError, UsageError
from swallowtail.store.files import is_damage
from swallowtail.text import one_line


class Answer(NamedTuple):
    columns: list[str]
    rows: list[dict[str, Any]]
    cut: bool  # there were more rows than the limit


def ask(store: str, registry: list[Any], query: str, *, limit: int, seconds: float) -> Answer:
    request = {"store": store, "registry": registry, "seconds": seconds, "limit": limit + 1}
    done = subprocess.run(
        [sys.executable, "-P", "-m", "swallowtail.store.sandbox"],
        input=json.dumps(request | {"query": query.encode(errors="replace").decode()}).encode(),
        capture_output=True,
        check=False,
    )
    if done.returncode:
        raise _failure(done.returncode, done.stderr.decode(errors="replace"), seconds)
    names, *rows = map(json.loads, done.stdout.splitlines())
    names = _distinct(names)
    named = [dict(zip(names, row, strict=True)) for row in rows[:limit]]
    return Answer(names, named, cut=len(rows) > limit)


def _failure(status: int, complaint: str, seconds: float) -> Exception:
    if status == -signal.SIGALRM:
        return StoreError(f"The query took over {seconds:g} s. Narrow it, or raise --timeout.")
    if status < 0 or not complaint:
        return StoreError("The query was ended, probably for lack of memory. Narrow it.")
    if is_damage(cause := complaint.partition("\n")[0]):
        return StoreDamagedError("The store", cause)
    shown = "\n".join(map(one_line, complaint.strip().split("\n")))
    return UsageError(shown) if status == 2 else StoreError(shown)


def _distinct(names: list[str]) -> list[str]:
    """A second column of one name gets a number, so that a row as JSON loses none."""
    found: list[str] = []
    for name in names:
        candidates = (f"{name}_{number}" if number else name for number in range(len(names) + 1))
        found.append(next(each for each in candidates if each not in found))
    return found
