# DaCe 2.0.0b2: LoopUnroll at program: loop_s13 (application 1 in ControlFlowRaising, LoopUnroll) changes what the
# program computes.
#
# n3 (t21): i has no value [undefined]
#
# This script fails while the bug is there.

import tempfile

import dace
import numpy as np
from dace.transformation.interstate.loop_unroll import LoopUnroll
from dace.transformation.passes.pattern_matching import match_patterns


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_symbol("i", dace.int64)
    sdfg.add_array("T1", [1], dace.float64)

    s0 = sdfg.add_state("s0", is_start_block=True)

    s18 = sdfg.add_state("s18")
    T1 = s18.add_access("T1")
    t21 = s18.add_tasklet("t21", {}, {"y0": None}, "y0 = i")
    s18.add_edge(t21, "y0", T1, None, dace.Memlet("T1[0]"))

    loop_s13 = dace.sdfg.state.LoopRegion("loop_s13", "(i <= 2)", "i", "i = 0", "i = (i + 1)")
    sdfg.add_node(loop_s13)

    s13 = loop_s13.add_state("s13", is_start_block=True)

    block = loop_s13.add_state("block")

    loop_s13.add_edge(s13, block, dace.InterstateEdge())

    sdfg.add_edge(s0, loop_s13, dace.InterstateEdge())
    sdfg.add_edge(loop_s13, s18, dace.InterstateEdge())
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [LoopUnroll]))[0:1]:
        match.apply_pattern(append=False)


SYMBOLS = {}
INPUTS = {
    "T1": [20.0],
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
