# DaCe 2.0.0b2: LoopUnroll leaves an SDFG that cannot be compiled and called as before.
#
# t21: i has no value
#
# Compiled by DaCe: DaCe cannot compile and call it: KeyError: 'Missing program argument "i"'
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
    from dace.transformation.interstate.loop_unroll import LoopUnroll
    from dace.transformation.passes.pattern_matching import match_patterns
except Exception:
    traceback.print_exc()
    sys.exit(2)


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
    return sdfg


SYMBOLS = {}
INPUTS = {
    "T1": [20.0],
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
