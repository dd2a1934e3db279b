"""Declares each prefix that a program writes before the lines of another. One entry adds one."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from swallowtail.model.containers import Container, in_pod
from swallowtail.parsing.levels import LEVELS, syslog_level
from swallowtail.parsing.prefixes.labels import Label
from swallowtail.parsing.prefixes.word_regexes import any_other_word, any_word

_SYSLOG_ESCAPES = {b"#012": b"\n", b"#011": b"\t", b"#033": b"\x1b", b"#015": b""}


@dataclass(frozen=True, kw_only=True)
class Prefix:
    """One way in which a line is prefixed. No line may match two."""

    name: str
    """`preview` shows it."""
    parts: tuple[str, ...]
    """A regex, in parts. RE2 looks for it in whole chunks, without the parts that hold `(?!`.

    The group `time` is the line's stamp, `priority` or `level` is syslog's, and `partial` marks a
    line that was split. All others tell its stream, and `host` and `service` also go to its record.
    """
    own_outline: str | None = None
    """What RE2 looks for instead, if without those parts many ordinary logs would match."""
    container: Callable[[dict[str, str]], Container] | None = None
    """Returns the container that the groups name. Then they give no host and no service."""
    is_syslog: bool = False
    """Its text has control characters written as `#012`."""
    yields_to_tags: bool = False
    """Without a process or a priority, "STAMP tag reason: text" has its shape, and is a record."""
    yields_to_own_formats: bool = True
    """A line that the user's own pattern or format reads whole is left to that."""

    @cached_property
    def regex(self) -> re.Pattern[bytes]:
        """Match the prefix, with the newline before it."""
        return re.compile(f"\n{''.join(self.parts)}".encode(), re.MULTILINE)

    @property
    def outline(self) -> str:
        """Return a regex for RE2 that matches at least the same lines."""
        return self.own_outline or "".join(part for part in self.parts if "(?!" not in part)

    def label(self, groups: Mapping[str, bytes | None]) -> Label:
        """Return what the groups of a match say."""
        said = _decoded(groups)
        priority = said.pop("priority", None)
        named_level = LEVELS.get(said.pop("level", "").lower())
        is_partial = said.pop("partial", None) is not None
        stream = " ".join(said.values()) or None
        if self.container:
            return Label(self.name, stream, container=self.container(said))
        return Label(
            self.name,
            stream=stream,
            partial=is_partial,
            level=syslog_level(int(priority)) if priority else named_level,
            host=said.get("host"),
            service=said.get("service"),
        )

    def is_a_tagged_record(
        self, groups: Mapping[str, bytes | None], is_tag: Callable[[str], bool]
    ) -> bool:
        """Return whether a match is no prefix after all, but a record that begins with a tag."""
        if not self.yields_to_tags or groups["priority"] or groups["process"]:
            return False
        return any(map(is_tag, _decoded(groups).values()))

    def is_escaped(self, text: bytes) -> bool:
        return self.is_syslog and b"#0" in text

    def unescape(self, text: bytes) -> bytes:
        """Return the text as the application wrote it."""
        if self.is_escaped(text):
            for escape, character in _SYSLOG_ESCAPES.items():
                text = text.replace(escape, character)
        return text


def any_of(prefixes: Iterable[Prefix]) -> str:
    """Return a regex without groups that matches any of these prefixes."""
    either = "|".join("".join(prefix.parts) for prefix in prefixes)
    return re.sub(r"\(\?P<\w+>", "(?:", either)


def _decoded(groups: Mapping[str, bytes | None]) -> dict[str, str]:
    """Return the groups that matched, other than the stamp."""
    matched = {name: value for name, value in groups.items() if value and name != "time"}
    return {name: value.decode(errors="replace") for name, value in matched.items()}


def _of_pod(said: dict[str, str]) -> Container:
    return in_pod(said["pod"], namespace=said.get("namespace"), name=said["container"])


def _of_compose(said: dict[str, str]) -> Container:
    return Container(service=said["service"], name=said["service"] + said.get("replica", ""))


def _of_swarm(said: dict[str, str]) -> Container:
    service = said["service"]
    return Container(service=service, host=service, name=service + said["task"], node=said["node"])


_CLOCK = r"\d\d:\d\d:\d\d"
_DAY_AND_CLOCK = rf"\d\d\d\d-\d\d-\d\dT{_CLOCK}"
_OFFSET = r"(?:Z|[+-]\d\d:?\d\d)"
_SYSLOG_ISO = rf"{_DAY_AND_CLOCK}(?:\.\d{{1,6}})?{_OFFSET}"  # nine digits are a container's
_SYSLOG_DAY = rf"[A-Z][a-z][a-z] [ \d]?\d {_CLOCK}(?:\.\d+)?"
_PRIORITY = r"(?:<(?P<priority>\d{1,3})>)?"
_END = r"(?: |$)"

_LEVEL = any_word(LEVELS)
_OTHER_WORD = any_other_word(LEVELS)
_UPPER_LEVEL = "(?:" + "|".join(LEVELS).upper() + ")"
_NOT_A_LEVEL = rf"(?!{_LEVEL}[ :\[])"  # "STAMP ERROR app: text" has the shape of a syslog line

_HOST = (_NOT_A_LEVEL, r"(?P<host>[A-Za-z0-9][\w.-]*) ")
_PROGRAM = (_NOT_A_LEVEL, r"(?P<service>[\w./@()-]+)")
_PROCESS = r"\[(?P<process>\d+)\]"
_STRAY_SPACE = r"(?: (?![^\w\[{]))?"  # a message that begins with it continues nothing
_ODD_INDENT = r"(?: (?=(?:  )*+(?! )))?"  # in RFC 5424, rsyslog pads each message with one space
_SYSLOG_SENDER = (*_HOST, *_PROGRAM, rf"(?:{_PROCESS})?:{_END}", _STRAY_SPACE)
_FACILITY_AND_LEVEL = (
    r"(?:kern|user|mail|daemon|auth|authpriv|syslog|cron|ftp|local\d)\.(?:",
    r"(?!err crond\[\d+\]: USER )",  # BusyBox's cron logs the start of each job as an error
    r"(?P<level>emerg|alert|crit|err|warn|warning|notice|info|debug)|err) ",
)
_APPLE_LEVEL = r" <(?P<level>Emergency|Alert|Critical|Error|Warning|Notice|Info|Debug)>"
_LAUNCHD_JOB = r" \([^ ()\n]+\)"
_POD_SUFFIX = "[bcdfghjklmnpqrstvwxz2456789]{5}"  # Kubernetes draws it from these characters

CRI = Prefix(
    name="cri",
    parts=(
        rf"(?P<time>{_DAY_AND_CLOCK}[\d.]*{_OFFSET}) ",
        rf"(?P<pipe>stdout|stderr) (?:F|(?P<partial>P)){_END}",
    ),
    yields_to_own_formats=False,
)
_NAMING_A_STREAM = (
    CRI,
    Prefix(  # and journalctl's default
        name="syslog",
        parts=(rf"{_PRIORITY}(?P<time>{_SYSLOG_DAY}) ", *_SYSLOG_SENDER),
        is_syslog=True,
        yields_to_own_formats=False,
    ),
    Prefix(  # with ISO stamps, and `journalctl -o short-iso`
        name="syslog",
        parts=(rf"{_PRIORITY}(?P<time>{_SYSLOG_ISO}) ", *_SYSLOG_SENDER),
        is_syslog=True,
        own_outline=rf"{_PRIORITY}{_SYSLOG_ISO} {_OTHER_WORD} {_OTHER_WORD}(?:\[\d+\])?:{_END}",
        yields_to_tags=True,
        yields_to_own_formats=False,
    ),
    Prefix(  # OpenWrt's logread
        name="syslog",
        parts=(
            rf"(?P<time>[A-Z][a-z][a-z] {_SYSLOG_DAY} \d\d\d\d) ",
            *_FACILITY_AND_LEVEL,
            *_PROGRAM,
            rf"(?:{_PROCESS})?:{_END}",
        ),
    ),
    Prefix(  # BusyBox's syslogd
        name="syslog",
        parts=(
            rf"(?P<time>{_SYSLOG_DAY}) ",
            *_HOST,
            *_FACILITY_AND_LEVEL,
            *_PROGRAM,
            rf"(?:{_PROCESS})?:{_END}",
        ),
    ),
    Prefix(  # with no host, as a program sends it, and as HAProxy writes it to standard output
        name="syslog",
        parts=(
            rf"<(?P<priority>\d{{1,3}})>(?P<time>{_SYSLOG_DAY}|{_SYSLOG_ISO}) ",
            *_PROGRAM,
            rf"(?:{_PROCESS})?:{_END}",
        ),
        is_syslog=True,
    ),
    Prefix(  # macOS's and iOS's, with a level, or with the job that launchd speaks of
        name="syslog",
        parts=(
            rf"(?P<time>{_SYSLOG_DAY}) ",
            *_HOST,
            r"(?P<service>[\w.-]+(?: [\w.-]+){0,3})(?:\([\w.]+\))?",
            rf"{_PROCESS}(?:(?:{_LAUNCHD_JOB})?{_APPLE_LEVEL}|{_LAUNCHD_JOB}):{_END}",
        ),
    ),
    Prefix(  # RFC 5424
        name="syslog",
        parts=(
            r"<(?P<priority>\d{1,3})>1 (?:-|(?P<time>\S+)) (?:-|(?P<host>\S+)) ",
            r"(?:-|(?P<service>\S+)) (?P<process>\S+) \S+ ",
            rf"(?:-|(?:\[(?:[^\]\\\n]|\\.)*\])+){_END}",
            _ODD_INDENT,
        ),
        is_syslog=True,
        yields_to_own_formats=False,
    ),
    Prefix(  # -o short-full, with-unit, short-unix, short-monotonic and short-delta
        name="journalctl",
        parts=(
            rf"(?:[A-Z][a-z][a-z] )?(?:(?P<time>\d\d\d\d-\d\d-\d\d {_CLOCK} [A-Z+-][A-Z\d]+",
            r"|\d{10}\.\d{6})|\[ *\d+\.\d{6}[ <>*\d.]*\]) ",
            *_HOST,
            *_PROGRAM,
            rf"{_PROCESS}:{_END}",
        ),
    ),
    Prefix(  # --no-hostname
        name="journalctl",
        parts=(rf"(?P<time>{_SYSLOG_DAY}|{_SYSLOG_ISO}) ", *_PROGRAM, rf"{_PROCESS}:{_END}"),
    ),
    Prefix(
        name="heroku",
        parts=(
            rf"(?P<time>{_SYSLOG_ISO}) (?P<writer>app|heroku)",
            rf"\[(?P<service>[a-z][\w-]*)(?P<process>\.[\w-]+)?\]:{_END}",
        ),
    ),
    Prefix(
        name="compose",
        parts=(rf"(?P<service>[a-z][\w.-]*)(?P<replica>[-_]\d{{1,3}}) +\|{_END}",),
        container=_of_compose,
        yields_to_own_formats=False,
    ),
    Prefix(  # a container with a name of its own, and so no number
        name="compose",
        parts=(
            _NOT_A_LEVEL,
            r"(?![\w.-]*[-_]\d{1,3} )",
            rf"(?P<service>[a-z][\w.-]*)  +\|{_END}",
        ),
        container=_of_compose,
    ),
    Prefix(  # `docker service logs`
        name="swarm",
        parts=(
            r"(?P<service>[a-z][\w-]*)(?P<task>(?:\.[a-z0-9]+){2})",
            rf"@(?P<node>[\w.-]+) +\|{_END}",
        ),
        container=_of_swarm,
    ),
    Prefix(  # --prefix
        name="kubectl",
        parts=(rf"\[pod/(?P<pod>[a-z0-9.-]+)/(?P<container>[a-z0-9-]+)\]{_END}",),
        container=_of_pod,
    ),
    Prefix(
        name="stern",
        parts=(
            _NOT_A_LEVEL,
            rf"(?:(?P<namespace>[a-z][a-z0-9-]*) )?(?P<pod>[a-z][a-z0-9.-]*-{_POD_SUFFIX}) ",
            rf"(?P<container>[a-z][a-z0-9-]*){_END}",
        ),
        container=_of_pod,
    ),
    Prefix(  # and honcho
        name="foreman",
        parts=(rf"(?P<time>{_CLOCK}) (?P<service>[a-z][\w-]*)(?P<process>\.\d+) +\|{_END}",),
    ),
    Prefix(  # `pm2 logs`
        name="pm2",
        parts=(rf"(?P<process>\d{{1,4}})\|(?P<service>[A-Za-z][\w.-]*) +\|{_END}",),
    ),
    Prefix(name="concurrently", parts=(rf"\[(?P<process>\d\d?)\]{_END}",)),
)

# A stamp alone may be a record's own. It is, if its level follows in a way that needs a stamp to be
# read, as in "STAMP error text" and "STAMP [main] ERROR text". Another prefix is no such head.
_REST_OF_A_HEAD = (
    rf" ?{_LEVEL}[ \t|]| ?(?:[^\s:{{]{{1,100}} +){{1,4}}(?:{_UPPER_LEVEL}\b|\[{_LEVEL} *\])"
)
_NOT_A_RECORDS_OWN = rf"(?!(?={_REST_OF_A_HEAD})(?!{any_of(_NAMING_A_STREAM)}))"
_STAMPS_ALONE = (
    Prefix(  # `docker logs -t`, and `--timestamps` of kubectl and stern
        name="timestamp",
        parts=(
            rf"(?P<time>{_DAY_AND_CLOCK}\.\d{{9}}{_OFFSET}){_END}",
            rf"(?!std(?:out|err) [PF]{_END})",
            _NOT_A_RECORDS_OWN,
        ),
    ),
    Prefix(  # --time
        name="pm2",
        parts=(rf"(?P<time>{_DAY_AND_CLOCK}):{_END}", _NOT_A_RECORDS_OWN),
    ),
)
PREFIXES = (*_NAMING_A_STREAM, *_STAMPS_ALONE)
