"""Build an event from a record, on the general path: judge it, mask it, and place it in time."""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import Any

import msgspec

from swallowtail.classify.chunks import ClassifiedChunk, ReadContext
from swallowtail.classify.corruption import CorruptionMatch, is_contention
from swallowtail.classify.database_names import reduce_database
from swallowtail.classify.environments import environment_of
from swallowtail.classify.event_masking import EventMasker
from swallowtail.classify.event_time import event_time
from swallowtail.classify.origins import NO_TRACE, TraceFacts, read_trace
from swallowtail.classify.placement import MAX_NAME, Placer
from swallowtail.classify.swallows import tag_of_swallow
from swallowtail.classify.unregistered import TagQuota
from swallowtail.classify.verdicts import PASSED, Judge, RecordVerdict, leading_words
from swallowtail.common.text import shorten
from swallowtail.issues.grouping import fingerprint
from swallowtail.masking.structure import flatten_beyond_limit, may_be_too_deep
from swallowtail.model.events import EVENT_FIELDS, Event
from swallowtail.model.marker_tags import marker_of
from swallowtail.model.reading import Flaw
from swallowtail.model.sites import take_site
from swallowtail.parsing.message_errors import with_named_error
from swallowtail.parsing.parser import log_parsing_fault
from swallowtail.parsing.records import ErrorDetails, Record, first_word

_COPIED_FIELDS = [field for field in EVENT_FIELDS.values() if field.traits.record_keys]
COPIED_KEYS = frozenset(key for field in _COPIED_FIELDS for key in field.traits.record_keys)
"""The keys of a record's fields that the event's declaration takes values from."""

_DATABASE_KEYS = ("db", "database", "db_path")
_LONGEST_REMEMBERED = 2000  # characters
_NO_ERROR = ErrorDetails()
_encode = msgspec.json.Encoder().encode
_remembered_contention = lru_cache(maxsize=4096)(is_contention)

_Flaws = list[tuple[int, Flaw]]


class _Draft(msgspec.Struct, gc=False):
    """Hold a record, and what has been worked out for its event so far."""

    record: Record
    verdict: RecordVerdict = PASSED
    contention: bool = False
    trace: TraceFacts = NO_TRACE
    error_type: str | None = None
    error: str | None = None
    fingerprint: str = ""


class EventBuilder:
    """Build events from records. The bulk path gets its templates here too."""

    def __init__(self, judge: Judge, masker: EventMasker, quota: TagQuota) -> None:
        self.judge = judge
        self.masker = masker
        self.quota = quota
        self.placer = Placer(masker.redactor)

    def add(self, records: Iterable[Record], context: ReadContext, chunk: ClassifiedChunk) -> None:
        """Add the records' events and flaws to `chunk`. The records are masked in place."""
        drafts = [_Draft(record) for record in records]
        # The verdict is reached before masking, so that masking can hide neither a registered tag
        # nor corruption. Every text that is kept is taken after it.
        drafts = _apply(self._judge, drafts, context, chunk)
        drafts = [draft for draft in drafts if draft.verdict.kept]
        admit = partial(self._admit_tag, context, chunk)
        build = partial(self._build, context, chunk)
        for step in (_find_contention, self._mask, _read_error, admit, _find_fingerprint, build):
            drafts = _apply(step, drafts, context, chunk)

    def _judge(self, draft: _Draft) -> None:
        draft.verdict = self.judge.judge(draft.record)

    def _mask(self, draft: _Draft) -> None:
        if self.masker.mask_record(draft.record):
            draft.verdict = self._without_secrets(draft.verdict, draft.record)

    def _admit_tag(self, context: ReadContext, chunk: ClassifiedChunk, draft: _Draft) -> None:
        tag = draft.verdict.tag
        if tag and not self.quota.admit(tag):
            draft.verdict = draft.verdict._replace(tag=None)
            chunk.flaws.append((context.first_line + draft.record.line, Flaw.TOO_MANY_TAGS))

    def _build(self, context: ReadContext, chunk: ClassifiedChunk, draft: _Draft) -> None:
        record, verdict, flaws = draft.record, draft.verdict, chunk.flaws
        line = context.first_line + record.line
        error = record.error or _NO_ERROR
        tag = verdict.tag
        site = take_site(record.fields)
        fields = _encode_fields(record, tag, line, flaws)
        time, time_flaw = event_time(record, context)
        if time_flaw:
            flaws.append((line, time_flaw))
        is_backlog = context.old_before is not None and time < context.old_before
        corruption = verdict.corruption
        where = self.placer.place(context, record.host, record.container)
        service = record.service and shorten(record.service, MAX_NAME)
        event = Event(
            id=0,
            time=time,
            received=context.received,
            host=where.host,
            service=service or self.placer.service(context, record.container),
            namespace=where.namespace,
            pod=where.pod,
            container=where.container,
            node=where.node,
            tag=tag,
            failure=verdict.failure,
            level=record.level,
            message=record.message,
            error_type=draft.error_type,
            error=draft.error,
            traceback=error.traceback,
            corruption=corruption.engine if corruption else None,
            database=_database(corruption, record) if corruption else None,
            fingerprint=draft.fingerprint,
            fields=fields,
            version=record.version and shorten(record.version, MAX_NAME),
            environment=environment_of(record.fields, context.source, record.format),
            weight=1,
            source=context.path,
            line=line,
            cut=record.cut,
            origin=draft.trace.origin,
            site=site,
            contention=draft.contention,
            catch_up=context.catch_up or is_backlog,
            feed=context.feed,
            unstamped=time is context.written,
        )
        if not COPIED_KEYS.isdisjoint(record.fields):
            _copy_declared_fields(record.fields, event)
        chunk.events.append(event)

    def _without_secrets(self, verdict: RecordVerdict, masked: Record) -> RecordVerdict:
        """Return the verdict, less a tag or a database's name that came from a secret."""
        tag = verdict.tag
        if tag and not self.judge.is_registered(tag) and tag not in leading_words(masked):
            verdict = verdict._replace(tag=self._masked_marker_tag(tag, masked))
        if verdict.corruption:
            still_shown = self.judge.corruption_in(masked)
            database = still_shown.database if still_shown else None
            verdict = verdict._replace(corruption=verdict.corruption._replace(database=database))
        return verdict

    def _masked_marker_tag(self, tag: str, masked: Record) -> str | None:
        """Return a marker's tag as the masked record gives it. A domain's name is no secret."""
        if not marker_of(tag):
            return None
        return tag_of_swallow(masked, marker_of(tag) if self.judge.has_domain(tag) else None)


def _apply(
    step: Callable[[_Draft], None],
    drafts: list[_Draft],
    context: ReadContext,
    chunk: ClassifiedChunk,
) -> list[_Draft]:
    """Take every draft through one step, and return those that it did not fail on.

    A step that runs many times in a row stays in the processor's cache.
    """
    done = []
    for draft in drafts:
        try:
            step(draft)
        except Exception as error:  # domain: degrade-silently - `status` shows the loss
            log_parsing_fault(error)
            chunk.flaws.append((context.first_line + draft.record.line, Flaw.UNREADABLE))
        else:
            done.append(draft)
    return done


def _find_contention(draft: _Draft) -> None:
    if draft.verdict.failure and not draft.verdict.corruption:
        draft.contention = _shows_contention(draft.record, draft.record.error or _NO_ERROR)


def _read_error(draft: _Draft) -> None:
    error = draft.record.error or _NO_ERROR
    error_type, draft.error = error.type, error.text
    if error.traceback:
        draft.trace = read_trace(error.traceback)
    elif draft.verdict.failure:
        error_type, draft.error = with_named_error(draft.record.message, error_type, draft.error)
    draft.error_type = error_type and shorten(error_type, MAX_NAME)


def _find_fingerprint(draft: _Draft) -> None:
    draft.fingerprint = fingerprint(
        draft.verdict.tag, draft.error_type, draft.record.message, draft.error, draft.trace.key
    )


def _encode_fields(record: Record, tag: str | None, line: int, flaws: _Flaws) -> str:
    """Return the record's fields as JSON, with those tag fields that say something of their own."""
    fields = record.fields
    for key, name in record.names.items():
        if name != tag and first_word(name) != first_word(record.message):
            fields[key] = name
    encoded = _encode(fields).decode()
    if may_be_too_deep(encoded) and flatten_beyond_limit(fields):
        record.cut = True
        flaws.append((line, Flaw.TOO_DEEP))
        return _encode(fields).decode()
    return encoded


def _copy_declared_fields(fields: dict[str, Any], event: Event) -> None:
    """Set each field of the event that is declared with `record_keys`."""
    for field in _COPIED_FIELDS:
        for key in field.traits.record_keys:
            if fields.get(key) in (None, "", 0):
                continue
            try:
                setattr(event, field.name, msgspec.convert(fields[key], field.checked_type))
            except msgspec.ValidationError:  # domain: info - the value stays among the fields
                continue
            break


def _database(corruption: CorruptionMatch, record: Record) -> str | None:
    """Return the damaged database. A field that names it wins over the engine's message."""
    for key in _DATABASE_KEYS:
        value = record.fields.get(key)
        if not isinstance(value, str):
            continue
        name = reduce_database(corruption.engine, value[:4000])
        if name:
            return shorten(name, 1000)
    return corruption.database and shorten(corruption.database, 1000)


def _shows_contention(record: Record, error: ErrorDetails) -> bool:
    text = f"{record.message}\n{error.evidence}"
    if len(text) < _LONGEST_REMEMBERED:
        return _remembered_contention(text)
    return is_contention(text)
