"""Templates. Every value is escaped, so text from a log is never taken for markup."""

import json
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from swallowtail.text import plural
from swallowtail_dashboard import wording


@cache
def asset(name: str) -> str:
    return files("swallowtail_dashboard").joinpath("assets", name).read_text(encoding="utf-8")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("swallowtail_dashboard"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "number": wording.number,
        "rate": wording.rate,
        "percent": wording.percent,
        "size": wording.size,
        "change": wording.change,
        "gist": wording.gist,
        "some": wording.some,
        "clock_note": wording.clock_note,
        "plural": plural,
        "text": _text,
    }
    environment.globals["asset"] = asset
    return environment


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def render(template: str, /, **values: Any) -> str:
    return _environment().get_template(template).render(values)
