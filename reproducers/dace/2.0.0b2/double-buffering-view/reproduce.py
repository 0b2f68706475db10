# DaCe 2.0.0b2: DoubleBuffering turns a valid SDFG into an invalid one.
#
# InvalidSDFGNodeError: Ambiguous or invalid edge to/from a View access node
#
# Exit status: 1 if the bug is there, 0 if it is not, 2 if this script could not tell.

import contextlib
import sys
import traceback

try:
    import dace
    from dace.transformation.dataflow.double_buffering import DoubleBuffering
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
    sdfg.add_array("T1", [6], dace.float64)
    sdfg.add_view("V2", [1], dace.float64)

    s6 = sdfg.add_state("s6", is_start_block=True)
    T1 = s6.add_access("T1")
    A0 = s6.add_access("A0")
    map11_entry, map11_exit = s6.add_map("map11", {"i": "0:6"})
    V2 = s6.add_access("V2")
    t14 = s6.add_tasklet("t14", {"x1": None}, {"y0": None}, "y0 = x1")
    connect(s6, T1, None, map11_entry, "IN_T1", dace.Memlet("T1[0:6]"))
    connect(s6, map11_exit, "OUT_A0", A0, None, dace.Memlet("A0[0:6]"))
    connect(s6, map11_entry, "OUT_T1", V2, "views", dace.Memlet("T1[i]"))
    s6.add_edge(V2, None, t14, "x1", dace.Memlet("V2[0]"))
    connect(s6, t14, "y0", map11_exit, "IN_A0", dace.Memlet("A0[i]"))
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [DoubleBuffering]))[0:1]:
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
