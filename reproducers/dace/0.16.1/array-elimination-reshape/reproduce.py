# DaCe 0.16.1: ArrayElimination leaves an invalid program.
#
# InvalidSDFGEdgeError: Dimensionality mismatch between src/dst subsets
#
# This script fails while the bug is there.

import os
import subprocess
import sys

import dace
from dace.transformation.pass_pipeline import Pipeline
from dace.transformation.passes.array_elimination import ArrayElimination


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("A0", [2, 2], dace.float64)
    sdfg.add_array("T1", [2, 2], dace.float64, transient=True)
    sdfg.add_array("T2", [2, 1, 2], dace.float64, transient=True)
    sdfg.add_array("A3", [1, 2, 2], dace.float64)

    s0 = sdfg.add_state("s0", is_start_block=True)
    A0 = s0.add_access("A0")
    T1 = s0.add_access("T1")
    T2 = s0.add_access("T2")
    A3 = s0.add_access("A3")
    s0.add_edge(A0, None, T1, None, dace.Memlet(data="T1", subset="0:2, 0:2", other_subset="0:2, 0:2"))
    s0.add_edge(T1, None, T2, None, dace.Memlet(data="T2", subset="0:2, 0, 0:2", other_subset="0:2, 0:2"))
    s0.add_edge(T2, None, A3, None, dace.Memlet(data="A3", subset="0, 0:2, 0:2", other_subset="0:2, 0, 0:2"))
    return sdfg


def transform(sdfg):
    for each in list(sdfg.all_sdfgs_recursive()):
        Pipeline([ArrayElimination()]).apply_pass(each, {})


def main():
    sdfg = build()
    transform(sdfg)
    sdfg.validate()


if __name__ == "__main__":
    if "--once" in sys.argv:
        main()
    else:  # The order of a set changes from process to process, and only some orders fail.
        for seed in range(24):
            command = [sys.executable, __file__, "--once"]
            if subprocess.run(command, env={**os.environ, "PYTHONHASHSEED": str(seed)}).returncode:
                sys.exit(f"failed with PYTHONHASHSEED={seed}")
