"""A user's class with floats, in which some programs hide damage: they give NaN, zero or nothing."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from random import Random
from typing import Any

Node = tuple[str, ...]
"""A name, an operator and its operands. The operator "store" makes its one operand an output."""

_OPERATORS: dict[str, Callable[..., float]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
    "relu": lambda x: max(x, 0.0),
    "root": lambda x: math.sqrt(x) if x >= 0 else math.nan,
    "store": lambda x: x,
}


def _last(nodes: list[Node], kind: str) -> int | None:
    return next((at for at in reversed(range(len(nodes))) if nodes[at][1] == kind), None)


def negate_output(nodes: list[Node]) -> None:
    if (at := _last(nodes, "store")) is not None:
        name, _, operand = nodes[at]
        nodes[at : at + 1] = [("negated", "neg", operand), (name, "store", "negated")]


def drop_store(nodes: list[Node]) -> None:
    if (at := _last(nodes, "store")) is not None:
        del nodes[at]


def swap_subtraction(nodes: list[Node]) -> None:
    if (at := _last(nodes, "sub")) is not None:
        nodes[at] = (*nodes[at][:2], nodes[at][3], nodes[at][2])


def harmless(nodes: list[Node]) -> None:
    nodes.append(("unused", "neg", "x"))


class Formulas:
    """A program takes x and y. Its outputs are 0 until something is stored in them."""

    suffix = ".formula"

    def passes(self) -> dict[str, Callable[[list[Node]], None]]:
        return {each.__name__: each for each in (negate_output, drop_store, swap_subtraction, harmless)}

    def parse(self, text: str) -> list[Node]:
        return [tuple(line.split()) for line in text.splitlines()]

    def print(self, nodes: list[Node]) -> str:
        return "".join(" ".join(node) + "\n" for node in nodes)

    def present(self, nodes: list[Node], arrange: Any) -> Any:
        return arrange("nodes", nodes, label=lambda node: node[0], needs=lambda node: node[2:])

    def run(self, nodes: list[Node], rng: Random) -> list[float]:
        values = {"x": rng.uniform(-4, 4), "y": rng.uniform(-4, 4)}
        for name, kind, *operands in nodes:
            values[name] = _OPERATORS[kind](*map(values.__getitem__, operands))
        return [values.get(name, 0.0) + 0.0 for name in ("out0", "out1")]  # Adding zero turns -0.0 into 0.0.

    def generate(self, rng: Random) -> list[Node]:
        nodes: list[Node] = []
        known = ["x", "y"]
        for number in range(rng.randint(3, 12)):
            kind = rng.choice(["add", "sub", "sub", "mul", "neg", "relu", "root"])
            nodes.append((f"t{number}", kind, *rng.choices(known[-4:], k=2 if kind in ("add", "sub", "mul") else 1)))
            known.append(f"t{number}")
        return [*nodes, *((f"out{number}", "store", known[-1 - number]) for number in range(rng.randint(1, 2)))]

    def smaller(self, nodes: list[Node]) -> Iterator[list[Node]]:
        for gone, *_ in nodes:
            yield [tuple("x" if word == gone else word for word in node) for node in nodes if node[0] != gone]
