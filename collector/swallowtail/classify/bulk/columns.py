"""Build a block of events: each row's template, with its own texts, time, names and fields."""

from datetime import datetime
from functools import partial

import numpy as np
import pyarrow

from swallowtail.classify.bulk.contents import Contents, read_contents
from swallowtail.classify.bulk.environments import read_environments
from swallowtail.classify.bulk.fields import encode_fields
from swallowtail.classify.bulk.fingerprints import fingerprints
from swallowtail.classify.bulk.groups import ObjectGroup
from swallowtail.classify.bulk.screening import SecretScreen, TextScreen
from swallowtail.classify.bulk.templates import GENERAL, TemplateSet
from swallowtail.classify.bulk.texts import TextColumn
from swallowtail.classify.bulk.times import read_times
from swallowtail.classify.chunks import ReadContext
from swallowtail.classify.event_time import stamp_time
from swallowtail.classify.origins import read_trace
from swallowtail.classify.placement import MAX_NAME
from swallowtail.issues.stack_keys import StackKey
from swallowtail.model import arrays
from swallowtail.model.blocks import SCHEMA, EventBlock
from swallowtail.model.containers import Placement
from swallowtail.model.sites import PROBE_KEY
from swallowtail.parsing.message_errors import MAY_NAME_ERROR, error_in, with_named_error
from swallowtail.parsing.probe_records import SWALLOWED_BY
from swallowtail.parsing.records import first_word


def fill_block(
    group: ObjectGroup,
    templates: TemplateSet,
    screen: TextScreen,
    secrets: SecretScreen,
    context: ReadContext,
) -> tuple[EventBlock | None, list[int]]:
    """Return the group's events, and the numbers of the lines left to the general path."""
    if not _fits(group, templates):
        return None, list(group.numbers)
    contents = read_contents(group, templates.plan, templates.reader)
    # Any field may name a damaged database.
    unfit = contents.unfit + screen.corrupt_rows(contents)
    codes = templates.codes(group, contents, screen.claims(contents), unfit, context)
    lines = arrays.integers(group.numbers)
    block = None
    if codes.max() >= 0:
        filler = _BlockFiller(group, templates, codes, context, secrets)
        block = filler.block(lines, contents, screen.contention(contents))
    return block, lines[codes == GENERAL].tolist()


def _fits(group: ObjectGroup, templates: TemplateSet) -> bool:
    """Return whether templates can stand for the group's records."""
    plan = templates.plan
    # Between keys that differ only in case, their order in each record decides.
    has_twin_keys = len({key.lower() for key in group.types}) < len(group.types)
    return (
        not has_twin_keys
        and not plan.needs_whole_record
        and not plan.error_type
        # The probe writes few records, and each one's own site and marker decide.
        and SWALLOWED_BY not in group.types
        and dict not in group.types.get(PROBE_KEY, ())
        and all(map(group.is_comparable, filter(None, [plan.message, *templates.deciding_keys])))
        and all(group.types[key] == {str} for key in (plan.host, plan.service, plan.version) if key)
        and not any(dict in group.types[key] for key in plan.wrappers)
    )


class _BlockFiller:
    """Build the columns in which a group's events differ from their templates.

    `codes` holds each row's template. A method that meets a row which does not fit sets its code
    to `GENERAL`, in place, and the block leaves that row out.
    """

    def __init__(
        self,
        group: ObjectGroup,
        templates: TemplateSet,
        codes: arrays.Integers,
        context: ReadContext,
        secrets: SecretScreen,
    ) -> None:
        self._group = group
        self._templates = templates
        self._codes = codes
        self._count = len(codes)
        self._context = context
        self._secrets = secrets

    def block(
        self, lines: arrays.Integers, contents: Contents, shows_contention: arrays.Flags
    ) -> EventBlock | None:
        """Return the events of the rows that fit, or None if none does."""
        # A row that has no template borrows the first, until it is left out.
        template_rows = np.maximum(self._codes, 0)
        failures = arrays.to_numpy(self._templates.table["failure"])[template_rows] > 0
        own = {
            **self._places(lines),
            **self._texts(contents, template_rows, failures),
            "contention": arrays.to_arrow(shows_contention & failures),
            "fields": encode_fields(
                self._group, self._templates, contents.errors.leftovers, self._codes, self._secrets
            ),
        }
        shared = self._templates.table.drop_columns(list(own)).take(arrays.to_arrow(template_rows))
        columns = [own[name] if name in own else shared[name] for name in SCHEMA.names]
        table = pyarrow.Table.from_arrays(columns, schema=SCHEMA)
        fitting = self._codes >= 0
        if not fitting.all():
            table = table.filter(arrays.to_arrow(fitting))
        return EventBlock(table) if len(table) else None

    def _places(self, lines: arrays.Integers) -> dict[str, arrays.Array]:
        """Return the columns that say when and where each event happened."""
        plan = self._templates.plan
        context = self._context
        times = self._times(plan.time)
        return {
            "time": arrays.to_arrow(times, arrays.TIME),
            "received": arrays.to_arrow(self._repeated(context.received), arrays.TIME),
            **self._placements(plan.host),
            "service": self._names(plan.service, default=self._templates.placer.service(context)),
            "version": self._names(plan.version, default=None),
            "environment": read_environments(
                self._group, plan, context.source, self._secrets.redactor, self._codes
            ),
            "source": arrays.repeated(context.path, self._count),
            "line": arrays.to_arrow(lines + context.first_line),
            "catch_up": arrays.to_arrow(self._catch_up(times)),
            "unstamped": arrays.to_arrow(np.full(self._count, plan.time is None)),
            "feed": arrays.repeated(context.feed, self._count),
        }

    def _placements(self, host_key: str | None) -> dict[str, arrays.Array]:
        """Return the columns of the host and the container, worked out once for each host."""
        place = partial(self._templates.placer.place, self._context)
        if host_key is None:
            shared = place(None)._asdict()
            return {name: arrays.repeated(value, self._count) for name, value in shared.items()}
        own = self._names(host_key, default=None).dictionary_encode()
        columns = zip(*map(place, own.dictionary.to_pylist()), strict=True)
        return {
            name: arrays.texts(values).take(own.indices)
            for name, values in zip(Placement._fields, columns, strict=True)
        }

    def _texts(
        self, contents: Contents, template_rows: arrays.Integers, failures: arrays.Flags
    ) -> dict[str, arrays.Array]:
        """Return the masked messages and errors, and the columns that are derived from them."""
        errors = contents.errors
        messages = self._masked_messages(contents.messages)
        types = self._secrets.masked(errors.types)
        texts = self._secrets.masked(errors.texts)
        tracebacks = self._secrets.masked(errors.tracebacks)
        tags = self._templates.table["tag"].chunk(0).take(arrays.to_arrow(template_rows))

        named_types = {}
        named_texts = {}
        for row in _rows_to_complete(messages, types):
            if failures[row] and not tracebacks.values[row]:
                parts = (messages.values[row], types.values[row], texts.values[row])
                named_types[row], named_texts[row] = with_named_error(*parts)
        types = types.replace(named_types)
        texts = texts.replace(named_texts)
        self._codes[types.sizes > MAX_NAME] = GENERAL
        origins, stacks = _read_traces(tracebacks)
        return {
            "message": messages.array,
            "error_type": types.array,
            "error": texts.array,
            "traceback": tracebacks.array,
            "fingerprint": fingerprints(tags, types, messages, texts, stacks),
            "origin": origins,
        }

    def _masked_messages(self, messages: TextColumn[str]) -> TextColumn[str]:
        """Return the masked messages. One whose first word is masked does not fit."""
        changes = self._secrets.changes(messages)
        for row, masked in changes.items():
            if first_word(masked) != first_word(messages.values[row]):
                self._codes[row] = GENERAL
        return messages.replace(changes)

    def _repeated(self, time: datetime) -> arrays.Integers:
        return np.full(self._count, arrays.microseconds(time))

    def _catch_up(self, times: arrays.Integers) -> arrays.Flags:
        context = self._context
        if context.catch_up or context.old_before is None:
            return np.full(self._count, context.catch_up)
        return times < arrays.microseconds(context.old_before)

    def _times(self, key: str | None) -> arrays.Integers:
        context = self._context
        times = self._repeated(context.written)
        at_once = read_times(self._group, key) if key else None
        if at_once is not None:
            return at_once
        if context.is_inside_prefix:  # the prefix may have to supply the time, or its zone
            self._codes[:] = GENERAL
        if key is None:
            return times
        stamps = self._group.columns[key]
        for index in np.flatnonzero(self._codes >= 0).tolist():
            time = stamp_time(stamps[index], context)
            if isinstance(time, datetime):
                times[index] = arrays.microseconds(time)
            else:
                self._codes[index] = GENERAL
        return times

    def _names(self, key: str | None, *, default: str | None) -> arrays.Array:
        """Return hosts, services or versions. An empty, long or secret one does not fit."""
        if key is None:
            return arrays.repeated(default, self._count)
        names = self._group.texts(key)
        self._codes[(names.sizes == 0) | (names.sizes > MAX_NAME)] = GENERAL
        self._codes[list(self._secrets.changes(names))] = GENERAL
        return names.array


def _read_traces(tracebacks: TextColumn[str | None]) -> tuple[arrays.Array, list[StackKey] | None]:
    """Return each row's origin, and its stack's key unless no row has a trace."""
    if not tracebacks.data:
        return arrays.repeated(None, len(tracebacks)), None
    traces = list(map(read_trace, tracebacks.values))
    return arrays.texts([trace.origin for trace in traces]), [trace.key for trace in traces]


def _rows_to_complete(messages: TextColumn[str], types: TextColumn[str | None]) -> list[int]:
    """Return the rows whose error `with_named_error` may change."""
    suspects = {messages.values[row] for row in messages.rows_matching(MAY_NAME_ERROR)}
    naming = {message for message in suspects if any(error_in(message))}
    if not naming and "" not in types.values:
        return []
    rows = enumerate(zip(messages.values, types.values, strict=True))
    return [row for row, (message, error_type) in rows if message in naming or error_type == ""]
