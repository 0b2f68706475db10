# DaCe 2.0.0b2: LoopLifting is not deterministic.
#
# application 1, LoopLifting at program: s15, block, s27, gives two different programs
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
    from dace.transformation.interstate.loop_lifting import LoopLifting
    from dace.transformation.passes.pattern_matching import match_patterns
except Exception:
    traceback.print_exc()
    sys.exit(2)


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
