"""Finds registered tags as string literals in languages other than Python."""

import codecs
import os
import re
from bisect import bisect
from collections.abc import Iterable, Iterator

from ahocorasick_rs import BytesAhoCorasick

from swallowtail.audit.facts import is_tag_shaped

_SLASHES = rb"(?<!\\)(?://[^\n]*|/\*.*?\*/)"
_HASH = rb"(?<!\S)\#[^\n]*"
_SHELLS = ("", ".sh", ".bash", ".zsh", ".ksh")
# Each language that is read, by its suffix, and what a comment looks like in it.
COMMENTS = {
    suffix: comment
    for suffixes, comment in {
        ".js .jsx .mjs .cjs .ts .tsx .mts .cts .vue .svelte .astro .dart .swift": _SLASHES,
        ".c .h .cc .hh .cpp .hpp .cxx .m .mm .go .rs .zig .cs .fs": _SLASHES,
        ".java .kt .kts .scala .groovy": _SLASHES,
        ".sh .bash .zsh .ksh .ps1 .rb .rake .cr .pl .pm .r .jl .ex .exs .nim .pyx": _HASH,
        ".php": _SLASHES + b"|" + _HASH,
        ".sql .lua .hs": rb"--[^\n]*|/\*.*?\*/",
        ".erl .hrl": rb"%[^\n]*",
        ".clj .cljs .cljc": rb";[^\n]*",
    }.items()
    for suffix in suffixes.split()
}
# A string ends with its line, so a stray apostrophe cannot hide the rest of the file.
_STRING = rb""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`\n]*`"""
_QUOTES = (b'"', b"'", b"`")
_ENDS_WORD = re.compile(rb"""[:,.]?(?:["'`\s;]|\\[nt]|$)""")


class Literals:
    def __init__(self, tags: Iterable[str]) -> None:
        self._tags = list(tags)
        self._search = BytesAhoCorasick([tag.encode() for tag in self._tags])

    def find(self, path: str, content: bytes) -> Iterator[tuple[str, int]]:
        """Each tag that is the first word of a literal, with its line."""
        if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            content = content.decode("utf-16", "replace").encode()
        suffix = os.path.splitext(path)[1].lower()
        candidates = sorted(self._candidates(content, shell=suffix in _SHELLS))
        edges = _comment_edges(content, COMMENTS.get(suffix, _HASH)) if candidates else []
        line, counted = 1, 0
        for start, tag in candidates:
            line, counted = line + content.count(b"\n", counted, start), start
            if bisect(edges, start) % 2 == 0:
                yield tag, line

    def _candidates(self, content: bytes, *, shell: bool) -> Iterator[tuple[int, str]]:
        for index, start, end in self._search.find_matches_as_indexes(content, overlapping=True):
            tag, before = self._tags[index], content[start - 1 : start]
            # In a shell script, a bare word is a literal too.
            opens = before in _QUOTES or (shell and before == b" " and is_tag_shaped(tag))
            if opens and _ENDS_WORD.match(content, end):
                yield start, tag


def _comment_edges(content: bytes, comment: bytes) -> list[int]:
    """Where comments start and end, in turn."""
    tokens = re.finditer(b"(" + comment + b")|" + _STRING, content, re.DOTALL)
    return [edge for token in tokens if token[1] for edge in token.span()]
