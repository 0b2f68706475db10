"""The same program, built in another order."""

from random import Random
from typing import Any

from anyorder.ir.graph import Graph, rebuild


def present(program: Graph, seed: int) -> Graph:
    """The same program with its states, transitions, nodes, edges, containers and symbols in another order.

    Ids are kept. Seed 0 keeps the order too, and seed 1 reverses it.
    """
    if seed in (0, 1):
        return rebuild(program, lambda kind, items, owner: items[::-1] if seed else items)
    random = Random(seed)

    def shuffled(kind: str, items: list[Any], owner: object) -> list[Any]:
        random.shuffle(items)
        return items

    return rebuild(program, shuffled)
