"""The fast path for JSON lines: decide once for each kind of record, and fill in by column.

It makes no decision of its own. Each kind's template is an event that the general path made from
a real record, and whatever does not fit is handed back to that path. A differential property test
holds the two equal.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from itertools import compress, repeat
from operator import attrgetter, itemgetter
from typing import Any

import msgspec
from ahocorasick_rs import BytesAhoCorasick

from swallowtail.classify.classifier import MAX_NAME, Classifier, Origin, Reading
from swallowtail.classify.corruption import contention_patterns
from swallowtail.classify.redaction import MAX_DEPTH
from swallowtail.config.sources import Source
from swallowtail.model.blocks import Block
from swallowtail.model.events import Event
from swallowtail.parsing import sieve
from swallowtail.parsing.mappings import Plan
from swallowtail.parsing.needles import regex_needles
from swallowtail.parsing.objects import read_objects_in_bulk
from swallowtail.parsing.timestamps import read_time

Objects = list[dict[str, Any]]
Column = list[Any]

_MAX_KINDS = 20_000
_PASSED, _GENERAL = -1, -2  # the codes of kinds that have no template
_ERROR_TEXTS = ("error", "err", "exception.message")
_SIMPLE = {str, int, type(None)}
_ONE_DIGIT = bytes.maketrans(b"123456789", b"000000000")
_encoder = msgspec.json.Encoder()


@dataclass
class _Shape:
    """What has been learnt about the records that have the same keys."""

    plan: Plan
    deciding: list[str]  # the keys on whose values the verdict depends
    varying: str | None  # the error's text, in which digits usually make no difference
    codes: dict[tuple[Any, ...], int] = field(default_factory=dict)
    templates: list[Event] = field(default_factory=list)
    own_error: set[int] = field(default_factory=set)  # codes whose error is not the record's text
    extras: dict[int, dict[str, Any]] = field(default_factory=dict)  # fields that the kind adds


class ColumnarClassifier(Classifier):
    """Gives `Reading.blocks` as well as events."""

    @cached_property
    def _shapes(self) -> dict[tuple[Source, tuple[str, ...]], _Shape]:
        return {}

    def read(self, data: bytes, origin: Origin) -> Reading:
        bulk = None
        if len(data) >= sieve.SMALLEST_CHUNK and not origin.source.pattern and not origin.rereading:
            bulk = read_objects_in_bulk(data, self.parser(origin.source).sieve)
        groups = _by_keys(bulk.objects[:-1]) if bulk else {}
        if bulk is None or any(map(_is_container, (*groups, tuple(bulk.objects[-1])))):
            return super().read(data, origin)
        if sum(len(shape.codes) + 1 for shape in self._shapes.values()) > _MAX_KINDS:
            self._shapes.clear()
        reading, left = Reading(bulk.numbers[-1] + 1), []
        for keys, rows in groups.items():
            objects, numbers = _pick(bulk.objects, rows), _pick(bulk.numbers, rows)
            unfit = self._read_group(self._shape(keys, origin), objects, numbers, origin, reading)
            left += [rows[index] for index in unfit]
        # The last line may be open, which only the general path can say.
        lines = bulk.text.split(b"\n") if left else []
        last = bulk.text[bulk.text.rfind(b"\n", 0, -1) + 1 :]
        left.sort()
        rest = b"\n".join([*_pick(lines, left), last])
        self._read_rest(rest, [*_pick(bulk.numbers, left), bulk.numbers[-1]], origin, reading)
        return reading

    def _read_rest(self, data: bytes, numbers: list[int], origin: Origin, reading: Reading) -> None:
        parsed = self.parser(origin.source).parse(data)
        for record in parsed.records:
            record.line = numbers[record.line]
        reading.flaws += [(origin.first_line + numbers[line], flaw) for line, flaw in parsed.flaws]
        reading.open_lines = parsed.lines - parsed.open_from
        self.keep(parsed.records, origin, reading)

    def _shape(self, keys: tuple[str, ...], origin: Origin) -> _Shape:
        if (origin.source, keys) not in self._shapes:
            plan = self.parser(origin.source).reader.plan(dict.fromkeys(keys))
            deciding = {*plan.levels, *plan.names, *plan.errors, plan.message}
            varying = next((key for key in plan.errors if key.lower() in _ERROR_TEXTS), None)
            shape = _Shape(plan, [key for key in keys if key in deciding], varying)
            self._shapes[origin.source, keys] = shape
        return self._shapes[origin.source, keys]

    def _read_group(
        self, shape: _Shape, objects: Objects, numbers: list[int], origin: Origin, reading: Reading
    ) -> Iterable[int]:
        """Returns the indexes of the objects that are left to the general path."""
        plan = shape.plan
        unread = [
            key for key in plan.wrappers if key not in (*shape.deciding, plan.host, plan.service)
        ]
        nested = any(dict in set(map(type, map(itemgetter(key), objects))) for key in unread)
        if nested or not shape.deciding or "occurrences" in objects[0]:
            return range(len(objects))
        deciding = {key: _take(objects, key) for key in shape.deciding}
        if not all(set(map(type, column)) <= _SIMPLE for column in deciding.values()):
            return range(len(objects))
        codes = self._codes(shape, deciding, origin)
        columns: dict[str, Column] = {
            "time": _times(_take(objects, plan.time), codes, origin),
            "host": _names(_take(objects, plan.host), codes, origin.host),
            "service": _names(_take(objects, plan.service), codes, origin.service),
            "version": _names(_take(objects, plan.version), codes, None),
            "fields": self._fields(shape, objects, codes),
            "error": _errors(shape, deciding.get(shape.varying or ""), codes),
            "line": list(map(origin.first_line.__add__, numbers)),
        }
        unfit = (
            [index for index, code in enumerate(codes) if code == _GENERAL]
            if _GENERAL in codes
            else []
        )
        if min(codes) < 0:
            kept = list(map((0).__le__, codes))
            codes = list(compress(codes, kept))
            columns = {name: list(compress(column, kept)) for name, column in columns.items()}
        if codes:
            columns["catch_up"] = _catch_up(columns["time"], origin)
            reading.blocks.append(
                Block(shape.templates, codes, columns, origin.received, origin.path, origin.feed)
            )
        return unfit

    def _codes(self, shape: _Shape, deciding: dict[str, Column], origin: Origin) -> list[int]:
        columns = [
            _same_digits(column) if key == shape.varying else column
            for key, column in deciding.items()
        ]
        kinds = list(zip(*columns, strict=True))
        codes: list[Any] = list(map(shape.codes.get, kinds))
        for index in [i for i, code in enumerate(codes) if code is None] if None in codes else ():
            kind = kinds[index]
            if kind not in shape.codes:
                fields = {key: column[index] for key, column in deciding.items()}
                shape.codes[kind] = self._learn(shape, fields, origin)
            codes[index] = shape.codes[kind]
        return codes

    def _learn(self, shape: _Shape, fields: dict[str, Any], origin: Origin) -> int:
        """The code for the kind of record that has these deciding values."""
        text = fields.get(shape.varying or "")
        has_digits = isinstance(text, str) and any(digit in text for digit in "0123456789")
        said = [fields[key] for key in shape.plan.errors if isinstance(fields[key], str)]
        # A second error text is kept or dropped by whether it equals the first.
        twins = has_digits and _same_digits(said).count(_same_digits([text])[0]) > 1
        if twins or (has_digits and self._digits_may_matter(text)):
            return _GENERAL
        if any(
            "=" in value
            for key, value in fields.items()
            if isinstance(value, str) and key not in shape.plan.errors
        ):
            return _GENERAL  # fields in the message may name the host, the database or the weight
        reading = Reading()
        self.keep([self.parser(origin.source).reader.read(fields)], origin, reading)
        if reading.flaws or not reading.events:
            return _GENERAL if reading.flaws else _PASSED
        (event,), entry = reading.events, self.config.registry.entry(reading.events[0].tag)
        by_field = entry is not None and entry.failure not in (None, "always", "never")
        if event.corruption or by_field or (has_digits and event.error != text):
            return _GENERAL
        code = len(shape.templates)
        shape.templates.append(event)
        if event.error != text:
            shape.own_error.add(code)
        if event.fields != "{}":
            shape.extras[code] = msgspec.json.decode(event.fields)
        return code

    def _digits_may_matter(self, text: Any) -> bool:
        search = self._digit_sensitive
        return (
            len(text) > 2000
            or "\n" in text
            or text.strip().isdigit()
            or search is None
            or bool(search(text.encode().lower().translate(_ONE_DIGIT)))
        )

    @cached_property
    def _digit_sensitive(self) -> Callable[[bytes], Any] | None:
        """Finds text that some pattern might match, with these digits or with others."""
        redaction = self.config.settings.redaction
        patterns = [*self.judge.damage_patterns, *contention_patterns(), *redaction.patterns]
        patterns += map(re.escape, redaction.fields)
        groups = [regex_needles(each) for each in patterns if _names_digits(each)]
        if None in groups:
            return None
        needles = {each.encode().translate(_ONE_DIGIT) for group in groups for each in group or ()}
        return BytesAhoCorasick(list(needles)).find_matches_as_indexes

    def _fields(self, shape: _Shape, objects: Objects, codes: list[int]) -> Column:
        own = objects
        if shape.extras:
            extras = map(shape.extras.get, codes)
            objects = [
                rest | extra if extra else rest for rest, extra in zip(objects, extras, strict=True)
            ]
        encoded = _encoder.encode_lines(objects)
        lines = encoded.decode().split("\n")[:-1]
        is_nested = encoded.count(b"{") + encoded.count(b"[") > len(objects)
        may_hold_secret = self.redactor.may_hold_secret(encoded)
        for index, line in enumerate(lines) if is_nested or may_hold_secret else ():
            if codes[index] < 0:
                continue
            if line.count("{") + line.count("[") > MAX_DEPTH:
                codes[index] = _GENERAL
            elif may_hold_secret and self.redactor.may_hold_secret(line.encode()):
                masked = self.redactor.value(own[index]) | shape.extras.get(codes[index], {})
                lines[index] = _encoder.encode(masked).decode()
        return lines


def _names_digits(pattern: str) -> bool:
    """Whether the regex can tell one digit from another."""
    return re.search(r"[0-9]|\[.*[!-/]-", re.sub(r"\{[\d,]+\}|0-9", "", pattern)) is not None


def _is_container(keys: tuple[str, ...]) -> bool:
    return "__REALTIME_TIMESTAMP" in keys or ("stream" in keys and "log" in keys)


def _by_keys(objects: Objects) -> dict[tuple[str, ...], list[int]]:
    shapes = list(map(tuple, objects))
    if shapes and shapes.count(shapes[0]) == len(shapes):
        return {shapes[0]: list(range(len(shapes)))}
    groups = defaultdict(list)
    for index, keys in enumerate(shapes):
        groups[keys].append(index)
    return groups


def _pick(values: Column, indexes: list[int]) -> Column:
    """`indexes` rise."""
    if indexes and indexes[-1] == len(indexes) - 1:
        return values[: len(indexes)]
    return list(map(values.__getitem__, indexes))


def _take(objects: Objects, key: str | None) -> Column:
    """An empty list for a key that the records do not have."""
    return list(map(dict.pop, objects, repeat(key))) if key else []


def _same_digits(column: Column) -> Column:
    with suppress(TypeError):  # domain: info - not all are text, so they go one by one
        parts = "\0".join(column).encode().translate(_ONE_DIGIT).split(b"\0")
        if len(parts) == len(column):
            return parts
    return [
        each.encode().translate(_ONE_DIGIT) if isinstance(each, str) else each for each in column
    ]


def _errors(shape: _Shape, texts: Column | None, codes: list[int]) -> Column:
    if texts is not None and shape.own_error.isdisjoint(codes):
        return texts
    errors = {code: shape.templates[code].error for code in shape.own_error}
    return list(map(errors.get, codes, repeat(None) if texts is None else texts))


def _names(column: Column, codes: list[int], default: str | None) -> Column:
    if not column:
        return [default] * len(codes)
    try:
        distinct = {name: name for name in set(column)}
    except TypeError:  # domain: info - an object, from which the general path may take the name
        distinct = {None: None}
    if all(isinstance(name, str) and 0 < len(name) <= MAX_NAME for name in distinct):
        return list(map(distinct.__getitem__, column))  # one copy of each in memory
    codes[:] = [_GENERAL] * len(codes)
    return column


def _times(stamps: Column, codes: list[int], origin: Origin) -> Column:
    if not stamps:
        return [origin.written] * len(codes)
    if times := _utc_times(stamps):
        return times
    zone, order, near = origin.zone, origin.source.date_order, origin.written
    found = [
        near if code < 0 else read_time(s, zone, order, near)
        for s, code in zip(stamps, codes, strict=True)
    ]
    for index, time in enumerate(found):
        if not isinstance(time, datetime):
            codes[index] = _GENERAL
    return found


def _utc_times(stamps: Column) -> Column | None:
    """The usual case, without a call into Python for each stamp."""
    try:
        if set(map(itemgetter(4), stamps)) != {"-"}:
            return None
        times = list(map(datetime.fromisoformat, stamps))
    except (TypeError, ValueError, LookupError):  # domain: info - they are read one by one
        return None
    if set(map(attrgetter("tzinfo"), times)) != {UTC}:
        return None
    return times if min(times).year >= 2000 and max(times).year <= 2100 else None


def _catch_up(times: Column, origin: Origin) -> Column:
    if origin.catch_up or origin.old_before is None:
        return [origin.catch_up] * len(times)
    return list(map(origin.old_before.__gt__, times))
