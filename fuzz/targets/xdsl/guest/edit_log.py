"""Finds the line at which a pass broke a module, by running the pass again and looking after each rewrite."""

from __future__ import annotations

import abc
import contextlib
import sys
import traceback
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from xdsl.ir import Block, IRWithUses
from xdsl.utils.worklist import Worklist

from .dominance import DominanceError, check_dominance
from .interpreter import Behaviour, NotRunnable

Line = tuple[CodeType, int]

_PLUMBING = ("xdsl.ir.", "xdsl.irdl.", "xdsl.dialects.", "xdsl.builder", "xdsl.rewriter", "xdsl.pattern_rewriter")


class EditLog(abc.ABC):
    """The last line of a pass that placed or removed each operation, and that gave each use its value."""

    def __init__(self, module: Any) -> None:
        self._module, self._has_new_edits = module, False
        self._lines: dict[Any, Line] = {}
        self._culprit: Line | None = None
        """That of the rewrite since which the module has been broken. Later rewrites only carry the fault along."""

    def faulty_line(self, apply: Callable[[], object]) -> Line | None:
        """`apply` runs the pass on the module. A walker takes from its worklist between two rewrites."""
        hooks: list[Any] = [(IRWithUses, "add_use", self._note), (Worklist, "pop", self._after_rewrite)]
        hooks += [(Block, "_attach_op", self._note), (Block, "detach_op", self._note)]
        with contextlib.ExitStack() as undo:
            for owner, name, hook in hooks:
                method = getattr(owner, name)
                undo.callback(setattr, owner, name, method)
                setattr(owner, name, _preceded_by(hook, method))
            apply()
        self._after_rewrite()
        return self._culprit

    def _note(self, edited: Any) -> None:
        frame: FrameType | None = sys._getframe()
        while frame is not None and _is_plumbing(frame):
            frame = frame.f_back
        if frame is not None and frame.f_globals.get("__package__") != __package__:
            self._lines.pop(edited, None)  # So that the latest edit is the last entry.
            self._lines[edited], self._has_new_edits = (frame.f_code, frame.f_lineno), True

    def _after_rewrite(self) -> None:
        if self._has_new_edits:
            self._has_new_edits = False
            self._check()

    @abc.abstractmethod
    def _check(self) -> None:
        """Updates the culprit."""


class DominanceLog(EditLog):
    """Blames the last edit to the use or the definition that are out of order."""

    def _check(self) -> None:
        try:
            check_dominance(self._module)
        except DominanceError as error:
            parts = {error.user, error.value.owner, *(use for use in error.value.uses if use.operation is error.user)}
            latest = next((line for edited, line in reversed(self._lines.items()) if edited in parts), None)
            self._culprit = self._culprit or latest
        else:
            self._culprit = None


class ResultLog(EditLog):
    """Blames the last edit of a rewrite before which the results were right, and from which on they are wrong.

    A lowering that cannot be run halfway gets no line. Nor do edits that were not all made by one rewrite pattern.
    """

    def __init__(self, module: Any, seed: int) -> None:
        super().__init__(module)
        self._expected, self._was_right = Behaviour(module, seed), True
        self._patterns: dict[CodeType | None, None] = {}
        """Those that have made an edit since the last check. None stands for an edit outside any pattern."""

    def _note(self, edited: Any) -> None:
        super()._note(edited)
        callers = (frame for frame, _ in traceback.walk_stack(sys._getframe()) if not _is_plumbing(frame))
        patterns = (frame.f_code for frame in callers if frame.f_code.co_name == "match_and_rewrite")
        self._patterns[next(patterns, None)] = None

    def _check(self) -> None:
        patterns, self._patterns = list(self._patterns), {}
        try:
            is_right = self._expected.difference(self._module) is None
        except NotRunnable:
            self._culprit, self._was_right = None, False
            return
        if is_right:
            self._culprit = None
        elif self._was_right and len(patterns) == 1 and patterns[0] is not None:
            self._culprit = next(reversed(self._lines.values()))
        self._was_right = is_right


def _is_plumbing(frame: FrameType) -> bool:
    return bool(frame.f_globals.get("__name__", "").startswith((*_PLUMBING, __name__)))


def _preceded_by(hook: Callable[..., None], method: Callable[..., Any]) -> Callable[..., Any]:
    def hooked(owner: Any, *arguments: Any) -> Any:
        hook(*arguments)
        return method(owner, *arguments)

    return hooked
