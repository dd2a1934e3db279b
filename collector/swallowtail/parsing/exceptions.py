"""Error fields, in whichever shape a library gives them, read into one `Error`."""

from typing import Any

from swallowtail.masking.early import without_named_secrets
from swallowtail.model.events import as_text
from swallowtail.parsing.records import Error
from swallowtail.parsing.tracebacks import (
    CHAIN_LINKS,
    PYTHON_HEADER,
    read_traceback,
    traceback_start,
)

_TYPES = {"error_type", "errortype", "exc_type", "exception_type", "exception_class", "error_class"}
_TRACES = {"stack", "stacktrace", "stack_trace", "traceback", "exc_text", "errorverbose", "@x"}
_TEXTS = {"error", "err", "exception", "exc", "exc_info", "thrown", "throwable", "errmsg"}
_TEXTS |= {"error_message", "errormessage", "error_msg", "exception_message", "exc_value"}
_DECISIVE = ("error", "err")
ERROR_FIELDS = frozenset(_TYPES | _TRACES | _TEXTS)
ERROR_PREFIXES = ("error.", "err.", "exception.")

_TYPE_MEMBERS = _TYPES | {"type", "name", "kind", "class"}
_TEXT_MEMBERS = {"message", "msg", "value", "exc_value"}
_NOT_EVIDENCE = {"locals", "vars", "frames", "context_line", "pre_context", "post_context"}
_ABSENT = {"None", "<nil>", "NoneType: None", "null", "false", "False", "0"}
_MAX_DEPTH = 32


def is_present(value: object) -> bool:
    """An empty string or object is an error that said nothing, which is still an error."""
    if isinstance(value, str):
        return len(value) > 20 or value.strip() not in _ABSENT
    if isinstance(value, list):
        return any(member is not None for member in value)
    return bool(value) or isinstance(value, dict)


def reading_order(key: str) -> tuple[bool, bool, bool, str]:
    """What is stated outright comes before what a traceback implies, and `error` overrules."""
    return key.endswith("stacktrace"), key.rpartition(".")[2] in _TRACES, key in _DECISIVE, key


def take_error(fields: dict[str, Any], keys: list[str]) -> Error | None:
    """Move what `keys` say out of `fields`. Members that only the application knows stay."""
    error = None
    for key in keys:
        value = fields[key]
        if not is_present(value):
            continue
        del fields[key]
        if isinstance(value, dict | list):  # its members are about to be parted from their names
            value = without_named_secrets(value)
        if error is None:
            error = Error()
        name = key.lower()
        if name.startswith(ERROR_PREFIXES):
            rest = _read_member(error, name.partition(".")[2], value, 0)
        else:
            rest = _read_value(error, name, value, 0)
        if rest is not None:
            fields[key] = rest
    return error


def add_traceback(error: Error, text: str) -> None:
    found = read_traceback(text)
    error.type = error.type or found.type
    if error.text is None:
        error.text = found.text
    if found.traceback not in (None, "", error.traceback):
        error.traceback = "\n".join(filter(None, [error.traceback, found.traceback]))
    _note(error, found.evidence)


def _note(error: Error, evidence: str) -> None:
    # Bounded, so that an error with a hundred thousand members costs linear time.
    if len(error.evidence) < 200_000:
        error.evidence = f"{error.evidence}\n{evidence}" if error.evidence else evidence


def _read_value(error: Error, name: str, value: Any, depth: int) -> Any:
    """Returns what is left for the event's fields."""
    if isinstance(value, str):
        return _read_text(error, name, value)
    if depth > _MAX_DEPTH or value is True:
        return None
    if isinstance(value, dict):
        rest = {
            key: _read_member(error, key.lower(), member, depth + 1)
            for key, member in value.items()
        }
        return {key: member for key, member in rest.items() if member is not None} or None
    if not isinstance(value, list):
        return _read_text(error, name, as_text(value))
    if all(isinstance(member, dict) and "exc_type" in member for member in value):
        add_traceback(error, "\n".join(_render_stacks(value, depth)))
    elif name in _TRACES and all(isinstance(member, str) for member in value):
        add_traceback(error, "\n".join(line.rstrip("\n") for line in value))
    else:
        rest_of_each = (_read_inner(error, member, depth + 1) for member in value[:1000])
        return [member for member in rest_of_each if member is not None] or None
    return None


def _read_text(error: Error, name: str, text: str) -> str | None:
    if name in _TYPES:
        error.type = text
    elif name in _TRACES or ("\n" in text and traceback_start(text.split("\n")) is not None):
        add_traceback(error, text)
    else:
        _note(error, text)
        if error.text not in (None, text) and name not in _DECISIVE:
            return text
        error.text = text
    return None


def _read_member(error: Error, name: str, value: Any, depth: int) -> Any:
    if name in _NOT_EVIDENCE or value is None:
        return None
    if isinstance(value, str):
        if name in _TYPE_MEMBERS:
            error.type = error.type or value
            return None
        if name in _TRACES or name in _TEXT_MEMBERS:
            return _read_text(error, name, value)
        _note(error, value)
        return value
    if name in _TRACES:
        return _read_value(error, name, value, depth) if is_present(value) else None
    return _read_inner(error, value, depth) if isinstance(value, dict | list) else value


def _read_inner(error: Error, value: Any, depth: int) -> Any:
    """A cause, or a member of a group: it adds evidence, and stands in where nothing was said."""
    if value is None:
        return None
    inner = Error()
    rest = _read_value(inner, "error", value, depth)
    _note(error, inner.evidence)
    if inner.traceback:
        add_traceback(error, inner.traceback)
    elif inner.text is not None and error.text is not None:
        return rest or inner.text
    error.type = error.type or inner.type
    if error.text is None:
        error.text = inner.text
    return rest


def _render_stacks(stacks: list[Any], depth: int) -> list[str]:
    """structlog's dict tracebacks, which list the outermost exception first."""
    lines: list[str] = []
    for stack in reversed(_dicts(stacks)):
        lines.append(f"{PYTHON_HEADER}:")
        lines += (
            f'  File "{frame.get("filename")}", line {frame.get("lineno")}, in {frame.get("name")}'
            for frame in _dicts(stack.get("frames"))
        )
        lines += f"{stack.get('exc_type')}: {stack.get('exc_value', '')}".split("\n")
        notes, members = stack.get("exc_notes"), stack.get("exceptions")
        lines += map(str, notes if isinstance(notes, list) else [])
        for member in members if isinstance(members, list) and depth < _MAX_DEPTH else []:
            lines += ("    | " + line for line in _render_stacks(member, depth + 1))
        lines += ["", CHAIN_LINKS[0 if stack.get("is_cause") else 1] + ":", ""]
    return lines[:-3]


def _dicts(value: object) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
