"""Branch coverage of chosen files, by conditional jump, so that each arm of `a and b` or `any(...)` counts."""

from __future__ import annotations

import dis
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

Tracer = Callable[[FrameType, str, Any], Any]
Branch = tuple[CodeType, int, int]


@cache
def _jumps(code: CodeType) -> frozenset[int]:
    """Where a trace function sees each conditional jump: at its first prefix, if it has any."""
    offsets = set()
    prefix = None
    for instruction in dis.get_instructions(code):
        if instruction.opname == "EXTENDED_ARG":
            prefix = instruction.offset if prefix is None else prefix
            continue
        if "JUMP" in instruction.opname and "_IF_" in instruction.opname:
            offsets.add(instruction.offset if prefix is None else prefix)
        prefix = None
    return frozenset(offsets)


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)


def count_branches(file: str) -> int:
    """Two for each conditional jump in the file's functions."""
    return sum(2 * len(_jumps(code)) for code in _nested(compile(Path(file).read_bytes(), file, "exec")))


@contextmanager
def recording(files: Mapping[str, str], taken: dict[Branch, int]) -> Iterator[None]:
    """Counts into `taken` how often each conditional jump in the files went each way."""

    def on_call(frame: FrameType, event: str, argument: Any) -> Tracer | None:
        code = frame.f_code
        if code.co_filename not in files or not (jumps := _jumps(code)):
            return None
        frame.f_trace_lines = False
        frame.f_trace_opcodes = True
        previous = -1

        def on_opcode(frame: FrameType, event: str, argument: Any) -> Tracer:
            nonlocal previous
            here = frame.f_lasti
            if previous in jumps:
                branch = (code, previous, here)
                taken[branch] = taken.get(branch, 0) + 1
            previous = here
            return on_opcode

        frame.f_trace = on_opcode  # From 3.13, opcode events reach only a frame that already has its tracer.
        return on_opcode

    earlier = sys.gettrace()
    sys._getframe().f_trace_opcodes = True  # 3.12 sends no opcode events unless some frame asked before `settrace`.
    sys.settrace(on_call)
    try:
        yield
    finally:
        sys.settrace(earlier)
