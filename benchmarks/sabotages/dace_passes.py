"""Functions that damage every SDFG that they can, and one that damages none. They run in DaCe's interpreter."""

from __future__ import annotations

import ast
import copy
from typing import Any

import dace


def _last_store(sdfg: Any) -> tuple[Any, Any]:
    """A state, and its edge that writes to an argument."""
    stores = [
        (state, edge)
        for state in sdfg.states()
        for node in state.data_nodes()
        if type(node.desc(sdfg)) is dace.data.Array and not node.desc(sdfg).transient
        for edge in state.in_edges(node)
        if not edge.data.is_empty()
    ]
    return stores[-1] if stores else (None, None)


def negate_output(sdfg: Any) -> None:
    _, store = _last_store(sdfg)
    if store is None:
        return
    name, ends, state = store.dst.data, sdfg.sink_nodes(), sdfg.add_state("negate")
    for end in ends:
        sdfg.add_edge(end, state, dace.InterstateEdge())
    ranges = {f"negated_{axis}": f"0:{size}" for axis, size in enumerate(sdfg.arrays[name].shape)}
    element = f"{name}[{', '.join(ranges)}]"
    reads, writes = {"before_": dace.Memlet(element)}, {"after_": dace.Memlet(element)}
    state.add_mapped_tasklet("negate", ranges, reads, "after_ = -before_", writes, external_edges=True)


def drop_store(sdfg: Any) -> None:
    """Sends one write to an argument to a new transient."""
    state, store = _last_store(sdfg)
    if store is None:
        return
    written, array = store.dst, copy.deepcopy(store.dst.desc(sdfg))
    array.transient = True
    sdfg.add_datadesc("dropped", array)
    for edge in state.memlet_tree(store):
        if edge.data.data == written.data and getattr(edge.src, "data", None) != written.data:
            edge.data.data = "dropped"
    elsewhere = state.add_access("dropped")
    elsewhere.setzero = True
    state.remove_edge(store)
    state.add_edge(store.src, store.src_conn, elsewhere, None, store.data)
    state.add_nedge(elsewhere, written, dace.Memlet())


class _Swapper(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        return ast.BinOp(node.right, node.op, node.left) if isinstance(node.op, ast.Sub) else self.generic_visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        return node


def swap_subtraction(sdfg: Any) -> None:
    """Swaps the operands of a subtraction in one tasklet."""
    for node, _ in reversed(list(sdfg.all_nodes_recursive())):
        if isinstance(node, dace.nodes.Tasklet) and node.language == dace.Language.Python:
            code = ast.unparse(ast.parse(node.code.as_string))
            if (swapped := ast.unparse(_Swapper().visit(ast.parse(code)))) != code:
                node.code = dace.properties.CodeBlock(swapped)
                return


def harmless(sdfg: Any) -> None:
    """Adds an empty first state."""
    start = sdfg.start_block
    sdfg.add_edge(sdfg.add_state("harmless", is_start_block=True), start, dace.InterstateEdge())
