# DaCe 2.0.0b2: MapToForLoop turns a valid SDFG into an invalid one.
#
# InvalidSDFGNodeError: Ambiguous or invalid edge to/from a View access node
#
# Exit status: 1 if the bug is there, 0 if it is not, 2 if this script could not tell.

import contextlib
import sys
import traceback

try:
    import dace
    from dace.transformation.dataflow.map_for_loop import MapToForLoop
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


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("A0", [6], dace.float64)
    sdfg.add_array("T2", [6], dace.float64)
    sdfg.add_view("V3", [6], dace.float64)

    s7 = sdfg.add_state("s7", is_start_block=True)
    T2 = s7.add_access("T2")
    A0 = s7.add_access("A0")
    V3 = s7.add_access("V3")
    map13_entry, map13_exit = s7.add_map("map13", {"i": "0:6"})
    t15 = s7.add_tasklet("t15", {"x1": None}, {"y0": None}, "y0 = x1")
    s7.add_edge(T2, None, V3, "views", dace.Memlet("T2[0:6]"))
    connect(s7, V3, None, map13_entry, "IN_V3", dace.Memlet("V3[0:6]"))
    connect(s7, map13_exit, "OUT_A0", A0, None, dace.Memlet("A0[0:6]"))
    connect(s7, map13_entry, "OUT_V3", t15, "x1", dace.Memlet("V3[5 - i]"))
    connect(s7, t15, "y0", map13_exit, "IN_A0", dace.Memlet("A0[5 - i]"))
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [MapToForLoop]))[0:1]:
        match.apply_pattern(append=False)
    return sdfg


ERROR = "InvalidSDFGNodeError"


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
