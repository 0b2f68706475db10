# DaCe 2.0.0b2: RedundantWriteSlice (in ArrayElimination) raises ValueError on a valid SDFG, depending on the order in
# which the graph was built.
#
# ValueError: Dimension mismatch in composition: Subset composed must be either completely stripped of all non-data
# dimensions or be not stripped of latter at all.
#
# Exit status: 1 if the bug is there, 0 if it is not, 2 if this script could not tell.

import contextlib
import sys
import traceback

try:
    import dace
    from dace.transformation.pass_pipeline import Pipeline
    from dace.transformation.passes.array_elimination import ArrayElimination
except Exception:
    traceback.print_exc()
    sys.exit(2)


def build(swapped):
    sdfg = dace.SDFG("program")
    sdfg.add_array("T8", [2], dace.float64, transient=True)
    sdfg.add_array("T7", [1, 2], dace.float64, transient=True)
    sdfg.add_array("T6", [2, 1], dace.float64, transient=True)
    sdfg.add_array("T4", [1, 2], dace.float64)

    s0 = sdfg.add_state("s0", is_start_block=True)
    T4 = s0.add_access("T4")
    T8 = s0.add_access("T8")
    if swapped:
        T7 = s0.add_access("T7")
    T6 = s0.add_access("T6")
    if not swapped:
        T7 = s0.add_access("T7")
    s0.add_edge(T7, None, T8, None, dace.Memlet(data="T8", subset="0:2", other_subset="0, 0:2"))
    s0.add_edge(T4, None, T6, None, dace.Memlet(data="T4", subset="0, 0:2", other_subset="0:2, 0"))
    s0.add_edge(T6, None, T7, None, dace.Memlet(data="T6", subset="0:2, 0", other_subset="0, 0:2"))
    return sdfg


def transform(sdfg, swapped):
    for each in list(sdfg.all_sdfgs_recursive()):
        step = ArrayElimination()
        Pipeline([step]).apply_pass(each, {})
    return sdfg


ERROR = "ValueError"


def check(swapped):
    with not_the_bug():
        sdfg = build(swapped)
        sdfg.validate()
    with not_the_bug(unless=ERROR):
        sdfg = transform(sdfg, swapped)
    sdfg.validate()


def main():
    print("With AccessNode T7 before AccessNode T6 among the nodes:", file=sys.stderr)
    check(swapped=True)
    print("    passes", file=sys.stderr)
    print("With AccessNode T6 before AccessNode T7 among the nodes:", file=sys.stderr)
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
