# DaCe 2.0.0b2: NestSDFG leaves an SDFG on which pattern matching raises ValueError.
#
# ValueError: SDFG (graph26) is not in list (DaCe's matcher prints this as a warning, and reports no match; it raises
# before it asks the transformation)
#
# Exit status: 1 if the bug is there, 0 if it is not, 2 if this script could not tell.

import contextlib
import sys
import traceback

try:
    import dace
    from dace.transformation.dataflow.wcr_conversion import AugAssignToWCR
    from dace.transformation.interstate.sdfg_nesting import NestSDFG
    from dace.transformation.passes.pattern_matching import match_patterns
except Exception:
    traceback.print_exc()
    sys.exit(2)


def build_0_graph26():
    sdfg = dace.SDFG("graph26")
    sdfg.add_view("A1", [1], dace.int32)
    sdfg.add_array("T2", [1], dace.float64, transient=True)
    sdfg.add_array("T1", [3], dace.int32)

    s27 = sdfg.add_state("s27", is_start_block=True)
    T2 = s27.add_access("T2")
    T2.setzero = True
    A1 = s27.add_access("A1")
    t31 = s27.add_tasklet("t31", {"x0": None}, {"y0": None}, "y0 = x0")
    T1 = s27.add_access("T1")
    s27.add_edge(T2, None, t31, "x0", dace.Memlet("T2[0]"))
    s27.add_edge(t31, "y0", A1, None, dace.Memlet("A1[0]"))
    s27.add_edge(A1, "views", T1, None, dace.Memlet("T1[0]"))
    return sdfg


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("T1", [3], dace.int32)

    s6 = sdfg.add_state("s6", is_start_block=True)
    T1 = s6.add_access("T1")
    graph26 = s6.add_nested_sdfg(build_0_graph26(), {}, {"T1": None}, {}, name="graph26")
    s6.add_edge(graph26, "T1", T1, None, dace.Memlet("T1[0]"))
    sdfg.reset_cfg_list()
    return sdfg


def transform(sdfg):
    dace.Config.set("optimizer", "match_exception", value=True)
    for match in list(match_patterns(sdfg, [NestSDFG]))[1:2]:
        match.apply_pattern(append=False)
    for match in list(match_patterns(sdfg, [AugAssignToWCR]))[0:1]:
        match.apply_pattern(append=False)
    return sdfg


ERROR = "ValueError"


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
