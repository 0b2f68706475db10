# DaCe 2.0.0b2: WCRToAugAssign raises NotImplementedError on a valid SDFG.
#
# NotImplementedError:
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


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("A0", [4], dace.float64)

    s0 = sdfg.add_state("s0", is_start_block=True)
    A0 = s0.add_access("A0")
    t9 = s0.add_tasklet("t9", {}, {"y0": None}, "y0 = 1")
    s0.add_edge(t9, "y0", A0, None, dace.Memlet("A0[2]", wcr="lambda a, b: min(a, b)"))
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [WCRToAugAssign]))[0:1]:
        match.apply_pattern(append=False)
    return sdfg


ERROR = "NotImplementedError"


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
