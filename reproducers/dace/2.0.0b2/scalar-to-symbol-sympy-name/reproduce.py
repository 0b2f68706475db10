# DaCe 2.0.0b2: ScalarToSymbolPromotion raises SympifyError on a valid SDFG.
#
# SympifyError: SympifyError: "cannot sympify object of type <class 'function'>"
#
# Exit status: 1 if the bug is there, 0 if it is not, 2 if this script could not tell.

import contextlib
import sys
import traceback

try:
    import dace
    from dace.transformation.pass_pipeline import Pipeline
    from dace.transformation.passes.scalar_to_symbol import ScalarToSymbolPromotion
except Exception:
    traceback.print_exc()
    sys.exit(2)


def build():
    sdfg = dace.SDFG("corpus_gather")
    sdfg.add_symbol("__sym_group_index", dace.int32)
    sdfg.add_array("group", [4], dace.int32)
    sdfg.add_array("source", [4], dace.float64)
    sdfg.add_array("out", [1], dace.float64)
    sdfg.add_scalar("group_index", dace.int32, transient=True)
    sdfg.add_scalar("out_slice", dace.float64, transient=True)

    init = sdfg.add_state("init", is_start_block=True)

    slice_group_6 = sdfg.add_state("slice_group_6")
    group = slice_group_6.add_access("group")
    group_index = slice_group_6.add_access("group_index")
    slice_group_6.add_edge(group, None, group_index, None, dace.Memlet(data="group", subset="0", other_subset="0"))

    promote_group_index_to__ = sdfg.add_state("promote_group_index_to___sym_group_index")

    slice_source_6 = sdfg.add_state("slice_source_6")
    source = slice_source_6.add_access("source")
    out_slice = slice_source_6.add_access("out_slice")
    slice_source_6.add_edge(
        source, None, out_slice, None, dace.Memlet(data="source", subset="__sym_group_index", other_subset="0")
    )

    assign_6_4 = sdfg.add_state("assign_6_4")
    out_slice_2 = assign_6_4.add_access("out_slice")
    out = assign_6_4.add_access("out")
    assign_6_4_2 = assign_6_4.add_tasklet("assign_6_4", {"__inp": None}, {"__out": None}, "__out = __inp")
    assign_6_4.add_edge(out_slice_2, None, assign_6_4_2, "__inp", dace.Memlet("out_slice[0]"))
    assign_6_4.add_edge(assign_6_4_2, "__out", out, None, dace.Memlet("out[0]"))

    sdfg.add_edge(init, slice_group_6, dace.InterstateEdge())
    sdfg.add_edge(
        slice_group_6, promote_group_index_to__, dace.InterstateEdge(assignments={"__sym_group_index": "group_index"})
    )
    sdfg.add_edge(promote_group_index_to__, slice_source_6, dace.InterstateEdge())
    sdfg.add_edge(slice_source_6, assign_6_4, dace.InterstateEdge())
    return sdfg


def transform(sdfg):
    for each in list(sdfg.all_sdfgs_recursive()):
        step = ScalarToSymbolPromotion()
        Pipeline([step]).apply_pass(each, {})
    return sdfg


ERROR = "SympifyError"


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
    main()
