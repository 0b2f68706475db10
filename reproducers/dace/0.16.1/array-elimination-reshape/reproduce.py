# DaCe 0.16.1: RedundantArray (in ArrayElimination) turns a valid SDFG into an invalid one.
#
# InvalidSDFGEdgeError: Dimensionality mismatch between src/dst subsets
#
# Exit status: 1 if the bug is there, 0 if it is not, 2 if this script could not tell.

import contextlib
import os
import subprocess
import sys
import traceback

try:
    import dace
    from dace.transformation.pass_pipeline import Pipeline
    from dace.transformation.passes.array_elimination import ArrayElimination
except Exception:
    traceback.print_exc()
    sys.exit(2)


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
        step = ArrayElimination()
        Pipeline([step]).apply_pass(each, {})
    return sdfg


ERROR = "InvalidSDFGEdgeError"


def main():
    with not_the_bug():
        sdfg = build()
        sdfg.validate()
    with not_the_bug(unless=ERROR):
        sdfg = transform(sdfg)
    sdfg.validate()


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
    if "--once" in sys.argv:
        main()
    else:  # The order of a set changes from process to process.
        for seed in range(24):
            command, environment = [sys.executable, __file__, "--once"], {**os.environ, "PYTHONHASHSEED": str(seed)}
            status = subprocess.run(command, env=environment).returncode
            if status:
                sys.exit(2 if status == 2 else f"failed with PYTHONHASHSEED={seed}")
