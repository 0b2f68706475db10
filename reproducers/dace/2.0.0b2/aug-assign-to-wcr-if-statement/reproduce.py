# DaCe 2.0.0b2: AugAssignToWCR raises AttributeError in can_be_applied on a valid SDFG.
#
# AttributeError: 'If' object has no attribute 'targets' (DaCe's matcher prints this as a warning, and reports no
# match)
#
# Exit status: 1 if the bug is there, 0 if it is not, 2 if this script could not tell.

import contextlib
import sys
import traceback

try:
    import dace
    from dace.transformation.dataflow.wcr_conversion import AugAssignToWCR
    from dace.transformation.passes.pattern_matching import match_patterns
except Exception:
    traceback.print_exc()
    sys.exit(2)


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("A0", [1], dace.float64)

    s0 = sdfg.add_state("s0", is_start_block=True)
    A0 = s0.add_access("A0")
    A0_2 = s0.add_access("A0")
    t3 = s0.add_tasklet("t3", {"x0": None}, {"y0": None}, "if (x0 > 0):\n    y0 = x0")
    s0.add_edge(A0, None, t3, "x0", dace.Memlet("A0[0]"))
    s0.add_edge(t3, "y0", A0_2, None, dace.Memlet("A0[0]", dynamic=True))
    return sdfg


def transform(sdfg):
    dace.Config.set("optimizer", "match_exception", value=True)
    for match in list(match_patterns(sdfg, [AugAssignToWCR]))[0:1]:
        match.apply_pattern(append=False)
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
