# DaCe 2.0.0b2: ScalarFission changes the results of an SDFG, depending on the order in which the graph was built.
#
# B[0] is 1.0, expected 4.0 (1 of 2 elements differ)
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
    from dace.transformation.passes.scalar_fission import ScalarFission
except Exception:
    traceback.print_exc()
    sys.exit(2)


def build(swapped):
    sdfg = dace.SDFG("program")
    sdfg.add_array("B", [2], dace.float64)
    sdfg.add_array("t", [1], dace.float64, transient=True)
    sdfg.add_array("u", [1], dace.float64, transient=True)

    s0 = sdfg.add_state("s0", is_start_block=True)
    t2 = s0.add_tasklet("t2", {}, {"y": None, "z": None}, "y = 1\nz = (1 + 1)")
    t = s0.add_access("t")
    t_2 = s0.add_access("t")
    t5 = s0.add_tasklet("t5", {"x": None}, {"y": None}, "y = (x * 2)")
    u = s0.add_access("u")
    if not swapped:
        s0.add_edge(t2, "y", t, None, dace.Memlet("t[0]"))
    if swapped:
        s0.add_edge(t2, "y", t_2, None, dace.Memlet("t[0]"))
    s0.add_edge(t2, "z", u, None, dace.Memlet("u[0]"))
    s0.add_edge(u, None, t5, "x", dace.Memlet("u[0]"))
    if not swapped:
        s0.add_edge(t5, "y", t_2, None, dace.Memlet("t[0]"))
    if swapped:
        s0.add_edge(t5, "y", t, None, dace.Memlet("t[0]"))

    s7 = sdfg.add_state("s7")
    t_3 = s7.add_access("t")
    B = s7.add_access("B")
    s7.add_edge(t_3, None, B, None, dace.Memlet(data="t", subset="0", other_subset="0"))

    sdfg.add_edge(s0, s7, dace.InterstateEdge())
    return sdfg


def transform(sdfg, swapped):
    step = ScalarFission()
    Pipeline([step]).apply_pass(sdfg, {})
    return sdfg


SYMBOLS = {}
INPUTS = {
    "B": [20.0, 19.0],
}
RUNS = itertools.count()


def check(swapped):
    with not_the_bug():
        expected = run(build(swapped))
        sdfg = transform(build(swapped), swapped)
    for name, actual in run(sdfg).items():
        largest = np.nan_to_num(np.abs(expected[name]), posinf=0).max() if actual.dtype.kind in "fc" else 0
        np.testing.assert_allclose(actual, expected[name], rtol=0, atol=1e-09 * largest, err_msg=name)


def main():
    print("With AccessNode t (number 4) before AccessNode t (number 1) among the nodes:", file=sys.stderr)
    check(swapped=True)
    print("    passes", file=sys.stderr)
    print("With AccessNode t (number 1) before AccessNode t (number 4) among the nodes:", file=sys.stderr)
    check(swapped=False)
    print("    passes", file=sys.stderr)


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
