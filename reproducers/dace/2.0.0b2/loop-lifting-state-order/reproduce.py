# DaCe 2.0.0b2: LoopLifting at program: s15, block, s27 (application 1 in LoopLifting) gives two different outputs for
# one input, though both are correct.
#
# application 1, LoopLifting at program: s15, block, s27, gives two different programs
#
# This script fails while the bug is there.

import difflib
import json
import os
import re
import subprocess
import sys

import dace
from dace.transformation.interstate.loop_lifting import LoopLifting
from dace.transformation.passes.pattern_matching import match_patterns


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_symbol("i", dace.int64)

    s6 = sdfg.add_state("s6", is_start_block=True)

    s15 = sdfg.add_state("s15")

    s27 = sdfg.add_state("s27")

    block = sdfg.add_state("block")

    sdfg.add_edge(s15, s27, dace.InterstateEdge("(i >= 4)"))
    sdfg.add_edge(s6, s15, dace.InterstateEdge())
    sdfg.add_edge(s15, block, dace.InterstateEdge("(i < 4)"))
    sdfg.add_edge(block, s15, dace.InterstateEdge(assignments={"i": "i + 1"}))
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [LoopLifting]))[0:1]:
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
