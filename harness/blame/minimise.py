"""The smallest part of a list that still has some effect."""

import bisect
import itertools
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")

_MAX_FOR_PAIRS = 8
_MAX_TRIED_ALONE = 24  # Variables. Each costs two calls, and the likeliest come first.


def smallest_subset(items: Sequence[T], suffices: Callable[[list[T]], bool]) -> list[T]:
    """`items` as a whole must suffice. Takes about log2(n) trials for each item that is needed."""
    needed: list[T] = []
    rest = list(items)
    while rest and not (needed and suffices(needed)):
        # The shortest prefix that suffices ends in an item that is needed.
        length = bisect.bisect_left(range(len(rest)), True, lo=1, key=lambda count: suffices(needed + rest[:count]))
        needed.append(rest[length - 1])
        del rest[length - 1 :]
    return _without_needless(needed[::-1], suffices)


def fewest_variables(
    changed: Sequence[str], counters: Sequence[str], mends: Callable[[Sequence[str]], bool]
) -> list[str]:
    """The fewest changed variables whose restoring `mends` a later call, or none if no choice does.

    Restoring all of them may break the target, so the `counters` among them, and single ones, are tried too.
    """
    groups = [counters, changed, *([name] for name in changed[:_MAX_TRIED_ALONE])]
    enough = next((group for group in groups if group and mends(group)), ())
    return smallest_subset(enough, mends) if enough else []


def _without_needless(items: list[T], suffices: Callable[[list[T]], bool]) -> list[T]:
    """Effects can cancel, so bisection may keep items, or pairs of them, that only undo each other."""
    sizes = (1, 2) if len(items) <= _MAX_FOR_PAIRS else (1,)
    for size in sizes:
        for dropped in itertools.combinations(range(len(items)), size):
            kept = [item for position, item in enumerate(items) if position not in dropped]
            if kept and suffices(kept):
                return _without_needless(kept, suffices)
    return items
