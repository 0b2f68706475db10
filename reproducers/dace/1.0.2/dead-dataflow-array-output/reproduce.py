# DaCe 1.0.2: DeadDataflowElimination raises AttributeError on a valid SDFG.
#
# AttributeError: 'pointer' object has no attribute 'typename'
#
# Exit status: 1 if the bug is there, 0 if it is not, 2 if this script could not tell.

import contextlib
import sys
import traceback

try:
    import dace
    from dace.transformation.pass_pipeline import Pipeline
    from dace.transformation.passes.dead_dataflow_elimination import DeadDataflowElimination
except Exception:
    traceback.print_exc()
    sys.exit(2)


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_symbol("q", dace.int64)
    sdfg.add_array("A0", [2], dace.float64)
    sdfg.add_array("T3", [4], dace.float64, transient=True)

    s0 = sdfg.add_state("s0", is_start_block=True)

    s13 = sdfg.add_state("s13")
    T3 = s13.add_access("T3")
    t19 = s13.add_tasklet("t19", {}, {"y0": None}, "t1 = 7\ny0[0] = t1\ny0[1] = t1")
    s13.add_edge(t19, "y0", T3, None, dace.Memlet("T3[q:q + 2]"))

    sdfg.add_edge(s0, s13, dace.InterstateEdge(assignments={"q": "(int(A0[1]) % 2 + 2) % 2"}))
    return sdfg


def transform(sdfg):
    for each in list(sdfg.all_sdfgs_recursive()):
        step = DeadDataflowElimination()
        Pipeline([step]).apply_pass(each, {})
    return sdfg


ERROR = "AttributeError"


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
