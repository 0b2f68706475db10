# DaCe 2.0.0b2: MapToForLoop is not deterministic.
#
# application 1, MapToForLoop at s0: map13, gives two different programs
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
