"""Denying a process all writes to the real project, with landlock(7), which needs no privilege."""

from __future__ import annotations

import contextlib
import os
import stat
import struct
from collections.abc import Iterator
from pathlib import Path

from .extent import Extent, is_within, listing
from .linux import checked, libc, mounts, syscall
from .view import Unavailable

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # The same on every architecture.
_ASK_VERSION, _PATH_BENEATH = 1, 1
_NO_NEW_PRIVILEGES = 38
_WRITE_FILE, _TRUNCATE = 1 << 1, 1 << 14
_CHANGE_FOLDER = 0x3FF0  # Remove, make any kind of file, and move or link between folders.


def _rights() -> int:
    try:
        version = syscall(_CREATE_RULESET, None, 0, _ASK_VERSION)
    except OSError as error:
        raise Unavailable(f"Landlock: {error.strerror}") from None
    if version < 2:  # The first version lets no file move to another folder, anywhere.
        raise Unavailable("Landlock is older than that of Linux 5.19")
    return _WRITE_FILE | _CHANGE_FOLDER | (_TRUNCATE if version >= 3 else 0)


def require_landlock() -> None:
    _rights()


def _mounted_again(extent: Extent) -> set[str]:
    """The other places at which the project, a part of it or a folder above it is mounted."""
    table, places = mounts(), set()
    for path in (*extent.folders, *extent.files):
        own = max((each for each in reversed(table) if is_within(path, [each.point])), key=lambda each: len(each.point))
        source = os.path.normpath(os.path.join(own.source, os.path.relpath(path, own.point)))
        for other in table:
            overlaps = is_within(source, [other.source]) or is_within(other.source, [source])
            if other.device == own.device and overlaps:
                places.add(other.point)
    return places


def _has_other_names(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_file() and entry.stat().st_nlink > 1
    except OSError:  # It has just been removed.
        return True


def _writable(extent: Extent) -> Iterator[str]:
    """Landlock can only allow, and what it allows a folder holds below it. So allow all beside the way down.

    A rule holds for a file under all of its names, so none is made for what may have a name in the project too.
    """
    protected = {*extent.folders, *extent.files}
    above = {str(parent) for path in protected for parent in Path(path).parents}
    skipped = protected | above | _mounted_again(extent)
    for folder in above:
        for entry in listing(folder):
            if not (entry.path in skipped or entry.is_symlink() or _has_other_names(entry)):
                yield entry.path
    yield from extent.real


@contextlib.contextmanager
def ruleset(extent: Extent, own: str) -> Iterator[int]:
    """Rules for `restrict` that allow writes to `own`, and to all that is there now outside the project."""
    rights = _rights()
    rules = syscall(_CREATE_RULESET, struct.pack("Q", rights), 8, 0)
    try:
        for path in (own, *_writable(extent)):
            with contextlib.suppress(OSError):  # It has just been removed.
                descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
                try:
                    is_folder = stat.S_ISDIR(os.fstat(descriptor).st_mode)
                    allowed = rights if is_folder else rights & ~_CHANGE_FOLDER
                    syscall(_ADD_RULE, rules, _PATH_BENEATH, struct.pack("=Qi", allowed, descriptor), 0)
                finally:
                    os.close(descriptor)
        yield rules
    finally:
        os.close(rules)


def restrict(rules: int) -> None:
    """Bind this process, and all that it starts, for good."""
    checked(libc.prctl(_NO_NEW_PRIVILEGES, 1, 0, 0, 0))
    syscall(_RESTRICT_SELF, rules, 0)
