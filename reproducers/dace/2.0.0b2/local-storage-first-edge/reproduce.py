# DaCe 2.0.0b2: OutLocalStorage changes the results of an SDFG, depending on the order in which the graph was built.
#
# an uninitialised value was copied into the result B[3]
#
# Compiled by DaCe: B[3] is 0.0, expected 36.0 (1 of 4 elements differ)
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
    from dace.transformation.dataflow.local_storage import OutLocalStorage
    from dace.transformation.passes.pattern_matching import match_patterns
except Exception:
    traceback.print_exc()
    sys.exit(2)


def connect(state, src, src_conn, dst, dst_conn, memlet):
    """Adds an edge and the connectors that it names."""
    if src_conn:
        src.add_out_connector(src_conn, force=True)
    if dst_conn:
        dst.add_in_connector(dst_conn, force=True)
    state.add_edge(src, src_conn, dst, dst_conn, memlet)


def build(swapped):
    sdfg = dace.SDFG("program")
    sdfg.add_array("B", [4], dace.float64)

    s0 = sdfg.add_state("s0", is_start_block=True)
    map1_entry, map1_exit = s0.add_map("map1", {"i": "0"})
    map3_entry, map3_exit = s0.add_map("map3", {"j": "0:2"})
    t5 = s0.add_tasklet("t5", {}, {"y": None, "z": None}, "y = 1\nz = 2")
    B = s0.add_access("B")
    connect(s0, map1_exit, "OUT_b", B, None, dace.Memlet("B[3]", wcr="lambda a, b: a * b", volume=2))
    connect(s0, map1_exit, "OUT_a", B, None, dace.Memlet("B[0:2]"))
    connect(s0, map1_entry, None, map3_entry, None, dace.Memlet())
    connect(s0, map3_entry, None, t5, None, dace.Memlet())
    connect(s0, t5, "y", map3_exit, "IN_a", dace.Memlet("B[j]"))
    connect(s0, t5, "z", map3_exit, "IN_b", dace.Memlet("B[3]", wcr="lambda a, b: a * b"))
    if swapped:
        connect(s0, map3_exit, "OUT_a", map1_exit, "IN_a", dace.Memlet("B[0:2]"))
    connect(s0, map3_exit, "OUT_b", map1_exit, "IN_b", dace.Memlet("B[3]", wcr="lambda a, b: a * b", volume=2))
    if not swapped:
        connect(s0, map3_exit, "OUT_a", map1_exit, "IN_a", dace.Memlet("B[0:2]"))
    return sdfg


def transform(sdfg, swapped):
    for match in list(match_patterns(sdfg, [OutLocalStorage]))[0:1]:
        match.apply_pattern(append=False)
    return sdfg


SYMBOLS = {}
INPUTS = {
    "B": [20.0, 19.0, -5.0, 9.0],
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
    print("With map3.OUT_a -> map1.IN_a before map3.OUT_b -> map1.IN_b among the edges:", file=sys.stderr)
    check(swapped=True)
    print("    passes", file=sys.stderr)
    print("With map3.OUT_b -> map1.IN_b before map3.OUT_a -> map1.IN_a among the edges:", file=sys.stderr)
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
