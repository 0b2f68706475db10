"""What each statement of chosen code read and left, as checksums. Two such trails show where two runs part.

This is the way to a line where the engine has no site: in native code, or in a child process.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import os
import sys
import zlib
from types import FrameType
from typing import Any

from ..core import ranking, sites
from ..core.control import paused
from ..core.native import HEAP_TYPE

_MAX_STEPS = 200_000  # All are sent to the host. A limit in seconds would make the blame depend on the machine's load.
_CLOCKS = frozenset({"now", "utcnow", "today", "getpid", "getppid", "get_ident", "getrusage", "times"})
_WAITERS = ("subprocess", "selectors")  # They read the clock only to give up in time.
# The first five are parts of a statement, whose names they do not all see. A hash differs in any two processes.
_NOT_TRACED = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>", "<lambda>", "__hash__")
_NOTHING = object()


@functools.cache
def _statements(file: str) -> dict[int, tuple[int, tuple[str, ...]]]:
    """By line: the first line of its statement, and the names in that. A compound statement is its header alone."""
    found = {}
    with contextlib.suppress(SyntaxError, ValueError, RecursionError):
        for node in ast.walk(ast.parse("\n".join(sites.lines_of(file)))):
            if isinstance(node, ast.stmt):
                parts = [part for part in ast.iter_child_nodes(node) if isinstance(part, (ast.expr, ast.withitem))]
                inner = [each for part in parts for each in ast.walk(part)]
                names = tuple(dict.fromkeys(each.id for each in inner if isinstance(each, ast.Name)))
                last = max([node.lineno, *(getattr(each, "end_lineno", 0) for each in inner)])
                found.update(dict.fromkeys(range(node.lineno, last + 1), (node.lineno, names)))
    return found


def _checksum(value: object) -> int:
    return zlib.crc32(ranking.glimpse(value).encode(errors="replace"))


def _values(frame: FrameType, names: tuple[str, ...]) -> list[int]:
    local, module = frame.f_locals, frame.f_globals
    with paused():
        return [_checksum(local.get(name, module.get(name, _NOTHING))) for name in names]


def _is_in_extension(function: Any) -> bool:
    """Whether a native function or method is of a package outside the standard library."""
    if module := getattr(function, "__module__", None):
        return module.partition(".")[0] not in sys.stdlib_module_names
    owner: Any = getattr(function, "__self__", None)
    if owner is None:  # Some bindings give a function neither a module nor an owner.
        return True
    classes = owner.__mro__ if issubclass(type(owner), type) else type(owner).__mro__
    defining = next((each for each in classes if function.__name__ in vars(each)), object)
    if defining.__module__ == "builtins":  # Also what a binding gives a class that names no module.
        return bool(defining.__flags__ & HEAP_TYPE)
    return defining.__module__.partition(".")[0] not in sys.stdlib_module_names


class _OpenStatement:
    """A statement that has begun, with checksums of what it has read and of what it has returned, raised or printed."""

    def __init__(self, frame: FrameType, line: int, names: tuple[str, ...]) -> None:
        self.line, self.names = line, names
        self.reads_clock = self.calls_extension = False
        self.read, self.given = _values(frame, names), list[int]()


class Trail:
    """`output` is the file that takes standard output."""

    def __init__(self, output: str) -> None:
        self._output, self._printed = os.open(output, os.O_RDONLY), 0
        self._open: dict[FrameType, _OpenStatement] = {}
        self._places: dict[tuple[str, int, str], int] = {}
        self._steps: list[tuple[int, list[int], list[int], list[int], bool, bool]] = []
        self._import: FrameType | None = None
        self._is_whole, self._has_threads = True, False

    def start(self) -> None:
        sys.setprofile(self._on_native_call)
        sys.settrace(self._on_call)

    def stop(self) -> dict[str, Any]:
        sys.settrace(None)
        sys.setprofile(None)
        os.close(self._output)
        places = [sites.place_in(*place, "iterated") for place in self._places]
        return {"places": places, "steps": self._steps if self._is_whole else [], "threads": self._has_threads}

    def _running(self, frame: FrameType | None) -> _OpenStatement | None:
        return next((self._open[each] for each in sites.stack(frame) if each in self._open), None)

    def _on_native_call(self, frame: FrameType, event: str, function: Any) -> None:
        if event == "c_call" and sites.kind_of(frame) != sites.ENGINE:
            name = getattr(function, "__name__", "")
            self._has_threads |= name in ("start_new_thread", "start_joinable_thread")
            is_clock = name in _CLOCKS or (getattr(function, "__module__", "") == "time" and name != "sleep")
            if is_clock and frame.f_globals.get("__name__") not in _WAITERS and (step := self._running(frame)):
                step.reads_clock = True
            elif _is_in_extension(function) and (step := self._running(frame)):
                step.calls_extension = True

    def _on_call(self, frame: FrameType, *_: object) -> Any:
        if self._import is not None:
            return None
        if frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__":
            self._import = frame  # A package's import would use up all the steps.
            return self._on_import
        is_traced = sites.kind_of(frame) == sites.CHOSEN and frame.f_code.co_name not in _NOT_TRACED
        return self._on_event if is_traced else None

    def _on_import(self, frame: FrameType, event: str, _: object) -> Any:
        if event == "return":
            self._import = None
        return self._on_import

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> Any:
        step = self._open.get(frame)
        if event == "line":
            line, names = _statements(frame.f_code.co_filename).get(frame.f_lineno, (frame.f_lineno, ()))
            if step is None or step.line != line:
                self._close(frame)
                self._open[frame] = _OpenStatement(frame, line, names)
        elif step is not None:
            with paused():
                step.given.append(_checksum(argument if event == "return" else [str(argument[0]), argument[1].args]))
            if event == "return":
                self._close(frame)
                if caller := self._running(frame.f_back):
                    caller.read.append(step.given[0])
        return self._on_event

    def _close(self, frame: FrameType) -> None:
        if (step := self._open.pop(frame, None)) is None:
            return
        with contextlib.suppress(Exception):  # The target may have closed or replaced it.
            sys.stdout.flush()
        if printed := os.pread(self._output, 1 << 20, self._printed):
            self._printed += len(printed)
            step.given.append(zlib.crc32(printed))
        place = frame.f_code.co_filename, step.line, sites.spot_of(frame).function
        number = self._places.setdefault(place, len(self._places))
        left = _values(frame, step.names)
        self._steps.append((number, step.read, left, step.given, step.reads_clock, step.calls_extension))
        if len(self._steps) > _MAX_STEPS:
            self._is_whole = False
            sys.settrace(None)
