"""A private copy of the working folder, put back after each run so that no variant sees another's files."""

from __future__ import annotations

import collections
import contextlib
import itertools
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

# Past these limits the rest of the folder is linked, not copied: it can be read, but writes to it are shared.
MAX_ENTRIES = 1500
MAX_BYTES = 64 << 20
_MAX_NEIGHBOURS = 300
_LEVELS_ABOVE = 3
_NEVER_COPIED = (".git", ".hg", ".tox", ".nox", "node_modules")
_SECOND = 1_000_000_000


class _Saved(NamedTuple):
    """A file, link or folder as it is to be put back."""

    mode: int
    content: bytes | str | None  # A file's bytes, a link's target, or None for a folder.
    modified: int = 0


def _is_build_cache(entry: os.DirEntry[str]) -> bool:
    if not entry.is_dir(follow_symlinks=False):
        return False
    hidden_cache = entry.name.startswith(".") and "cache" in entry.name
    return hidden_cache or entry.name == "__pycache__" or os.path.exists(os.path.join(entry.path, "CACHEDIR.TAG"))


def _listing(folder: str | Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:  # What we may not read, the target may not either.
        return []


def _link(target: str) -> _Saved:
    return _Saved(stat.S_IFLNK, target)


def _snapshot(path: str, status: os.stat_result) -> _Saved:
    if stat.S_ISDIR(status.st_mode):
        return _Saved(stat.S_IFDIR, None)
    if stat.S_ISLNK(status.st_mode):
        return _link(os.readlink(path))
    # Dated back a little, so that a write shows in the time even on a file system with a coarse clock.
    return _Saved(status.st_mode, Path(path).read_bytes(), status.st_mtime_ns - 2 * _SECOND)


class Workspace:
    """The copy lies at the folder's own path below `root`, so cutting `root` off a path gives the real one."""

    def __init__(self, source: Path | None) -> None:
        self.root = os.path.realpath(tempfile.mkdtemp(prefix="anyorder-"))
        self.private = Path(self.root, ".anyorder")
        self.folder = Path(self.root + str(source)) if source else self.private / "work"
        self.temporary, self.cache = self.private / "tmp", self.private / "cache"
        for folder in (self.folder, self.temporary, self.cache):
            folder.mkdir(parents=True, exist_ok=True)
        self._entries: dict[str, _Saved] = {}
        if source:
            self._link_neighbours(source)
            self._read(source)
        self._originals = dict(self._entries)
        self.restore()

    def _link_neighbours(self, source: Path) -> None:
        for below in itertools.islice((source, *source.parents[:-1]), _LEVELS_ABOVE):
            for entry in _listing(below.parent)[:_MAX_NEIGHBOURS]:
                with contextlib.suppress(FileExistsError):
                    os.symlink(entry.path, self.root + entry.path)

    def _read(self, source: Path) -> None:
        # Packages wait until last: they are the largest folders and the least likely to be written to.
        plain, packages = collections.deque([str(source)]), collections.deque[str]()
        room = MAX_BYTES
        while plain or packages:
            folder = (plain or packages).popleft()
            entries = [entry for entry in _listing(folder) if entry.path != self.root]
            if folder != str(source) and len(self._entries) + len(entries) > MAX_ENTRIES:
                self._entries[self.root + folder] = _link(folder)
                continue
            for entry in entries:
                if self._is_tooling(entry):
                    self._entries[self.root + entry.path] = _link(entry.path)
                elif entry.is_dir(follow_symlinks=False):
                    if not _is_build_cache(entry):
                        self._entries[self.root + entry.path] = _Saved(stat.S_IFDIR, None)
                        is_package = os.path.exists(os.path.join(entry.path, "__init__.py"))
                        (packages if is_package else plain).append(entry.path)
                else:
                    room -= self._read_file(entry, room)

    @staticmethod
    def _is_tooling(entry: os.DirEntry[str]) -> bool:
        is_environment = entry.is_dir() and os.path.exists(os.path.join(entry.path, "pyvenv.cfg"))
        return is_environment or entry.name in _NEVER_COPIED or entry.name.startswith("anyorder-")

    def _read_file(self, entry: os.DirEntry[str], room: int) -> int:
        self._entries[self.root + entry.path] = _link(entry.path)
        with contextlib.suppress(OSError):
            status = entry.stat()
            if stat.S_ISREG(status.st_mode) and status.st_size <= room and len(self._entries) <= MAX_ENTRIES:
                self._entries[self.root + entry.path] = _snapshot(entry.path, status)
                return status.st_size
        return 0

    def _present(self, folders: list[str] | None = None) -> Iterator[tuple[str, os.stat_result]]:
        """Everything here now, parents first. What the caller removes is not entered."""
        folders = folders or [str(self.folder), str(self.temporary), str(self.cache)]
        for folder in folders:
            for entry in _listing(folder):
                status = entry.stat(follow_symlinks=False)
                yield entry.path, status
                if stat.S_ISDIR(status.st_mode):
                    folders.append(entry.path)

    def _is_intact(self, path: str, status: os.stat_result) -> bool:
        entry = self._entries.get(path)
        if entry is None or stat.S_IFMT(entry.mode) != stat.S_IFMT(status.st_mode):
            return False
        if isinstance(entry.content, bytes):
            return (status.st_mtime_ns, status.st_size) == (entry.modified, len(entry.content))
        return entry.content is None or entry.content == os.readlink(path)

    def keep(self) -> None:
        """Make what is here now the state to go back to."""
        self._entries = {
            path: self._entries[path] if self._is_intact(path, status) else _snapshot(path, status)
            for path, status in self._present()
            if stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)
        }
        for path, entry in self._entries.items():
            if isinstance(entry.content, bytes):
                os.utime(path, ns=(entry.modified, entry.modified))

    @property
    def is_changed(self) -> bool:
        return not all(self._is_intact(path, status) for path, status in self._present())

    def restore(self) -> None:
        missing = dict(self._entries)
        for path, status in self._present():
            if self._is_intact(path, status):
                del missing[path]
            elif stat.S_ISDIR(status.st_mode):
                shutil.rmtree(path, ignore_errors=True)
            else:
                os.unlink(path)
        for path, entry in missing.items():
            if entry.content is None:
                os.makedirs(path, exist_ok=True)
            elif isinstance(entry.content, str):
                os.symlink(entry.content, path)
            else:
                Path(path).write_bytes(entry.content)
                os.chmod(path, stat.S_IMODE(entry.mode))
                os.utime(path, ns=(entry.modified, entry.modified))

    def was_written(self, file: Path) -> bool:
        """Is this file the target's own work, not the copy of one that was there, nor reached through a link?"""
        path = os.path.realpath(file)
        original = self._originals.get(path)
        return path.startswith(self.root) and (original is None or original.modified != os.stat(path).st_mtime_ns)

    def written(self) -> list[str]:
        """The files in the folder that `restore` would remove or put back."""
        present = self._present([str(self.folder)])
        return [path for path, status in present if stat.S_ISREG(status.st_mode) and not self._is_intact(path, status)]

    def copy_of(self, file: Path) -> Path:
        """Where the copy of a file is, or the file itself if it was not copied."""
        entry = self._entries.get(self.root + str(file))
        return Path(self.root + str(file)) if entry and isinstance(entry.content, bytes) else file

    def remove(self) -> None:
        shutil.rmtree(self.root, ignore_errors=True)
