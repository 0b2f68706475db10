# DaCe 2.0.0b2: DeadDataflowElimination changes the results of an SDFG.
#
# an uninitialised value was copied into the result A9[0]
#
# Compiled by DaCe: A9[0] is 1.0, expected 2.0 (1 of 3 elements differ)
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
    from dace.transformation.pass_pipeline import Pipeline
    from dace.transformation.passes.dead_dataflow_elimination import DeadDataflowElimination
except Exception:
    traceback.print_exc()
    sys.exit(2)


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("T5", [3], dace.float64)
    sdfg.add_array("T6", [1], dace.float64, transient=True)
    sdfg.add_array("A9", [3], dace.float64)

    s27 = sdfg.add_state("s27", is_start_block=True)
    T5 = s27.add_access("T5")
    T6 = s27.add_access("T6")
    T6_2 = s27.add_access("T6")
    A9 = s27.add_access("A9")
    t44 = s27.add_tasklet("t44", {"x0": None}, {"y1": None}, "y1 = x0")
    t46 = s27.add_tasklet("t46", {}, {"y0": None, "y1": None}, "y0 = 1\ny1 = 1")
    t47 = s27.add_tasklet("t47", {"x0": None}, {"y0": None}, "y0 = x0")
    s27.add_edge(T6_2, None, t44, "x0", dace.Memlet("T6[0]"))
    s27.add_edge(t44, "y1", A9, None, dace.Memlet("A9[0]"))
    s27.add_edge(t46, "y0", T5, None, dace.Memlet("T5[0]"))
    s27.add_edge(t46, "y1", T6, None, dace.Memlet("T6[0]"))
    s27.add_edge(T5, None, t47, "x0", dace.Memlet("T5[0]"))
    s27.add_edge(t47, "y0", T6_2, None, dace.Memlet("T6[0]", wcr="lambda a, b: a + b"))
    return sdfg


def transform(sdfg):
    for each in list(sdfg.all_sdfgs_recursive()):
        step = DeadDataflowElimination()
        Pipeline([step]).apply_pass(each, {})
    return sdfg


SYMBOLS = {}
INPUTS = {
    "A9": [-10.0, -16.0, 10.0],
    "T5": [4.0, -11.0, 15.0],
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
