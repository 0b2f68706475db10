"""Making sure that nothing a target started outlives it, and that it can clean up first."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import sys
from collections.abc import Callable, Container

_PR_SET_CHILD_SUBREAPER = 36
_listdir = os.listdir
_libc = ctypes.CDLL(None)
_last_steps: list[tuple[int, Callable[[], object]]] = []


def at_end(step: Callable[[], object]) -> None:
    """Have this process, and none of its forks, call `step` when the host winds it down."""
    _last_steps.append((os.getpid(), step))


def take_last_steps() -> None:
    for pid, step in reversed(_last_steps):
        if pid == os.getpid():
            with contextlib.suppress(BaseException):  # The run is over, and the other steps are still owed.
                step()


def adopt_orphans() -> None:
    """Have descendants that lose their parent, daemons included, become children of this process. Linux only."""
    if sys.platform == "linux":
        _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def has_children() -> bool:
    if sys.platform != "linux":
        return False
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _parent(pid: str) -> int:
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as stat:
            return int(stat.read(512).rpartition(b")")[2].split()[1])
    except (OSError, IndexError):  # It has just ended.
        return 0


def children() -> list[int]:
    """Where there is no /proc this finds none, and the process group is all there is to go by."""
    if not has_children():
        return []
    own = os.getpid()
    return [int(pid) for pid in _listdir("/proc") if pid.isdigit() and _parent(pid) == own]


def end(pid: int) -> int:
    """Kill a child and its process group, and return its exit code (minus the signal, if one ended it)."""
    for kill in (os.killpg, os.kill):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            kill(pid, signal.SIGKILL)
    try:
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    except ChildProcessError:  # The target told the kernel to discard its children's statuses.
        return 0


def end_strays(spared: Container[int]) -> None:
    while strays := [pid for pid in children() if pid not in spared]:
        for pid in strays:
            end(pid)
