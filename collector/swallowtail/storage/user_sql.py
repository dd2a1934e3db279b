"""Hands a user's SQL to the sandbox process, and reads its answer."""

import json
import signal
import subprocess
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec

from swallowtail.common.errors import StoreDamagedError, StoreError, UsageError
from swallowtail.common.text import one_line
from swallowtail.model.answers.storage import StagedQuery
from swallowtail.store.files import is_damage


class QueryResult(NamedTuple):
    columns: list[str]
    rows: list[dict[str, Any]]
    cut: bool  # there were more rows than the limit


def run_query(staged: StagedQuery, query: str, *, limit: int, seconds: float) -> QueryResult:
    """Run a query in a process of its own, for at most so many rows and seconds."""
    request = {
        "store": staged.store,
        "registry": msgspec.to_builtins(staged.registry),
        "query": query.encode(errors="replace").decode(),  # an argument may not be UTF-8
        "seconds": seconds,
        "limit": limit + 1,  # the extra row shows whether there are more
    }
    done = subprocess.run(
        [sys.executable, "-P", "-m", "swallowtail.store.sandbox"],
        input=json.dumps(request).encode(),
        capture_output=True,
        check=False,
    )
    if done.returncode:
        raise _failure(done.returncode, done.stderr.decode(errors="replace"), seconds)
    header, *lines = done.stdout.splitlines()
    return result_of(json.loads(header), lines, limit)


def result_of(names: list[str], lines: Iterable[str | bytes], limit: int) -> QueryResult:
    """Return the result that has these columns, and a row for each JSON array up to the limit."""
    rows = list(map(json.loads, lines))
    columns = _distinct(names)
    named_rows = [dict(zip(columns, row, strict=True)) for row in rows[:limit]]
    return QueryResult(columns, named_rows, cut=len(rows) > limit)


def _failure(status: int, complaint: str, seconds: float) -> Exception:
    """Return the error for a sandbox that ended with this status and this text on stderr."""
    if status == -signal.SIGALRM:
        return StoreError(f"The query took over {seconds:g} s. Narrow it, or raise --timeout.")
    if status < 0 or not complaint:
        return StoreError("The query was ended, probably for lack of memory. Narrow it.")
    first_line = complaint.partition("\n")[0]
    if is_damage(first_line):
        return StoreDamagedError("The store", first_line)
    shown = "\n".join(map(one_line, complaint.strip().split("\n")))
    if status == UsageError.exit_status:
        return UsageError(shown)
    return StoreError(shown)


def _distinct(names: list[str]) -> list[str]:
    """Number the columns that repeat a name, so that a row as JSON loses none."""
    distinct: list[str] = []
    for name in names:
        candidate = name
        number = 0
        while candidate in distinct:
            number += 1
            candidate = f"{name}_{number}"
        distinct.append(candidate)
    return distinct
