# DaCe 2.0.0b2: ArrayElimination crashes.
#
# ValueError: Dimension mismatch in composition: Subset composed must be either completely stripped of all non-data
# dimensions or be not stripped of latter at all.
#
# This script fails while the bug is there.

import dace
from dace.transformation.pass_pipeline import Pipeline
from dace.transformation.passes.array_elimination import ArrayElimination


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("T4", [1, 2], dace.float64)
    sdfg.add_array("T6", [2, 1], dace.float64, transient=True)
    sdfg.add_array("T7", [1, 2], dace.float64, transient=True)
    sdfg.add_array("T8", [2], dace.float64, transient=True)

    s0 = sdfg.add_state("s0", is_start_block=True)
    T4 = s0.add_access("T4")
    T6 = s0.add_access("T6")
    T7 = s0.add_access("T7")
    T8 = s0.add_access("T8")
    s0.add_edge(T6, None, T7, None, dace.Memlet(data="T6", subset="0:2, 0", other_subset="0, 0:2"))
    s0.add_edge(T4, None, T6, None, dace.Memlet(data="T4", subset="0, 0:2", other_subset="0:2, 0"))
    s0.add_edge(T7, None, T8, None, dace.Memlet(data="T8", subset="0:2", other_subset="0, 0:2"))
    return sdfg


def transform(sdfg):
    for each in list(sdfg.all_sdfgs_recursive()):
        Pipeline([ArrayElimination()]).apply_pass(each, {})


def main():
    sdfg = build()
    transform(sdfg)
    sdfg.validate()


if __name__ == "__main__":
    main()
