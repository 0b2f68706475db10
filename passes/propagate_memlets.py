"""PropagateMemlets: the edges round maps and nested graphs come to say what happens inside."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from anyorder.ir import Edge, Editor, Graph, MapEntry, MapExit, Memlet, Nested, Node
from anyorder.ir.nodes import data_edges
from anyorder.passes.analysis.layouts import Layouts
from anyorder.passes.analysis.summaries import extent_summary, inner_wcr
from anyorder.passes.analysis.touches import is_summary
from anyorder.passes.base import Pass


@dataclass(frozen=True)
class Outdated:
    """A map or a nested graph, with new memlets for some of the edges round it."""

    node: Node
    memlets: dict[Edge, Memlet]

    def __str__(self) -> str:
        return str(self.node)


class PropagateMemlets(Pass[Outdated]):
    """Works out the subset, volume, `dynamic` and WCR of outer memlets from the inner ones.

    It has no checks, since a true summary is always legal. Where an index is not linear, it covers the dimension.
    """

    resumes = True

    def match(self, graph: Graph) -> Iterator[Outdated]:
        layouts = Layouts(graph)
        for node in [node for state in graph.states() for node in state.nodes()]:
            summaries = {edge: self.summary(edge, layouts) for edge in _edges_round(node)}
            changed = {edge: memlet for edge, memlet in summaries.items() if memlet != edge.memlet}
            if changed:
                yield Outdated(node, changed)

    def summary(self, edge: Edge, layouts: Layouts) -> Memlet:
        writes = isinstance(edge.src, MapExit | Nested)
        # No expression says "the whole dimension" once its size has another meaning.
        extent = edge.memlet if layouts.is_stale(edge.memlet.data) else extent_summary(edge)
        return replace(extent, wcr=self.conflict_resolution(edge) if writes else edge.memlet.wcr)

    def conflict_resolution(self, edge: Edge) -> str | None:
        """An inner WCR must reach the outer edges. An outer one needs no inner one, so it stays."""
        return inner_wcr(edge) or edge.memlet.wcr

    def apply(self, editor: Editor, match: Outdated) -> None:
        for edge, memlet in match.memlets.items():
            editor.update_edge(edge, memlet=memlet)


def _edges_round(node: Node) -> list[Edge]:
    state = node.state
    if isinstance(node, MapEntry):
        return [edge for edge in state.in_edges(node) + state.out_edges(node.exit) if is_summary(edge)]
    return data_edges(state.all_edges(node)) if isinstance(node, Nested) else []
