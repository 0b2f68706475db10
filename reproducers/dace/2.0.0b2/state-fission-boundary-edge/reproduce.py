# DaCe 2.0.0b2: ScalarToSymbolPromotion crashes.
#
# AssertionError:
#
# This script fails while the bug is there.

import dace
from dace.transformation.pass_pipeline import Pipeline
from dace.transformation.passes.scalar_to_symbol import ScalarToSymbolPromotion


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("T9", [1], dace.int32)
    sdfg.add_scalar("A0", dace.int32)
    sdfg.add_array("T3", [1], dace.int32, transient=True)
    sdfg.add_scalar("T5", dace.int32, transient=True)

    s6 = sdfg.add_state("s6", is_start_block=True)
    A0 = s6.add_access("A0")
    T9 = s6.add_access("T9")
    t10 = s6.add_tasklet("t10", {"x0": None}, {"y0": None}, "y0 = x0")
    T5 = s6.add_access("T5")
    T3 = s6.add_access("T3")
    s6.add_edge(A0, None, T3, None, dace.Memlet(data="A0", subset="0", other_subset="0"))
    s6.add_edge(A0, None, T5, None, dace.Memlet(data="T5", subset="0", other_subset="0"))
    s6.add_edge(T5, None, t10, "x0", dace.Memlet("T5[0]"))
    s6.add_edge(t10, "y0", T9, None, dace.Memlet("T9[0]"))
    return sdfg


def transform(sdfg):
    for each in list(sdfg.all_sdfgs_recursive()):
        Pipeline([ScalarToSymbolPromotion()]).apply_pass(each, {})


def main():
    sdfg = build()
    transform(sdfg)
    sdfg.validate()


if __name__ == "__main__":
    main()
