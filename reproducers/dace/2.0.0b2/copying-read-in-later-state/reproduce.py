# DaCe 2.0.0b2: RedundantArrayCopying at s7: T1, T2, T3 (application 1 in RedundantArrayCopying) changes what the
# program computes.
#
# an uninitialised value was copied into the result A6[0] [uninitialised]
#
# This script fails while the bug is there.

import tempfile

import dace
import numpy as np
from dace.transformation.dataflow.redundant_array_copying import RedundantArrayCopying
from dace.transformation.passes.pattern_matching import match_patterns


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("T1", [6], dace.float64)
    sdfg.add_array("T2", [6], dace.float64, transient=True)
    sdfg.add_array("T3", [6], dace.float64, transient=True)
    sdfg.add_array("A6", [6], dace.float64)

    s7 = sdfg.add_state("s7", is_start_block=True)
    T1 = s7.add_access("T1")
    T2 = s7.add_access("T2")
    T3 = s7.add_access("T3")
    t31 = s7.add_tasklet("t31", {}, {"y0": None}, "y0 = 1")
    s7.add_edge(T1, None, T2, None, dace.Memlet(data="T1", subset="0:6", other_subset="0:6"))
    s7.add_edge(T2, None, T3, None, dace.Memlet(data="T2", subset="0:6", other_subset="0:6"))
    s7.add_edge(t31, "y0", T1, None, dace.Memlet("T1[2]"))

    s25 = sdfg.add_state("s25")
    T3_2 = s25.add_access("T3")
    A6 = s25.add_access("A6")
    s25.add_edge(T3_2, None, A6, None, dace.Memlet(data="T3", subset="0:6", other_subset="0:6"))

    sdfg.add_edge(s7, s25, dace.InterstateEdge())
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [RedundantArrayCopying]))[0:1]:
        match.apply_pattern(append=False)


SYMBOLS = {}
INPUTS = {
    "A6": [-3.0, -1.0, -3.0, 20.0, -10.0, 20.0],
    "T1": [-13.0, -3.0, -16.0, 18.0, -12.0, -8.0],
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
