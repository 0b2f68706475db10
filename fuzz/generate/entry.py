"""The ways to get a program: from a seed, from recorded choices, or by editing those."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from random import Random

from anyorder.fuzz.generate.choices import Chooser, edit_pieces, split_pieces
from anyorder.fuzz.generate.control import Flow, fill_nested_graph
from anyorder.fuzz.generate.features import ALL_FEATURES, Feature
from anyorder.fuzz.generate.layouts import draw_palette
from anyorder.fuzz.generate.styles import draw_style
from anyorder.fuzz.generate.workspace import Shared, Space
from anyorder.ir import Editor, Graph

_USUAL_SIZES = ((6, 1), (12, 3), (18, 3), (26, 3), (36, 1))
"""With their weights. These leave room for a few passes to meet, and are quick to run."""


@dataclass(frozen=True)
class Generated:
    """`rebuild(choices)` gives the same program again, under the same restrictions and in the same release."""

    program: Graph
    choices: tuple[int, ...]
    features: frozenset[Feature]


def build(chooser: Chooser, features: Iterable[str], size: int | None) -> Generated:
    style = draw_style(chooser, features)
    budget = chooser.weighted(_USUAL_SIZES) if size is None else size
    program = Graph()
    space = Space(Shared(chooser, style, Editor(program), fill_nested_graph), program)
    draw_palette(space)
    flow = Flow(space)
    while space.spent <= budget and chooser.another_piece():
        flow.piece()
    if not program.node_count():
        flow.operation(to_result=True)
    flow.keep_results()
    return Generated(program, tuple(chooser.record), style.features)


def generate(seed: int, features: Iterable[str] = ALL_FEATURES, size: int | None = None) -> Generated:
    """A valid program that ends, has no race and reads only what holds a value.

    It uses some of `features`. `size` is about its number of nodes and states; by default that varies from 6 to 40.
    """
    return build(Chooser(Random(seed)), features, size)


def rebuild(choices: Sequence[int], features: Iterable[str] = ALL_FEATURES, size: int | None = None) -> Generated:
    """The program for a list of choices. Any list gives a valid one."""
    return build(Chooser(pieces=split_pieces(choices)), features, size)


def mutate(
    choices: Sequence[int], seed: int, features: Iterable[str] = ALL_FEATURES, size: int | None = None
) -> Generated:
    """A valid program that shares its feature mix and most of its pieces with the one that `choices` records."""
    rng = Random(seed)
    pieces = split_pieces(choices)
    for _ in range(Chooser(rng).weighted([(1, 4), (2, 2), (3, 1)])):
        edit_pieces(pieces, rng)
    return build(Chooser(rng, pieces), features, size)
