# DaCe 2.0.0b2: RedundantArrayCopyingIn turns a valid SDFG into an invalid one.
#
# InvalidSDFGNodeError: Dangling in-connector x0
#
# Exit status: 1 if the bug is there, 0 if it is not, 2 if this script could not tell.

import contextlib
import sys
import traceback

try:
    import dace
    from dace.transformation.dataflow.redundant_array_copying import RedundantArrayCopyingIn
    from dace.transformation.passes.pattern_matching import match_patterns
except Exception:
    traceback.print_exc()
    sys.exit(2)


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("T4", [1], dace.float64)
    sdfg.add_array("T5", [1], dace.float64, transient=True)
    sdfg.add_array("T6", [1], dace.float64, transient=True)
    sdfg.add_array("T7", [1], dace.float64)

    s0 = sdfg.add_state("s0", is_start_block=True)
    T4 = s0.add_access("T4")
    T5 = s0.add_access("T5")
    T6 = s0.add_access("T6")
    T7 = s0.add_access("T7")
    T4_2 = s0.add_access("T4")
    t14 = s0.add_tasklet("t14", {"x0": None}, {"y0": None}, "y0 = x0")
    s0.add_edge(T4, None, T5, None, dace.Memlet(data="T4", subset="0", other_subset="0"))
    s0.add_edge(T5, None, T6, None, dace.Memlet(data="T5", subset="0", other_subset="0"))
    s0.add_edge(T6, None, T7, None, dace.Memlet(data="T6", subset="0", other_subset="0"))
    s0.add_edge(T6, None, t14, "x0", dace.Memlet("T6[0]"))
    s0.add_edge(t14, "y0", T4_2, None, dace.Memlet("T4[0]"))
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [RedundantArrayCopyingIn]))[0:1]:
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
