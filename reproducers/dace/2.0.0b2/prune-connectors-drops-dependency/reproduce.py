# DaCe 2.0.0b2: PruneConnectors at s0: graph5 (application 1 in PruneConnectors) leaves two conflicting accesses with
# no order between them.
#
# race on T1[0]: the write by n1 (t1) and the read by n7 (t10) have no path between them
#
# This script fails while the bug is there.

import dace
import networkx as nx
from dace.transformation.dataflow.prune_connectors import PruneConnectors
from dace.transformation.passes.pattern_matching import match_patterns


def connect(state, src, src_conn, dst, dst_conn, memlet):
    """Adds an edge and the connectors that it names."""
    if src_conn:
        src.add_out_connector(src_conn, force=True)
    if dst_conn:
        dst.add_in_connector(dst_conn, force=True)
    state.add_edge(src, src_conn, dst, dst_conn, memlet)


def build_0_graph5():
    sdfg = dace.SDFG("graph5")
    sdfg.add_symbol("i", dace.int32)
    sdfg.add_view("X", [1], dace.float64)
    sdfg.add_view("Y", [1], dace.float64)
    sdfg.add_array("T1", [2], dace.float64)
    sdfg.add_array("T1_0", [2], dace.float64)

    s6 = sdfg.add_state("s6", is_start_block=True)
    t7 = s6.add_tasklet("t7", {}, {"y0": None}, "y0 = 2")
    Y = s6.add_access("Y")
    T1_0 = s6.add_access("T1_0")
    s6.add_edge(t7, "y0", Y, None, dace.Memlet("Y[0]"))
    s6.add_edge(Y, "views", T1_0, None, dace.Memlet("T1_0[i]"))
    return sdfg


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("A0", [1], dace.float64)
    sdfg.add_array("T1", [2], dace.float64, transient=True)

    s0 = sdfg.add_state("s0", is_start_block=True)
    t1 = s0.add_tasklet("t1", {}, {"y0": None}, "y0 = 1")
    T1 = s0.add_access("T1")
    map3_entry, map3_exit = s0.add_map("map3", {"i": "1"})
    graph5 = s0.add_nested_sdfg(build_0_graph5(), {"T1": None}, {"T1_0": None}, {"i": "i"}, name="graph5")
    T1_2 = s0.add_access("T1")
    t10 = s0.add_tasklet("t10", {"x0": None}, {"y0": None}, "y0 = x0")
    A0 = s0.add_access("A0")
    s0.add_edge(t1, "y0", T1, None, dace.Memlet("T1[0]"))
    connect(s0, T1, None, map3_entry, "IN_T1", dace.Memlet("T1[0]"))
    connect(s0, map3_entry, "OUT_T1", graph5, "T1", dace.Memlet("T1[0]"))
    connect(s0, graph5, "T1_0", map3_exit, "IN_T1", dace.Memlet("T1[i]"))
    connect(s0, map3_exit, "OUT_T1", T1_2, None, dace.Memlet("T1[1]"))
    s0.add_edge(T1_2, None, t10, "x0", dace.Memlet("T1[0]"))
    s0.add_edge(t10, "y0", A0, None, dace.Memlet("A0[0]"))
    sdfg.reset_cfg_list()
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [PruneConnectors]))[0:1]:
        match.apply_pattern(append=False)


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
    assert not unordered(sdfg, "t1", "t10"), "no path orders the two accesses"


if __name__ == "__main__":
    main()
