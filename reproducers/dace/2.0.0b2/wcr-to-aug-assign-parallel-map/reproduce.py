# DaCe 2.0.0b2: WCRToAugAssign at s0: t12, map10, T2 (application 1 in WCRToAugAssign) leaves two conflicting accesses
# with no order between them.
#
# race on T2[0]: the write by n6 (augassign) at i=0 and the read by n6 (augassign) at i=1 belong to different
# iterations of n2 (map10[i=0:2])
#
# This script fails while the bug is there.

import dace
from dace.transformation.dataflow.wcr_conversion import WCRToAugAssign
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
    sdfg.add_array("T2", [1], dace.float32)

    s0 = sdfg.add_state("s0", is_start_block=True)
    T2 = s0.add_access("T2")
    map10_entry, map10_exit = s0.add_map("map10", {"i": "0:2"})
    t12 = s0.add_tasklet("t12", {}, {"y0": None}, "y0 = 1")
    connect(s0, map10_exit, "OUT_T2", T2, None, dace.Memlet("T2[0]", wcr="lambda a, b: a + b", volume=2))
    connect(s0, t12, "y0", map10_exit, "IN_T2", dace.Memlet("T2[0]", wcr="lambda a, b: a + b"))
    connect(s0, map10_entry, None, t12, None, dace.Memlet())
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [WCRToAugAssign]))[0:1]:
        match.apply_pattern(append=False)


def main():
    sdfg = build()
    before = sdfg.hash_sdfg()
    transform(sdfg)
    assert sdfg.hash_sdfg() == before, "it applied, and left the race above"


if __name__ == "__main__":
    main()
