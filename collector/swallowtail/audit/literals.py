"""Finds registered tags as string literals in languages other than Python."""

import codecs
import re
from collections.abc import Iterable, Iterator

from ahocorasick_rs import BytesAhoCorasick

from swallowtail.audit.facts import is_tag_shaped

_QUOTES = (b'"', b"'", b"`")
_ENDS_WORD = re.compile(rb"""[:,.]?(?:["'`\s;]|\\[nt]|$)""")
_STRING = re.compile(rb""""(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?|`[^`]*`?|/\*.*?\*/""")
_COMMENT = re.compile(rb"//|/\*|(?:^|\s)(?:#(?![\[a-z])|--\s)|^\s*\*\s")
_LONGEST_LINE = 1000  # a longer one is minified, and has no comments


class Literals:
    def __init__(self, tags: Iterable[str]) -> None:
        self._tags = list(tags)
        self._search = BytesAhoCorasick([tag.encode() for tag in self._tags])

    def find(self, path: str, content: bytes) -> Iterator[tuple[str, int]]:
        """Each tag that is the first word of a literal, with its line."""
        if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            content = content.decode("utf-16", "replace").encode()
        shell = path.endswith("sh") or re.match(rb"#!.*sh\b", content) is not None
        line, counted = 1, 0
        matches = self._search.find_matches_as_indexes(content, overlapping=True)
        for index, start, end in sorted(matches, key=lambda match: match[1]):
            tag, before = self._tags[index], content[start - 1 : start]
            # In a shell script, a bare word is a literal too.
            opens = before in _QUOTES or (shell and before == b" " and is_tag_shaped(tag))
            if opens and _ENDS_WORD.match(content, end) and not _in_comment(content, start):
                line += content.count(b"\n", counted, start)
                counted = start
                yield tag, line


def _in_comment(content: bytes, position: int) -> bool:
    before = content[max(0, position - _LONGEST_LINE) : position].rpartition(b"\n")[2]
    return len(before) < _LONGEST_LINE and _COMMENT.search(_STRING.sub(b"", before)) is not None
