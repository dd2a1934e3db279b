"""One line's bytes as text."""

import codecs
import re

from swallowtail.model.reading import Flaw
from swallowtail.parsing.abridge import CUT, MAX_RECORD, abridge

AS_WINDOWS_1252 = "swallowtail-1252"  # an error handler, for bytes that are not UTF-8
CONTROL_BYTES = bytes(set(range(32)) - set(b"\t\n"))
_BINARY_BYTES = bytes(set(CONTROL_BYTES) - set(b"\r\x1b\x0c\x08\x07"))
_COLOUR = re.compile(r"\x1b(?:\[[0-9;?]*[ -/]*[@-~]|\][^\x07\x1b]{0,2000}(?:\x07|\x1b\\))")
_CUT_BYTES = CUT.encode()


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(AS_WINDOWS_1252, _as_windows_1252)


def strip_colours(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text else text


def looks_binary(data: bytes, share: float) -> bool:
    controls = len(data) - len(data.translate(None, _BINARY_BYTES))
    return controls > 2 and controls > share * len(data)


def is_clean(data: bytes) -> bool:
    """Whether `decode_line` would have nothing to do to any of these lines."""
    if len(data) > MAX_RECORD or not data.isascii():
        return False
    return len(data.translate(None, CONTROL_BYTES)) == len(data)


def decode_line(line: bytes) -> tuple[str, Flaw | None]:
    flaw = None
    if len(line) > MAX_RECORD:
        line = abridge(line)
    line = line.replace(b"\0", b"")
    try:
        text = line.decode()
    except UnicodeDecodeError:  # domain: info - the line is repaired and counted
        text, flaw = line.decode("utf-8", AS_WINDOWS_1252), Flaw.NOT_UTF8
    if _CUT_BYTES in line:
        flaw = Flaw.TOO_LONG
    if not text.isprintable() and looks_binary(line, 0.08 if flaw else 0.3):
        return "", Flaw.BINARY
    return strip_colours(text.removeprefix("\ufeff")), flaw
