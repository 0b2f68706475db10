# DaCe 2.0.0b2: BufferTiling raises ValueError on a valid SDFG.
#
# ValueError: Transformation cannot be applied on the given subgraph ("can_be_applied" failed)
#
# Exit status: 1 if the bug is there, 0 if it is not, 2 if this script could not tell.

import contextlib
import sys
import traceback

try:
    import dace
    from dace.transformation.dataflow.buffer_tiling import BufferTiling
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
    sdfg.add_array("T2", [1], dace.float64)
    sdfg.add_array("T3", [3], dace.float64, transient=True)
    sdfg.add_array("T4", [3], dace.float64)

    s16 = sdfg.add_state("s16", is_start_block=True)
    T2 = s16.add_access("T2")
    T3 = s16.add_access("T3")
    map21_entry, map21_exit = s16.add_map("map21", {"i1": "0:3"})
    t23 = s16.add_tasklet("t23", {"x1": None}, {"y0": None}, "y0 = x1")
    T4 = s16.add_access("T4")
    map25_entry, map25_exit = s16.add_map("map25", {"i": "0:3"})
    t27 = s16.add_tasklet("t27", {"x0": None}, {"y0": None}, "y0 = x0")
    connect(s16, T2, None, map21_entry, "IN_T2", dace.Memlet("T2[0]", volume=3))
    connect(s16, map21_exit, "OUT_T3", T3, None, dace.Memlet("T3[0:3]"))
    connect(s16, map21_entry, "OUT_T2", t23, "x1", dace.Memlet("T2[0]"))
    connect(s16, t23, "y0", map21_exit, "IN_T3", dace.Memlet("T3[2 - i1]"))
    connect(s16, T3, None, map25_entry, "IN_T3", dace.Memlet("T3[0:3]"))
    connect(s16, map25_exit, "OUT_T4", T4, None, dace.Memlet("T4[0:3]"))
    connect(s16, map25_entry, "OUT_T3", t27, "x0", dace.Memlet("T3[i]"))
    connect(s16, t27, "y0", map25_exit, "IN_T4", dace.Memlet("T4[i]"))
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [BufferTiling], options=[{"tile_sizes": (2,)}]))[0:1]:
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
