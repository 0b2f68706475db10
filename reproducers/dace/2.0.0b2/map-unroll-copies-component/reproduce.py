# DaCe 2.0.0b2: MapUnroll at s0: map12 (application 1 in MapUnroll) leaves two conflicting accesses with no order
# between them.
#
# race on T5[0]: the write by the copy n1 -> n2: T5[0:4] -> [0:4] and the write by the copy n5 -> n6: T5[0:4] -> [0:4]
# have no path between them
#
# This script fails while the bug is there.

import dace
import networkx as nx
from dace.transformation.dataflow.map_unroll import MapUnroll
from dace.transformation.passes.pattern_matching import match_patterns


def connect(state, src, src_conn, dst, dst_conn, memlet):
    """Adds an edge and the connectors that it names."""
    if src_conn:
        src.add_out_connector(src_conn, force=True)
    if dst_conn:
        dst.add_in_connector(dst_conn, force=True)
    state.add_edge(src, src_conn, dst, dst_conn, memlet)


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("T4", [4], dace.float64)
    sdfg.add_array("T5", [4], dace.float64)

    s0 = sdfg.add_state("s0", is_start_block=True)
    T4 = s0.add_access("T4")
    T5 = s0.add_access("T5")
    T4_2 = s0.add_access("T4")
    map12_entry, map12_exit = s0.add_map("map12", {"i": "0:4"})
    t14 = s0.add_tasklet("t14", {"x1": None}, {"y0": None}, "y0 = x1")
    s0.add_edge(T4, None, T5, None, dace.Memlet(data="T5", subset="0:4", other_subset="0:4"))
    connect(s0, T5, None, map12_entry, "IN_T5", dace.Memlet("T5[0]", volume=4))
    connect(s0, map12_exit, "OUT_T4", T4_2, None, dace.Memlet("T4[0:4]"))
    connect(s0, map12_entry, "OUT_T5", t14, "x1", dace.Memlet("T5[0]"))
    connect(s0, t14, "y0", map12_exit, "IN_T4", dace.Memlet("T4[i]"))
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [MapUnroll]))[0:1]:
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
    assert not unordered(sdfg, "T5", "T5"), "no path orders the two accesses"


if __name__ == "__main__":
    main()
