# DaCe 2.0.0b2: RedundantArrayCopyingIn changes the results of an SDFG.
#
# race on A0[1]: the write by t5 at i=1 and the read by t5 at i=2 belong to different iterations of map3[i=0:4]
#
# Compiled by DaCe: A0[2] is -3.0, expected 7.0 (2 of 4 elements differ)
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
    from dace.transformation.dataflow.redundant_array_copying import RedundantArrayCopyingIn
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
    sdfg.add_array("A0", [4], dace.float64)
    sdfg.add_array("T1", [4], dace.float64, transient=True)
    sdfg.add_array("T2", [4], dace.float64, transient=True)

    s0 = sdfg.add_state("s0", is_start_block=True)
    A0 = s0.add_access("A0")
    T1 = s0.add_access("T1")
    map3_entry, map3_exit = s0.add_map("map3", {"i": "0:4"})
    t5 = s0.add_tasklet("t5", {"x0": None}, {"y0": None}, "y0 = x0")
    T2 = s0.add_access("T2")
    A0_2 = s0.add_access("A0")
    connect(s0, A0, None, map3_entry, "IN_A0", dace.Memlet("A0[0:4]"))
    connect(s0, map3_entry, "OUT_A0", t5, "x0", dace.Memlet("A0[3 - i]"))
    connect(s0, t5, "y0", map3_exit, "IN_T1", dace.Memlet("T1[i]"))
    connect(s0, map3_exit, "OUT_T1", T1, None, dace.Memlet("T1[0:4]"))
    s0.add_edge(T1, None, T2, None, dace.Memlet(data="T1", subset="0:4", other_subset="0:4"))
    s0.add_edge(T2, None, A0_2, None, dace.Memlet(data="T2", subset="0:4", other_subset="0:4"))
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [RedundantArrayCopyingIn]))[0:1]:
        match.apply_pattern(append=False)
    return sdfg


SYMBOLS = {}
INPUTS = {
    "A0": [-15.0, 7.0, -3.0, 14.0],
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
