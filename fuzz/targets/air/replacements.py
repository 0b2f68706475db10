"""Simple nodes that can take the place of a tasklet, a map or a nested graph, and touch the same memory."""

from __future__ import annotations

from anyorder.fuzz.targets.air.tidy import unit_of
from anyorder.ir import ONE, Access, Assign, Edge, Editor, Memlet, Node, container, symbol
from anyorder.ir.nodes import data_edges
from anyorder.ir.subsets import corner


def tasklet_for(editor: Editor, node: Node, *, at_last: bool) -> None:
    """The tasklet touches the first or the last element of all that the node did."""

    def element(edge: Edge) -> Memlet:
        return Memlet(edge.memlet.data, corner(edge.memlet.subset, at_last), wcr=edge.memlet.wcr)

    state, (reads, writes) = node.state, _take_out(editor, node)
    inputs, outputs = [f"x{n}" for n in range(len(reads))], [f"y{n}" for n in range(len(writes))]
    value = sum(map(symbol, inputs), start=ONE)
    code = tuple(Assign(symbol(name), value) for name in outputs)
    tasklet = editor.add_tasklet(state, inputs, outputs, code, side_effects=not outputs)
    for name, edge in zip(inputs, reads, strict=True):
        editor.add_edge(edge.src, edge.src_conn, tasklet, name, element(edge))
    for name, edge in zip(outputs, writes, strict=True):
        editor.add_edge(tasklet, name, edge.dst, edge.dst_conn, element(edge))


def copies_for(editor: Editor, node: Node) -> None:
    """Copies touch every element that the node may have, for a failure that needs one in the middle."""
    state, graph = node.state, node.state.graph

    def buffer(edge: Edge, setzero: bool) -> tuple[Access, Memlet]:
        outer = edge.memlet
        name, dtype = editor.fresh_name(graph, "B"), graph.containers[outer.data].dtype
        made = editor.set_container(graph, container(name, dtype, outer.subset.shape, transient=True))
        memlet = Memlet(outer.data, outer.subset, other_subset=made.whole, wcr=outer.wcr)
        return editor.add_access(state, made.name, setzero), memlet

    reads, writes = _take_out(editor, node)
    readers = []
    for edge in reads:
        reader, memlet = buffer(edge, setzero=False)
        editor.add_edge(edge.src, edge.src_conn, reader, None, memlet)
        readers.append(reader)
    for edge in writes:
        writer, memlet = buffer(edge, setzero=True)
        editor.add_edge(writer, None, edge.dst, edge.dst_conn, memlet)
        for reader in readers:
            editor.add_ordering(reader, writer)


def _take_out(editor: Editor, node: Node) -> tuple[list[Edge], list[Edge]]:
    """Removes a node, and returns the edges by which it read and those by which it wrote."""
    unit = unit_of(node)
    reads, writes = data_edges(node.state.in_edges(node)), data_edges(node.state.out_edges(unit[-1]))
    for each in unit:
        editor.remove_node(each)
    return reads, writes
