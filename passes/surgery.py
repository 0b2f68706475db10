"""Edits that several passes share. None of them loses an ordering between the nodes that remain."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from anyorder.ir import Access, Edge, Editor, Graph, MapEntry, MapExit, Memlet, Node, Subset
from anyorder.passes.analysis.control import ControlFlow
from anyorder.passes.analysis.touches import is_copy, is_summary

Home = tuple[str, Callable[[Subset], Subset]]
"""The container that another one moves to, and where each of its subsets lands there."""


def _edges_between(src: Node, dst: Node) -> list[Edge]:
    state = src.state
    fewer = state.out_edges(src) if state.out_degree(src) < state.in_degree(dst) else state.in_edges(dst)
    return [edge for edge in fewer if edge.src is src and edge.dst is dst]


def order(editor: Editor, before: Node, after: Node) -> None:
    """Make a node, and every copy into it, wait for another node."""
    state = before.state
    existing = _edges_between(before, after)
    if any(edge.memlet.is_empty for edge in existing):
        return
    # A data edge orders a node, but not the copies that reach it from elsewhere.
    if not existing or any(edge.src is not before and is_copy(edge) for edge in state.in_edges(after)):
        editor.add_ordering(before, after)


def dissolve(editor: Editor, first: Node, last: Node | None = None, replaced_by: Iterable[Node] = ()) -> None:
    """Remove a node, or an entry and its exit, that moves no data, and order its neighbours in its place."""
    state = first.state
    before, after = state.predecessors(first), state.successors(last or first)
    editor.remove_node(first, replaced_by)
    if last is not None:
        editor.remove_node(last, replaced_by)
    for earlier in before:
        for later in after:
            if not isinstance(earlier, MapEntry) or not state.in_degree(later) or not state.out_degree(earlier):
                order(editor, earlier, later)


def cut(editor: Editor, edge: Edge) -> list[Node]:
    """Turn an edge, and the outer edges that carried nothing else, into orderings. Returns the nodes on them."""
    state = edge.src.state
    inward = state.edges_before(edge) if isinstance(edge.src, MapEntry) else []
    outward = state.edges_after(edge) if isinstance(edge.dst, MapExit) else []
    editor.remove_edge(edge)
    if not _edges_between(edge.src, edge.dst):
        editor.add_ordering(edge.src, edge.dst)
    nodes = [edge.src, edge.dst]
    for outer in inward + outward:
        if not state.inner_edges(outer):
            nodes += cut(editor, outer)
        elif outer in outward:
            _weaken(editor, outer)
    return nodes


def _weaken(editor: Editor, edge: Edge) -> None:
    """A summary that lost some of its writes can no longer promise that it writes every element."""
    editor.update_memlet(edge, dynamic=True)
    for outer in edge.src.state.edges_after(edge):
        _weaken(editor, outer)


def retarget(editor: Editor, edges: Iterable[Edge], homes: Mapping[str, Home]) -> None:
    """Make memlets name other containers. Their access nodes must be renamed or replaced afterwards."""

    def moved(node_data: str, subset: Subset) -> tuple[str, Subset]:
        name, place = homes.get(node_data, (node_data, lambda same: same))
        return name, place(subset)

    updates: dict[Edge, Memlet] = {}
    for edge in edges:
        containers = edge.src.state.graph.containers
        copy = None if is_summary(edge) else edge.src.state.copy_of(edge)
        if copy is not None:
            data, subset = moved(copy.src.data, copy.src_subset or containers[copy.src.data].whole)
            _, other = moved(copy.dst.data, copy.dst_subset or containers[copy.dst.data].whole)
            updates[edge] = replace(edge.memlet, data=data, subset=subset, other_subset=other)
        elif not edge.memlet.is_empty:
            data, subset = moved(edge.memlet.data, edge.memlet.subset)
            updates[edge] = replace(edge.memlet, data=data, subset=subset)
    for edge, memlet in updates.items():
        editor.update_edge(edge, memlet=memlet)


def hand_over_zeroing(editor: Editor, node: Access, heir: Access) -> None:
    """Keep a container zeroed when the node that asks for that is about to go."""
    if node.setzero and not heir.setzero:
        editor.update_node(heir, setzero=True)


def keep_for_whole_run(editor: Editor, graph: Graph, name: str) -> None:
    """Stop a transient from being made anew in each round of a loop, now that fewer states use it."""
    container = graph.containers[name]
    if container.transient and not container.view and container.lifetime == "scope":
        editor.set_container(graph, replace(container, lifetime="graph"))


def release(editor: Editor, gone: Access | str, flow: ControlFlow) -> None:
    """After a use of a container was removed: drop it if unused, else keep it as zeroed and as long-lived as it was."""
    graph = flow.graph
    name = gone if isinstance(gone, str) else gone.data
    if name not in graph.containers or not graph.containers[name].transient:
        return
    remaining = graph.accesses(name)
    if not remaining and name not in flow.read_by_transitions:
        editor.remove_container(graph, name)
        return
    if isinstance(gone, Access) and gone.setzero:
        hand_over_zeroing(editor, gone, remaining[0] if remaining else editor.add_access(graph.start, name))
    was_elsewhere = remaining and (isinstance(gone, str) or gone.state is not remaining[0].state)
    if was_elsewhere and flow.repeats(remaining[0].state):
        keep_for_whole_run(editor, graph, name)
