"""Turns validation errors into sentences that give the key and the remedy."""

import json
import re
import typing
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from swallowtail.errors import suggest

_EXPECTED = {
    "string_type": 'text in quotes, like "this"',
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number",
    "dict_type": "a table, like [name] or { key = value }",
    "model_type": "a table, like [name] or { key = value }",
    "model_attributes_type": "a table, like [name] or { key = value }",
    "tuple_type": "a list: [a, b] for values, or double brackets like [[name]] for tables",
}


def explain(error: ValidationError, model: type[BaseModel]) -> Iterator[str]:
    for detail in error.errors():
        yield _sentence(detail, model)


def key_path(parts: typing.Iterable[str | int]) -> str:
    """A key as TOML spells it; entries of a list count from 1."""
    path = ""
    for part in parts:
        if isinstance(part, int):
            path += f"[{part + 1}]"
        else:
            path += "." + (part if re.fullmatch(r"[\w-]+", part) else json.dumps(part))
    return path.removeprefix(".")


def _sentence(detail: ErrorDetails, model: type[BaseModel]) -> str:
    kind, context = detail["type"], detail.get("ctx", {})
    parts, siblings = _walk(model, detail["loc"])
    key = key_path(parts)
    if kind == "extra_forbidden":
        value = detail["input"]
        if parts[0] == "tags" and len(parts) == 3 and isinstance(value, dict) and "domain" in value:
            return f'{key}: a tag with a dot needs quotes. Write [tags."{parts[1]}.{parts[2]}"].'
        return f"{key}: unknown key. {suggest(str(parts[-1]), siblings)}"
    if kind == "missing":
        return f'{key}: is required. Add "{parts[-1]}" to [{key_path(parts[:-1])}].'
    if kind == "union_tag_not_found":
        return f'{key}.type: is required. Add, for example, type = "webhook".'
    if kind in ("literal_error", "union_tag_invalid"):
        given = str(context.get("tag", detail["input"]))
        choices = re.findall(r"'(.*?)'", context.get("expected") or context["expected_tags"])
        key += ".type" if kind == "union_tag_invalid" else ""
        return f'{key}: "{given}" is not allowed. {suggest(given, choices)}'
    if kind == "value_error":
        return f"{key}: {context['error']}" if key else str(context["error"])
    if kind in _EXPECTED:
        return f"{key}: must be {_EXPECTED[kind]}."
    return f"{key}: {detail['msg'].replace('Input should', 'must')}."


def _walk(
    model: type[BaseModel], location: tuple[str | int, ...]
) -> tuple[list[str | int], list[str]]:
    """The user's own keys in `location`, and the keys allowed beside the last of them."""
    parts: list[str | int] = []
    siblings: list[str] = []
    current: Any = model
    for part in location:
        options = _options(current)
        if len(options) > 1:  # pydantic names the chosen member of a union; the file does not
            current = next((each for each in options if _type_name(each) == part), None)
            continue
        parts.append(part)
        current = options[0] if options else None
        if isinstance(current, type) and issubclass(current, BaseModel):
            fields = {info.alias or name: info for name, info in current.model_fields.items()}
            siblings = list(fields)
            current = fields[part].annotation if isinstance(part, str) and part in fields else None
        else:
            members = [each for each in typing.get_args(current) if each is not Ellipsis]
            current = members[-1] if members else None
    return parts, siblings


def _options(annotation: Any) -> list[Any]:
    origin = typing.get_origin(annotation)
    if origin is typing.Annotated:
        return _options(typing.get_args(annotation)[0])
    if origin in (typing.Union, type(int | str)):
        return [each for each in typing.get_args(annotation) if each is not type(None)]
    return [annotation] if annotation else []


def _type_name(option: Any) -> str | None:
    fields = getattr(option, "model_fields", {})
    return typing.get_args(fields["type"].annotation)[0] if "type" in fields else None
