# DaCe 2.0.0b2: MapFission raises RuntimeError on a valid SDFG.
#
# RuntimeError: Leftover nodes in queue: deque([AccessNode (A7)])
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


def build_0_graph30():
    sdfg = dace.SDFG("graph30")
    sdfg.add_array("T0", [2], dace.float64)
    sdfg.add_array("T2", [2], dace.float64, transient=True)

    s31 = sdfg.add_state("s31", is_start_block=True)
    T0 = s31.add_access("T0")
    T2 = s31.add_access("T2")
    T2.setzero = True
    t47 = s31.add_tasklet("t47", {"x0": None}, {"y0": None}, "y0 = x0")
    s31.add_edge(T0, None, t47, "x0", dace.Memlet("T0[0]"))
    s31.add_edge(t47, "y0", T2, None, dace.Memlet("T2[0]"))
    return sdfg


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("A7", [2], dace.float64)
    sdfg.add_array("T8", [2], dace.float64, transient=True)

    s0 = sdfg.add_state("s0", is_start_block=True)
    A7 = s0.add_access("A7")
    map23_entry, map23_exit = s0.add_map("map23", {"i": "0:2"})
    T8 = s0.add_access("T8")
    t28 = s0.add_tasklet("t28", {}, {"y0": None}, "t1 = 3\ny0[0] = t1\ny0[1] = t1")
    graph30 = s0.add_nested_sdfg(build_0_graph30(), {"T0": None}, {}, {}, name="graph30")
    t46 = s0.add_tasklet("t46", {}, {"y0": None}, "y0[(((dace.int64(1) % 2) + 2) % 2)] = 5")
    connect(s0, map23_exit, "OUT_A7", A7, None, dace.Memlet("A7[0:2]", wcr="lambda a, b: min(a, b)"))
    s0.add_edge(t28, "y0", T8, None, dace.Memlet("T8[0:2]"))
    s0.add_edge(T8, None, graph30, "T0", dace.Memlet("T8[0]"))
    connect(s0, t46, "y0", map23_exit, "IN_A7", dace.Memlet("A7[0:2]", wcr="lambda a, b: min(a, b)", volume=1))
    connect(s0, map23_entry, None, t28, None, dace.Memlet())
    connect(s0, graph30, None, map23_exit, None, dace.Memlet())
    connect(s0, map23_entry, None, t46, None, dace.Memlet())
    sdfg.reset_cfg_list()
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [MapFission]))[0:1]:
        match.apply_pattern(append=False)
    return sdfg


ERROR = "RuntimeError"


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
