# DaCe 2.0.0b2: CopyToMap crashes.
#
# ValueError: Invalid dimensionality of input tuple (expected 1, got 2)
#
# This script fails while the bug is there.

import dace
from dace.transformation.dataflow.copy_to_map import CopyToMap
from dace.transformation.passes.pattern_matching import match_patterns


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("T16", [2, 2], dace.float64)
    sdfg.add_array("T17", [4], dace.float64)

    s20 = sdfg.add_state("s20", is_start_block=True)
    T16 = s20.add_access("T16")
    T17 = s20.add_access("T17")
    s20.add_edge(T16, None, T17, None, dace.Memlet(data="T16", subset="0:2, 0:2", other_subset="0:4"))
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [CopyToMap]))[0:1]:
        match.apply_pattern(append=False)


def main():
    sdfg = build()
    transform(sdfg)
    sdfg.validate()


if __name__ == "__main__":
    main()
