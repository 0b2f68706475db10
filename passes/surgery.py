"""Edits that several passes share. None of them loses an ordering between the nodes that remain."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count

from anyorder.ir import Access, Edge, Editor, Expr, Graph, MapEntry, MapExit, Node, Subset, symbol
from anyorder.passes.analysis.names import parameters_in, symbols_in
from anyorder.passes.analysis.touches import bound_view, destination, is_copy, is_summary, origin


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
    return nodes


def rebase(editor: Editor, edge: Edge, writes: bool, new: str, subset: Subset) -> None:
    """Point one side of an edge's memlet at another container. Call it before the edge itself is moved."""
    other_end = None if is_summary(edge) else origin(edge) if writes else destination(edge)
    if other_end is None:
        editor.update_memlet(edge, data=new, subset=subset)
        return
    copy = edge.src.state.copy_of(edge)
    assert copy is not None
    if bound_view(edge) is other_end:
        far = copy.src_subset if writes else copy.dst_subset
        editor.update_memlet(edge, data=new, subset=subset, other_subset=far)
    elif writes:
        editor.update_memlet(edge, data=other_end.data, subset=copy.src_subset, other_subset=subset)
    else:
        editor.update_memlet(edge, data=new, subset=subset, other_subset=copy.dst_subset)


def hand_over_zeroing(editor: Editor, node: Access, heir: Access) -> None:
    """Keep a container zeroed when the node that asks for that is about to go."""
    if node.setzero and not heir.setzero:
        editor.update_node(heir, setzero=True)


def keep_for_whole_run(editor: Editor, graph: Graph, name: str) -> None:
    """Stop a transient from being made anew in each round of a loop, now that fewer states use it."""
    container = graph.containers[name]
    if container.transient and not container.view and container.lifetime == "scope":
        editor.set_container(graph, replace(container, lifetime="graph"))


def substitute_free(editor: Editor, nodes: list[Node], edges: list[Edge], values: Mapping[str, Expr]) -> None:
    """Replace symbols, except where a map among the nodes hides them."""

    def visible(scope: MapEntry | None) -> Mapping[str, Expr]:
        chain = [] if scope is None else [scope, *scope.state.scopes_of(scope)]
        hidden = parameters_in(entry for entry in chain if entry in inside)
        return {name: value for name, value in values.items() if name not in hidden}

    inside = set(nodes)
    for node in nodes:
        editor.substitute([node], [], visible(node.state.scope_of(node)))
    for edge in edges:
        editor.substitute([], [edge], visible(edge.src.state.edge_scope(edge)))


def rename_parameters(editor: Editor, entry: MapEntry, params: tuple[str, ...]) -> None:
    """The new names must not be in use inside the map."""
    state = entry.state
    body = state.body(entry)
    values = {old: symbol(new) for old, new in zip(entry.params, params, strict=True) if old != new}
    if values:
        substitute_free(editor, body, [edge for node in (entry, *body) for edge in state.out_edges(node)], values)
        editor.update_node(entry, params=params)


def unused_parameters(entries: list[MapEntry], taken: Iterable[str] = ()) -> tuple[str, ...]:
    """Names for the first map's parameters that mean nothing yet in or round any of the maps."""
    state = entries[0].state
    nodes = [node for entry in entries for node in (entry, *state.body(entry), *state.scopes_of(entry))]
    used = {*taken, *symbols_in(nodes), *parameters_in(nodes)}
    names = []
    for param in entries[0].params:
        candidates = (f"{param}_{number}" for number in count(1))
        names.append(next(name for name in candidates if name not in used and not _declares(state.graph, name)))
        used.add(names[-1])
    return tuple(names)


def _declares(graph: Graph, name: str) -> bool:
    return name in graph.containers or name in graph.symbols
