"""Where the generator's decisions come from: a seed, or a recorded list that may have been edited.

Every decision is a small number, and 0 is always the simplest option. So a shorter list of smaller numbers
means a simpler program, which is the order that Hypothesis shrinks in.
"""

from collections.abc import Sequence
from itertools import groupby
from random import Random
from typing import TypeVar

T = TypeVar("T")

# Recorded between two pieces of a program. An edit inside one piece then leaves the later ones in step.
BOUNDARY = -1


class Chooser:
    """Answers the generator's questions and records the answers.

    It repeats recorded `pieces`. Where one runs out, `rng` decides by the weights; without one, the answer is 0.
    """

    def __init__(self, rng: Random | None = None, pieces: Sequence[Sequence[int]] = ()) -> None:
        self.record: list[int] = []
        self._rng = rng
        self._pieces = iter(pieces)
        self._piece = iter(next(self._pieces, ()))

    def _decide(self, weights: Sequence[float]) -> int:
        """Return an index into two or more weights."""
        recorded = next(self._piece, None)
        if recorded is not None:
            return recorded % len(weights)
        if self._rng is None:
            return 0
        # Only `random()` is promised to give the same stream in every Python release.
        point = self._rng.random() * sum(weights)
        for index, weight in enumerate(weights):
            point -= weight
            if point < 0:
                return index
        return len(weights) - 1

    def _index(self, weights: Sequence[float]) -> int:
        if len(weights) == 1:
            return 0
        index = self._decide(weights)
        self.record.append(index)
        return index

    def another_piece(self) -> bool:
        """Start a piece. A seed always goes on; a shrinker or an exhausted record ends the sequence here."""
        self._piece = iter(next(self._pieces, ()))
        self.record.append(BOUNDARY)
        return self._index((0.0, 1.0)) == 1

    def chance(self, probability: float) -> bool:
        return self._index((1.0 - probability, probability)) == 1

    def between(self, low: int, high: int) -> int:
        """A whole number from `low` to `high`, both included."""
        return low + self._index((1.0,) * (high - low + 1))

    def pick(self, options: Sequence[T]) -> T:
        return options[self.between(0, len(options) - 1)]

    def weighted(self, options: Sequence[tuple[T, float]]) -> T:
        """One of the options whose weight is above zero."""
        allowed = [option for option in options if option[1] > 0]
        return allowed[self._index([weight for _, weight in allowed])][0]

    def shuffled(self, items: Sequence[T]) -> list[T]:
        rest = list(items)
        return [rest.pop(self.between(0, len(rest) - 1)) for _ in items]


def split_pieces(choices: Sequence[int]) -> list[list[int]]:
    return [list(piece) for is_boundary, piece in groupby(choices, BOUNDARY.__eq__) if not is_boundary]


def edit_pieces(pieces: list[list[int]], rng: Random) -> None:
    """Change one decision, or redraw, drop, repeat or move one piece. The first piece holds the feature mix."""
    chooser = Chooser(rng)
    if len(pieces) < 2:
        pieces.append([])
        return
    place = chooser.between(1, len(pieces) - 1)
    piece = pieces[place]
    within = chooser.between(0, len(piece))
    match chooser.weighted([("change", 5), ("redraw", 4), ("insert", 2), ("drop", 1), ("repeat", 1), ("move", 1)]):
        case "change":
            piece[max(within, 1) : max(within, 1) + 1] = [chooser.between(0, 5)]
        case "redraw":
            del piece[within:]
        case "insert":
            pieces.insert(place, [])
        case "drop":
            del pieces[place]
        case "repeat":
            pieces.insert(place, list(piece))
        case "move":
            pieces.insert(chooser.between(1, len(pieces) - 1), pieces.pop(place))
