"""Denying changes to the modes, owners, times and attributes of real files, which Landlock does not cover.

A seccomp filter stops a process at each such system call, and the host looks at the path: see seccomp_unotify(2).
This guards against accidents, not against code that sets out to get past it.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import os
import struct
from typing import NamedTuple

from .extent import Extent
from .linux import syscall
from .view import Unavailable


class _Call(NamedTuple):
    """Which of a system call's arguments say what file it changes."""

    descriptor: int | None = None
    path: int | None = None
    flags: int | None = None
    follows_link: bool = True


class _Architecture(NamedTuple):
    audit_code: int
    seccomp: int
    calls: dict[int, _Call]


_BY_PATH, _ON_LINK, _BY_DESCRIPTOR = _Call(path=0), _Call(path=0, follows_link=False), _Call(descriptor=0)
_EVERYWHERE = {452: _Call(0, 1, 3), 463: _Call(0, 1, 2), 466: _Call(0, 1, 2)}  # fchmodat2, setxattrat, removexattrat
_X86_64 = {
    **dict.fromkeys((76, 90, 92, 132, 188, 197, 235), _BY_PATH),  # truncate, chmod, chown, utime, *xattr, utimes
    **dict.fromkeys((94, 189, 198), _ON_LINK),  # lchown, l*xattr
    **dict.fromkeys((91, 93, 190, 199), _BY_DESCRIPTOR),  # fchmod, fchown, f*xattr
    **dict.fromkeys((261, 268), _Call(0, 1)),  # futimesat, fchmodat
    260: _Call(0, 1, 4),  # fchownat
    280: _Call(0, 1, 3),  # utimensat
}
_AARCH64 = {
    **dict.fromkeys((5, 14, 45), _BY_PATH),  # *xattr, truncate
    **dict.fromkeys((6, 15), _ON_LINK),  # l*xattr
    **dict.fromkeys((7, 16, 52, 55), _BY_DESCRIPTOR),  # f*xattr, fchmod, fchown
    53: _Call(0, 1),  # fchmodat
    54: _Call(0, 1, 4),  # fchownat
    88: _Call(0, 1, 3),  # utimensat
}
_MACHINES = {
    "x86_64": _Architecture(0xC000003E, 317, _X86_64 | _EVERYWHERE),
    "aarch64": _Architecture(0xC00000B7, 277, _AARCH64 | _EVERYWHERE),
}

_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000
_SET_FILTER, _NEW_LISTENER, _IGNORE_SIGNALS_WHILE_WAITING = 1, 1 << 3, 1 << 5
_RECEIVE, _SEND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_NOTIFICATION, _RESPONSE = struct.Struct("=QIIiIQ6Q"), struct.Struct("=QqiI")
_CURRENT_FOLDER, _NO_FOLLOW = -100, 0x100
_MAX_PATH = 4096


class AttributeGuard:
    """`install` is for the new process, and `answer` for the host."""

    def __init__(self, extent: Extent) -> None:
        if os.uname().machine not in _MACHINES:
            raise Unavailable(f"guarding file modes, owners and times is supported only on {' and '.join(_MACHINES)}")
        self._extent, self._machine = extent, _MACHINES[os.uname().machine]
        numbers = list(self._machine.calls)
        steps = [
            (_LOAD, 0, 0, 4),  # The architecture.
            (_JUMP_IF_EQUAL, 0, len(numbers) + 1, self._machine.audit_code),
            (_LOAD, 0, 0, 0),  # The number of the call.
            *((_JUMP_IF_EQUAL, len(numbers) - index, 0, number) for index, number in enumerate(numbers)),
            (_RETURN, 0, 0, _ALLOW),
            (_RETURN, 0, 0, _NOTIFY),
        ]
        self._steps = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
        self._program = struct.pack("HP", len(steps), ctypes.addressof(self._steps))

    def install(self) -> int:
        """Returns the descriptor on which the calls of this process, and of all that it starts, wait for `answer`."""
        flags = _NEW_LISTENER | _IGNORE_SIGNALS_WHILE_WAITING
        return syscall(self._machine.seccomp, _SET_FILTER, flags, self._program)

    def answer(self, listener: int) -> None:
        with contextlib.suppress(FileNotFoundError, InterruptedError):  # The caller has been killed.
            received = fcntl.ioctl(listener, _RECEIVE, bytes(_NOTIFICATION.size))
            serial, pid, _, number, _, _, *arguments = _NOTIFICATION.unpack(received)
            try:
                is_denied = self._extent.protects(_file_of(pid, self._machine.calls[number], arguments))
                error = errno.EACCES if is_denied else 0
            except (OSError, OverflowError) as failure:  # What cannot be looked at is not let through.
                error = errno.EBADF if isinstance(failure, FileNotFoundError) else errno.EACCES
            fcntl.ioctl(listener, _SEND, _RESPONSE.pack(serial, 0, -error, 0 if error else _CONTINUE))


def _file_of(pid: int, call: _Call, arguments: list[int]) -> str:
    name = ""
    if call.path is not None and arguments[call.path]:
        with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
            name = os.fsdecode(os.pread(memory.fileno(), _MAX_PATH, arguments[call.path]).partition(b"\0")[0])
    for own, other in (("/proc/self/", ""), ("/proc/thread-self/", ""), ("/dev/fd/", "fd/")):
        if name.startswith(own):
            name = f"/proc/{pid}/{other}{name.removeprefix(own)}"
    if not name.startswith("/"):
        descriptor = _CURRENT_FOLDER if call.descriptor is None else ctypes.c_int(arguments[call.descriptor]).value
        start = os.readlink(f"/proc/{pid}/cwd" if descriptor == _CURRENT_FOLDER else f"/proc/{pid}/fd/{descriptor}")
        if not name:
            return start
        name = os.path.join(start, name)
    follows_link = call.follows_link and not (call.flags is not None and arguments[call.flags] & _NO_FOLLOW)
    return resolved(name, follows_link)


def resolved(path: str, follows_link: bool) -> str:
    """The file that a call on this absolute path acts on."""
    folder, name = os.path.split(path)
    if follows_link or name in ("", ".", ".."):
        return os.path.realpath(path)
    return os.path.join(os.path.realpath(folder), name)
