"""What is stored of the reading of logs: how far it has come, and what could not be read.

The fields' names are the store's columns. In them, `family` is the id of a log's ledger, and
`pattern` is the configured path that found the log, which its events have as their `feed`.
"""

from datetime import datetime
from enum import Enum
from typing import Literal

from msgspec import Struct, field

from swallowtail.model.evidence import PastWrites
from swallowtail.model.recognition import Recognition

Outcome = Literal["rejected", "cut", "repaired"]


class Flaw(Enum):
    """Something wrong with a line: what became of it, and why. The names are stored."""

    BROKEN_JSON = ("rejected", "not valid JSON")
    BROKEN_RECORD = ("rejected", "not a valid OTLP log record")
    BINARY = ("rejected", "binary data")
    WORDLESS = ("rejected", "thousands of tiny lines without a word, which count as one")
    NULL_MESSAGE = ("rejected", "the journal gave no message; export it with journalctl --all")
    UNREADABLE = ("rejected", "Swallowtail could not process it; please report this as a bug")
    TOO_LONG = ("cut", "longer than 1 MiB")
    CUT_SHORT = ("cut", "its JSON breaks off before its end")
    TOO_DEEP = ("cut", "nested more than 32 levels deep")
    NOT_UTF8 = (
        "repaired",
        "not valid UTF-8, so some characters may be wrong; a log in another encoding needs one "
        'such as encoding = "windows-1252" on its source, which mends the lines read after that',
    )
    BAD_TIME = ("repaired", "its time is unreadable; the time of arrival was used")
    AMBIGUOUS_DATE = (
        "repaired",
        'its date is ambiguous, so the time of arrival was used; set date_order = "dmy", "mdy" '
        'or "ymd" for this source',
    )
    UNKNOWN_ZONE = (
        "repaired",
        "its time zone is ambiguous or unknown, so the time of arrival was used; set one such as "
        'timezone = "Asia/Kolkata" for this source',
    )
    TOO_MANY_TAGS = (
        "repaired",
        "stored without its tag, because there are 10,000 unregistered tags already",
    )

    def __init__(self, outcome: Outcome, reason: str) -> None:
        self.outcome = outcome
        self.reason = reason


class ProvisionalEvent(Struct, frozen=True, array_like=True):
    """An event stored from a record that may still grow."""

    line: int
    id: int
    digest: int  # a checksum of the event, which shows whether it has changed
    failed_as: str | None  # its tag, or "" for none, if the rules counted it as a failure


class SequenceMark(Struct, frozen=True):
    """How far one writer's journal files have been read, whether or not an entry was wanted."""

    read_to: int  # the number of an entry
    last_file: str  # the id of the newest file
    is_closed: bool  # that file will get no more entries


class Cursor(Struct, kw_only=True):
    """A position in one run of bytes, whichever file holds them now.

    Identity is content (`head_*`, `tail_crc`); the inode and path are only hints. The bytes from
    `resume` to `offset` are stored already but may belong to an unfinished record, so they are
    read again when more arrive, and their events are replaced if they changed.
    """

    id: str
    # The next two are stored under these names. They are the cursor's log and its feed.
    family: str  # the live file's real path, shared with its rotated siblings
    pattern: str  # the configured path that found it
    path: str
    inode: int = 0
    born_ns: int = 0  # when that inode was made, since its number is reused; 0 if unknown
    size: int = 0  # of the file when last seen
    mtime_ns: int = 0
    head_length: int = 0
    head_crc: int = 0
    head_lines: str = ""  # a running checksum at each line end, to recognise a shorter copy
    tail_crc: int = 0  # of the bytes just before `offset`
    offset: int = 0
    resume: int = 0
    line: int = 0  # lines before `resume`
    open_lines: int = 0  # from `resume` to `offset`
    open_events: list[ProvisionalEvent] = field(default_factory=list)
    open_flaws: list[str] = field(default_factory=list)
    unread: int = 0  # bytes seen and not yet read; an estimate for a compressed file
    promised: int = 0  # how many bytes it was seen to have before it changed files
    first_read: int = 0  # what lies before this offset was there when the source was new
    gone_at: datetime | None = None
    bookmark: str | None = None  # the journal's own cursor, of the last entry that was read
    watched_until: datetime | None = None  # the system's journal had nothing more by then
    sequence: SequenceMark | None = None  # for a directory of journal files

    def rewound(self) -> "Cursor":
        """Return a cursor that is at the start of the same bytes."""
        return Cursor(
            id=self.id,
            family=self.family,
            pattern=self.pattern,
            path=self.path,
            inode=self.inode,
            born_ns=self.born_ns,
            head_length=self.head_length,
            head_crc=self.head_crc,
            head_lines=self.head_lines,
            first_read=self.first_read,
            gone_at=self.gone_at,
            bookmark=None if self.bookmark is None else "",
        )


class FlawCount(Struct):
    """How many of a log's lines have had one flaw."""

    count: int
    path: str  # of the latest
    line: int


class Ledger(Struct, kw_only=True):
    """The counts and the state of one log, together with its rotated siblings."""

    id: str  # the live file's real path, or the name of a journal, a pipe or a sender
    pattern: str
    lines: int = 0
    events: int = 0
    flaws: dict[str, FlawCount] = field(default_factory=dict)
    error: str | None = None
    error_since: datetime | None = None
    last_write: datetime | None = None
    siblings_after_ns: int = 0  # older siblings predate following, and are read only if named
    deleted_at: datetime | None = None  # since when no file has had the log's own name
    is_dropped: bool = False  # its path is still configured, but excludes it or leads elsewhere
    shipped_from: str | None = None  # for a shipper's log, the first path of its source there
    past: PastWrites | None = None
    recognition: Recognition | None = None

    def take_counts(self, ended: "Ledger") -> None:
        """Add the counts of a log that is being forgotten, so that no total goes down."""
        self.lines += ended.lines
        self.events += ended.events
        self.last_write = max(filter(None, [self.last_write, ended.last_write]), default=None)
        for name, each in ended.flaws.items():
            before = self.flaws[name].count if name in self.flaws else 0
            self.flaws[name] = FlawCount(before + each.count, each.path, each.line)

    def count_of(self, outcome: Outcome) -> int:
        """Return how many lines have had this outcome."""
        flaws = self.flaws.items()
        return sum(each.count for name, each in flaws if Flaw[name].outcome == outcome)


class SourceState(Struct, kw_only=True):
    """One configured path. Having a row means that its first read has begun."""

    id: str
    first_seen: datetime
    last_write: datetime | None = None
    unmatched_since: datetime | None = None
    expect_every: float | None = None  # in seconds, for a shipper, which has no settings here
    remote: bool = False
    environment: str | None = None  # for a shipper: the one that all of its sources have


class Gap(Struct, kw_only=True):
    """Bytes that went away before they were read, or events that were stored and then lost."""

    id: str
    family: str
    time: datetime
    bytes: int | None  # None when nobody can know how many
    reason: str
    events: int | None = None  # how many were lost, where that is known
    since: datetime | None = None  # what was lost had arrived between this and `time`
