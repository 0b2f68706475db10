# DaCe 1.0.1: FuseStates (application 1 in FuseStates) leaves two conflicting accesses with no order between them.
#
# race on T3[0]: the read by n5 (t18) and the write by the copy n2 -> n6: A5[0] -> [0] have no path between them
#
# This script fails while the bug is there.

import os
import subprocess
import sys

import dace
import networkx as nx
from dace.transformation.pass_pipeline import Pipeline
from dace.transformation.passes.fusion_inline import FuseStates


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("T3", [1], dace.float32)
    sdfg.add_array("A5", [1], dace.float32)
    sdfg.add_array("T6", [1], dace.float64)
    sdfg.add_array("T7", [1], dace.float64)

    s0 = sdfg.add_state("s0", is_start_block=True)
    T3 = s0.add_access("T3")
    A5 = s0.add_access("A5")
    T6 = s0.add_access("T6")
    t17 = s0.add_tasklet("t17", {}, {"y0": None}, "y0 = 1")
    t18 = s0.add_tasklet("t18", {"x0": None}, {"y0": None}, "y0 = x0")
    s0.add_edge(T3, None, A5, None, dace.Memlet(data="A5", subset="0", other_subset="0"))
    s0.add_edge(t17, "y0", T3, None, dace.Memlet("T3[0]"))
    s0.add_edge(T3, None, t18, "x0", dace.Memlet("T3[0]"))
    s0.add_edge(t18, "y0", T6, None, dace.Memlet("T6[0]"))

    s12 = sdfg.add_state("s12")
    A5_2 = s12.add_access("A5")
    T3_2 = s12.add_access("T3")
    T6_2 = s12.add_access("T6")
    T7 = s12.add_access("T7")
    s12.add_edge(A5_2, None, T3_2, None, dace.Memlet(data="A5", subset="0", other_subset="0"))
    s12.add_edge(T6_2, None, T7, None, dace.Memlet(data="T7", subset="0", other_subset="0"))

    sdfg.add_edge(s0, s12, dace.InterstateEdge())
    return sdfg


def transform(sdfg):
    Pipeline([FuseStates()]).apply_pass(sdfg, {})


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
    assert not unordered(sdfg, "t18", "T3"), "no path orders the two accesses"


if __name__ == "__main__":
    if "--once" in sys.argv:
        main()
    else:  # The order of a set changes from process to process, and only some orders fail.
        for seed in range(24):
            command = [sys.executable, __file__, "--once"]
            if subprocess.run(command, env={**os.environ, "PYTHONHASHSEED": str(seed)}).returncode:
                sys.exit(f"failed with PYTHONHASHSEED={seed}")
