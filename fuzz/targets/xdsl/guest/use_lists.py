"""The order of a module's use-lists. Exported scripts hold this source, so it imports nothing of ours."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any


def values_in(module: Any) -> Iterator[Any]:
    for op in module.walk():
        yield from op.results
        for region in op.regions:
            for block in region.blocks:
                yield from block.args


def as_parsed(module: Any) -> dict[Any, list[Any]]:
    """The uses of each value as the parser lists them: it puts each first, once the user's regions are complete."""
    ranks = {op: rank for rank, op in enumerate(module.walk(region_first=True))}
    return {
        value: sorted(value.uses, key=lambda use: (ranks.get(use.operation, -1), use.index), reverse=True)
        for value in values_in(module)
    }


def set_uses(value: Any, uses: list[Any]) -> None:
    for use in reversed(uses) if len(uses) > 1 else ():
        value.remove_use(use)
        value.add_use(use)


def impose_orders(module: Any, orders: dict[int, list[int]]) -> dict[Any, list[Any]]:
    """`orders` permutes the parser's use-lists, by the number of the value. Gives the lists that it changed."""
    changed = {}
    for number, (value, uses) in enumerate(as_parsed(module).items()):
        if number in orders and sorted(orders[number]) == list(range(len(uses))):
            changed[value] = uses = [uses[position] for position in orders[number]]
        set_uses(value, uses)
    return changed
