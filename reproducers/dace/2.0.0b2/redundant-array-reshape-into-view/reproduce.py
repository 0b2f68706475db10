# DaCe 2.0.0b2: RedundantArray (in simplify) turns a valid SDFG into an invalid one.
#
# InvalidSDFGEdgeError: Dimensionality mismatch between src/dst subsets
#
# Exit status: 1 if the bug is there, 0 if it is not, 2 if this script could not tell.

import contextlib
import sys
import traceback

try:
    import dace
except Exception:
    traceback.print_exc()
    sys.exit(2)


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_symbol("p", dace.int64)
    sdfg.add_array("T4", [8, 2], dace.float64)
    sdfg.add_array("T5", [2, 4, 2], dace.float64, transient=True)
    sdfg.add_array("T12", [2, 8], dace.float64, transient=True)
    sdfg.add_array("T13", [16], dace.float64)

    s0 = sdfg.add_state("s0", is_start_block=True)
    T4 = s0.add_access("T4")
    T5 = s0.add_access("T5")
    s0.add_edge(T4, None, T5, None, dace.Memlet(data="T4", subset="0:8, 0:2", other_subset="0:2, 0:4, 0:2"))

    s14 = sdfg.add_state("s14")
    T5_2 = s14.add_access("T5")
    T12 = s14.add_access("T12")
    T13 = s14.add_access("T13")
    s14.add_edge(T5_2, None, T12, None, dace.Memlet(data="T12", subset="0:2, 0:8", other_subset="0:2, 0:4, 0:2"))
    s14.add_edge(T12, None, T13, None, dace.Memlet(data="T12", subset="0:2, 0:8", other_subset="0:16"))

    sdfg.add_edge(s0, s14, dace.InterstateEdge(assignments={"p": "0"}))
    return sdfg


def transform(sdfg):
    sdfg.simplify(validate=False)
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
