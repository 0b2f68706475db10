# DaCe 2.0.0b2: RedundantArrayCopying changes the results of an SDFG.
#
# an uninitialised value was copied into the result A6[0]
#
# Compiled by DaCe: A6[0] is 4.6467194346949e-310, expected -13.0 (6 of 6 elements differ)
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
    from dace.transformation.dataflow.redundant_array_copying import RedundantArrayCopying
    from dace.transformation.passes.pattern_matching import match_patterns
except Exception:
    traceback.print_exc()
    sys.exit(2)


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
    return sdfg


SYMBOLS = {}
INPUTS = {
    "A6": [-3.0, -1.0, -3.0, 20.0, -10.0, 20.0],
    "T1": [-13.0, -3.0, -16.0, 18.0, -12.0, -8.0],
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
