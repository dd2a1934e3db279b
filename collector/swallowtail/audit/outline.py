"""One pass over a syntax tree that gathers the nodes the audit cares about, with their places."""

import ast
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Scope = ast.Module | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda
MODULE = "<module>"

_NO_CHILDREN = {"ctx", "op", "ops", "id", "attr", "arg", "name", "type_comment", "kind", "level"}
_LEAVES: frozenset[type] = frozenset({ast.Name, ast.Constant, str, int, bool, type(None)})
_FIELDS = {
    kind: tuple(name for name in kind._fields if name not in _NO_CHILDREN)
    for kind in vars(ast).values()
    if isinstance(kind, type) and issubclass(kind, ast.AST)
}


class Place(NamedTuple):
    function: str
    scopes: tuple[Scope, ...]  # outermost first
    handler: ast.ExceptHandler | None  # the innermost one that runs this code


class Clause(NamedTuple):
    node: ast.ExceptHandler
    statement: ast.Try | ast.TryStar
    place: Place


@dataclass
class Outline:
    clauses: list[Clause] = field(default_factory=list)
    calls: list[tuple[ast.Call, Place]] = field(default_factory=list)
    withs: dict[ast.expr, ast.With | ast.AsyncWith] = field(default_factory=dict)
    imports: dict[str, str] = field(default_factory=dict)  # a local name to its full one
    defined: set[str] = field(default_factory=set)  # the module's functions and classes

    def full_name(self, node: ast.expr) -> str:
        """The dotted name of `node`, with its first part traced through the imports."""
        first, dot, rest = dotted(node).partition(".")
        return self.imports.get(first, first) + dot + rest


def dotted(node: ast.expr) -> str:
    """A chain of attributes as text. A first part that is not a name reads as "?"."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    parts.append(node.id if isinstance(node, ast.Name) else "?")
    return ".".join(reversed(parts))


def outline_of(tree: ast.Module) -> Outline:
    return _Walk(tree).run()


class _Walk:
    """Iterative, because generated code nests deeper than Python's recursion limit."""

    def __init__(self, tree: ast.Module) -> None:
        self._outline = Outline()
        self._pending: list[tuple[list[Any], Place]] = [([tree], Place(MODULE, (tree,), None))]

    def run(self) -> Outline:
        while self._pending:
            self._visit(*self._pending.pop())
        return self._outline

    def _visit(self, nodes: list[Any], place: Place) -> None:
        """The audit's hot loop: several times quicker than `ast.walk`."""
        calls, fields, leaves, special = self._outline.calls, _FIELDS, _LEAVES, _SPECIAL
        for node in nodes:
            kind = type(node)
            if kind in leaves:
                continue
            if kind is ast.Call:
                calls.append((node, place))
            elif kind in special:
                nodes += special[kind](self, node, place)
                continue
            for name in fields[kind]:
                child = getattr(node, name)
                if type(child) is list:
                    nodes += child
                else:
                    nodes.append(child)

    # Each of these returns the children that run in the same place as the node.

    def _definition(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, place: Place
    ) -> list[Any]:
        if place.function == MODULE:
            self._outline.defined.add(node.name)
        name = node.name if place.function == MODULE else f"{place.function}.{node.name}"
        self._pending.append((list(node.decorator_list), place._replace(function=name)))
        self._pending.append((list(node.body), Place(name, (*place.scopes, node), None)))
        return [*node.bases, *node.keywords] if isinstance(node, ast.ClassDef) else [node.args]

    def _lambda(self, node: ast.Lambda, place: Place) -> list[Any]:
        self._pending.append(([node.body], Place(place.function, (*place.scopes, node), None)))
        return [node.args]

    def _try(self, node: ast.Try | ast.TryStar, place: Place) -> list[Any]:
        for handler in node.handlers:
            self._outline.clauses.append(Clause(handler, node, place))
            self._pending.append((list(handler.body), place._replace(handler=handler)))
        return [*node.body, *node.orelse, *node.finalbody]

    def _with(self, node: ast.With | ast.AsyncWith, _place: Place) -> list[Any]:
        self._outline.withs.update((item.context_expr, node) for item in node.items)
        return [*node.items, *node.body]

    def _import(self, node: ast.Import | ast.ImportFrom, _place: Place) -> list[Any]:
        prefix = f"{node.module or ''}." if isinstance(node, ast.ImportFrom) else ""
        for alias in node.names:
            if prefix or alias.asname:
                self._outline.imports[alias.asname or alias.name] = prefix + alias.name
        return []


_SPECIAL: dict[type, Any] = {
    ast.FunctionDef: _Walk._definition,
    ast.AsyncFunctionDef: _Walk._definition,
    ast.ClassDef: _Walk._definition,
    ast.Lambda: _Walk._lambda,
    ast.Try: _Walk._try,
    ast.TryStar: _Walk._try,
    ast.With: _Walk._with,
    ast.AsyncWith: _Walk._with,
    ast.Import: _Walk._import,
    ast.ImportFrom: _Walk._import,
}
