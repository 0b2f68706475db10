"""CPU time and memory of a process and all below it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

import psutil


def _summed(reading: Callable[[psutil.Process], float], pid: int | None) -> float:
    top, total = psutil.Process(pid), 0.0
    for process in (top, *top.children(recursive=True)):
        with suppress(psutil.Error):  # Forks, compilers and workers come and go.
            total += reading(process)
    return total


def cpu_seconds(pid: int | None = None) -> float:
    """Those that have ended count too. Without a `pid`, of this process."""
    return _summed(lambda process: sum(process.cpu_times()[:4]), pid)


def megabytes(pid: int | None = None) -> float:
    """Pages that forks share count once."""
    return _summed(lambda process: process.memory_full_info().pss, pid) / 2**20
