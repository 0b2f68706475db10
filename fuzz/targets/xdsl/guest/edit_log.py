"""Which line of a pass made which edit. It names the line that left a use before its definition."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from types import CodeType, FrameType
from typing import Any

from xdsl.ir import Block, IRWithUses

_PLUMBING = ("xdsl.ir.", "xdsl.irdl.", "xdsl.dialects.", "xdsl.builder", "xdsl.rewriter", "xdsl.pattern_rewriter")


class EditLog:
    """The last line of a pass that placed each operation, and that gave each use its value."""

    active: EditLog | None = None

    def __init__(self) -> None:
        self._lines: dict[Any, tuple[CodeType, int]] = {}

    def __enter__(self) -> None:
        EditLog.active = self

    def __exit__(self, *_: object) -> None:
        EditLog.active = None

    def note(self, edited: Any, frame: FrameType | None) -> None:
        while frame is not None and frame.f_globals.get("__name__", "").startswith((*_PLUMBING, __name__)):
            frame = frame.f_back
        if frame is not None and frame.f_globals.get("__package__") != __package__:
            self._lines.pop(edited, None)  # So that the latest edit is the last entry.
            self._lines[edited] = frame.f_code, frame.f_lineno

    def last_line(self, edited: Iterable[Any]) -> tuple[CodeType, int] | None:
        wanted = dict.fromkeys(edited)
        return next((line for each, line in reversed(self._lines.items()) if each in wanted), None)


def watch_edits() -> None:
    """Every new use and every placed operation goes through one of these two methods."""
    IRWithUses.add_use = _logged(IRWithUses.add_use)
    Block._attach_op = _logged(Block._attach_op)


def _logged(method: Callable[[Any, Any], None]) -> Callable[[Any, Any], None]:
    def logging(owner: Any, edited: Any) -> None:
        method(owner, edited)
        if EditLog.active is not None:
            EditLog.active.note(edited, sys._getframe(1))

    return logging
