# DaCe 2.0.0b2: MapToForLoop at s0: map13 (application 1 in MapToForLoop) gives two different outputs for one input,
# though both are correct.
#
# application 1, MapToForLoop at s0: map13, gives two different programs
#
# This script fails while the bug is there.

import difflib
import json
import os
import re
import subprocess
import sys

import dace
from dace.transformation.dataflow.map_for_loop import MapToForLoop
from dace.transformation.passes.pattern_matching import match_patterns


def connect(state, src, src_conn, dst, dst_conn, memlet):
    """Adds an edge and the connectors that it names."""
    if src_conn:
        src.add_out_connector(src_conn, force=True)
    if dst_conn:
        dst.add_in_connector(dst_conn, force=True)
    state.add_edge(src, src_conn, dst, dst_conn, memlet)


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("T4", [1], dace.float64, transient=True)
    sdfg.add_array("T5", [1], dace.float64, transient=True)

    s0 = sdfg.add_state("s0", is_start_block=True)
    map13_entry, map13_exit = s0.add_map("map13", {"i": "0:6"})
    T4 = s0.add_access("T4")
    t16 = s0.add_tasklet("t16", {}, {"y0": None}, "y0 = 1")
    T5 = s0.add_access("T5")
    t19 = s0.add_tasklet("t19", {"x0": None}, {"y0": None}, "y0 = x0")
    s0.add_edge(t16, "y0", T4, None, dace.Memlet("T4[0]"))
    connect(s0, T5, None, map13_exit, None, dace.Memlet())
    connect(s0, map13_entry, None, t16, None, dace.Memlet())
    s0.add_edge(T4, None, t19, "x0", dace.Memlet("T4[0]"))
    s0.add_edge(t19, "y0", T5, None, dace.Memlet("T5[0]"))
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [MapToForLoop]))[0:1]:
        match.apply_pattern(append=False)


def main():
    sdfg = build()
    transform(sdfg)
    print(re.sub(r'"(guid|hash)": "[^"]*"', "", json.dumps(sdfg.to_json(), indent=1)))


if __name__ == "__main__":
    if "--once" in sys.argv:
        main()
    else:  # The order of a set changes from process to process.
        outputs = []
        for seed in range(24):
            environment = {**os.environ, "PYTHONHASHSEED": str(seed)}
            outputs.append(subprocess.check_output([sys.executable, __file__, "--once"], env=environment, text=True))
            if outputs[-1] != outputs[0]:
                print(*difflib.unified_diff(outputs[0].splitlines(), outputs[-1].splitlines(), lineterm=""), sep="\n")
                sys.exit(f"PYTHONHASHSEED=0 and PYTHONHASHSEED={seed} give different outputs")
