"""Decides whether every path through a block ends in an exception."""

import ast
from collections.abc import Callable, Iterable

# How a block can end other than by raising. A block with no such ending always raises.
Endings = frozenset[str]
_RAISES: Endings = frozenset()
_FALLS: Endings = frozenset({"fall"})
_JUMPS: dict[type[ast.stmt], Endings] = {
    ast.Raise: _RAISES,
    ast.Return: frozenset({"return"}),
    ast.Break: frozenset({"break"}),
    ast.Continue: frozenset({"continue"}),
}


class Flow:
    def __init__(
        self, exits: Callable[[ast.expr], bool], suppresses: Callable[[ast.expr], bool]
    ) -> None:
        self._exits = exits
        self._suppresses = suppresses

    def swallows(self, handler: ast.ExceptHandler, final: list[ast.stmt]) -> bool:
        """A jump out of `finally` discards even an error that the handler raised again."""
        return bool(self._block(handler.body) or self._block(final) - _FALLS)

    def _block(self, statements: Iterable[ast.stmt]) -> Endings:
        endings = _FALLS
        for statement in statements:
            if "fall" not in endings:
                break
            endings = (endings - _FALLS) | self._statement(statement)
        return endings

    def _statement(self, node: ast.stmt) -> Endings:
        match node:
            case ast.Expr(value=value) if self._exits(value):
                return _RAISES
            case ast.If():
                return self._block(node.body) | self._block(node.orelse)
            case ast.With() | ast.AsyncWith():
                caught = any(self._suppresses(item.context_expr) for item in node.items)
                return self._block(node.body) | (_FALLS if caught else _RAISES)
            case ast.Try() | ast.TryStar():
                return self._try(node)
            case ast.For() | ast.AsyncFor() | ast.While():
                return self._loop(node)
            case ast.Match():
                return self._match(node)
        return _JUMPS.get(type(node), _FALLS)

    def _try(self, node: ast.Try | ast.TryStar) -> Endings:
        handled = (self._block(handler.body) for handler in node.handlers)
        endings = self._block([*node.body, *node.orelse]).union(*handled)
        final = self._block(node.finalbody)
        return (final - _FALLS) | (endings if "fall" in final else _RAISES)

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While) -> Endings:
        body = self._block(node.body)
        endings = (body & {"return"}) | (_FALLS if "break" in body else _RAISES)
        match node:
            case ast.While(test=ast.Constant(value=forever)) if forever:
                if body and not endings:  # it retries until something else stops it
                    return _FALLS
                return endings
        return endings | self._block(node.orelse)

    def _match(self, node: ast.Match) -> Endings:
        last = node.cases[-1]
        total = isinstance(last.pattern, ast.MatchAs) and not (last.pattern.pattern or last.guard)
        return (_RAISES if total else _FALLS).union(*(self._block(c.body) for c in node.cases))
