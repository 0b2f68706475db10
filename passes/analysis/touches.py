"""The reads and writes of a scope, with views and aliased arguments resolved."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from anyorder.ir import VIEWS, Access, Edge, Graph, MapEntry, MapExit, Nested, Node, State, Subset
from anyorder.ir.graph import aliases_of, storage_name
from anyorder.ir.nodes import data_edges, has_effects
from anyorder.passes.analysis.layouts import Layouts

EFFECTS = "<effects>"
"""Side effects count as writes to this memory, so that whatever orders writes orders them too."""


@dataclass(eq=False, slots=True)
class Touch:
    """One read or write, as its scope sees it: a map or a nested graph is a single node."""

    memory: str
    """Touches of different memories never overlap."""
    subset: Subset | None
    """None where it is not known in the memory's own coordinates."""
    writes: bool
    actor: Node | Edge
    """The tasklet, nested graph or map entry that does it, or the edge of a copy."""
    edge: Edge | None = None
    node: Access | None = None

    def may_overlap(self, other: Touch) -> bool:
        if self.memory != other.memory:
            return False
        return self.subset is None or other.subset is None or self.subset.may_overlap(other.subset)


def origin(edge: Edge) -> Access | None:
    """The access node that an edge reads, directly or through map entries."""
    while isinstance(edge.src, MapEntry) and (before := edge.src.state.edges_before(edge)):
        edge = before[0]
    return edge.src if isinstance(edge.src, Access) and not edge.memlet.is_empty else None


def destination(edge: Edge) -> Access | None:
    """The access node that an edge writes, directly or through map exits."""
    while isinstance(edge.dst, MapExit) and (after := edge.dst.state.edges_after(edge)):
        edge = after[0]
    return edge.dst if isinstance(edge.dst, Access) and not edge.memlet.is_empty else None


def is_summary(edge: Edge) -> bool:
    """Whether an edge stands for edges inside a map."""
    enters = isinstance(edge.dst, MapEntry) and (edge.dst_conn or "").startswith("IN_")
    return not edge.memlet.is_empty and (enters or isinstance(edge.src, MapExit))


def bound_view(edge: Edge) -> Access | None:
    """The view that an edge binds, if it does."""
    node = edge.dst if edge.dst_conn == VIEWS else edge.src if edge.src_conn == VIEWS else None
    return node if isinstance(node, Access) else None


def is_copy(edge: Edge) -> bool:
    """Whether an edge is the innermost one of a copy."""
    if is_summary(edge) or bound_view(edge) is not None:
        return False
    return origin(edge) is not None and destination(edge) is not None


def subset_at(edge: Edge, writes: bool) -> Subset | None:
    """What an edge's memlet says of its destination, or of its origin."""
    copy = edge.src.state.copy_of(edge) if edge.memlet.other_subset is not None and not is_summary(edge) else None
    if copy is not None:
        return copy.dst_subset if writes else copy.src_subset
    node = destination(edge) if writes else origin(edge)
    return edge.memlet.subset if node is not None and node.data == edge.memlet.data else None


def _unseen(node: Node, actor: Node) -> Iterator[Touch]:
    """What a node changes with no edge to show it: the outside world, and what a graph keeps between calls."""
    if has_effects(node):
        yield Touch(EFFECTS, None, True, actor)
    graphs = node.graph.all_graphs() if isinstance(node, Nested) else ()
    if any(each.lifetime == "persistent" for graph in graphs for each in graph.containers.values()):
        yield Touch(f"<kept by n{node.id}>", None, True, actor)


class MemoryModel:
    """Knows which names of one graph share memory, and lists the touches in its states."""

    def __init__(self, graph: Graph) -> None:
        self.aliases = aliases_of(graph)
        self.layouts = Layouts(graph)

    def name_of(self, node: Access) -> str:
        storage = storage_name(node)
        return self.aliases.get(storage, storage)

    def in_scope(self, state: State, scope: MapEntry | None = None) -> list[Touch]:
        """Everything that one run of a state, or one iteration of a map, may touch."""
        touches = list(self._of_edges(state.out_edges(scope))) if scope else []
        for node in state.children(scope):
            if isinstance(node, MapEntry):
                touches += self._hidden_in(node)
                continue
            touches += self._of_edges(state.out_edges(node))
            touches += _unseen(node, node)
        return touches

    def _of_edges(self, edges: Iterable[Edge]) -> Iterator[Touch]:
        for edge in edges:
            if edge.memlet.is_empty or bound_view(edge) is not None:
                continue
            # An edge between a map and an access node is a copy's outer part: its other end is inside that map.
            read = None if isinstance(edge.src, MapExit) else origin(edge)
            written = None if isinstance(edge.dst, MapEntry) else destination(edge)
            if read is not None:
                yield self._touch(read, edge, False, edge if written else edge.dst)
            if written is not None:
                producer = edge.src.entry if isinstance(edge.src, MapExit) else edge.src
                yield self._touch(written, edge, True, edge if read else producer)

    def _touch(self, node: Access, edge: Edge, writes: bool, actor: Node | Edge) -> Touch:
        is_direct = node.data not in self.aliases and not node.state.graph.containers[node.data].view
        is_known = is_direct and not self.layouts.is_stale(node.data) and not self.layouts.may_fold(node.data)
        return Touch(self.name_of(node), subset_at(edge, writes) if is_known else None, writes, actor, edge, node)

    def _hidden_in(self, entry: MapEntry) -> Iterator[Touch]:
        """What a map touches through access nodes of its own, which no edge round it shows."""
        state = entry.state
        for node in state.body(entry):
            yield from _unseen(node, entry)
            if isinstance(node, Access):
                edges = (edge for edge in data_edges(state.all_edges(node)) if bound_view(edge) is None)
                yield from (Touch(self.name_of(node), None, edge.dst is node, entry, edge, node) for edge in edges)
