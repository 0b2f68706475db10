# DaCe 2.0.0b2: MapUnroll changes the results of an SDFG.
#
# race on T5[0]: the write by the copy n1 -> n2: T5[0:4] -> [0:4] and the write by the copy n5 -> n6: T5[0:4] -> [0:4]
# have no path between them
#
# Compiled by DaCe: T5[1] is -14.0, expected 16.0 (2 of 4 elements differ)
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
    from dace.transformation.dataflow.map_unroll import MapUnroll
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


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("T4", [4], dace.float64)
    sdfg.add_array("T5", [4], dace.float64)

    s0 = sdfg.add_state("s0", is_start_block=True)
    T4 = s0.add_access("T4")
    T5 = s0.add_access("T5")
    T4_2 = s0.add_access("T4")
    map12_entry, map12_exit = s0.add_map("map12", {"i": "0:4"})
    t14 = s0.add_tasklet("t14", {"x1": None}, {"y0": None}, "y0 = x1")
    s0.add_edge(T4, None, T5, None, dace.Memlet(data="T5", subset="0:4", other_subset="0:4"))
    connect(s0, T5, None, map12_entry, "IN_T5", dace.Memlet("T5[0]", volume=4))
    connect(s0, map12_exit, "OUT_T4", T4_2, None, dace.Memlet("T4[0:4]"))
    connect(s0, map12_entry, "OUT_T5", t14, "x1", dace.Memlet("T5[0]"))
    connect(s0, t14, "y0", map12_exit, "IN_T4", dace.Memlet("T4[i]"))
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [MapUnroll]))[0:1]:
        match.apply_pattern(append=False)
    return sdfg


SYMBOLS = {}
INPUTS = {
    "T4": [-14.0, 16.0, 16.0, 6.0],
    "T5": [-10.0, 9.0, -9.0, -19.0],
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
