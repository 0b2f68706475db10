# DaCe 1.0.2: DeadDataflowElimination crashes.
#
# AttributeError: 'pointer' object has no attribute 'typename'
#
# This script fails while the bug is there.

import dace
from dace.transformation.pass_pipeline import Pipeline
from dace.transformation.passes.dead_dataflow_elimination import DeadDataflowElimination


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_symbol("q", dace.int64)
    sdfg.add_array("A0", [2], dace.float64)
    sdfg.add_array("T3", [4], dace.float64, transient=True)

    s0 = sdfg.add_state("s0", is_start_block=True)

    s13 = sdfg.add_state("s13")
    T3 = s13.add_access("T3")
    t19 = s13.add_tasklet("t19", {}, {"y0": None}, "t1 = 7\ny0[0] = t1\ny0[1] = t1")
    s13.add_edge(t19, "y0", T3, None, dace.Memlet("T3[q:q + 2]"))

    sdfg.add_edge(s0, s13, dace.InterstateEdge(assignments={"q": "(int(A0[1]) % 2 + 2) % 2"}))
    return sdfg


def transform(sdfg):
    for each in list(sdfg.all_sdfgs_recursive()):
        Pipeline([DeadDataflowElimination()]).apply_pass(each, {})


def main():
    sdfg = build()
    transform(sdfg)
    sdfg.validate()


if __name__ == "__main__":
    main()
