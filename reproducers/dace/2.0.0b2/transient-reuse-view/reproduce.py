# DaCe 2.0.0b2: TransientReuse turns a valid SDFG into an invalid one.
#
# InvalidSDFGNodeError: Ambiguous or invalid edge to/from a View access node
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
    from dace.transformation.passes.transient_reuse import TransientReuse
except Exception:
    traceback.print_exc()
    sys.exit(2)


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("A6", [2, 3], dace.int64)
    sdfg.add_view("V5", [6], dace.int64)
    sdfg.add_array("T4", [6], dace.int64, transient=True)
    sdfg.add_view("V2", [6], dace.int64)
    sdfg.add_array("T1", [6], dace.int64)

    s0 = sdfg.add_state("s0", is_start_block=True)
    A6 = s0.add_access("A6")
    V5 = s0.add_access("V5")
    T4 = s0.add_access("T4")
    V2 = s0.add_access("V2")
    T1 = s0.add_access("T1")
    s0.add_edge(T1, None, V5, "views", dace.Memlet("T1[0:6]"))
    s0.add_edge(V2, "views", T1, None, dace.Memlet("T1[0:6]"))
    s0.add_edge(T4, None, A6, None, dace.Memlet(data="T4", subset="0:6", other_subset="0:2, 0:3"))
    s0.add_edge(V5, None, T4, None, dace.Memlet(data="T4", subset="0:6", other_subset="0:6"))
    return sdfg


def transform(sdfg):
    step = TransientReuse()
    Pipeline([step]).apply_pass(sdfg, {})
    return sdfg


ERROR = "InvalidSDFGNodeError"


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
