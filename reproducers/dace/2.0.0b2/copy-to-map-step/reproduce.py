# DaCe 2.0.0b2: CopyToMap at s9: T3, A2 (application 1 in CopyToMap) changes what the program computes.
#
# A2[0, 1] is 20.0, expected -18.0 (4 of 8 elements differ)
#
# This script fails while the bug is there.

import tempfile

import dace
import numpy as np
from dace.transformation.dataflow.copy_to_map import CopyToMap
from dace.transformation.passes.pattern_matching import match_patterns


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("A2", [4, 2], dace.float64)
    sdfg.add_array("T3", [4, 4], dace.float64)

    s9 = sdfg.add_state("s9", is_start_block=True)
    T3 = s9.add_access("T3")
    A2 = s9.add_access("A2")
    s9.add_edge(T3, None, A2, None, dace.Memlet(data="T3", subset="0:4, 0:3:2", other_subset="0:4, 0:2"))
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [CopyToMap]))[0:1]:
        match.apply_pattern(append=False)


SYMBOLS = {}
INPUTS = {
    "A2": [[-14.0, -6.0], [18.0, -12.0], [7.0, 10.0], [4.0, 7.0]],
    "T3": [[8.0, 20.0, -18.0, -13.0], [18.0, -10.0, 15.0, 19.0], [-7.0, 3.0, -13.0, 6.0], [-18.0, -10.0, 10.0, 16.0]],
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
