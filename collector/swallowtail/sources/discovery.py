"""Finds the files that the sources name, and groups each log with its rotated siblings."""

import glob
import os
import re
import stat
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatch

from swallowtail.config.sources import Source
from swallowtail.sources.rotation import read_name

_SHORT_OUTPUT = 8192  # bytes

FileKey = tuple[int, int]  # device and inode; never stored, because a remount changes the first


@dataclass(slots=True)
class Seen:
    path: str  # "" for a deleted file that is held open
    key: FileKey
    size: int
    mtime_ns: int
    named: bool  # by the source itself, and not only as a sibling
    is_touched: bool = field(default=False, compare=False)  # its time moved without a write


@dataclass
class Found:
    """One family's paths."""

    source: Source
    pattern: str
    via: set[str] = field(default_factory=set)  # every pattern that matched it
    named: set[str] = field(default_factory=set)
    paths: set[str] = field(default_factory=set)


@dataclass
class Discovery:
    families: dict[str, Found] = field(default_factory=dict)
    matched: set[str] = field(default_factory=set)  # the patterns that match a file
    # Folders and links, with what they were. If none has changed, nor has the result.
    landmarks: dict[str, tuple[int, int] | None] = field(default_factory=dict)
    bases: dict[str, bool] = field(default_factory=dict)  # what to watch, and whether recursively

    real_folders: dict[str, str] = field(default_factory=dict)

    def is_current(self, folders: Iterable[str] | None = None) -> bool:
        """Whether these folders, or all of them, are as they were."""
        folders = self.landmarks if folders is None else folders
        return all(_landmark(path) == self.landmarks.get(path) for path in folders)

    def real_path(self, path: str) -> str:
        folder, name = os.path.split(path)
        return os.path.join(self.real_folders.get(folder, folder), name)


@dataclass(frozen=True)
class Wanted:
    sources: tuple[Source, ...] = ()
    # Configured sources that are not being read, but whose settings hold for their files.
    lenders: tuple[Source, ...] = ()
    final: frozenset[str] = frozenset()  # patterns that are read to their end, and not followed
    ours: tuple[str, ...] = ()  # Swallowtail's own files, which no glob or folder takes in


def discover(wanted: Wanted, known: Iterable[tuple[str, str]]) -> Discovery:
    """`known` are the patterns and paths of files that were being read, which are kept on."""
    finder, lent = _Finder(wanted.ours), _Finder(wanted.ours)
    by_pattern = finder.add_sources(wanted.sources)
    for pattern, path in known:
        if pattern in by_pattern and not _is_excluded(by_pattern[pattern], path):
            finder.add(by_pattern[pattern], pattern, path, named=False)
    lent.add_sources(wanted.lenders)
    for family, found in finder.result.families.items():
        if lender := lent.result.families.get(family):
            found.source, found.pattern = lender.source, lender.pattern
            finder.result.matched.add(lender.pattern)
    finder.add_siblings()
    return finder.result


def look(path: str, named: bool) -> Seen | None:
    try:
        found = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):  # domain: info - it was rotated away
        return None
    if not stat.S_ISREG(found.st_mode):
        return None
    key = (found.st_dev, found.st_ino)
    return Seen(path, key, found.st_size, found.st_mtime_ns, named, _is_touched(found))


def _is_touched(found: os.stat_result) -> bool:
    """`touch` sets all three of a file's times at once. A write leaves the time of access."""
    if found.st_atime_ns > found.st_mtime_ns:
        # Another reader has hidden the evidence. Only a job's short output is cheap to repeat.
        return found.st_size > _SHORT_OUTPUT
    return found.st_atime_ns == found.st_mtime_ns == found.st_ctime_ns


def family_of(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, read_name(name).live)


def printable(path: str) -> str:
    """A file's name may be any bytes, and the store holds only text."""
    return path if path.isascii() else os.fsencode(path).decode(errors="backslashreplace")


class _Finder:
    def __init__(self, ours: Collection[str]) -> None:
        self.result = Discovery()
        self._ours = ours
        self._linked: dict[FileKey, str] = {}

    def add_sources(self, sources: Iterable[Source]) -> dict[str, Source]:
        """A file that several sources name belongs to the first."""
        by_pattern: dict[str, Source] = {}
        for source in sources:
            if source.directory:
                self._watch(source.directory, recursive=True)
            for pattern in source.paths:
                if by_pattern.setdefault(pattern, source) is source:
                    self._add_pattern(source, pattern)
        return by_pattern

    def _add_pattern(self, source: Source, pattern: str) -> None:
        literal = os.path.lexists(pattern) or not glob.has_magic(pattern)
        base = pattern if literal else re.split(r"[*?\[]", pattern)[0]
        base = base if literal and os.path.isdir(base) else os.path.dirname(base)
        self._watch(base, recursive=base == pattern or os.path.dirname(pattern) != base)
        matches = [pattern] if literal else sorted(glob.iglob(pattern, recursive=True))
        for path in self._files(matches, descend="**" not in pattern or literal):
            real = self._real(path)
            is_ours = any(real == own or real.startswith(own + os.sep) for own in self._ours)
            if not _is_excluded(source, path) and (path == pattern or not is_ours):
                self.add(source, pattern, real, named=True)

    def add(self, source: Source, pattern: str, path: str, *, named: bool) -> None:
        try:
            found = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):  # domain: info - its siblings may remain
            found = None
        except OSError:  # domain: info - reading it fails too, and that is reported
            found = None
            self.result.matched.add(pattern)
        if found and named:
            if not stat.S_ISREG(found.st_mode):
                return
            self.result.matched.add(pattern)
            key = (found.st_dev, found.st_ino)
            if found.st_nlink > 1 and self._linked.setdefault(key, path) != path:
                return
        family = self.result.families.setdefault(family_of(path), Found(source, pattern))
        if named and not family.named:
            family.source, family.pattern = source, pattern
        family.via.add(pattern)
        family.paths.add(path)
        if named:
            family.named.add(path)

    def add_siblings(self) -> None:
        by_folder: dict[str, set[str]] = defaultdict(set)
        for family in self.result.families:
            by_folder[os.path.dirname(family)].add(family)
        for folder, families in by_folder.items():
            self._watch(folder, recursive=False)
            for name in _names_in(folder):
                path = os.path.join(folder, name)
                if (family := family_of(path)) in families and not os.path.islink(path):
                    found = self.result.families[family]
                    if not _is_excluded(found.source, path):
                        found.paths.add(path)

    def _files(self, paths: list[str], *, descend: bool) -> Iterator[str]:
        for path in paths:
            if not os.path.isdir(path):
                yield path
                continue
            for folder, folders, names in os.walk(path) if descend else ():
                self._note(folder)
                folders[:] = sorted(name for name in folders if not name.startswith("."))
                yield from (os.path.join(folder, n) for n in sorted(names) if not n.startswith("."))

    def _real(self, path: str) -> str:
        folder = os.path.dirname(path)
        if folder not in self.result.real_folders:
            self._note(folder)
            self.result.real_folders[folder] = os.path.realpath(folder)
        return os.path.realpath(path) if os.path.islink(path) else self.result.real_path(path)

    def _watch(self, folder: str, *, recursive: bool) -> None:
        self._note(folder)
        self.result.bases[folder] = recursive or self.result.bases.get(folder, False)

    def _note(self, folder: str) -> None:
        if folder not in self.result.landmarks:
            self.result.landmarks[folder] = _landmark(folder)


def _landmark(folder: str) -> tuple[int, int] | None:
    try:
        found = os.stat(folder)
    except OSError:  # domain: info - a folder that is not there yet is a state like any other
        return None
    return found.st_ino, found.st_mtime_ns


def inodes_in(folder: str) -> dict[int, str]:
    """Return the paths in a folder by their inodes."""
    try:
        with os.scandir(folder) as entries:
            return {entry.inode(): entry.path for entry in entries}
    except OSError:  # domain: info - then no file is there to be found
        return {}


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:  # domain: info - files that are named outright can still be read
        return []


def _is_excluded(source: Source, path: str) -> bool:
    name = os.path.basename(path)
    return any(
        fnmatch(name, each) or fnmatch(path, each) or fnmatch(path, f"*/{each}")
        for each in source.exclude
    )
