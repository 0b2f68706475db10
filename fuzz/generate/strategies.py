"""The generator as a Hypothesis strategy. Each decision is one draw, so Hypothesis shrinks programs by itself."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

from anyorder.fuzz.generate.choices import Chooser
from anyorder.fuzz.generate.entry import build
from anyorder.fuzz.generate.features import ALL_FEATURES
from anyorder.ir import Graph

if TYPE_CHECKING:
    from hypothesis.strategies import DrawFn, SearchStrategy

# Hypothesis draws evenly from a short range, and the shorter it is the fewer steps shrinking takes.
_RESOLUTION = 32


class _DrawingChooser(Chooser):
    """Leaves each decision to Hypothesis, which draws a whole number below a limit."""

    def __init__(self, draw: Callable[[int], int]) -> None:
        super().__init__()
        self._draw = draw

    def _decide(self, weights: Sequence[float]) -> int:
        if min(weights) == max(weights):
            return self._draw(len(weights))
        # Even an option that a seed never takes gets a share, so that a draw of 0 always means the simplest.
        floor = sum(weights) / _RESOLUTION
        ends = list(accumulate(max(weight, floor) for weight in weights))
        return bisect_right(ends, self._draw(_RESOLUTION) * ends[-1] / _RESOLUTION)


def programs(features: Iterable[str] = ALL_FEATURES, size: int | None = None) -> SearchStrategy[Graph]:
    """The programs of `generate`, for `hypothesis.given`."""
    from hypothesis import strategies  # Campaigns do not need it, and it is slow to import.

    allowed = frozenset(features)

    @strategies.composite
    def program(draw: DrawFn) -> Graph:
        return build(_DrawingChooser(lambda count: draw(strategies.integers(0, count - 1))), allowed, size).program

    return program()
