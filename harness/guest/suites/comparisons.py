"""Whether the two sides of a failed assertion hold the same values in another order."""

from __future__ import annotations

import collections
import re
import sys
import traceback
from collections.abc import Mapping
from types import FrameType
from typing import Any

from ..core import control, sites
from ..core.native import real_id

_MAX_COMPARISONS = 200_000  # Unhashable values are matched pair by pair. Past this, the answer is no.
_COLLECTIONS = (list, tuple, collections.deque, set, frozenset)
_REWRITTEN = "@pytest_ar"  # A global of each module whose assertions pytest has rewritten.
_WORD_OR_SIGN = re.compile(r"\w+|[^\w\s]")
# unittest's `assertEqual` and `assertListEqual`, and helpers such as `assert_equal`; but not `assertNotEqual`.
_ASSERTS_EQUALITY = re.compile(r"_?assert(?!.*not).*equals?", re.IGNORECASE)


class _Matcher:
    """Compares two values, and ignores the order of their parts at every depth."""

    def __init__(self) -> None:
        self._comparisons = 0

    def alike(self, left: Any, right: Any) -> bool:
        self._comparisons += 1
        if self._comparisons > _MAX_COMPARISONS:
            return False
        if isinstance(left, bytes) and isinstance(right, bytes):
            left, right = left.decode("latin-1"), right.decode("latin-1")
        if isinstance(left, str) and isinstance(right, str):
            return left == right or _is_reordered_text(left, right)
        if isinstance(left, Mapping) and isinstance(right, Mapping):
            return self._pair_off(list(left.items()), list(right.items()), are_entries=True)
        if any(isinstance(left, kind) and isinstance(right, kind) for kind in _COLLECTIONS):
            return self._pair_off(list(left), list(right))
        return bool(left == right)

    def _pair_off(self, left: list[Any], right: list[Any], are_entries: bool = False) -> bool:
        if len(left) != len(right):
            return False
        left, right = _without_common_items(left, right)
        for item in left:
            for position, other in enumerate(right):
                # A key does not trade places with its value.
                if all(map(self.alike, item, other)) if are_entries else self.alike(item, other):
                    del right[position]
                    break
            else:
                return False
        return True


def _without_common_items(left: list[Any], right: list[Any]) -> tuple[list[Any], list[Any]]:
    try:
        ours, theirs = collections.Counter(left), collections.Counter(right)
    except TypeError:  # Some are unhashable.
        return left, right
    return list((ours - theirs).elements()), list((theirs - ours).elements())


def _is_reordered_text(left: str, right: str) -> bool:
    ours, theirs = _WORD_OR_SIGN.findall(left), _WORD_OR_SIGN.findall(right)
    return ours != theirs and sorted(ours) == sorted(theirs)


def differ_only_in_order(left: object, right: object) -> bool:
    with control.paused():
        try:
            return not bool(left == right) and _Matcher().alike(left, right)
        except Exception:  # Their own `==` failed, or they hold themselves.
            return False


class FailedComparisons:
    """A pytest plugin that hears of each `assert left == right` that fails, and can tie an error to one."""

    def __init__(self) -> None:
        self._reordered_at: tuple[int, int] | None = None  # The frame and line of the last, if only the order differed.

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> None:
        self._reordered_at = None
        asserting = next((frame for frame in sites.stack(sys._getframe()) if _REWRITTEN in frame.f_globals), None)
        if asserting and op == "==" and differ_only_in_order(left, right):
            self._reordered_at = real_id(asserting), asserting.f_lineno

    def is_about_order_only(self, error: BaseException) -> bool:
        frames = list(traceback.walk_tb(error.__traceback__))
        if not isinstance(error, AssertionError) or not frames:
            return False
        last_frame, last_line = frames[-1]
        if self._reordered_at == (real_id(last_frame), last_line):
            return True
        helper = next((frame for frame, _ in frames if _ASSERTS_EQUALITY.fullmatch(frame.f_code.co_name)), None)
        sides = _first_arguments(helper) if helper else []
        return len(sides) == 2 and differ_only_in_order(*sides)


def _first_arguments(frame: FrameType) -> list[object]:
    names = [name for name in sites.parameters_of(frame.f_code) if name != "self"]
    return [frame.f_locals.get(name) for name in names[:2]]
