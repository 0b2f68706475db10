"""How often a campaign finds a fault that shows only when one given pair of nodes is listed the other way round.

Each program is a random graph of 4 to 30 nodes, with one marked pair of independent nodes. It gets one turn of a
campaign with default settings. The fault comes in three kinds, each of which fewer listings show than the one before.
"""

from __future__ import annotations

import itertools
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

import click

Node = tuple[str, ...]
"""A name, and the names of the nodes that it needs. "first" is written before "second"."""

LEAST_SHARE = 0.95


def _distance(nodes: list[Node]) -> int:
    names = [node[0] for node in nodes]
    return names.index("second") - names.index("first")


def _failing_if(is_faulty: Callable[[list[Node]], bool]) -> Callable[[list[Node]], list[Node]]:
    return lambda nodes: [*nodes, ("extra" if is_faulty(nodes) else "_unused",)]


class Graphs:
    """What a program computes is the set of its nodes' names, apart from those that start with "_"."""

    suffix = ".graph"

    def passes(self) -> dict[str, Callable[[list[Node]], list[Node]]]:
        return {
            "swapped": _failing_if(lambda nodes: _distance(nodes) < 0),
            "swapped_and_idle_otherwise": lambda nodes: [*nodes, ("extra",)] if _distance(nodes) < 0 else nodes,
            "swapped_and_adjacent": _failing_if(lambda nodes: _distance(nodes) == -1),
        }

    def parse(self, text: str) -> list[Node]:
        return [tuple(line.split()) for line in text.splitlines()]

    def print(self, nodes: list[Node]) -> str:
        return "".join(" ".join(node) + "\n" for node in nodes)

    def present(self, nodes: list[Node], arrange: Any) -> Any:
        return arrange("nodes", nodes, label=lambda node: node[0], needs=lambda node: node[1:])

    def run(self, nodes: list[Node], rng: Random) -> list[str]:
        return sorted(node[0] for node in nodes if not node[0].startswith("_"))


def program(rng: Random, are_neighbours: bool) -> str:
    while True:
        size = rng.randint(4, 30)
        needs = [rng.sample(range(max(node - 6, 0), node), min(node, rng.randint(0, 2))) for node in range(size)]
        ancestors: list[set[int]] = []
        for needed in needs:
            ancestors.append(set(needed).union(*(ancestors[each] for each in needed)))
        pairs = [(one, other) for one, other in itertools.combinations(range(size), 2) if one not in ancestors[other]]
        if pairs := [(one, other) for one, other in pairs if other == one + 1 or not are_neighbours]:
            first, second = rng.choice(pairs)
            names = [{first: "first", second: "second"}.get(node, f"n{node}") for node in range(size)]
            return "".join(" ".join(names[each] for each in (node, *needs[node])) + "\n" for node in range(size))


@click.command(help=__doc__)
@click.option("--programs", default=200, show_default=True)
def main(programs: int) -> None:
    from anyorder.fuzz.campaign import Observer, Settings, run_campaign
    from anyorder.fuzz.model import Evidence, TargetSpec

    class Sightings(Observer):
        def __init__(self) -> None:
            self.seen: set[tuple[str, str]] = set()

        def failed(self, failure: Evidence) -> None:
            self.seen.add((failure.failure.pass_name, failure.case.subject.origin))

    spec, shares = TargetSpec(f"{Path(__file__).stem}:Graphs", path=(str(Path(__file__).parent),)), []
    print("| The pair is | " + " | ".join(Graphs().passes()) + " |\n| --- | --- | --- | --- |")
    for are_neighbours in (False, True):
        with tempfile.TemporaryDirectory() as scratch:
            corpus, sightings = Path(scratch, "corpus"), Sightings()
            corpus.mkdir()
            for seed in range(programs):
                (corpus / f"{seed}.graph").write_text(program(Random(seed), are_neighbours))
            run_campaign(Settings(spec, 1, programs=programs, corpus=(corpus,), out=Path(scratch, "out")), sightings)
        found = Counter(name for name, _ in sightings.seen)
        cells = " | ".join(f"{found[name]} of {programs}" for name in Graphs().passes())
        print(f"| {'two neighbours' if are_neighbours else 'any two nodes'} | {cells} |")
        shares += [found[name] / programs for name in ("swapped", "swapped_and_idle_otherwise")]
    raise SystemExit(min(shares) < LEAST_SHARE)


if __name__ == "__main__":
    main()
