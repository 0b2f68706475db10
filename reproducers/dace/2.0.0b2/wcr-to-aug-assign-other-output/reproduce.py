# DaCe 2.0.0b2: WCRToAugAssign turns a valid SDFG into an invalid one.
#
# InvalidSDFGEdgeError: Memlet data does not match source or destination data nodes
#
# Exit status: 1 if the bug is there, 0 if it is not, 2 if this script could not tell.

import contextlib
import sys
import traceback

try:
    import dace
    from dace.transformation.dataflow.wcr_conversion import WCRToAugAssign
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
    sdfg.add_array("A7", [3], dace.float64)
    sdfg.add_array("T8", [3], dace.float64)

    s0 = sdfg.add_state("s0", is_start_block=True)
    A7 = s0.add_access("A7")
    T8 = s0.add_access("T8")
    map27_entry, map27_exit = s0.add_map("map27", {"j": "0:3"})
    t29 = s0.add_tasklet("t29", {}, {"y0": None}, "y0 = 1")
    t30 = s0.add_tasklet("t30", {}, {"y0": None}, "y0 = 1")
    connect(s0, map27_exit, "OUT_A7", A7, None, dace.Memlet("A7[0:3]"))
    connect(s0, map27_exit, "OUT_T8", T8, None, dace.Memlet("T8[0]", wcr="lambda a, b: a + b", volume=3))
    connect(s0, t29, "y0", map27_exit, "IN_A7", dace.Memlet("A7[j]"))
    connect(s0, t30, "y0", map27_exit, "IN_T8", dace.Memlet("T8[0]", wcr="lambda a, b: a + b"))
    connect(s0, map27_entry, None, t29, None, dace.Memlet())
    connect(s0, map27_entry, None, t30, None, dace.Memlet())
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [WCRToAugAssign]))[0:1]:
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
