"""Writes the published contracts: `python -m swallowtail.cli.schemas FOLDER`."""

import ast
import inspect
import json
import sys
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec

from swallowtail.audit import Finding
from swallowtail.config.registry import Registry
from swallowtail.config.settings import Settings
from swallowtail.config.timelines import Timelines
from swallowtail.config.values import Section
from swallowtail.model.alerts import Specimen
from swallowtail.model.notices import AlertReport, Notice
from swallowtail.model.outputs import EventOut, Status, TagOut
from swallowtail.store.database import Store
from swallowtail.store.migrations import describe

_DRAFT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
_FILES: dict[str, type[Section]] = {
    "swallowtail": Settings,
    "tags": Registry,
    "timelines": Timelines,
}
_OUTPUTS = {
    "event": EventOut,
    "alert": AlertReport,
    "specimen": Specimen,
    "finding": Finding,
    "webhook": Notice,
    "tag": TagOut,
    "status": Status,
}


def contracts() -> dict[str, str]:
    schemas = {name: _without_defaults(_described(model)) for name, model in _FILES.items()}
    schemas |= {name: msgspec.json.schema(shape) for name, shape in _OUTPUTS.items()}
    texts = {
        f"{name}.schema.json": json.dumps(_DRAFT | each, indent=2) + "\n"
        for name, each in schemas.items()
    }
    store = Store(None)
    with store.reader() as rows:
        texts["store.sql"] = describe(rows.connection)
    store.close()
    return texts


def _described(model: type[Section]) -> dict[str, Any]:
    """With the string under each setting. pydantic would read those at every command's start."""
    schema, sections = model.model_json_schema(), {each.__name__: each for each in _kinds(Section)}
    for name, definition in {model.__name__: schema, **schema.get("$defs", {})}.items():
        for key, text in _docstrings(sections[name]).items() if name in sections else ():
            if text and key in definition["properties"]:
                described = definition["properties"][key] | {"description": text}
                definition["properties"][key] = dict(sorted(described.items()))
    return schema


def _kinds(section: type[Section]) -> list[type[Section]]:
    return [section, *(each for child in section.__subclasses__() for each in _kinds(child))]


def _docstrings(model: type[Section]) -> dict[str, str | None]:
    found: dict[str, str | None] = {}
    for owner in (each for each in reversed(model.__mro__) if issubclass(each, Section)):
        (definition,) = ast.parse(inspect.getsource(owner)).body
        assert isinstance(definition, ast.ClassDef)
        for pair in pairwise([*definition.body, None]):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = inspect.cleandoc(text)
                case ast.AnnAssign(ast.Name(name)), _:
                    found[name] = None
    return found


def _without_defaults(schema: Any) -> Any:
    """pydantic writes a default as Python holds it ("PT15M"), which is not what a user may type."""
    if isinstance(schema, list):
        return [_without_defaults(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    default = schema.get("default")
    typable = isinstance(default, bool | int | float | str) and not str(default).startswith("P")
    return {k: _without_defaults(v) for k, v in schema.items() if k != "default" or typable}


if __name__ == "__main__":
    for name, text in contracts().items():
        (Path(sys.argv[1]) / name).write_text(text)
