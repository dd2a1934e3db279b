"""Adds entries to the end of a registry, leaving every byte that is already there."""

import codecs
import re
import tomllib
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import tomlkit
from tomlkit.items import String

from swallowtail.audit.saving import create, replace
from swallowtail.config.files import read_text, shown
from swallowtail.config.registry import MAX_TAG_LENGTH
from swallowtail.errors import ConfigError
from swallowtail.text import one_line


@dataclass(frozen=True)
class Entry:
    tag: str
    keys: dict[str, str]
    comments: tuple[str, ...] = ()


def starter(name: str) -> bytes:
    return files(__package__).joinpath(f"starter.{name}").read_bytes()


def can_register(tag: str) -> bool:
    return len(tag) <= MAX_TAG_LENGTH and bool(re.fullmatch(r"\S*[^\s:,.]", tag))


def as_toml(entries: list[Entry]) -> str:
    return "\n".join(
        "".join(f"# {one_line(comment)}\n" for comment in entry.comments)
        + tomlkit.dumps({"tags": {entry.tag: {k: _value(v) for k, v in entry.keys.items()}}})
        for entry in entries
    )


def _value(text: str) -> String:
    """A regex is easier to read in a literal string, where a backslash is not doubled."""
    text = one_line(text)
    return tomlkit.string(text, literal="\\" in text and "'" not in text)


def add_entries(path: Path, entries: list[Entry]) -> None:
    if not path.exists():
        create(path, starter("tags.toml"))
    if not entries:
        return
    text, content = read_text(path), path.read_bytes()
    addition = ("\n" if text.endswith("\n") else "\n\n" if text else "") + as_toml(entries)
    try:
        tomllib.loads(re.sub(r"\r\n?", "\n", text) + addition)
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(
            f"{shown(path)}: entries cannot be added: {error}. Write each tag as a [tags.NAME] "
            "table, not inside tags = { ... }."
        ) from None
    if "\r\n" in text:
        addition = addition.replace("\n", "\r\n")
    replace(path, content + addition.encode(_encoding(content, text), "replace"))


def _encoding(content: bytes, text: str) -> str:
    """The one in which `content` was read as `text`."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16-le" if content.startswith(codecs.BOM_UTF16_LE) else "utf-16-be"
    return "utf-8" if content.endswith(text.encode()) else "cp1252"
