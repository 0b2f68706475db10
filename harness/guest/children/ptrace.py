"""The little of Linux's ptrace(2) that it takes to see programs start, and to change what they are started with."""

from __future__ import annotations

import ctypes
import os
import struct
from collections.abc import Sequence

FORK, VFORK, CLONE, EXEC, STOP = 1, 2, 3, 4, 128  # Events, as a wait status gives them.
ALL_CHILDREN = 0x40000000  # `__WALL`: wait for threads too.

_POKEDATA, _CONT, _DETACH = 5, 7, 17
_GETEVENTMSG, _GETREGSET, _SETREGSET, _SEIZE, _LISTEN = 0x4201, 0x4204, 0x4205, 0x4206, 0x4208
_REPORT_EVENTS = sum(1 << event for event in (FORK, VFORK, CLONE, EXEC))
_GENERAL_REGISTERS = 1  # `NT_PRSTATUS`.
_WORD = 8
_STACK_ALIGNMENT = 16
# By processor: how many general registers a 64-bit program has, and which of them is the stack pointer.
_REGISTERS = {"x86_64": (27, 19), "aarch64": (34, 31)}

_libc = ctypes.CDLL(None, use_errno=True)


def is_supported() -> bool:
    system = os.uname()
    return system.sysname == "Linux" and system.machine in _REGISTERS and ctypes.sizeof(ctypes.c_void_p) == _WORD


def _request(request: int, pid: int, address: int = 0, data: int = 0) -> None:
    if _libc.ptrace(request, pid, ctypes.c_void_p(address), ctypes.c_void_p(data)) == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def permit(watcher: int) -> None:
    """Let `watcher` attach to this process. Under Yama only ancestors may; without Yama the call fails harmlessly."""
    pr_set_ptracer = 0x59616D61
    _libc.prctl(pr_set_ptracer, ctypes.c_ulong(watcher), 0, 0, 0)


def attach(thread: int) -> None:
    """Watch a thread without stopping it, and every thread and process that it starts from now on."""
    _request(_SEIZE, thread, data=_REPORT_EVENTS)


def detach(thread: int) -> None:
    _request(_DETACH, thread)


def resume(thread: int, signal: int = 0) -> None:
    _request(_CONT, thread, data=signal)


def keep_stopped(thread: int) -> None:
    """For job control: the thread stays stopped until its process gets SIGCONT."""
    _request(_LISTEN, thread)


def check_stopped(thread: int) -> None:
    """Raises `ProcessLookupError` if the thread has been killed since it stopped."""
    started_by(thread)


def started_by(thread: int) -> int:
    """The thread or process that a thread has just started."""
    started = ctypes.c_ulong()
    _request(_GETEVENTMSG, thread, data=ctypes.addressof(started))
    return started.value


def _strings(pid: int, name: str) -> list[bytes]:
    with open(f"/proc/{pid}/{name}", "rb") as stream:
        return stream.read().split(b"\0")[:-1]


class NewProgram:
    """A process that has just executed a program, and is stopped before that program's first instruction.

    Its stack pointer points at a table: the number of arguments, a pointer to each argument, a pointer to each
    environment variable, and the kernel's auxiliary vector. The program learns all these from that table alone.
    """

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.arguments, self.variables = _strings(pid, "cmdline"), _strings(pid, "environ")

    def _transfer(self, request: int, registers: ctypes.Array[ctypes.c_uint64]) -> None:
        buffer = (ctypes.c_uint64 * 2)(ctypes.addressof(registers), ctypes.sizeof(registers))
        _request(request, self.pid, _GENERAL_REGISTERS, ctypes.addressof(buffer))
        if buffer[1] != ctypes.sizeof(registers):
            raise OSError(0, "it is not a 64-bit program")

    def _pointers(self, table: int) -> dict[bytes, int]:
        """Where each of the present strings lies."""
        strings = [*self.arguments, None, *self.variables]
        with open(f"/proc/{self.pid}/mem", "rb", buffering=0) as memory:
            data = os.pread(memory.fileno(), _WORD * len(strings), table + _WORD)
        pointers = struct.unpack(f"{len(strings)}Q", data)
        return {string: pointer for string, pointer in zip(strings, pointers, strict=True) if string is not None}

    def _push(self, top: int, data: bytes) -> int:
        """Write `data` just below `top`, and return its address."""
        data += bytes(-len(data) % _STACK_ALIGNMENT)
        start = top - len(data)
        for index, (word,) in enumerate(struct.iter_unpack("Q", data)):
            _request(_POKEDATA, self.pid, start + index * _WORD, word)
        return start

    def start_with(self, arguments: Sequence[bytes], variables: Sequence[bytes]) -> None:
        """Write a new table in the free stack below the old one. If that fails, the program starts as it would have."""
        count, stack_pointer = _REGISTERS[os.uname().machine]
        registers = (ctypes.c_uint64 * count)()
        self._transfer(_GETREGSET, registers)
        top = registers[stack_pointer]
        pointers = self._pointers(top)
        for string in (*arguments, *variables):
            if string not in pointers:
                top = pointers[string] = self._push(top, string + b"\0")
        words = [len(arguments), *map(pointers.get, arguments), 0, *map(pointers.get, variables), 0]
        with open(f"/proc/{self.pid}/auxv", "rb") as auxiliary:
            registers[stack_pointer] = self._push(top, struct.pack(f"{len(words)}Q", *words) + auxiliary.read())
        self._transfer(_SETREGSET, registers)
