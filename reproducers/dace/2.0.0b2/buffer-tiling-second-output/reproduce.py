# DaCe 2.0.0b2: BufferTiling raises StopIteration on a valid SDFG.
#
# StopIteration:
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
    sdfg.add_scalar("A0", dace.float64)
    sdfg.add_array("T1", [3], dace.float64)
    sdfg.add_array("T2", [3], dace.float64)

    s5 = sdfg.add_state("s5", is_start_block=True)
    A0 = s5.add_access("A0")
    T1 = s5.add_access("T1")
    T2 = s5.add_access("T2")
    map9_entry, map9_exit = s5.add_map("map9", {"i": "0:3"})
    t11 = s5.add_tasklet("t11", {"x0": None}, {"y0": None, "y1": None}, "y1 = x0")
    map12_entry, map12_exit = s5.add_map("map12", {"i": "0:3"})
    t14 = s5.add_tasklet("t14", {"x1": None}, {"y0": None}, "y0 = x1")
    connect(s5, A0, None, map9_entry, "IN_A0", dace.Memlet("A0[0]", volume=3))
    connect(s5, map9_exit, "OUT_T1", T1, None, dace.Memlet("T1[0:3]", wcr="lambda a, b: min(a, b)", dynamic=True))
    connect(s5, map9_exit, "OUT_T2", T2, None, dace.Memlet("T2[0:3]"))
    connect(s5, map9_entry, "OUT_A0", t11, "x0", dace.Memlet("A0[0]"))
    connect(s5, t11, "y0", map9_exit, "IN_T1", dace.Memlet("T1[2 - i]", wcr="lambda a, b: min(a, b)", dynamic=True))
    connect(s5, t11, "y1", map9_exit, "IN_T2", dace.Memlet("T2[2 - i]"))
    connect(s5, T1, None, map12_entry, "IN_T1", dace.Memlet("T1[0:3]"))
    connect(s5, map12_exit, "OUT_T2", T2, None, dace.Memlet("T2[0:3]"))
    connect(s5, map12_entry, "OUT_T1", t14, "x1", dace.Memlet("T1[2 - i]"))
    connect(s5, t14, "y0", map12_exit, "IN_T2", dace.Memlet("T2[i]"))
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [BufferTiling], options=[{"tile_sizes": (2,)}]))[0:1]:
        match.apply_pattern(append=False)
    return sdfg


ERROR = "StopIteration"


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
