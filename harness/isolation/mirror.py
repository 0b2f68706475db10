"""Private files and folders on disk that can be put back to an earlier state."""

from __future__ import annotations

import collections
import contextlib
import errno
import itertools
import os
import shutil
import stat
import time
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from .changes import ChangeWatcher
from .extent import listing

_FEW_ENTRIES = 20  # Searching as many is quicker than setting up and closing a watcher.
_RECENT_NS = 3_000_000_000


class Entry(NamedTuple):
    """A file, link or folder as it is to be put back."""

    mode: int
    source: str = ""  # The file to copy, or the link's text.


FOLDER = Entry(stat.S_IFDIR | 0o700)

Edits = Mapping[str, Entry | None]
"""One state, as what differs from the first. None stands for a path at which there is nothing."""


def link_to(text: str) -> Entry:
    return Entry(stat.S_IFLNK, text)


def _is_folder(entry: Entry | None) -> bool:
    return entry is not None and stat.S_ISDIR(entry.mode)


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def stamp_of(status: os.stat_result | None) -> tuple[int, ...] | None:
    """Differs once a file has been changed, or a folder's mode."""
    if status is None:
        return None
    if stat.S_ISDIR(status.st_mode):
        return (status.st_mode,)
    return status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def set_times(path: str, status: os.stat_result) -> None:
    """A file system's clock moves in ticks, and a write within the same tick must still show in the time."""
    is_recent = time.time_ns() - status.st_mtime_ns < _RECENT_NS
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns - 1 if is_recent else status.st_mtime_ns))


def _copy(source: str, path: str, mode: int) -> None:
    with open(source, "rb", buffering=0) as old, open(path, "wb", buffering=0) as new:
        status = os.fstat(old.fileno())
        try:
            while os.copy_file_range(old.fileno(), new.fileno(), 1 << 30):  # Shares blocks, where that can be done.
                pass
        except OSError as error:
            if error.errno not in (errno.EXDEV, errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP, errno.EPERM):
                raise
            shutil.copyfileobj(old, new)
    os.chmod(path, stat.S_IMODE(mode))
    set_times(path, status)


def remove(path: str) -> None:
    """Remove whatever is there, however it has been locked, without following a link."""
    status = _status(path)
    if status is None:
        return
    if not stat.S_ISDIR(status.st_mode):
        os.unlink(path)
        return
    folders = [path]
    for folder in folders:
        os.chmod(folder, 0o700)
        for entry in listing(folder):
            if entry.is_dir(follow_symlinks=False):
                folders.append(entry.path)
            else:
                os.unlink(entry.path)
    for folder in reversed(folders):
        os.rmdir(folder)


class Mirror:
    """Makes `entries` on disk, and undoes what runs do to them. `store` is a folder for the files of later states."""

    def __init__(self, entries: Mapping[str, Entry], store: str) -> None:
        self._first, self._store = entries, store
        self._edits: Edits = {}
        self._tops = {path for path in entries if os.path.dirname(path) not in entries}
        self._children: dict[str, set[str]] = collections.defaultdict(set)  # In any state.
        self._stamps: dict[str, tuple[int, ...] | None] = {}
        self._suspects: set[str] = set()
        self._serials = itertools.count()
        self._watcher = ChangeWatcher() if len(entries) > _FEW_ENTRIES else None
        for path in entries:
            self._children[os.path.dirname(path)].add(path)
        for top in self._tops:
            os.makedirs(os.path.dirname(top), exist_ok=True)
        self._put_back(entries)

    def _wanted(self, path: str) -> Entry | None:
        return self._edits.get(path, self._first.get(path))

    def _differences(self) -> dict[str, os.stat_result | None]:
        """Each path that is not as the current state has it, with what is there now."""
        reported = self._watcher.take() if self._watcher else None
        self._suspects |= self._tops if reported is None else reported
        differences = self._search(self._suspects)
        if any(status and stat.S_ISREG(status.st_mode) and status.st_nlink > 1 for status in differences.values()):
            differences = self._search(self._tops)  # A write is reported under only one of a file's names.
        self._suspects = set(differences)
        return differences

    def _search(self, starts: Iterable[str]) -> dict[str, os.stat_result | None]:
        # A run may have put a link in place of a folder, and what lies behind that is not ours.
        waiting = [(path, os.path.realpath(parent := os.path.dirname(path)) == parent) for path in sorted(starts)]
        seen: set[str] = set()
        differences = {}
        while waiting:
            path, is_in_folder = waiting.pop()
            if path in seen:
                continue
            seen.add(path)
            status = _status(path) if is_in_folder else None
            if stamp_of(status) != self._stamps.get(path):
                differences[path] = status
            children = self._children.get(path, set())
            is_folder = status is not None and stat.S_ISDIR(status.st_mode)
            if is_folder:
                if not os.access(path, os.R_OK | os.X_OK):
                    os.chmod(path, 0o700)
                if self._watcher:
                    self._watcher.watch(path)
                children = children | {entry.path for entry in listing(path)}
            waiting += [(child, is_folder) for child in children]
        return differences

    def _put_back(self, paths: Iterable[str]) -> None:
        modes: dict[str, int] = {}  # Set last, since a folder may be read-only.
        for path in sorted(paths):
            parent = os.path.dirname(path)
            self._stamps.pop(path, None)
            if path not in self._tops:
                above = self._wanted(parent)
                if above is None or not _is_folder(above):
                    continue
                if parent not in modes and above.mode & 0o700 != 0o700:
                    os.chmod(parent, 0o700)
                    modes[parent] = above.mode
            entry = self._wanted(path)
            self._make(path, entry)
            if entry is not None and _is_folder(entry):
                modes[path] = entry.mode
            else:
                self._stamps[path] = stamp_of(_status(path))
        for folder, mode in sorted(modes.items(), reverse=True):
            if self._watcher:
                self._watcher.watch(folder)
            os.chmod(folder, stat.S_IMODE(mode))
            self._stamps[folder] = stamp_of(_status(folder))
        self._forget_changes()

    def _make(self, path: str, entry: Entry | None) -> None:
        status = _status(path)
        is_alike = entry and status and stat.S_IFMT(entry.mode) == stat.S_IFMT(status.st_mode)
        # A file that stands alone may be mounted somewhere, so it is written in place.
        if is_alike and (_is_folder(entry) or path in self._tops):
            os.chmod(path, 0o700)
        elif status is not None:
            remove(path)
        if entry is None:
            return
        if stat.S_ISLNK(entry.mode):
            os.symlink(entry.source, path)
        elif stat.S_ISREG(entry.mode):
            with contextlib.suppress(FileNotFoundError, PermissionError):  # The original is gone, or unreadable.
                _copy(entry.source, path, entry.mode)
        elif not is_alike:
            os.mkdir(path, 0o700)

    def _forget_changes(self) -> None:
        self._suspects = set()
        if self._watcher:
            self._watcher.take()

    def _saved(self, path: str, status: os.stat_result | None) -> Entry | None:
        if status is None or stat.S_IFMT(status.st_mode) not in (stat.S_IFREG, stat.S_IFLNK, stat.S_IFDIR):
            return None
        if stat.S_ISLNK(status.st_mode):
            return link_to(os.readlink(path))
        if stat.S_ISDIR(status.st_mode):
            return Entry(status.st_mode)
        saved = os.path.join(self._store, f"saved-{next(self._serials)}")
        os.chmod(path, 0o600)
        _copy(path, saved, 0o600)
        os.chmod(path, stat.S_IMODE(status.st_mode))
        set_times(path, status)
        return Entry(status.st_mode, saved)

    def snapshot(self) -> Edits:
        """Make what is there now the current state, and return it."""
        edits = dict(self._edits)
        for path, status in self._differences().items():
            edits[path] = self._saved(path, status)
            self._children[os.path.dirname(path)].add(path)
            self._stamps[path] = stamp_of(status and _status(path))
        self._edits = edits
        self._forget_changes()
        return edits

    def reset(self, edits: Edits) -> None:
        paths = set(self._differences())
        if edits is not self._edits:
            before = {path: self._wanted(path) for path in (*edits, *self._edits)}
            self._edits = edits
            paths.update(path for path, entry in before.items() if entry != self._wanted(path))
        if paths:
            self._put_back(paths)

    @property
    def is_changed(self) -> bool:
        return bool(self._differences())

    def written(self) -> list[str]:
        """The files that differ from the current state."""
        return sorted(path for path, status in self._differences().items() if status and stat.S_ISREG(status.st_mode))

    def was_edited(self, path: str) -> bool:
        """Whether the current state has something else at this path than the first had."""
        return path in self._edits

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()
