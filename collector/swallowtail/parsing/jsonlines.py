"""JSON as logs hold it: usually one object a line, sometimes glued, listed, cut or broken."""

import json
import re
from typing import Any

import msgspec

from swallowtail.masking.early import without_secret_containers
from swallowtail.parsing.abridge import CUT


class _Anything(msgspec.Struct, gc=False):
    """Decoding into this checks the syntax and builds nothing."""


_decode = msgspec.json.Decoder(dict[str, Any]).decode
_checker = msgspec.json.Decoder(_Anything)
_lenient = json.JSONDecoder(strict=False, parse_constant=str)
_OBJECT = re.compile(r'\{\s*["}]')
_BETWEEN = " \t\n,[]"
_SCALAR = re.compile(
    r'"([\w.@-]{1,100})"\s*:\s*(?:"((?:[^"\\]++|\\.)*+)|(-?\d{1,20}(?:\.\d{1,20})?)|(\{))'
)
_MAX_RESTARTS = 20


def count_json_lines(data: bytes) -> int | None:
    """How many objects there are, if there is nothing else."""
    try:
        return len(_checker.decode_lines(data))
    except (ValueError, RecursionError):  # domain: info - that is the answer
        return None


def read_object(text: str | bytes) -> dict[str, Any] | None:
    try:
        return _decode(text)
    except (ValueError, RecursionError):  # domain: info - callers try `read_objects` or prose
        return None


def read_objects(text: str) -> tuple[list[dict[str, Any]], bool]:
    """The objects in `text`, and whether some of it was broken.

    A writer that died mid-line leaves a stump with the next record glued to it. That record is
    recovered; the stump is not guessed at.
    """
    if text.rstrip().endswith((",}", ", }")):  # JSON that was put together by hand
        text = text[: text.rindex(",")] + "}"
    objects: list[dict[str, Any]] = []
    position, restarts = 0, 0
    while start := _OBJECT.search(text, position):
        try:
            value, end = _lenient.raw_decode(text, start.start())
        except json.JSONDecodeError:  # domain: info - the line is counted as rejected
            value, end = None, start.start() + 1
        except (ValueError, RecursionError):  # domain: info - too deep, or a monstrous number
            return [*objects, salvage(text[start.start() :])], False
        if value is None:
            restarts += 1
            if restarts > _MAX_RESTARTS:
                break
        # After a stump, an object that stops short of the end is only a part of that stump.
        elif not restarts or not text[end:].strip():
            objects.append(_without_surrogates(value))
        position = end
    return objects, bool(restarts or not objects or text[position:].strip(_BETWEEN))


def salvage(text: str) -> dict[str, Any]:
    """The plain fields of an object that is too long or too deep to be read whole."""
    fields: dict[str, Any] = {}
    for part in map(without_secret_containers, text.split(CUT)):
        for key, string, number, nested in _SCALAR.findall(part):
            if len(fields) < 1000 and not (nested and key not in ("error", "err")):
                fields.setdefault(key, _number(number) if number else _string(string))
    return fields


def _number(text: str) -> float:
    return float(text) if "." in text else int(text)


def _string(escaped: str) -> str:
    try:
        return str(_without_surrogates(_lenient.decode(f'"{escaped}"')))
    except ValueError:  # domain: info - the cut fell inside an escape
        return escaped


def _without_surrogates(value: Any) -> Any:
    """Python writes half a surrogate pair for a byte that it could not decode."""
    text = json.dumps(value, ensure_ascii=False)
    return _lenient.decode(text.encode("utf-8", "replace").decode())
