"""The current folder and the open files of a process that is forked from.

The host puts the view's files back between two runs, after which these would lead to files that no path leads to.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import stat
from collections.abc import Sequence
from typing import NamedTuple

_listdir = os.listdir


class _OpenFile(NamedTuple):
    descriptor: int
    path: str
    flags: int
    offset: int


class Handles:
    """Notes those of this process that are at or below `folders`, so that a fork can open them again by path."""

    def __init__(self, folders: Sequence[str]) -> None:
        self._folders = tuple(f"{folder}/" for folder in folders)
        self.owner = os.getpid()
        self._files: list[_OpenFile] = []
        self._current: str | None = None
        with contextlib.suppress(OSError):  # It may have been removed.
            self._current = os.getcwd()
        with contextlib.suppress(OSError):
            for name in _listdir("/proc/self/fd"):
                with contextlib.suppress(OSError):
                    self._note(int(name))

    def _note(self, descriptor: int) -> None:
        path, status = os.readlink(f"/proc/self/fd/{descriptor}"), os.fstat(descriptor)
        is_plain = stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)
        if is_plain and f"{path}/".startswith(self._folders) and os.path.samestat(status, os.stat(path)):
            flags = fcntl.fcntl(descriptor, fcntl.F_GETFL)
            offset = 0 if flags & os.O_PATH else os.lseek(descriptor, 0, os.SEEK_CUR)
            self._files.append(_OpenFile(descriptor, path, flags, offset))

    @property
    def can_be_renewed(self) -> bool:
        """Not if a file is open to both read and write. A database also maps it, locks it and checks its inode."""
        return all(file.flags & os.O_ACCMODE != os.O_RDWR for file in self._files)

    def renew(self) -> None:
        if self._current is not None:
            with contextlib.suppress(OSError):
                os.chdir(self._current)
        for descriptor, path, flags, offset in self._files:
            with contextlib.suppress(OSError):  # It was the work of a run that has been undone.
                if not os.path.samestat(os.fstat(descriptor), os.stat(path)):
                    opened = os.open(path, flags)
                    os.dup2(opened, descriptor, inheritable=os.get_inheritable(descriptor))
                    os.close(opened)
                os.lseek(descriptor, min(offset, os.fstat(descriptor).st_size), os.SEEK_SET)
