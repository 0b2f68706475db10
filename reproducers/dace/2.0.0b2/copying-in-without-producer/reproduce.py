# DaCe 2.0.0b2: RedundantArrayCopyingIn turns a valid SDFG into an invalid one.
#
# InvalidSDFGNodeError: Isolated node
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
    sdfg.add_array("T12", [2, 2], dace.float64, transient=True)
    sdfg.add_array("T13", [2, 2], dace.float64)
    sdfg.add_array("T19", [2, 2], dace.float64, transient=True)
    sdfg.add_array("A20", [2, 2], dace.float64)

    s0 = sdfg.add_state("s0", is_start_block=True)
    T13 = s0.add_access("T13")
    T12 = s0.add_access("T12")
    s0.add_edge(T13, None, T12, None, dace.Memlet(data="T12", subset="0:2, 0:2", other_subset="0:2, 0:2"))

    s20 = sdfg.add_state("s20")
    T12_2 = s20.add_access("T12")
    T19 = s20.add_access("T19")
    A20 = s20.add_access("A20")
    s20.add_edge(T12_2, None, T19, None, dace.Memlet(data="T12", subset="0:2, 0:2", other_subset="0:2, 0:2"))
    s20.add_edge(T19, None, A20, None, dace.Memlet(data="T19", subset="0:2, 0:2", other_subset="0:2, 0:2"))

    sdfg.add_edge(s0, s20, dace.InterstateEdge())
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
