"""Reads one TOML file into a model, as any editor may have saved it."""

import codecs
import os
import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from swallowtail.config.problems import explain, key_path
from swallowtail.errors import ConfigError

M = TypeVar("M", bound=BaseModel)

_VARIABLE = re.compile(r"\$(\$?)\{(\w+)\}")


def read_text(path: Path) -> str:
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        raise ConfigError(f"{shown(path)}: no such file. Create it, or correct the path.") from None
    except OSError as error:
        raise ConfigError(f"{shown(path)}: cannot be read: {error.strerror}.") from None
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", "replace")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:  # domain: info - a Windows editor saved it
        return content.decode("cp1252", "replace")


def read_toml(path: Path) -> dict[str, Any]:
    text = re.sub(r"\r\n?", "\n", read_text(path))
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = "Correct the TOML there."
        if "“" in text or "”" in text:
            hint = 'The file has typographic quotes; TOML needs plain ones (").'
        elif "\xa0" in text:
            hint = "The file has a no-break space, as pasted text may; TOML needs a plain one."
        elif text.lstrip().startswith("```"):
            hint = "Remove the Markdown fence (```) that was pasted with it."
        raise ConfigError(f"{shown(path)}: {error}. {hint}") from None


def validate(model: type[M], data: dict[str, Any], path: Path) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise rejected(path, list(explain(error, model))) from None


def rejected(path: Path, mistakes: list[str]) -> ConfigError:
    return ConfigError("\n".join(f"{shown(path)}: {mistake}" for mistake in mistakes))


def shown(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def expand(value: Any, key: tuple[str | int, ...], unset: list[tuple[str, str]]) -> Any:
    """Replace each `${NAME}`, noting in `unset` the key and name of those that have no value."""
    if isinstance(value, dict):
        return {name: expand(inner, (*key, name), unset) for name, inner in value.items()}
    if isinstance(value, list):
        return [expand(inner, (*key, index), unset) for index, inner in enumerate(value)]
    if not isinstance(value, str):
        return value

    def replacement(match: re.Match[str]) -> str:
        if match[1]:
            return match[0][1:]
        if match[2] not in os.environ:
            unset.append((key_path(key), match[2]))
        return os.environ.get(match[2], match[0])

    return _VARIABLE.sub(replacement, value)
