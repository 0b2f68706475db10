# DaCe 2.0.0b2: RedundantArrayCopyingIn at s0: T1, T2, A0 (application 1 in RedundantArrayCopyingIn) leaves two
# conflicting accesses with no order between them.
#
# race on A0[1]: the write by n4 (t5) at i=1 and the read by n4 (t5) at i=2 belong to different iterations of n2
# (map3[i=0:4])
#
# This script fails while the bug is there.

import tempfile

import dace
import numpy as np
from dace.transformation.dataflow.redundant_array_copying import RedundantArrayCopyingIn
from dace.transformation.passes.pattern_matching import match_patterns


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
    sdfg.add_array("T1", [4], dace.float64, transient=True)
    sdfg.add_array("T2", [4], dace.float64, transient=True)

    s0 = sdfg.add_state("s0", is_start_block=True)
    A0 = s0.add_access("A0")
    T1 = s0.add_access("T1")
    map3_entry, map3_exit = s0.add_map("map3", {"i": "0:4"})
    t5 = s0.add_tasklet("t5", {"x0": None}, {"y0": None}, "y0 = x0")
    T2 = s0.add_access("T2")
    A0_2 = s0.add_access("A0")
    connect(s0, A0, None, map3_entry, "IN_A0", dace.Memlet("A0[0:4]"))
    connect(s0, map3_entry, "OUT_A0", t5, "x0", dace.Memlet("A0[3 - i]"))
    connect(s0, t5, "y0", map3_exit, "IN_T1", dace.Memlet("T1[i]"))
    connect(s0, map3_exit, "OUT_T1", T1, None, dace.Memlet("T1[0:4]"))
    s0.add_edge(T1, None, T2, None, dace.Memlet(data="T1", subset="0:4", other_subset="0:4"))
    s0.add_edge(T2, None, A0_2, None, dace.Memlet(data="T2", subset="0:4", other_subset="0:4"))
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [RedundantArrayCopyingIn]))[0:1]:
        match.apply_pattern(append=False)


SYMBOLS = {}
INPUTS = {
    "A0": [-15.0, 7.0, -3.0, 14.0],
}


def run(sdfg):
    """Compiles the SDFG and returns its arrays after one call."""
    arguments = dict(SYMBOLS)
    for name, values in INPUTS.items():
        desc = sdfg.arrays[name]
        size = [int(dace.symbolic.evaluate(each, SYMBOLS)) for each in (desc.total_size, *desc.strides)]
        arguments[name] = memory = np.zeros(size[0], desc.dtype.type)
        np.ndarray(np.shape(values), memory.dtype, memory, 0, np.multiply(size[1:], memory.itemsize))[...] = values
        if isinstance(desc, dace.data.Scalar):
            arguments[name] = memory[0]
    with tempfile.TemporaryDirectory() as sdfg.build_folder:
        sdfg(**{name: arguments[name] for name in sdfg.arglist()})
    return {name: arguments[name] for name in INPUTS}


def main():
    expected = run(build())
    sdfg = build()
    transform(sdfg)
    sdfg.name += "_transformed"
    for name, actual in run(sdfg).items():
        np.testing.assert_allclose(actual, expected[name], rtol=1e-09, err_msg=name)


if __name__ == "__main__":
    main()
