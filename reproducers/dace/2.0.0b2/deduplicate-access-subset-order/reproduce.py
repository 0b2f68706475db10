# DaCe 2.0.0b2: DeduplicateAccess is not deterministic.
#
# application 1, DeduplicateAccess at s0: map13, t20, t21, gives two different programs
#
# Exit status: 1 if the bug is there, 0 if it is not, 2 if this script could not tell.

import contextlib
import difflib
import json
import os
import re
import subprocess
import sys
import traceback

try:
    import dace
    from dace.transformation.dataflow.dedup_access import DeduplicateAccess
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
    sdfg.add_array("A0", [6], dace.float64)
    sdfg.add_array("A3", [6], dace.float64)
    sdfg.add_array("T4", [1], dace.float64, transient=True)

    s0 = sdfg.add_state("s0", is_start_block=True)
    A0 = s0.add_access("A0")
    A3 = s0.add_access("A3")
    map13_entry, map13_exit = s0.add_map("map13", {"i": "0:6"})
    T4 = s0.add_access("T4")
    t20 = s0.add_tasklet("t20", {"x0": None}, {"y0": None}, "y0 = x0")
    t21 = s0.add_tasklet("t21", {"x0": None}, {"y0": None}, "y0 = x0")
    connect(s0, A0, None, map13_entry, "IN_A0", dace.Memlet("A0[0:6]", volume=12))
    connect(s0, map13_exit, "OUT_A3", A3, None, dace.Memlet("A3[0:6]"))
    connect(s0, T4, None, map13_exit, None, dace.Memlet())
    connect(s0, map13_entry, "OUT_A0", t20, "x0", dace.Memlet("A0[i]"))
    s0.add_edge(t20, "y0", T4, None, dace.Memlet("T4[0]"))
    connect(s0, map13_entry, "OUT_A0", t21, "x0", dace.Memlet("A0[5 - i]"))
    connect(s0, t21, "y0", map13_exit, "IN_A3", dace.Memlet("A3[5 - i]"))
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [DeduplicateAccess]))[0:1]:
        match.apply_pattern(append=False)
    return sdfg


def main():
    with not_the_bug():
        sdfg = build()
        sdfg.validate()
        sdfg = transform(sdfg)
        print(re.sub(r'"(guid|hash)": "[^"]*"', "", json.dumps(sdfg.to_json(), indent=1)))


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
        outputs = []
        for seed in range(24):
            command, environment = [sys.executable, __file__, "--once"], {**os.environ, "PYTHONHASHSEED": str(seed)}
            with not_the_bug():
                outputs.append(subprocess.check_output(command, env=environment, text=True).splitlines())
            if outputs[-1] != outputs[0]:
                print(*difflib.unified_diff(outputs[0], outputs[-1], lineterm=""), sep="\n")
                sys.exit(f"PYTHONHASHSEED=0 and PYTHONHASHSEED={seed} give different outputs")
