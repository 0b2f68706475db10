"""Exceptions as plain data, and a limit on the processor time of a pass."""

from __future__ import annotations

import linecache
import signal
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

from dace.sdfg.validation import InvalidSDFGError

_MAX_MESSAGE = 600
_MAX_FRAMES = 40
_OWN_FOLDER = str(Path(__file__).parent)


class OutOfTime(BaseException):
    """Not an `Exception`, or DaCe's own handlers would swallow it."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Counts processor time, so a busy machine does not turn a slow pass into a hang."""

    def expire(number: int, frame: FrameType | None) -> None:
        raise OutOfTime(f"it was still running after {seconds:.0f} s of processor time")

    signal.signal(signal.SIGPROF, expire)
    signal.setitimer(signal.ITIMER_PROF, seconds, 1)  # It repeats, as DaCe has some bare `except:` clauses.
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def summary(error: BaseException) -> str:
    text = error.message if isinstance(error, InvalidSDFGError) else str(error)
    return f"{type(error).__name__}: {' '.join(str(text).split())}"[:_MAX_MESSAGE]


def describe(error: BaseException, pass_name: str) -> dict[str, Any]:
    kind = "hang" if isinstance(error, OutOfTime) else "invalid" if isinstance(error, InvalidSDFGError) else "crash"
    return {
        "kind": kind,
        "pass": pass_name,
        "error": type(error).__name__,
        "message": str(error) if kind == "hang" else summary(error),
        "rule": _rule(error),
        "frames": [_place(frame, line) for frame, line in _frames(error)[:_MAX_FRAMES]],
    }


def passed_through(error: BaseException, function: str) -> bool:
    return any(frame.f_code.co_name == function for frame, _ in _frames(error))


def _frames(error: BaseException) -> list[tuple[FrameType, int]]:
    """Innermost first."""
    walked = list(traceback.walk_tb(error.__traceback__))
    return [each for each in reversed(walked) if not each[0].f_code.co_filename.startswith((_OWN_FOLDER, "<"))]


def _place(frame: FrameType, line: int) -> dict[str, Any]:
    file = frame.f_code.co_filename
    return {
        "file": file,
        "module": frame.f_globals.get("__name__", ""),
        "function": frame.f_code.co_name,
        "line": line,
        "source": linecache.getline(file, line).strip(),
    }


def _rule(error: BaseException) -> str:
    """The longest fixed part of the message: what stays the same when the program's names change."""
    while isinstance(error, InvalidSDFGError) and (inner := error.__cause__ or error.__context__) is not None:
        error = inner
    frames, message = _frames(error), summary(error)
    literals = [each for each in frames[0][0].f_code.co_consts if isinstance(each, str)] if frames else []
    parts = [" ".join(part.split()) for literal in literals for part in _fixed_parts(literal)]
    return max((part for part in parts if part in message), key=len, default="").strip(" \"':(.")


def _fixed_parts(literal: str) -> list[str]:
    return literal.replace("%s", "{}").replace("%d", "{}").replace("}", "{").split("{")[::2]
