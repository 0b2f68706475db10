"""What the `os` module of Python 3.11 lacks: some calls to the C library, and the list of mounts."""

from __future__ import annotations

import ctypes
import os
import re
from pathlib import Path
from typing import NamedTuple

libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def syscall(number: int, *arguments: int | bytes | None) -> int:
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    return checked(libc.syscall(ctypes.c_long(number), *words))


class Mount(NamedTuple):
    device: str
    source: str  # The path of what is mounted, within its file system.
    point: str


def mounts() -> list[Mount]:
    def unescaped(field: bytes) -> str:
        return os.fsdecode(re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), field))

    lines = Path("/proc/self/mountinfo").read_bytes().splitlines()
    return [Mount(*map(unescaped, line.split(b" ")[2:5])) for line in lines]
