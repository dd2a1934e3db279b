"""Recognises logging calls, and reads the messages that may carry a tag."""

import ast
import logging
import re
from collections.abc import Iterator

from swallowtail.audit.facts import (
    HOLE,
    Dialect,
    Message,
    first_word,
    has_only_fields,
    is_tag_shaped,
)
from swallowtail.audit.outline import Outline, Place, dotted
from swallowtail.audit.strings import Strings, storable, with_holes

_QUIET = {"log", "msg", "trace", "debug", "info", "notice", "success"}
_FAILING = {"warn", "warning", "err", "error", "exception", "critical", "fatal"}
_LEVELS = {prefix + level: level for level in _QUIET | _FAILING for prefix in ("", "a")}
_NOT_LOGGERS = {"math", "cmath", "numpy", "np", "torch", "jax", "scipy", "warnings"}
_ERROR_FIELDS = {"error", "err", "exception", "exc_info", "stack", "stacktrace", "error_type"}
_MESSAGE_KEYWORDS = ("msg", "message")
_TAG_NAME = re.compile(r"(?<![a-z])(?:tag|event)s?(?![a-z])")
_PROSE_NAME = re.compile(
    r"msg|message|text|line|traceback|exc|err|warning|reason|fmt|format|^(?:_|e|tb)$"
)


class Calls:
    def __init__(self, outline: Outline, dialect: Dialect) -> None:
        self._outline = outline
        self._dialect = dialect
        self._strings = Strings()
        wrappers = (name.rpartition(".")[2] for name in dialect.wrappers)
        names = {*_LEVELS, *wrappers, "suppress", "swallow", "emit"}
        aliases = (k for k, full in outline.imports.items() if full.rpartition(".")[2] in names)
        self._names = {*names, *aliases}

    def may_matter(self, node: ast.Call) -> bool:
        """A quick test that nearly every call fails."""
        return (getattr(node.func, "attr", None) or getattr(node.func, "id", None)) in self._names

    def is_suppress(self, node: ast.expr) -> bool:
        name = self._name(node)
        if name == "suppress":  # from a star import, unless the module has its own
            return name not in self._outline.defined
        return name in ("contextlib.suppress", "contextlib2.suppress")

    def is_guard(self, node: ast.expr) -> bool:
        name = self._name(node)
        if not isinstance(node, ast.Call) or name.rpartition(".")[2] != "swallow":
            return False
        # An application's own copy of the guard may have any module name.
        first = node.args[0] if node.args else None
        takes_text = isinstance(first, ast.JoinedStr) or _text(first) is not None
        return takes_text or "swallowtail" in name or name.endswith("guard.swallow")

    def is_exit(self, node: ast.expr) -> bool:
        return self._name(node) in ("sys.exit", "os._exit", "os.abort", "exit", "quit")

    def guard_messages(self, node: ast.Call, place: Place) -> list[Message]:
        return list(self._messages(node.args[0], place, explicit=True)) if node.args else []

    def logged(self, node: ast.Call, place: Place) -> tuple[list[Message], bool]:
        """What the call may say, and whether its level or its fields make that a failure."""
        name, fields = self._name(node), dict(_fields(node))
        wrapper = self._is_wrapper(name) or self._is_wrapper(dotted(node.func))
        is_opentelemetry = name.endswith(".emit") and "event_name" in fields
        level = "log" if is_opentelemetry else _LEVELS.get(name.rpartition(".")[2])
        if not wrapper and (level is None or name.partition(".")[0] in _NOT_LOGGERS):
            return [], False
        arguments = node.args
        if level == "log" and len(arguments) > 1 and (given := _level(arguments[0])):
            level, arguments = given, arguments[1:]
        messages: list[Message] = []
        for key in self._dialect.tag_fields:
            # Beside a message, `event=value` is more likely an object than a tag.
            if key in fields and (not arguments or key == "tag" or _text(fields[key])):
                messages += self._messages(fields[key], place, explicit=key == "tag")
        formatted = len(arguments) > 1
        for said in arguments[:1] or [fields[key] for key in _MESSAGE_KEYWORDS if key in fields]:
            messages += self._messages(said, place, explicit=wrapper, formatted=formatted)
        return messages, level in _FAILING or not _ERROR_FIELDS.isdisjoint(fields)

    def _name(self, node: ast.expr) -> str:
        return self._outline.full_name(node.func) if isinstance(node, ast.Call) else ""

    def _is_wrapper(self, name: str) -> bool:
        return any(f".{name}".endswith(f".{wrapper}") for wrapper in self._dialect.wrappers)

    def _messages(
        self, node: ast.expr, place: Place, *, explicit: bool, formatted: bool = False
    ) -> Iterator[Message]:
        for text in self._strings.texts(node, place):
            if text == HOLE:
                dynamic = explicit or not _is_prose(node, place)
                yield Message(HOLE, self._constant(node), dynamic, explicit)
            else:
                text = storable(with_holes(text) if formatted else text)
                yield Message(text, None, _builds_a_tag(text, explicit), explicit)

    def _constant(self, node: ast.expr) -> str | None:
        name = self._outline.full_name(node).removesuffix(".value").rpartition(".")[2]
        return name if name.isupper() else None


def _text(node: ast.expr | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _level(node: ast.expr) -> str | None:
    """The level in `logger.log(level, message)`; None when the first argument is the message."""
    if isinstance(node, ast.Constant) and isinstance(node.value, int):
        return "error" if node.value >= logging.WARNING else "info"
    name = (_text(node) or dotted(node).rpartition(".")[2]).lower()
    if name in _QUIET | _FAILING and name not in ("msg", "log", "err"):
        return name
    return "log" if _text(node) is None and re.search("level|lvl|severity", name) else None


def _fields(node: ast.Call) -> Iterator[tuple[str, ast.expr]]:
    for keyword in node.keywords:
        match keyword:
            case ast.keyword(arg="extra" | None, value=ast.Dict(keys=keys, values=values)):
                yield from ((_text(k) or "", value) for k, value in zip(keys, values, strict=True))
            case ast.keyword(arg="extra", value=ast.Call(func=ast.Name(id="dict")) as inner):
                yield from _fields(inner)
            case ast.keyword(arg=str(name)):
                yield name, keyword.value


def _builds_a_tag(text: str, explicit: bool) -> bool:
    """True for f"{step}_failed", and false for prose such as f"{path}: not found"."""
    word = first_word(text)
    if HOLE not in word:
        return False
    if word == HOLE:
        return explicit or (has_only_fields(text) and "=" in text)
    shaped = is_tag_shaped(word.replace(HOLE, "x"))
    return explicit or (shaped and ("_" in word or has_only_fields(text)))


def _is_prose(node: ast.expr, place: Place) -> bool:
    """Whether an unknown value is the error itself, or by its name a sentence."""
    names = [
        each.id if isinstance(each, ast.Name) else each.attr
        for each in ast.walk(node)
        if isinstance(each, ast.Name | ast.Attribute)
    ]
    if any(_TAG_NAME.search(name.lower()) for name in names):
        return False
    caught = place.handler.name if place.handler else None
    return any(name == caught or _PROSE_NAME.search(name.lower()) for name in names)
