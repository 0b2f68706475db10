"""Finds the line of a pass that left a use before its definition, by running the pass again with its edits logged."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from xdsl.ir import Block, IRWithUses
from xdsl.utils.worklist import Worklist

from .dominance import DominanceError, check_dominance

Line = tuple[CodeType, int]

_PLUMBING = ("xdsl.ir.", "xdsl.irdl.", "xdsl.dialects.", "xdsl.builder", "xdsl.rewriter", "xdsl.pattern_rewriter")


class EditLog:
    """The last line of a pass that placed each operation, and that gave each use its value."""

    def __init__(self, module: Any) -> None:
        self._module, self._has_new_edits = module, False
        self._lines: dict[Any, Line] = {}
        self.faulty_line: Line | None = None
        """That of the rewrite since which dominance has been broken. Later rewrites only carry the fault along."""

    def note(self, edited: Any) -> None:
        frame: FrameType | None = sys._getframe()
        while frame is not None and frame.f_globals.get("__name__", "").startswith((*_PLUMBING, __name__)):
            frame = frame.f_back
        if frame is not None and frame.f_globals.get("__package__") != __package__:
            self._lines.pop(edited, None)  # So that the latest edit is the last entry.
            self._lines[edited], self._has_new_edits = (frame.f_code, frame.f_lineno), True

    def check(self) -> None:
        if not self._has_new_edits:
            return
        self._has_new_edits = False
        try:
            check_dominance(self._module)
        except DominanceError as error:
            parts = {error.user, error.value.owner, *(use for use in error.value.uses if use.operation is error.user)}
            latest = next((line for edited, line in reversed(self._lines.items()) if edited in parts), None)
            self.faulty_line = self.faulty_line or latest
        else:
            self.faulty_line = None


def faulty_line(module: Any, apply: Callable[[], object]) -> Line | None:
    """`apply` runs the pass on `module`. A walker takes from its worklist between two rewrites."""
    log = EditLog(module)
    hooks: list[Any] = [(IRWithUses, "add_use", log.note), (Block, "_attach_op", log.note)]
    hooks.append((Worklist, "pop", log.check))
    with contextlib.ExitStack() as undo:
        for owner, name, hook in hooks:
            method = getattr(owner, name)
            undo.callback(setattr, owner, name, method)
            setattr(owner, name, _preceded_by(hook, method))
        apply()
    log.check()
    return log.faulty_line


def _preceded_by(hook: Callable[..., None], method: Callable[..., Any]) -> Callable[..., Any]:
    def hooked(owner: Any, *arguments: Any) -> Any:
        hook(*arguments)
        return method(owner, *arguments)

    return hooked
