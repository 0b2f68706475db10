# DaCe 2.0.0b2: ConsolidateEdges (application 1 in ConsolidateEdges) leaves two conflicting accesses with no order
# between them.
#
# race on T3[0]: the write by n1 (t1) and the read by n2 (t2) have no path between them
#
# This script fails while the bug is there.

import dace
import networkx as nx
from dace.transformation.pass_pipeline import Pipeline
from dace.transformation.passes.consolidate_edges import ConsolidateEdges


def connect(state, src, src_conn, dst, dst_conn, memlet):
    """Adds an edge and the connectors that it names."""
    if src_conn:
        src.add_out_connector(src_conn, force=True)
    if dst_conn:
        dst.add_in_connector(dst_conn, force=True)
    state.add_edge(src, src_conn, dst, dst_conn, memlet)


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("T3", [4], dace.float64)
    sdfg.add_array("A1", [4], dace.float64)

    s37 = sdfg.add_state("s37", is_start_block=True)
    t1 = s37.add_tasklet("t1", {}, {"y0": None}, "y0 = 1")
    t2 = s37.add_tasklet("t2", {"x0": None, "x3": None}, {"y0": None}, "y0 = x0")
    map70 = dace.nodes.Map("map70", ["j"], dace.subsets.Range.from_string("0:4"))
    map70_exit = dace.nodes.MapExit(map70)
    s37.add_node(map70_exit)
    map70_entry = dace.nodes.MapEntry(map70)
    s37.add_node(map70_entry)
    A1 = s37.add_access("A1")
    T3 = s37.add_access("T3")
    T3_2 = s37.add_access("T3")
    s37.add_edge(t1, "y0", T3, None, dace.Memlet("T3[0]"))
    connect(s37, t2, "y0", map70_exit, "IN_A1", dace.Memlet("A1[j]"))
    connect(s37, map70_entry, "OUT_T3_1", t2, "x3", dace.Memlet("T3[2]"))
    connect(s37, map70_entry, "OUT_T3", t2, "x0", dace.Memlet("T3[3 - j]"))
    connect(s37, map70_exit, "OUT_A1", A1, None, dace.Memlet("A1[0:4]"))
    connect(s37, T3_2, None, map70_entry, "IN_T3_1", dace.Memlet("T3[2]", volume=4))
    connect(s37, T3, None, map70_entry, "IN_T3", dace.Memlet("T3[0:4]"))
    return sdfg


def transform(sdfg):
    for each in list(sdfg.all_sdfgs_recursive()):
        Pipeline([ConsolidateEdges()]).apply_pass(each, {})


def unordered(sdfg, one, other):
    """Whether a state has two nodes with these labels and no path between them."""
    for a, state in sdfg.all_nodes_recursive():
        for b in state.nodes() if isinstance(a, dace.nodes.Node) and a.label == one else []:
            if b.label == other and not nx.has_path(state.nx, a, b) and not nx.has_path(state.nx, b, a):
                return True
    return False


def main():
    sdfg = build()
    transform(sdfg)
    assert not unordered(sdfg, "t1", "t2"), "no path orders the two accesses"


if __name__ == "__main__":
    main()
