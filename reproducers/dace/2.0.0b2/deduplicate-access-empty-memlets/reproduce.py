# DaCe 2.0.0b2: DeduplicateAccess raises AttributeError in can_be_applied on a valid SDFG.
#
# AttributeError: 'NoneType' object has no attribute 'dims' (DaCe's matcher prints this as a warning, and reports no
# match)
#
# Exit status: 1 if the bug is there, 0 if it is not, 2 if this script could not tell.

import contextlib
import sys
import traceback

try:
    import dace
    from dace.transformation.dataflow.dedup_access import DeduplicateAccess
    from dace.transformation.passes.pattern_matching import match_patterns
except Exception:
    traceback.print_exc()
    sys.exit(2)


def connect(state, src, src_conn, dst, dst_conn, memlet):
    """Adds an edge and the connectors that it names."""
    if src_conn:
        src.add_out_connector(src_conn, force=True)
    if dst_conn:
        dst.add_in_connector(dst_conn, force=True)
    state.add_edge(src, src_conn, dst, dst_conn, memlet)


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("A0", [4], dace.float64)
    sdfg.add_array("T2", [3], dace.float64)

    s0 = sdfg.add_state("s0", is_start_block=True)
    T2 = s0.add_access("T2")
    A0 = s0.add_access("A0")
    map13_entry, map13_exit = s0.add_map("map13", {"j": "0:3"})
    t23 = s0.add_tasklet("t23", {}, {"y0": None}, "y0 = 1")
    t24 = s0.add_tasklet("t24", {}, {"y0": None}, "y0 = 1")
    connect(s0, map13_exit, "OUT_T2", T2, None, dace.Memlet("T2[0:3]"))
    connect(s0, map13_exit, "OUT_A0", A0, None, dace.Memlet("A0[0:3]"))
    connect(s0, t23, "y0", map13_exit, "IN_T2", dace.Memlet("T2[j]"))
    connect(s0, t24, "y0", map13_exit, "IN_A0", dace.Memlet("A0[j]"))
    connect(s0, map13_entry, None, t24, None, dace.Memlet())
    connect(s0, map13_entry, None, t23, None, dace.Memlet())
    return sdfg


def transform(sdfg):
    dace.Config.set("optimizer", "match_exception", value=True)
    for match in list(match_patterns(sdfg, [DeduplicateAccess]))[0:1]:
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
