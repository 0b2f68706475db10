# DaCe 2.0.0b2: LoopToMap is not deterministic.
#
# application 2, LoopToMap at nested_s0: loop_map11, gives two different programs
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
    from dace.transformation.dataflow.map_for_loop import MapToForLoop
    from dace.transformation.interstate.loop_to_map import LoopToMap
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
    sdfg.add_array("A1", [4], dace.float64)
    sdfg.add_array("T3", [4], dace.float64)

    s0 = sdfg.add_state("s0", is_start_block=True)
    A1 = s0.add_access("A1")
    T3 = s0.add_access("T3")
    map11_entry, map11_exit = s0.add_map("map11", {"i": "0:4"})
    t13 = s0.add_tasklet("t13", {"x1": None}, {"y0": None}, "y0 = x1")
    connect(s0, A1, None, map11_entry, "IN_A1", dace.Memlet("A1[0:4]"))
    connect(s0, map11_exit, "OUT_T3", T3, None, dace.Memlet("T3[0:4]"))
    connect(s0, map11_entry, "OUT_A1", t13, "x1", dace.Memlet("A1[3 - i]"))
    connect(s0, t13, "y0", map11_exit, "IN_T3", dace.Memlet("T3[i]"))
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [MapToForLoop]))[0:1]:
        match.apply_pattern(append=False)
    for match in list(match_patterns(sdfg, [LoopToMap]))[0:1]:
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
