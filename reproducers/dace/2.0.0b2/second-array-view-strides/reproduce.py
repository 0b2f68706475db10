# DaCe 2.0.0b2: RedundantSecondArray changes the results of an SDFG.
#
# the copy n2 -> n3: T6[0:2, 0] -> [0:2]: T6[1, 0] is outside the memory of T4
#
# Compiled by DaCe: T3[1] is 2.37e-322, expected 6.0 (1 of 2 elements differ)
#
# Exit status: 1 if the bug is there, 0 if it is not, 2 if this script could not tell.

import contextlib
import itertools
import sys
import tempfile
import traceback

try:
    import dace
    import numpy as np
    from dace.transformation.dataflow.redundant_array import RedundantSecondArray
    from dace.transformation.passes.pattern_matching import match_patterns
except Exception:
    traceback.print_exc()
    sys.exit(2)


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
    return sdfg


SYMBOLS = {}
INPUTS = {
    "T3": [-6.0, -14.0],
    "T4": [[19.0, 6.0]],
}
RUNS = itertools.count()


def main():
    with not_the_bug():
        expected = run(build())
        sdfg = transform(build())
    for name, actual in run(sdfg).items():
        largest = np.nan_to_num(np.abs(expected[name]), posinf=0).max() if actual.dtype.kind in "fc" else 0
        np.testing.assert_allclose(actual, expected[name], rtol=0, atol=1e-09 * largest, err_msg=name)


def run(sdfg):
    """Compiles the SDFG and returns its arrays after one call."""
    arguments = dict(SYMBOLS)
    for name in INPUTS.keys() & sdfg.arrays.keys():
        desc, values = sdfg.arrays[name], np.array(INPUTS[name], sdfg.arrays[name].dtype.type)
        known = {**sdfg.constants, **SYMBOLS}
        size = [int(dace.symbolic.evaluate(each, known)) for each in (desc.total_size, *desc.strides)]
        arguments[name] = memory = np.zeros(size[0], values.dtype)
        np.ndarray(values.shape, memory.dtype, memory, 0, np.multiply(size[1:], memory.itemsize))[...] = values
        if isinstance(desc, dace.data.Scalar):
            arguments[name] = memory[0]
    with tempfile.TemporaryDirectory() as sdfg.build_folder:
        sdfg.name = f"{sdfg.name}_{next(RUNS)}"  # A process loads a library of one name only once.
        compiled = sdfg.compile()
        wanted = compiled.sdfg.arglist()
        compiled(**{name: value for name, value in arguments.items() if name in wanted})
    return {name: value for name, value in arguments.items() if name in INPUTS}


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
