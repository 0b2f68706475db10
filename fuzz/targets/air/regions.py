"""Parts of a program that can stand as programs of their own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from anyorder import ir

Region = tuple[ir.Graph, ir.Inputs]


def cutouts(program: ir.Graph, inputs: ir.Inputs, changes: Mapping[str, list[int]]) -> Iterator[Region]:
    """Round what one application changed: those nodes, then their neighbours too, then their whole states."""
    known = program.by_id()
    changed = [known[number] for numbers in changes.values() for number in numbers if number in known]
    nodes = [element for element in changed if isinstance(element, ir.Node)]
    near = [end for node in nodes for edge in node.state.all_edges(node) for end in (edge.src, edge.dst)]
    states = [element.state if isinstance(element, ir.Node) else element for element in changed]
    regions: list[Sequence[ir.Node | ir.State]] = [changed, [*changed, *near], states]
    for region in filter(None, regions):
        with suppress(ir.IRError):
            cut = ir.cutout(program, sorted({element.id for element in region}))
            if (sample := cut.sample(inputs)) is not None:
                yield cut.program, sample.inputs


def inner_graphs(program: ir.Graph) -> Iterator[ir.Graph]:
    return (graph.copy() for graph in program.all_graphs() if graph is not program)
