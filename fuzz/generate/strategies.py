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

# Hypothesis draws from a range this short almost evenly, and favours small numbers in longer ones.
_RESOLUTION = 100
_LEAST_SHARE = 0.02


class _DrawingChooser(Chooser):
    def __init__(self, draw: Callable[[], int]) -> None:
        super().__init__()
        self._draw = draw

    def _decide(self, weights: Sequence[float]) -> int:
        # Even an option that a seed never takes gets a share, so that a draw of 0 always means the simplest.
        floor = _LEAST_SHARE * sum(weights)
        ends = list(accumulate(max(weight, floor) for weight in weights))
        return bisect_right(ends, self._draw() * ends[-1] / _RESOLUTION)


def programs(features: Iterable[str] = ALL_FEATURES, size: int | None = None) -> SearchStrategy[Graph]:
    """The programs of `generate`, for `hypothesis.given`."""
    from hypothesis import strategies  # Campaigns do not need it, and it is slow to import.

    allowed = frozenset(features)
    share = strategies.integers(0, _RESOLUTION - 1)

    @strategies.composite
    def program(draw: DrawFn) -> Graph:
        return build(_DrawingChooser(lambda: draw(share)), allowed, size).program

    return program()
