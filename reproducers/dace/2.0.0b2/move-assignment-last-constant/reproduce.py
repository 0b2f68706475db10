# DaCe 2.0.0b2: MoveAssignmentOutsideIf changes the results of an SDFG, depending on the order in which the graph was
# built.
#
# B[0] is 1.0, expected 2.0 (1 of 2 elements differ)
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
    from dace.transformation.interstate.move_assignment_outside_if import MoveAssignmentOutsideIf
    from dace.transformation.passes.pattern_matching import match_patterns
except Exception:
    traceback.print_exc()
    sys.exit(2)


def build(swapped):
    sdfg = dace.SDFG("program")
    sdfg.add_symbol("c", dace.int64)
    sdfg.add_array("B", [2], dace.float64)

    s0 = sdfg.add_state("s0", is_start_block=True)

    s10 = sdfg.add_state("s10")

    conditional_s0 = dace.sdfg.state.ConditionalBlock("conditional_s0")
    sdfg.add_node(conditional_s0)
    branch_0_s0 = dace.sdfg.state.ControlFlowRegion("branch_0_s0", sdfg)
    conditional_s0.add_branch(dace.properties.CodeBlock("(c < 0)"), branch_0_s0)

    branch_0_s0_start = branch_0_s0.add_state("branch_0_s0_start", is_start_block=True)

    s7 = branch_0_s0.add_state("s7")
    t8 = s7.add_tasklet("t8", {}, {"y": None}, "y = (c + 1)")
    B = s7.add_access("B")
    s7.add_edge(t8, "y", B, None, dace.Memlet("B[0]"))

    branch_0_s0.add_edge(branch_0_s0_start, s7, dace.InterstateEdge())
    branch_1_s0 = dace.sdfg.state.ControlFlowRegion("branch_1_s0", sdfg)
    conditional_s0.add_branch(None, branch_1_s0)

    branch_1_s0_start = branch_1_s0.add_state("branch_1_s0_start", is_start_block=True)

    if swapped:
        s4 = branch_1_s0.add_state("s4")
        t5 = s4.add_tasklet("t5", {}, {"y": None}, "y = 2")
        B_2 = s4.add_access("B")
        t22 = s4.add_tasklet("t22", {}, {"y": None}, "y = c")
        B_3 = s4.add_access("B")
        s4.add_edge(t5, "y", B_2, None, dace.Memlet("B[0]"))
        s4.add_edge(t22, "y", B_3, None, dace.Memlet("B[1]"))
    s1 = branch_1_s0.add_state("s1")
    t2 = s1.add_tasklet("t2", {}, {"y": None}, "y = 1")
    if not swapped:
        B_2 = s1.add_access("B")
    if swapped:
        B_4 = s1.add_access("B")
    t20 = s1.add_tasklet("t20", {}, {"y": None}, "y = c")
    if not swapped:
        B_3 = s1.add_access("B")
        s1.add_edge(t2, "y", B_2, None, dace.Memlet("B[0]"))
        s1.add_edge(t20, "y", B_3, None, dace.Memlet("B[1]"))
        s4 = branch_1_s0.add_state("s4")
        t5 = s4.add_tasklet("t5", {}, {"y": None}, "y = 2")
        B_4 = s4.add_access("B")
        t22 = s4.add_tasklet("t22", {}, {"y": None}, "y = c")
        B_5 = s4.add_access("B")
        s4.add_edge(t5, "y", B_4, None, dace.Memlet("B[0]"))
        s4.add_edge(t22, "y", B_5, None, dace.Memlet("B[1]"))
    if swapped:
        B_5 = s1.add_access("B")
        s1.add_edge(t2, "y", B_4, None, dace.Memlet("B[0]"))
        s1.add_edge(t20, "y", B_5, None, dace.Memlet("B[1]"))

    branch_1_s0.add_edge(branch_1_s0_start, s1, dace.InterstateEdge())
    branch_1_s0.add_edge(s1, s4, dace.InterstateEdge())

    sdfg.add_edge(s0, conditional_s0, dace.InterstateEdge())
    sdfg.add_edge(conditional_s0, s10, dace.InterstateEdge())
    return sdfg


def transform(sdfg, swapped):
    for match in list(match_patterns(sdfg, [MoveAssignmentOutsideIf]))[0:1]:
        match.apply_pattern(append=False)
    return sdfg


SYMBOLS = {"c": 2}
INPUTS = {
    "B": [1.0, 5.0],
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
    print("With SDFGState s4 before SDFGState s1 among the states:", file=sys.stderr)
    check(swapped=True)
    print("    passes", file=sys.stderr)
    print("With SDFGState s1 before SDFGState s4 among the states:", file=sys.stderr)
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
