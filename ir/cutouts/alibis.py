"""Alibis: small containers that replace those beyond the border of the map that a region is in."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce

from anyorder.ir.cutouts.regions import NodeRegion
from anyorder.ir.editor import Editor
from anyorder.ir.graph import State, far_end, side_subset, storage_name
from anyorder.ir.memory import Memlet, container
from anyorder.ir.nodes import VIEWS, Access, Edge, Node, depends_on_strides
from anyorder.ir.subsets import Range, Subset
from anyorder.ir.symbols import facts_at

#: Where an argument of a cutout is in the whole program: an access node, and a part of its container (None for all).
Origin = tuple[Access, Subset | None]


@dataclass
class _Crossing:
    """An edge from the map's entry into the region, or from the region to the map's exit."""

    edge: Edge
    reads: bool
    far: Access
    subset: Subset | None
    leaves: list[Edge]


def _is_written(crossings: list[_Crossing]) -> bool:
    """A view bound by an edge that reads may still be written."""
    return any(not each.reads or any(leaf.dst_conn == VIEWS for leaf in each.leaves) for each in crossings)


def _needs_strides(group: list[_Crossing]) -> bool:
    """Views and nested graphs find elements by address."""
    return any(depends_on_strides(leaf) for each in group for leaf in each.leaves)


class Alibis:
    """Connects a region's copied nodes to containers shaped like what they access."""

    def __init__(self, region: NodeRegion, editor: Editor, state: State, edges: dict[Edge, Edge]) -> None:
        self.region, self.editor, self.state, self.edges = region, editor, state, edges
        self.twins = {node.id: node for node in state.nodes()}
        self.facts = facts_at(region.graph, next(iter(region.core)))
        self.origins: dict[str, Origin] = {}
        self._accesses: dict[tuple[Access | str, bool], Access] = {}

    def connect(self) -> None:
        by_storage: dict[str, list[_Crossing]] = {}
        for edge in self.region.edges:
            if edge not in self.edges:
                reads = edge.src is self.region.scope
                far = far_end(edge, reads)
                assert isinstance(far, Access)
                crossing = _Crossing(edge, reads, far, side_subset(edge, reads), self.region.state.leaf_edges(edge))
                by_storage.setdefault(storage_name(far), []).append(crossing)
        inside = {node.data for node in self.region.core | self.region.border if isinstance(node, Access)}
        for name, crossings in by_storage.items():
            if name in inside or not self._can_shrink(crossings):
                for crossing in crossings:
                    self._attach(crossing, self._whole_access(crossing.far, crossing.reads), crossing.edge.memlet)
            else:
                for group in self._groups(crossings):
                    self._add_alibi(group)

    def _can_shrink(self, crossings: list[_Crossing]) -> bool:
        containers = self.region.graph.containers
        names = {each.far if containers[each.far.data].view else each.far.data for each in crossings}
        if len(names) > 1 and _is_written(crossings):
            return False  # Views of one memory: separate alibis would not see each other's writes.
        subsets = [side_subset(leaf, each.reads) for each in crossings for leaf in (each.edge, *each.leaves)]
        sizes = [size.integer for each in subsets for size in (each.shape if each is not None else ())]
        return None not in subsets and all(size is None or size > 0 for size in sizes)

    def _groups(self, crossings: list[_Crossing]) -> list[list[_Crossing]]:
        """Those that must share an alibi: equal subsets and, if there are writes, all that may overlap."""
        written = _is_written(crossings)
        containers = self.region.graph.containers

        def share(first: _Crossing, second: _Crossing) -> bool:
            assert first.subset is not None and second.subset is not None
            if first.far is not second.far and (containers[first.far.data].view or containers[second.far.data].view):
                return False
            return first.subset.may_overlap(second.subset, self.facts) if written else first.subset == second.subset

        groups: list[list[_Crossing]] = []
        for crossing in crossings:
            joined = [group for group in groups if any(share(crossing, other) for other in group)]
            groups = [group for group in groups if not any(group is other for other in joined)]
            groups.append([*(other for group in joined for other in group), crossing])
        # The box round a group can take in elements of another, which would then exist twice.
        widened = any(self._box(group) != each.subset for group in groups for each in group)
        return [crossings] if written and widened else groups

    def _box(self, group: list[_Crossing]) -> Subset:
        """What an alibi holds. It keeps steps only if each edge names exactly all of it."""
        subsets = list(dict.fromkeys(each.subset for each in group if each.subset is not None))
        direct = all(each.leaves == [each.edge] for each in group)
        if len(subsets) == 1 and direct and not _needs_strides(group):
            return subsets[0]
        hull = reduce(lambda first, second: first.hull(second, self.facts), subsets)
        return Subset(Range(low, high + 1) for low, high in (part.bounds(self.facts) for part in hull))

    def _add_alibi(self, group: list[_Crossing]) -> None:
        far, box, graph = group[0].far, self._box(group), self.state.graph
        original = graph.containers[far.data]
        name = self.editor.fresh_name(graph, f"{far.data}_alibi")
        strides = original.strides if _needs_strides(group) else None
        shape = () if original.scalar else box.shape
        alibi = container(name, original.dtype, shape, strides=strides, storage=original.storage)
        self.editor.set_container(graph, alibi)
        self.origins[name] = far, box
        for crossing in group:
            key = name, crossing.reads
            if key not in self._accesses:
                self._accesses[key] = self.editor.add_access(self.state, name)
            outer, *inner = self.region.state.memlet_tree(crossing.edge)
            self._attach(crossing, self._accesses[key], _rebased(outer, crossing, name, box))
            for edge in inner:
                self.editor.update_edge(self.edges[edge], memlet=_rebased(edge, crossing, name, box))

    def _attach(self, crossing: _Crossing, node: Node, memlet: Memlet) -> None:
        edge = crossing.edge
        if crossing.reads:
            self.editor.add_edge(node, None, self.twins[edge.dst.id], edge.dst_conn, memlet)
        else:
            self.editor.add_edge(self.twins[edge.src.id], edge.src_conn, node, None, memlet)

    def _whole_access(self, far: Access, reads: bool) -> Access:
        """A node for the outer container itself and, if that is a view, for those beneath it."""
        if (far, reads) in self._accesses:
            return self._accesses[far, reads]
        node = self._accesses[far, reads] = self.editor.add_access(self.state, far.data)
        source = self.region.state
        binding, viewed = source.view_edge(far), source.viewed(far)
        if binding is None or viewed is None:
            self.origins[far.data] = far, None
            return node
        subset = side_subset(binding, source=binding.dst is far) or self.region.graph.containers[viewed.data].whole
        beneath, memlet = self._whole_access(viewed, reads), Memlet(viewed.data, subset)
        if reads:
            self.editor.add_edge(beneath, None, node, VIEWS, memlet)
        else:
            self.editor.add_edge(node, VIEWS, beneath, None, memlet)
        return node


def _rebased(edge: Edge, crossing: _Crossing, name: str, box: Subset) -> Memlet:
    """An edge's memlet with the far container's side moved into the alibi's coordinates."""
    subset = side_subset(edge, crossing.reads)
    assert subset is not None
    if subset == box:
        moved = Subset(Range(0, size) for size in box.shape)
    else:
        pairs = zip(subset, box, strict=True)
        moved = Subset(Range(part.start - base.start, part.stop - base.start, part.step) for part, base in pairs)
    state = edge.src.state
    is_copy = not state.inner_edges(edge) and state.copy_of(edge) is not None
    other = side_subset(edge, not crossing.reads) if is_copy else None
    return replace(edge.memlet, data=name, subset=moved, other_subset=other)
