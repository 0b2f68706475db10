# DaCe 2.0.0b2: ScalarFission turns a valid SDFG into an invalid one, depending on the order in which the graph was
# built.
#
# InvalidSDFGEdgeError: Memlet data does not match source or destination data nodes
#
# Exit status: 1 if the bug is there, 0 if it is not, 2 if this script could not tell.

import contextlib
import sys
import traceback

try:
    import dace
    from dace.transformation.pass_pipeline import Pipeline
    from dace.transformation.passes.scalar_fission import ScalarFission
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


def build(swapped):
    sdfg = dace.SDFG("program")
    sdfg.add_array("T6", [1], dace.float64, transient=True)

    if not swapped:
        s6 = sdfg.add_state("s6", is_start_block=True)
        T6 = s6.add_access("T6")
        t8 = s6.add_tasklet("t8", {}, {"y0": None}, "y0 = 1")
        s6.add_edge(t8, "y0", T6, None, dace.Memlet("T6[0]"))
    s22 = sdfg.add_state("s22")
    if not swapped:
        T6_2 = s22.add_access("T6")
    if swapped:
        T6 = s22.add_access("T6")
    map27_entry, map27_exit = s22.add_map("map27", {"i": "0:4"})
    t7 = s22.add_tasklet("t7", {}, {"y0": None}, "y0 = 1")
    if not swapped:
        connect(s22, map27_exit, "OUT_T6", T6_2, None, dace.Memlet("T6[0]", wcr="lambda a, b: a * b", volume=4))
    if swapped:
        connect(s22, map27_exit, "OUT_T6", T6, None, dace.Memlet("T6[0]", wcr="lambda a, b: a * b", volume=4))
    connect(s22, t7, "y0", map27_exit, "IN_T6", dace.Memlet("T6[0]", wcr="lambda a, b: a * b"))
    connect(s22, map27_entry, None, t7, None, dace.Memlet())

    if swapped:
        s6 = sdfg.add_state("s6", is_start_block=True)
        T6_2 = s6.add_access("T6")
        t8 = s6.add_tasklet("t8", {}, {"y0": None}, "y0 = 1")
        s6.add_edge(t8, "y0", T6_2, None, dace.Memlet("T6[0]"))
    sdfg.add_edge(s6, s22, dace.InterstateEdge())
    return sdfg


def transform(sdfg, swapped):
    step = ScalarFission()
    Pipeline([step]).apply_pass(sdfg, {})
    return sdfg


ERROR = "InvalidSDFGEdgeError"


def check(swapped):
    with not_the_bug():
        sdfg = build(swapped)
        sdfg.validate()
    with not_the_bug(unless=ERROR):
        sdfg = transform(sdfg, swapped)
    sdfg.validate()


def main():
    print("With SDFGState s22 before SDFGState s6 among the states:", file=sys.stderr)
    check(swapped=True)
    print("    passes", file=sys.stderr)
    print("With SDFGState s6 before SDFGState s22 among the states:", file=sys.stderr)
    check(swapped=False)
    print("    passes", file=sys.stderr)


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
