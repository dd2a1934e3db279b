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
from swallowtail.model.container_paths import is_half_packed, is_pod_log
from swallowtail.sources.files.file_stat import FileKey
from swallowtail.sources.files.rotation.names import parse_rotated_name
from swallowtail.sources.protocol import WantedSources

_RUN = re.compile(r"\d+\.log")


@dataclass
class DiscoveredLog:
    """The paths of one log, and the source whose settings hold for it."""

    source: Source
    pattern: str
    matched_by: set[str] = field(default_factory=set)  # every pattern that found it
    named: set[str] = field(default_factory=set)  # the paths that a pattern matched
    paths: set[str] = field(default_factory=set)  # those, and their rotated siblings


@dataclass
class Discovery:
    """What the sources' patterns found, and what shows whether they would find it again."""

    logs: dict[str, DiscoveredLog] = field(default_factory=dict)  # by the live file's real path
    matched: set[str] = field(default_factory=set)  # the patterns that match a file
    bases: dict[str, bool] = field(default_factory=dict)  # what to watch, and whether recursively
    # Each folder's inode and mtime. If none has changed, nor has the result.
    folder_stamps: dict[str, tuple[int, int] | None] = field(default_factory=dict)
    real_folders: dict[str, str] = field(default_factory=dict)  # with links resolved

    def is_current(self, folders: Iterable[str] | None = None) -> bool:
        """Return whether these folders, or all of them, are as they were."""
        if folders is None:
            folders = self.folder_stamps
        return all(_folder_stamp(path) == self.folder_stamps.get(path) for path in folders)

    def real_path(self, path: str) -> str:
        """Return the path with the links in its folder resolved, as they were at the discovery."""
        folder, name = os.path.split(path)
        return os.path.join(self.real_folders.get(folder, folder), name)


def discover(wanted: WantedSources, known: Iterable[tuple[str, str]]) -> Discovery:
    """Find the wanted sources' logs.

    `known` gives the pattern and the path of each log that was being read. Such a log is kept
    even if its pattern no longer leads to it.
    """
    finder = _Finder(wanted.own_paths)
    by_pattern = finder.add_sources(wanted.sources)
    for pattern, path in known:
        if pattern in by_pattern and not _is_excluded(by_pattern[pattern], path):
            finder.add(by_pattern[pattern], pattern, path, named=False)

    configured = _Finder(wanted.own_paths)
    configured.add_sources(wanted.settings_from)
    for path, log in finder.result.logs.items():
        as_configured = configured.result.logs.get(path)
        if as_configured:
            log.source = as_configured.source
            log.pattern = as_configured.pattern
            finder.result.matched.add(log.pattern)
    finder.add_siblings()
    return finder.result


def live_path_of(path: str) -> str:
    """Return the path of the file that is being written, given that of any of its rotations."""
    folder, name = os.path.split(path)
    return os.path.join(folder, parse_rotated_name(name).live)


class _Finder:
    """Builds a `Discovery`."""

    def __init__(self, own_paths: Collection[str]) -> None:
        self.result = Discovery()
        self._own_paths = own_paths
        self._hard_links: dict[FileKey, str] = {}

    def add_sources(self, sources: Iterable[Source]) -> dict[str, Source]:
        """Add the sources' files, and return each pattern's source. The first to name one wins."""
        by_pattern: dict[str, Source] = {}
        for source in sources:
            if source.directory:
                self._watch(source.directory, recursive=True)
            for pattern in source.paths:
                if by_pattern.setdefault(pattern, source) is source:
                    self._add_pattern(source, pattern)
        return by_pattern

    def _add_pattern(self, source: Source, pattern: str) -> None:
        is_literal = os.path.lexists(pattern) or not glob.has_magic(pattern)
        if not is_literal:
            base = os.path.dirname(re.split(r"[*?\[]", pattern)[0])
        elif os.path.isdir(pattern):
            base = pattern
        else:
            base = os.path.dirname(pattern)
        self._watch(base, recursive=base == pattern or os.path.dirname(pattern) != base)

        matches = [pattern] if is_literal else sorted(glob.iglob(pattern, recursive=True))
        # With "**", the glob has been through the folders already.
        files = self._files(matches, descend=is_literal or "**" not in pattern)
        for path in self._with_other_runs(source, files):
            real = self._real(path)
            is_own = any(real == own or real.startswith(own + os.sep) for own in self._own_paths)
            if not _is_excluded(source, path) and (path == pattern or not is_own):
                self.add(source, pattern, real, named=True)

    def add(self, source: Source, pattern: str, path: str, *, named: bool) -> None:
        """Add a path to its log. It is `named` if the pattern matches it at present."""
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
            if found.st_nlink > 1 and self._hard_links.setdefault(key, path) != path:
                return  # it is read under its first name
        log = self.result.logs.setdefault(live_path_of(path), DiscoveredLog(source, pattern))
        if named and not log.named:
            log.source = source
            log.pattern = pattern
        log.matched_by.add(pattern)
        log.paths.add(path)
        if named:
            log.named.add(path)

    def add_siblings(self) -> None:
        """Add to each log the rotated files in its folder."""
        by_folder: dict[str, dict[str, DiscoveredLog]] = defaultdict(dict)
        for live_path, found in self.result.logs.items():
            by_folder[os.path.dirname(live_path)][live_path] = found
        for folder, logs in by_folder.items():
            self._watch(folder, recursive=False)
            for name in _names_in(folder):
                path = os.path.join(folder, name)
                log = logs.get(live_path_of(path))
                if log and not os.path.islink(path) and not _is_excluded(log.source, path):
                    log.paths.add(path)

    def _with_other_runs(self, source: Source, paths: Iterable[str]) -> Iterator[str]:
        """Yield the paths, and for a kubelet's link the logs of the container's other runs.

        A link goes when its container is restarted, and the last lines before that say why.
        """
        for path in paths:
            yield path
            if is_pod_log(path) and os.path.islink(path) and not _is_excluded(source, path):
                folder = os.path.dirname(os.path.realpath(path))
                runs = (name for name in _names_in(folder) if _RUN.fullmatch(name))
                yield from (os.path.join(folder, name) for name in sorted(runs))

    def _files(self, paths: list[str], *, descend: bool) -> Iterator[str]:
        for path in paths:
            if not os.path.isdir(path):
                yield path
            elif descend:
                yield from self._files_under(path)

    def _files_under(self, top: str) -> Iterator[str]:
        """Yield the files at any depth in a folder, but nothing hidden."""
        for folder, folders, names in os.walk(top):
            self._note(folder)
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for name in sorted(names):
                if not name.startswith("."):
                    yield os.path.join(folder, name)

    def _real(self, path: str) -> str:
        folder = os.path.dirname(path)
        if folder not in self.result.real_folders:
            self._note(folder)
            self.result.real_folders[folder] = os.path.realpath(folder)
        if os.path.islink(path):
            return os.path.realpath(path)
        return self.result.real_path(path)

    def _watch(self, folder: str, *, recursive: bool) -> None:
        self._note(folder)
        self.result.bases[folder] = recursive or self.result.bases.get(folder, False)

    def _note(self, folder: str) -> None:
        if folder not in self.result.folder_stamps:
            self.result.folder_stamps[folder] = _folder_stamp(folder)


def _folder_stamp(folder: str) -> tuple[int, int] | None:
    try:
        found = os.stat(folder)
    except OSError:  # domain: info - a folder that is not there yet is a state like any other
        return None
    return found.st_ino, found.st_mtime_ns


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:  # domain: info - files that are named outright can still be read
        return []


def _is_excluded(source: Source, path: str) -> bool:
    if is_half_packed(path):
        return True
    name = os.path.basename(path)
    return any(
        fnmatch(name, each) or fnmatch(path, each) or fnmatch(path, f"*/{each}")
        for each in source.exclude
    )
