# DaCe 2.0.0b2: StateFusion at program: s0, s7 (application 1 in StateFusion) leaves two conflicting accesses with no
# order between them.
#
# race on T1[2]: the write by n4 (t13) and the write by n6 (t11) have no path between them
#
# This script fails while the bug is there.

import dace
import networkx as nx
from dace.transformation.interstate.state_fusion import StateFusion
from dace.transformation.passes.pattern_matching import match_patterns


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("T1", [6], dace.float64)

    s0 = sdfg.add_state("s0", is_start_block=True)
    T1 = s0.add_access("T1")
    T1_2 = s0.add_access("T1")
    t12 = s0.add_tasklet("t12", {}, {"y0": None}, "y0 = 1")
    t13 = s0.add_tasklet("t13", {"x0": None}, {"y0": None}, "y0 = x0")
    s0.add_edge(t12, "y0", T1, None, dace.Memlet("T1[0]"))
    s0.add_edge(T1, None, t13, "x0", dace.Memlet("T1[2]"))
    s0.add_edge(t13, "y0", T1_2, None, dace.Memlet("T1[2]"))

    s7 = sdfg.add_state("s7")
    T1_3 = s7.add_access("T1")
    T1_4 = s7.add_access("T1")
    t11 = s7.add_tasklet("t11", {"x0": None}, {"y0": None}, "y0 = x0")
    s7.add_edge(T1_3, None, t11, "x0", dace.Memlet("T1[0]"))
    s7.add_edge(t11, "y0", T1_4, None, dace.Memlet("T1[2]"))

    sdfg.add_edge(s0, s7, dace.InterstateEdge())
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [StateFusion]))[0:1]:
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
    assert not unordered(sdfg, "t13", "t11"), "no path orders the two accesses"


if __name__ == "__main__":
    main()
