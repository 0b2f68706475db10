# DaCe 2.0.0b2: RedundantArrayCopying turns a valid SDFG into an invalid one.
#
# InvalidSDFGNodeError: Ambiguous or invalid edge to/from a View access node
#
# Exit status: 1 if the bug is there, 0 if it is not, 2 if this script could not tell.

import contextlib
import sys
import traceback

try:
    import dace
    from dace.transformation.dataflow.redundant_array_copying import RedundantArrayCopying
    from dace.transformation.passes.pattern_matching import match_patterns
except Exception:
    traceback.print_exc()
    sys.exit(2)


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("A0", [1], dace.float64)
    sdfg.add_array("T2", [6], dace.float64, transient=True)
    sdfg.add_view("V3", [1], dace.float64)
    sdfg.add_view("V4", [1], dace.float64)

    s5 = sdfg.add_state("s5", is_start_block=True)
    t6 = s5.add_tasklet("t6", {}, {"y0": None}, "y0 = 1")
    T2 = s5.add_access("T2")
    V3 = s5.add_access("V3")
    V4 = s5.add_access("V4")
    t12 = s5.add_tasklet("t12", {"x0": None}, {"y0": None}, "y0 = x0")
    A0 = s5.add_access("A0")
    s5.add_edge(t6, "y0", V3, None, dace.Memlet("V3[0]"))
    s5.add_edge(V3, "views", T2, None, dace.Memlet("T2[0]"))
    s5.add_edge(T2, None, V4, "views", dace.Memlet("T2[0]"))
    s5.add_edge(V4, None, t12, "x0", dace.Memlet("V4[0]"))
    s5.add_edge(t12, "y0", A0, None, dace.Memlet("A0[0]"))
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [RedundantArrayCopying]))[0:1]:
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
