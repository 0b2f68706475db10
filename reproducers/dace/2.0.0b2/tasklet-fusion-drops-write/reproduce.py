# DaCe 2.0.0b2: TaskletFusion at s0: t8, A1, t7 (application 1 in TaskletFusion) changes what the program computes.
#
# A1[0] is -10.0, expected 1.0 (1 of 1 elements differ)
#
# This script fails while the bug is there.

import tempfile

import dace
import numpy as np
from dace.transformation.dataflow.tasklet_fusion import TaskletFusion
from dace.transformation.passes.pattern_matching import match_patterns


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("A0", [3], dace.float64)
    sdfg.add_array("A1", [1], dace.float64)

    s0 = sdfg.add_state("s0", is_start_block=True)
    A1 = s0.add_access("A1")
    A0 = s0.add_access("A0")
    t7 = s0.add_tasklet("t7", {"x0": None}, {"y0": None}, "y0 = x0")
    t8 = s0.add_tasklet("t8", {}, {"y0": None}, "y0 = 1")
    s0.add_edge(A1, None, t7, "x0", dace.Memlet("A1[0]"))
    s0.add_edge(t7, "y0", A0, None, dace.Memlet("A0[1]"))
    s0.add_edge(t8, "y0", A1, None, dace.Memlet("A1[0]"))
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [TaskletFusion]))[0:1]:
        match.apply_pattern(append=False)


SYMBOLS = {}
INPUTS = {
    "A0": [-8.0, 12.0, -14.0],
    "A1": [-10.0],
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
