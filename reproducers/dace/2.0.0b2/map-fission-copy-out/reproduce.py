# DaCe 2.0.0b2: MapFission turns a valid SDFG into an invalid one.
#
# InvalidSDFGEdgeError: Dimensionality mismatch between src/dst subsets
#
# Exit status: 1 if the bug is there, 0 if it is not, 2 if this script could not tell.

import contextlib
import sys
import traceback

try:
    import dace
    from dace.transformation.dataflow.map_fission import MapFission
    from dace.transformation.passes.pattern_matching import match_patterns
except Exception:
    traceback.print_exc()
    sys.exit(2)


def connect(state, src, src_conn, dst, dst_conn, memlet):
    """Adds an edge and the connectors that it names."""
    if src_conn:
        src.add_out_connector(src_conn, force=True)
    if dst_conn:
        dst.add_in_connector(dst_conn, force=True)
    state.add_edge(src, src_conn, dst, dst_conn, memlet)


def build_0_graph5():
    sdfg = dace.SDFG("graph5")
    sdfg.add_symbol("j", dace.int32)
    sdfg.add_view("T1", [1], dace.float64)
    sdfg.add_scalar("T2", dace.float64, transient=True)
    sdfg.add_array("T1_0", [4], dace.float64)

    s6 = sdfg.add_state("s6", is_start_block=True)
    T2 = s6.add_access("T2")
    t9 = s6.add_tasklet("t9", {}, {"y0": None}, "y0 = 1")
    T1 = s6.add_access("T1")
    T1_0 = s6.add_access("T1_0")
    s6.add_edge(t9, "y0", T2, None, dace.Memlet("T2[0]"))
    s6.add_edge(T2, None, T1, None, dace.Memlet(data="T2", subset="0", other_subset="0"))
    s6.add_edge(T1, "views", T1_0, None, dace.Memlet("T1_0[j]"))
    return sdfg


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("T1", [4], dace.float64)

    s0 = sdfg.add_state("s0", is_start_block=True)
    T1 = s0.add_access("T1")
    map3_entry, map3_exit = s0.add_map("map3", {"j": "0:4"})
    graph5 = s0.add_nested_sdfg(build_0_graph5(), {}, {"T1_0": None}, {"j": "j"}, name="graph5")
    connect(s0, map3_exit, "OUT_T1", T1, None, dace.Memlet("T1[0:4]"))
    connect(s0, graph5, "T1_0", map3_exit, "IN_T1", dace.Memlet("T1[j]"))
    connect(s0, map3_entry, None, graph5, None, dace.Memlet())
    sdfg.reset_cfg_list()
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [MapFission]))[0:1]:
        match.apply_pattern(append=False)
    return sdfg


ERROR = "InvalidSDFGEdgeError"


def main():
    with not_the_bug():
        sdfg = build()
        sdfg.validate()
    with not_the_bug(unless=ERROR):
        sdfg = transform(sdfg)
    sdfg.validate()


@contextlib.contextmanager
def not_the_bug(unless=""):
    """An exception in here, unless its class has this name, says nothing of the bug."""
    try:
        yield
    except Exception as error:
        if type(error).__name__ == unless:
            raise
        traceback.print_exc()
        print("This script could not run as far as the bug.", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
