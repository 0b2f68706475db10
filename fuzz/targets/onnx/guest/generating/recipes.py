"""The table of ways to apply an operator to a value. `arithmetic`, `layout`, `layers` and `growth` fill it."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from .builder import Draft, Term

Apply = Callable[[Draft, str, Term], Term]


class OperatorUse(NamedTuple):
    """How to choose the other operands and the attributes of one operator."""

    apply: Apply
    weight: float
    """How often it is drawn: more for what exporters write most, since that is what optimisers have rules for."""
    ranks: range
    family: str
    """Operators of one family often follow each other."""


RECIPES: dict[str, OperatorUse] = {}


def recipe(ranks: range = range(7), /, **weights: float) -> Callable[[Apply], Apply]:
    def register(apply: Apply) -> Apply:
        RECIPES.update(
            {
                name: OperatorUse(apply, weight, ranks, apply.__module__.rpartition(".")[2])
                for name, weight in weights.items()
            }
        )
        return apply

    return register


def rare(names: str, weight: float = 0.15) -> dict[str, float]:
    return dict.fromkeys(names.split(), weight)
