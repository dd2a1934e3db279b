"""Reads the facts of one Python file. The code is parsed, and never imported or run."""

import ast
import platform
import warnings
from pathlib import Path

from swallowtail.audit.calls import Calls
from swallowtail.audit.facts import (
    Catch,
    Dialect,
    Facts,
    Kind,
    LogCall,
    Problem,
    access_problem,
    digest_of,
)
from swallowtail.audit.flow import Flow
from swallowtail.audit.markers import Span, markers_in
from swallowtail.audit.outline import Clause, Place, outline_of
from swallowtail.audit.strings import constants_of, storable

_FILENAME = "<audited>"


def read_files(paths: list[str], dialect: Dialect) -> list[Facts]:
    # The parser warns of such things as bad escapes. Unlike `catch_warnings`, a filter on our own
    # file name is safe beside other threads.
    warnings.filterwarnings("ignore", module=_FILENAME)
    return [_read_file(path, dialect) for path in paths]


def _read_file(path: str, dialect: Dialect) -> Facts:
    try:
        content = Path(path).read_bytes()
    except OSError as error:  # domain: info - it becomes a finding
        return Facts(b"", problem=access_problem(error))
    try:
        return _Reader(ast.parse(content, _FILENAME), dialect).facts(content)
    except (SyntaxError, ValueError) as error:  # domain: info - it becomes a finding
        return Facts(digest_of(content), problem=_parse_problem(error))
    except (RecursionError, MemoryError) as error:  # domain: info - it becomes a finding
        return Facts(b"", problem=_parse_problem(error))


def _parse_problem(error: Exception) -> Problem:
    line = error.lineno if isinstance(error, SyntaxError) else None
    cause = error.msg if isinstance(error, SyntaxError) else str(error) or "it nests too deeply"
    return Problem(
        line if line and line > 0 else None,
        f"does not parse on Python {platform.python_version()}: {storable(cause)}. Correct it, "
        "run the audit on a newer Python, or exclude it.",
    )


class _Reader:
    def __init__(self, tree: ast.Module, dialect: Dialect) -> None:
        self._tree = tree
        self._outline = outline_of(tree)
        self._calls = calls = Calls(self._outline, dialect)
        self._flow = Flow(calls.is_exit, lambda n: calls.is_suppress(n) or calls.is_guard(n))
        self._catches: list[Catch] = []
        self._spans: list[Span] = []
        self._logged: list[LogCall] = []
        self._index: dict[ast.ExceptHandler | None, int] = {}

    def facts(self, content: bytes) -> Facts:
        for clause in self._outline.clauses:
            self._add_clause(clause)
        for node, place in self._outline.calls:
            if self._calls.may_matter(node):
                self._add_call(node, place)
        for catch, markers in zip(self._catches, markers_in(content, self._spans), strict=True):
            catch.markers = markers
        self._logged.sort(key=lambda call: call.line)
        return Facts(digest_of(content), self._catches, self._logged, constants_of(self._tree))

    def _add_clause(self, clause: Clause) -> None:
        node, statement, place = clause
        kind: Kind = "except*" if isinstance(statement, ast.TryStar) else "except"
        caught = _names([node.type] if node.type else [])
        swallows = self._flow.swallows(node, statement.finalbody)
        self._index[node] = len(self._catches)
        self._catches.append(Catch(node.lineno, place.function, kind, caught, swallows))
        self._spans.append(Span(node.lineno, node.end_lineno or node.lineno, is_block=True))

    def _add_call(self, node: ast.Call, place: Place) -> None:
        if self._calls.is_suppress(node):
            self._add_manager(node, place, "suppress", _names(node.args))
        elif self._calls.is_guard(node):
            messages = self._calls.guard_messages(node, place)
            index = len(self._catches)
            self._logged.append(LogCall(node.lineno, place.function, messages, True, index))
            self._add_manager(node, place, "guard", _names(node.args[1:]) or ("Exception",))
        else:
            messages, failure = self._calls.logged(node, place)
            handler = self._index.get(place.handler)
            if messages:
                self._logged.append(
                    LogCall(node.lineno, place.function, messages, failure, handler)
                )

    def _add_manager(
        self, node: ast.Call, place: Place, kind: Kind, caught: tuple[str, ...]
    ) -> None:
        owner = self._outline.withs.get(node, node)
        self._catches.append(Catch(owner.lineno, place.function, kind, caught, bool(caught)))
        self._spans.append(Span(owner.lineno, owner.end_lineno or 0, is_block=owner is not node))


def _names(nodes: list[ast.expr]) -> tuple[str, ...]:
    groups = (node.elts if isinstance(node, ast.Tuple) else [node] for node in nodes)
    return tuple(storable(ast.unparse(each)) for group in groups for each in group)
