"""Tracebacks as text: where one begins, what it says, and the same text without locals."""

import re
from collections.abc import Sequence
from functools import lru_cache

from swallowtail.parsing.records import Error

PYTHON_HEADER = "Traceback (most recent call last)"
CHAIN_LINKS = (
    "The above exception was the direct cause of the following exception",
    "During handling of the above exception, another exception occurred",
)
FRAME = re.compile(
    r"(?: {2,}|\t+)at (?:async |new )?(?:\S*[.(:]\S|\S+ [(\[])"
)  # Java, Node and .NET
GO_START = re.compile(r"panic: |fatal error: |goroutine \d+ \[")
EXCEPTION = re.compile(
    r'(?:Exception in thread "[^"]*" |Uncaught |Unhandled exception\. )?'
    r"((?:[A-Za-z_][\w$]*+\.)*+(?:[A-Z][\w$]*)?(?:Error|Exception|Throwable))"
    r"(?: \[\w+\])?(?::\s*(.*)|$)"
)

_MAX_REMEMBERED = 20_000  # characters
_PYTHON_START = re.compile(r"[ +|╭─]*(?:Exception Group )?" + re.escape(PYTHON_HEADER))
_PYTHON_EXCEPTION = re.compile(r"([A-Za-z_][\w.<>]*)(?::\s?(.*)|$)")
_MARGIN = re.compile(r"(?: {2})+(?:\| ?|\+ (?=Exception Group)|\+-.*)")
_LOCAL = re.compile(r" {4}[\w.]+ = ")
_LOGURU_LOCAL = re.compile(r"\s+(?:[│└]|(?:\|\s+)*-> |\|[ |]*$)")
_RICH_FRAME = re.compile(r"(\S.*):(\d+) in (\S+)")
_GO_FRAME = re.compile(r"\t|\S+\(.*\)$|created by |goroutine \d+ \[|exit status \d")


def starts_python_traceback(line: str) -> bool:
    return PYTHON_HEADER in line and _PYTHON_START.match(line) is not None


def is_go_frame(line: str) -> bool:
    return _GO_FRAME.match(line) is not None


def traceback_start(lines: list[str]) -> int | None:
    """The index of the line at which a traceback begins."""
    if lines and starts_python_traceback(lines[0]):
        return 0
    goroutine = max(
        (i for i, line in enumerate(lines) if line.startswith("goroutine ")), default=-1
    )
    for index, line in enumerate(lines):
        if starts_python_traceback(line) or (index <= goroutine and GO_START.match(line)):
            return index
        if FRAME.match(line):
            named = (each for each in range(index) if EXCEPTION.match(lines[each]))
            return next(named, index)
    return None


def read_traceback(text: str) -> Error:
    lines = text.strip("\n").rstrip().split("\n")
    if PYTHON_HEADER not in text and '  File "' not in text:
        return _read_other(lines)
    return _read_python(_unbox(lines) if "╭─" in text else lines)


def _read_python(lines: list[str]) -> Error:
    """The same frames come again and again with another message, so they are read once."""
    last = lines[-1]
    named = sum(map(len, lines)) < _MAX_REMEMBERED and not last.startswith(
        (" ", *CHAIN_LINKS, "> ")
    )
    if named and (exception := _PYTHON_EXCEPTION.match(last)) and PYTHON_HEADER not in last:
        before, in_frames = _read_remembered(tuple(lines[:-1]))
        if in_frames:
            evidence = f"{before.evidence}\n{last}" if before.evidence else last
            return Error(exception[1], exception[2] or "", f"{before.traceback}\n{last}", evidence)
    return _read_lines(lines)[0]


def _read_lines(lines: Sequence[str]) -> tuple[Error, bool]:
    """Also says whether they end among the frames."""
    kept: list[str] = []
    evidence: list[str] = []
    error = Error()
    since_frame = 0  # lines since a `File` line; 0 outside the frames
    in_locals = False
    for line in lines:
        margin = _MARGIN.match(line) if "|" in line or "+" in line else None
        body = line[margin.end() :] if margin else line
        if body.startswith(('  File "', '> File "')) or starts_python_traceback(line):
            # The first line under a frame is its source, unless it has no file to take that from.
            since_frame, in_locals = 2 if body.startswith('  File "<') else 1, False
        elif since_frame and body[:1] in (" ", ""):
            in_locals = in_locals or bool(since_frame > 1 and _LOCAL.match(body))
            since_frame += 1
            if in_locals or not line.strip(" |") or _LOGURU_LOCAL.match(body):
                continue
        elif body.strip() and not body.startswith(CHAIN_LINKS):
            evidence.append(body)
            # The exception that was caught is the last one, members of groups aside.
            outermost = not margin or margin.end() <= 4
            if since_frame and outermost and (named := _PYTHON_EXCEPTION.match(body)):
                error.type, error.text = named[1], named[2] or ""
            since_frame = 0
        kept.append(line)
    error.traceback, error.evidence = "\n".join(kept), "\n".join(evidence)
    return error, since_frame > 0


_read_remembered = lru_cache(maxsize=256)(_read_lines)


def _unbox(lines: list[str]) -> list[str]:
    """rich's boxes as a plain traceback. Only frames' places and exceptions' own lines remain."""
    plain: list[str] = []
    boxes: list[str] = []  # the titles of the open boxes; each level indents by two columns
    for line in lines:
        if boxes and not line.startswith(("│", "╰")):
            boxes.clear()
        depth = len(boxes)
        margin = "    | " if any("Sub-exception" in title for title in boxes) else ""
        inner = line[2 * depth :].rstrip(" │") if depth else line
        if depth and line[2 * depth - 2 :].startswith("╰"):
            boxes.pop()
        elif inner.startswith("╭"):
            boxes.append(inner)
            if PYTHON_HEADER in inner:
                plain.append(f"{margin}{PYTHON_HEADER}:")
        elif not depth or "Sub-exception" in boxes[-1]:
            plain.append(margin + inner)
        elif PYTHON_HEADER in boxes[-1] and (frame := _RICH_FRAME.fullmatch(inner)):
            plain.append(f'{margin}  File "{frame[1]}", line {frame[2]}, in {frame[3]}')
    return plain


def _read_other(lines: list[str]) -> Error:
    """Java, Node and Go put the exception first, and print neither source nor locals."""
    is_go = any(line.startswith("goroutine ") or ".go:" in line for line in lines[:6])
    said = [
        line.strip()
        for line in lines
        if line.strip()
        and not FRAME.match(line)
        and (not is_go or "panic: " in line or not is_go_frame(line))
    ]
    error = Error(traceback="\n".join(lines), evidence="\n".join(said))
    if named := EXCEPTION.match(lines[0]):
        error.type, error.text = named[1], named[2] or ""
    elif lines[0].startswith(("panic: ", "fatal error: ")):
        error.type, _, error.text = lines[0].partition(": ")
    return error
