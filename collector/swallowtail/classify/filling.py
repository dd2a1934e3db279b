"""Makes a block from JSON objects: each one's template, with its own time, names and fields."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from itertools import repeat
from operator import is_not
from types import NoneType
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow
from msgspec import UNSET, UnsetType
from pyarrow import compute

from swallowtail.classify.classifier import MAX_NAME, Origin
from swallowtail.classify.kinds import GENERAL, Kinds
from swallowtail.classify.redaction import MAX_DEPTH, Redactor
from swallowtail.model import arrays
from swallowtail.model.blocks import SCHEMA, Block
from swallowtail.model.events import as_text
from swallowtail.parsing.objects import Column, Objects, as_lines
from swallowtail.parsing.timestamps import read_time

_SMALLEST_GROUP = 24  # a block costs as much as reading so many lines one by one
_SIMPLE = {str, int, NoneType}  # as the keys of a dict, no two of these pass for each other
_ZONED = pyarrow.timestamp("ns", "UTC")


class Group(NamedTuple):
    """Objects that have the same ones of the keys that matter."""

    numbers: Sequence[int]  # of their lines
    columns: dict[str, Column]
    types: dict[str, set[type]]  # of the values of those keys
    packed: dict[str, bytes]  # those of them that are all text


def grouped(objects: Objects, mattering: list[str]) -> tuple[list[Group], list[int]]:
    """Also returns the numbers of the lines that are in no group large enough."""
    if len(objects) < _SMALLEST_GROUP:
        return [], list(objects.numbers)
    whole = _group(objects, mattering)
    optional = [key for key, types in whole.types.items() if UnsetType in types]
    if not optional:
        return [whole], []
    members = defaultdict(list)
    has = (map(is_not, whole.columns[key], repeat(UNSET)) for key in optional)
    for index, which in enumerate(zip(*has, strict=True)):
        members[which].append(index)
    groups, left = [], []
    for indexes in members.values():
        if len(indexes) < _SMALLEST_GROUP:
            left += [objects.numbers[index] for index in indexes]
        else:
            groups.append(_group(objects.pick(indexes), mattering))
    return groups, left


def _group(objects: Objects, mattering: list[str]) -> Group:
    columns = objects.columns()
    packed = {key: data for key in mattering if (data := arrays.packed(columns[key]))}
    types: dict[str, set[type]] = {
        key: {str} if key in packed else set(map(type, columns[key])) for key in mattering
    }
    for key in mattering:
        if types[key] == {UnsetType}:
            del columns[key], types[key]
    return Group(objects.numbers, columns, types, packed)


def fill(
    group: Group, kinds: Kinds, origin: Origin, redactor: Redactor
) -> tuple[Block | None, list[int]]:
    """Also returns the numbers of the lines that are left to the general path."""
    if not _fits(group, kinds):
        return None, list(group.numbers)
    rows = _Rows(group, kinds.codes(group.columns, group.packed, origin))
    lines, block = arrays.integers(group.numbers), None
    if kinds.templates and rows.codes.max() >= 0:
        plan, count = kinds.plan, len(lines)
        times = rows.times(plan.time, origin)
        own = {
            "time": arrays.to_arrow(times, arrays.TIME),
            "received": arrays.to_arrow(_repeated(origin.received, count), arrays.TIME),
            "host": rows.names(plan.host, origin.host, redactor),
            "service": rows.names(plan.service, origin.service, redactor),
            "version": rows.names(plan.version, None, redactor),
            "fields": rows.fields(kinds, redactor),
            "source": arrays.repeated(origin.path, count),
            "line": arrays.to_arrow(lines + origin.first_line),
            "catch_up": arrays.to_arrow(_is_backlog(times, origin) | origin.catch_up),
            "feed": arrays.repeated(origin.feed, count),
        }
        block = rows.block(kinds.templates, own | rows.errors(kinds))
    return block, lines[rows.codes == GENERAL].tolist()


def _fits(group: Group, kinds: Kinds) -> bool:
    plan, types = kinds.plan, group.types
    return (
        kinds.can_learn
        and len({key.lower() for key in types}) == len(types)  # or their order would matter
        and "occurrences" not in types
        and all(types[key] <= _SIMPLE for key in kinds.deciding)
        and all(key in group.packed for key in (plan.host, plan.service, plan.version) if key)
        and not any(dict in types[key] for key in plan.wrappers)
    )


def _repeated(time: datetime, count: int) -> arrays.Integers:
    return np.full(count, arrays.microseconds(time))


def _is_backlog(times: arrays.Integers, origin: Origin) -> arrays.Flags:
    if origin.old_before is None:
        return np.zeros(len(times), bool)
    return times < arrays.microseconds(origin.old_before)


class _Rows:
    """Each method gives a column, and marks a row that does not fit. So `block` comes last."""

    def __init__(self, group: Group, codes: arrays.Integers) -> None:
        self.codes = codes
        self._columns, self._packed = group.columns, group.packed

    def times(self, key: str | None, origin: Origin) -> arrays.Integers:
        times = _repeated(origin.written, len(self.codes))
        if key is None:
            return times
        stamps = self._columns[key]
        if key in self._packed and (zoned := zoned_times(self._packed[key])) is not None:
            return zoned
        for index in np.flatnonzero(self.codes >= 0).tolist():
            time = read_time(stamps[index], origin.zone, origin.source.date_order, origin.written)
            if isinstance(time, datetime):
                times[index] = arrays.microseconds(time)
            else:
                self.codes[index] = GENERAL
        return times

    def names(self, key: str | None, default: str | None, redactor: Redactor) -> arrays.Array:
        if key is None:
            return arrays.repeated(default, len(self.codes))
        names = arrays.unpacked(self._packed[key])
        sizes = arrays.to_numpy(compute.binary_length(names))
        self.codes[(sizes == 0) | (sizes > MAX_NAME)] = GENERAL
        secret = {name for name in set(self._columns[key]) if redactor.text(name) != name}
        if secret:
            self.codes[[name in secret for name in self._columns[key]]] = GENERAL
        return names

    def errors(self, kinds: Kinds) -> dict[str, arrays.Array]:
        """Nothing where the templates' own will do."""
        if kinds.varying is None:
            return {}
        texts = self._columns[kinds.varying]
        if kinds.varying in self._packed:
            errors = arrays.unpacked(self._packed[kinds.varying])
        else:
            errors = arrays.texts([text if isinstance(text, str) else "" for text in texts])
        if kinds.own_errors and kinds.templates:
            own = kinds.templates.table["error"].chunk(0)
            places = np.arange(len(texts)) + len(own)
            places = np.where(np.isin(self.codes, kinds.own_errors), self.codes, places)
            errors = pyarrow.concat_arrays([own, errors]).take(arrays.to_arrow(places))
        return {"error": errors}

    def fields(self, kinds: Kinds, redactor: Redactor) -> arrays.Array:
        plan, count = kinds.plan, len(self.codes)
        taken = {plan.time, plan.host, plan.service, plan.version, *kinds.deciding}
        rest = {key: column for key, column in self._columns.items() if key not in taken}
        encoded = as_lines(rest, count)
        masked = self._masked(encoded, redactor)
        if kinds.kept:
            codes = self.codes.tolist()
            for key, values in kinds.kept.items():
                rest[key] = list(map(values.get, codes, repeat(UNSET)))
            encoded = as_lines(rest, count)
        if not masked:
            return arrays.unpacked(encoded, b"\n")
        lines = encoded.decode().split("\n")[:-1]
        for index, fields in masked.items():
            code = int(self.codes[index])
            kept = {key: values[code] for key, values in kinds.kept.items() if code in values}
            lines[index] = as_text(fields | kept)
        return arrays.texts(lines)

    def _masked(self, encoded: bytes, redactor: Redactor) -> dict[int, dict[str, Any]]:
        """The fields of the rows that hold a secret."""
        is_nested = b"[" in encoded or encoded.count(b"{") > len(self.codes)
        is_suspect = redactor.may_hold_secret(encoded)
        masked = {}
        for index, line in enumerate(encoded.split(b"\n")[:-1]) if is_nested or is_suspect else ():
            if line.count(b"{") + line.count(b"[") > MAX_DEPTH:
                self.codes[index] = GENERAL
            elif is_suspect and self.codes[index] >= 0 and redactor.may_hold_secret(line):
                fields = msgspec.json.decode(line)
                if (hidden := redactor.value(fields)) != fields:
                    masked[index] = hidden
        return masked

    def block(self, templates: Block, own: dict[str, arrays.Array]) -> Block | None:
        fitting = self.codes >= 0
        if not fitting.any():
            return None
        table = pyarrow.Table.from_arrays(list(own.values()), list(own))
        if not fitting.all():
            table = table.filter(arrays.to_arrow(fitting))
        shared = templates.table.drop_columns(list(own)).take(arrays.to_arrow(self.codes[fitting]))
        columns = [(table if name in own else shared)[name] for name in SCHEMA.names]
        return Block(pyarrow.Table.from_arrays(columns, schema=SCHEMA))


def zoned_times(stamps: bytes) -> arrays.Integers | None:
    """The usual case, ISO 8601 with an offset, without a call into Python for each stamp."""
    texts = arrays.unpacked(stamps)
    if compute.starts_with(texts, "20").false_count == 0:
        with suppress(pyarrow.ArrowInvalid):  # domain: info - they are read one by one
            return arrays.to_numpy(texts.cast(_ZONED)) // 1000
    return None
