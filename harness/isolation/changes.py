"""Which paths in some folders may have changed, from inotify(7), so that a large copy need not be searched."""

from __future__ import annotations

import ctypes
import os
import struct

_libc = ctypes.CDLL(None, use_errno=True)
_EVENT = struct.Struct("iIII")  # Watch, mask, cookie, length of the name that follows.
# Modified, attributes changed, closed after writing (the only sign of a write through mmap), moved, created, deleted.
_CHANGES = 0x002 | 0x004 | 0x008 | 0x0C0 | 0x100 | 0x200
_DONT_FOLLOW, _OVERFLOWED = 0x02000000, 0x4000


class ChangeWatcher:
    """Users may have only so many watches and queued events. Past either limit, `take` says that it does not know."""

    def __init__(self) -> None:
        self._descriptor: int = _libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._folders: dict[int, str] = {}

    def watch(self, folder: str) -> None:
        if self._descriptor < 0:
            return
        number = _libc.inotify_add_watch(self._descriptor, os.fsencode(folder), _CHANGES | _DONT_FOLLOW)
        if number < 0:
            self.close()
        self._folders[number] = folder

    def take(self) -> set[str] | None:
        """The paths that something was done to since the last call, or None if that is not known."""
        paths: set[str] = set()
        is_complete = self._descriptor >= 0
        while data := self._read():
            offset = 0
            while offset < len(data):
                number, mask, _, length = _EVENT.unpack_from(data, offset)
                offset += _EVENT.size + length
                name = os.fsdecode(data[offset - length : offset].rstrip(b"\0"))
                if mask & _OVERFLOWED:
                    is_complete = False
                else:
                    paths.add(f"{self._folders[number]}/{name}" if name else self._folders[number])
        return paths if is_complete else None

    def _read(self) -> bytes:
        try:
            return os.read(self._descriptor, 1 << 20) if self._descriptor >= 0 else b""
        except BlockingIOError:
            return b""

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
        self._descriptor = -1
