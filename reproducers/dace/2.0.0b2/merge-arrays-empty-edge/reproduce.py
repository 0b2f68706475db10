# DaCe 2.0.0b2: InMergeArrays raises TypeError on a valid SDFG, depending on the order in which the graph was built.
#
# TypeError: 'NoneType' object is not subscriptable
#
# Exit status: 1 if the bug is there, 0 if it is not, 2 if this script could not tell.

import contextlib
import sys
import traceback

try:
    import dace
    from dace.transformation.dataflow.merge_arrays import InMergeArrays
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


def build(swapped):
    sdfg = dace.SDFG("program")
    sdfg.add_array("A", [4], dace.float64)
    sdfg.add_array("B", [4], dace.float64)

    s0 = sdfg.add_state("s0", is_start_block=True)
    map1_entry, map1_exit = s0.add_map("map1", {"i": "0:2"})
    A = s0.add_access("A")
    A_2 = s0.add_access("A")
    t5 = s0.add_tasklet("t5", {"x": None, "w": None}, {"y": None}, "y = (x + w)")
    B = s0.add_access("B")
    if swapped:
        connect(s0, A, None, map1_entry, "IN_a", dace.Memlet("A[0:2]"))
    connect(s0, A, None, map1_entry, None, dace.Memlet())
    if not swapped:
        connect(s0, A, None, map1_entry, "IN_a", dace.Memlet("A[0:2]"))
    connect(s0, A_2, None, map1_entry, "IN_b", dace.Memlet("A[2:4]"))
    connect(s0, map1_entry, "OUT_a", t5, "x", dace.Memlet("A[i]"))
    connect(s0, map1_entry, "OUT_b", t5, "w", dace.Memlet("A[i + 2]"))
    connect(s0, t5, "y", map1_exit, "IN_B", dace.Memlet("B[i]"))
    connect(s0, map1_exit, "OUT_B", B, None, dace.Memlet("B[0:2]"))
    return sdfg


def transform(sdfg, swapped):
    for match in list(match_patterns(sdfg, [InMergeArrays]))[0:1]:
        match.apply_pattern(append=False)
    return sdfg


ERROR = "TypeError"


def check(swapped):
    with not_the_bug():
        sdfg = build(swapped)
        sdfg.validate()
    with not_the_bug(unless=ERROR):
        sdfg = transform(sdfg, swapped)
    sdfg.validate()


def main():
    print("With A -> map1.IN_a before A -> map1 among the edges:", file=sys.stderr)
    check(swapped=True)
    print("    passes", file=sys.stderr)
    print("With A -> map1 before A -> map1.IN_a among the edges:", file=sys.stderr)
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
