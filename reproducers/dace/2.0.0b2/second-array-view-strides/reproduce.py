# DaCe 2.0.0b2: RedundantSecondArray at s0: T4, T6 (application 1 in RedundantSecondArray) changes what the program
# computes.
#
# the copy n2 -> n3: T6[0:2, 0] -> [0:2]: T6[1, 0] is outside the memory of T4 [out-of-bounds]
#
# This script fails while the bug is there.

import tempfile

import dace
import numpy as np
from dace.transformation.dataflow.redundant_array import RedundantSecondArray
from dace.transformation.passes.pattern_matching import match_patterns


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("T3", [2], dace.float64)
    sdfg.add_array("T4", [1, 2], dace.float64)
    sdfg.add_array("T6", [2, 1], dace.float64, transient=True)

    s0 = sdfg.add_state("s0", is_start_block=True)
    T4 = s0.add_access("T4")
    T6 = s0.add_access("T6")
    T3 = s0.add_access("T3")
    s0.add_edge(T4, None, T6, None, dace.Memlet(data="T4", subset="0, 0:2", other_subset="0:2, 0"))
    s0.add_edge(T6, None, T3, None, dace.Memlet(data="T6", subset="0:2, 0", other_subset="0:2"))
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [RedundantSecondArray]))[0:1]:
        match.apply_pattern(append=False)


SYMBOLS = {}
INPUTS = {
    "T3": [-6.0, -14.0],
    "T4": [[19.0, 6.0]],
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
