# DaCe 2.0.0b2: WCRToAugAssign crashes.
#
# NotImplementedError:
#
# This script fails while the bug is there.

import dace
from dace.transformation.dataflow.wcr_conversion import WCRToAugAssign
from dace.transformation.passes.pattern_matching import match_patterns


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("A0", [4], dace.float64)

    s0 = sdfg.add_state("s0", is_start_block=True)
    A0 = s0.add_access("A0")
    t9 = s0.add_tasklet("t9", {}, {"y0": None}, "y0 = 1")
    s0.add_edge(t9, "y0", A0, None, dace.Memlet("A0[2]", wcr="lambda a, b: min(a, b)"))
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [WCRToAugAssign]))[0:1]:
        match.apply_pattern(append=False)


def main():
    sdfg = build()
    transform(sdfg)
    sdfg.validate()


if __name__ == "__main__":
    main()
