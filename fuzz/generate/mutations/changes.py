"""Mutations that change what a program already says."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from random import Random

from anyorder.fuzz.generate.mutations.places import Mutation, containers
from anyorder.ir import ONE, Editor, Range, Subset, simplify
from anyorder.ir.graph import Graph, far_end
from anyorder.ir.memory import WCR_KINDS, Container, Memlet, row_major
from anyorder.ir.nodes import VIEWS, Access, Edge, MapEntry, Tasklet, data_edges
from anyorder.ir.subsets import corner

_DTYPES = {"bool": 4, "int32": 1, "int64": 1, "float64": 1}
"""With their weights. Most values are small whole numbers, which only `bool` cannot hold."""


def dtypes(editor: Editor, rng: Random) -> Iterator[Mutation]:
    def retype(graph: Graph, old: Container) -> None:
        [dtype] = rng.choices(list(_DTYPES), [weight * (each != old.dtype) for each, weight in _DTYPES.items()])
        nodes = (node for state in graph.states() for node in state.accesses())
        views = (node.data for node in nodes if node.state.storage_of(node).data == old.name)
        for name in dict.fromkeys([old.name, *views]):
            editor.set_container(graph, replace(graph.containers[name], dtype=dtype))

    return (Mutation(partial(retype, graph, old), old.name) for graph, old in containers(editor) if not old.view)


def strides(editor: Editor, rng: Random) -> Iterator[Mutation]:
    def lay_out(graph: Graph, old: Container) -> None:
        dense = row_major(old.shape)
        layouts = [dense, row_major(old.shape[::-1])[::-1], tuple(simplify(2 * step) for step in dense)]
        editor.set_container(graph, replace(old, strides=rng.choice([each for each in layouts if each != old.strides])))

    return (Mutation(partial(lay_out, graph, old), old.name) for graph, old in containers(editor) if old.size != ONE)


def lifetimes(editor: Editor, rng: Random) -> Iterator[Mutation]:
    for graph, old in containers(editor):
        if old.transient and not old.view and (nodes := graph.accesses(old.name)):
            yield Mutation(partial(editor.update_node, rng.choice(nodes), setzero=True), old.name)
            is_exposed = graph is editor.program and rng.random() < 0.5
            new = replace(old, transient=not is_exposed, lifetime="scope" if is_exposed else "graph")
            yield Mutation(partial(editor.set_container, graph, new), old.name)


def _leaves(program: Graph) -> Iterator[Edge]:
    """The real accesses of tasklets and copies."""
    for state in program.all_states():
        for edge in state.edges():
            is_real = isinstance(edge.src, Tasklet) or isinstance(edge.dst, Tasklet) or state.copy_of(edge)
            if is_real and not edge.memlet.is_empty and not state.inner_edges(edge):
                yield edge


def _written_by(edge: Edge) -> str:
    end = far_end(edge, source=False)
    return end.data if isinstance(end, Access) else ""


def conflicts(editor: Editor, rng: Random) -> Iterator[Mutation]:
    def resolve(leaf: Edge, wcr: str | None) -> None:
        for edge in leaf.src.state.memlet_path(leaf):
            editor.update_memlet(edge, wcr=wcr)

    for leaf in _leaves(editor.program):
        if not isinstance(leaf.dst, Tasklet):
            yield Mutation(partial(resolve, leaf, None if leaf.memlet.wcr else rng.choice(WCR_KINDS)), leaf.memlet.data)


def _set_subset(editor: Editor, leaf: Edge, subset: Subset, **fields: Subset | None) -> None:
    whole = leaf.src.state.graph.containers[leaf.memlet.data].whole
    for edge in leaf.src.state.memlet_path(leaf):
        if edge is leaf:
            editor.update_memlet(edge, subset=subset, **fields)
        elif edge.memlet.data == leaf.memlet.data:
            editor.update_memlet(edge, subset=whole, dynamic=True, volume=None)


def indices(editor: Editor, rng: Random) -> Iterator[Mutation]:
    def move(leaf: Edge, axis: int, bounds: Range) -> None:
        old = leaf.memlet.subset[axis]
        mirrored = simplify(bounds.start + bounds.last - old.start)
        start = rng.choice((bounds.start, bounds.last, mirrored, simplify(old.start + 1), simplify(old.start - 1)))
        spans = list(leaf.memlet.subset)
        spans[axis] = Range(start, simplify(start + old.stop - old.start), old.step)
        _set_subset(editor, leaf, Subset(spans))

    for leaf in _leaves(editor.program):
        for axis, bounds in enumerate(leaf.src.state.graph.containers[leaf.memlet.data].whole):
            if bounds != leaf.memlet.subset[axis]:
                yield Mutation(partial(move, leaf, axis, bounds), leaf.memlet.data)


def ranges(editor: Editor, rng: Random) -> Iterator[Mutation]:
    """A map or a copy leaves out some of what it covered."""

    def shorten(entry: MapEntry) -> None:
        first, *others = entry.ranges
        shorter = Range(first.start + first.step, first.stop, first.step)
        editor.update_node(entry, ranges=Subset([shorter, *others]))
        for edge in data_edges(entry.state.out_edges(entry.exit)):
            editor.update_memlet(edge, dynamic=True)

    for node in editor.program.all_nodes():
        if isinstance(node, MapEntry):
            yield from (Mutation(partial(shorten, node), _written_by(edge)) for edge in node.state.out_edges(node.exit))
    for leaf in _leaves(editor.program):
        subset, other = leaf.memlet.subset, leaf.memlet.other_subset
        if other is not None and subset != corner(subset):
            narrow = partial(_set_subset, editor, leaf, corner(subset), other_subset=corner(other), volume=None)
            yield Mutation(narrow, _written_by(leaf))


def _rename_memlets(editor: Editor, edges: Iterable[Edge], old: str, new: str) -> None:
    """On these edges, and on those that carry their data through maps."""
    for edge in [each for outer in edges for each in outer.src.state.memlet_tree(outer)]:
        if edge.memlet.data == old:
            editor.update_memlet(edge, data=new)


def aliases(editor: Editor, rng: Random) -> Iterator[Mutation]:
    def rename(node: Access, name: str) -> None:
        _rename_memlets(editor, node.state.all_edges(node), node.data, name)
        editor.update_node(node, data=name, setzero=False)

    for node in editor.program.all_nodes():
        if isinstance(node, Access) and not (old := node.state.graph.containers[node.data]).view:
            for new in node.state.graph.containers.values():
                if new is not old and not new.view and new.whole.covers(old.whole):
                    yield Mutation(partial(rename, node, new.name), new.name)


def effects(editor: Editor, rng: Random) -> Iterator[Mutation]:
    for node in editor.program.all_nodes():
        if isinstance(node, Tasklet) and not node.side_effects and node.state.scope_of(node) is None:
            yield Mutation(partial(editor.update_node, node, side_effects=True, label=f"effect{node.id}"))


def views(editor: Editor, rng: Random) -> Iterator[Mutation]:
    """A write, or less often a read, goes through a view."""

    def through_view(edge: Edge, node: Access) -> None:
        state, graph = node.state, node.state.graph
        old = graph.containers[node.data]
        view = replace(old, name=editor.fresh_name(graph, "V"), transient=True, view=True, lifetime="scope")
        alias = editor.add_access(state, editor.set_container(graph, view).name)
        _rename_memlets(editor, [edge], old.name, view.name)
        if edge.dst is node:
            editor.update_edge(edge, dst=alias)
            editor.add_edge(alias, VIEWS, node, None, Memlet(old.name, old.whole, wcr=edge.memlet.wcr, dynamic=True))
        else:
            editor.update_edge(edge, src=alias)
            editor.add_edge(node, None, alias, VIEWS, Memlet(old.name, old.whole))

    is_read = rng.random() < 0.25
    for node in editor.program.all_nodes():
        if isinstance(node, Access) and not node.state.graph.containers[node.data].view:
            for edge in data_edges(node.state.out_edges(node) if is_read else node.state.in_edges(node)):
                yield Mutation(partial(through_view, edge, node), node.data)
