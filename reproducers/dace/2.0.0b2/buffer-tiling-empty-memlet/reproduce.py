# DaCe 2.0.0b2: BufferTiling raises AttributeError on a valid SDFG.
#
# AttributeError: 'NoneType' object has no attribute 'ranges'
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
    sdfg.add_array("T4", [4], dace.float64, transient=True)

    s0 = sdfg.add_state("s0", is_start_block=True)
    T4 = s0.add_access("T4")
    map15_entry, map15_exit = s0.add_map("map15", {"i": "0:4"})
    t17 = s0.add_tasklet("t17", {}, {"y0": None}, "y0 = 1")
    T4_2 = s0.add_access("T4")
    map20_entry, map20_exit = s0.add_map("map20", {"i": "0:4"})
    t23 = s0.add_tasklet("t23", {"x0": None}, {"y0": None}, "y0 = x0")
    connect(s0, map15_exit, "OUT_T4", T4, None, dace.Memlet("T4[0:4]"))
    connect(s0, t17, "y0", map15_exit, "IN_T4", dace.Memlet("T4[i]"))
    connect(s0, map15_entry, None, t17, None, dace.Memlet())
    connect(s0, map20_exit, "OUT_T4", T4_2, None, dace.Memlet("T4[0:4]"))
    connect(s0, T4, None, map20_entry, "IN_T4", dace.Memlet("T4[0:4]"))
    connect(s0, map20_entry, "OUT_T4", t23, "x0", dace.Memlet("T4[i]"))
    connect(s0, t23, "y0", map20_exit, "IN_T4", dace.Memlet("T4[i]"))
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [BufferTiling], options=[{"tile_sizes": (2,)}]))[0:1]:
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
