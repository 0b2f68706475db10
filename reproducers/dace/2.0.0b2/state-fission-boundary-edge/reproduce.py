# DaCe 2.0.0b2: ScalarToSymbolPromotion raises AssertionError on a valid SDFG, depending on the order in which the
# graph was built.
#
# AssertionError:
#
# Exit status: 1 if the bug is there, 0 if it is not, 2 if this script could not tell.

import contextlib
import sys
import traceback

try:
    import dace
    from dace.transformation.pass_pipeline import Pipeline
    from dace.transformation.passes.scalar_to_symbol import ScalarToSymbolPromotion
except Exception:
    traceback.print_exc()
    sys.exit(2)


def build(swapped):
    sdfg = dace.SDFG("program")
    sdfg.add_scalar("A0", dace.int32)
    sdfg.add_array("T3", [1], dace.int32, transient=True)
    sdfg.add_scalar("T5", dace.int32, transient=True)
    sdfg.add_array("T9", [1], dace.int32)

    s6 = sdfg.add_state("s6", is_start_block=True)
    t10 = s6.add_tasklet("t10", {"x0": None}, {"y0": None}, "y0 = x0")
    T9 = s6.add_access("T9")
    A0 = s6.add_access("A0")
    if swapped:
        T3 = s6.add_access("T3")
    T5 = s6.add_access("T5")
    if not swapped:
        T3 = s6.add_access("T3")
    s6.add_edge(A0, None, T5, None, dace.Memlet(data="T5", subset="0", other_subset="0"))
    s6.add_edge(A0, None, T3, None, dace.Memlet(data="A0", subset="0", other_subset="0"))
    s6.add_edge(T5, None, t10, "x0", dace.Memlet("T5[0]"))
    s6.add_edge(t10, "y0", T9, None, dace.Memlet("T9[0]"))
    return sdfg


def transform(sdfg, swapped):
    for each in list(sdfg.all_sdfgs_recursive()):
        step = ScalarToSymbolPromotion()
        Pipeline([step]).apply_pass(each, {})
    return sdfg


ERROR = "AssertionError"


def check(swapped):
    with not_the_bug():
        sdfg = build(swapped)
        sdfg.validate()
    with not_the_bug(unless=ERROR):
        sdfg = transform(sdfg, swapped)
    sdfg.validate()


def main():
    print("With AccessNode T3 before AccessNode T5 among the nodes:", file=sys.stderr)
    check(swapped=True)
    print("    passes", file=sys.stderr)
    print("With AccessNode T5 before AccessNode T3 among the nodes:", file=sys.stderr)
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
