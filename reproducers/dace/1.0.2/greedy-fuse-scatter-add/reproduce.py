# DaCe 1.0.2: CompositeFusion (in greedy_fuse) changes the results of an SDFG.
#
# race on total[0]: the write by the copy n9 -> n13.IN_total: total[0:GROUPS] -> [0:GROUPS] at i=0 and the write by
# the copy n9 -> n13.IN_total: total[0:GROUPS] -> [0:GROUPS] at i=1 belong to different iterations of
# outer_fused[i=0:N]
#
# Compiled by DaCe: rest[0] is 0.0, expected 16.5 (4 of 5 elements differ)
#
# Exit status: 1 if the bug is there, 0 if it is not, 2 if this script could not tell.

import contextlib
import itertools
import sys
import tempfile
import traceback

try:
    import dace
    import numpy as np
    from dace.transformation.auto.auto_optimize import greedy_fuse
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


def build_0_corpus_subtract_():
    sdfg = dace.SDFG("corpus_subtract_group_total_8_4")
    sdfg.add_symbol("GROUPS", dace.int32)
    sdfg.add_symbol("__sym___tmp_9_14_r", dace.int32)
    sdfg.add_symbol("i", dace.int64)
    sdfg.add_scalar("__tmp_9_28_r", dace.float64)
    sdfg.add_scalar("__tmp_9_14_r", dace.int32)
    sdfg.add_array("__tmp_9_8_w", ["GROUPS"], dace.float64)

    init = sdfg.add_state("init", is_start_block=True)

    promote___tmp_9_14_r_to_ = sdfg.add_state("promote___tmp_9_14_r_to___sym___tmp_9_14_r")

    assign_9_8 = sdfg.add_state("assign_9_8")
    tmp_9_28_r = assign_9_8.add_access("__tmp_9_28_r")
    tmp_9_8_w = assign_9_8.add_access("__tmp_9_8_w")
    assign_9_8_2 = assign_9_8.add_tasklet("assign_9_8", {"__inp": None}, {"__out": None}, "__out = __inp")
    assign_9_8.add_edge(tmp_9_28_r, None, assign_9_8_2, "__inp", dace.Memlet("__tmp_9_28_r[0]"))
    assign_9_8.add_edge(
        assign_9_8_2,
        "__out",
        tmp_9_8_w,
        None,
        dace.Memlet("__tmp_9_8_w[__sym___tmp_9_14_r]", wcr="(lambda x, y: (x + y))"),
    )

    sdfg.add_edge(
        init, promote___tmp_9_14_r_to_, dace.InterstateEdge(assignments={"__sym___tmp_9_14_r": "__tmp_9_14_r"})
    )
    sdfg.add_edge(promote___tmp_9_14_r_to_, assign_9_8, dace.InterstateEdge())
    return sdfg


def build_1_corpus_subtract_():
    sdfg = dace.SDFG("corpus_subtract_group_total_10_4")
    sdfg.add_symbol("GROUPS", dace.int32)
    sdfg.add_symbol("__sym___tmp_11_24_r", dace.int32)
    sdfg.add_symbol("i", dace.int64)
    sdfg.add_scalar("__tmp_11_24_r", dace.int32)
    sdfg.add_array("__tmp_11_18_r", ["GROUPS"], dace.float64)
    sdfg.add_array("__tmp2", [1], dace.float64, transient=True)
    sdfg.add_scalar("__tmp_11_37_r", dace.float64)
    sdfg.add_array("__tmp3", [1], dace.float64, transient=True)
    sdfg.add_scalar("__tmp_11_8_w", dace.float64)

    init = sdfg.add_state("init", is_start_block=True)

    promote___tmp_11_24_r_to = sdfg.add_state("promote___tmp_11_24_r_to___sym___tmp_11_24_r")

    slice___tmp_11_18_r = sdfg.add_state("slice___tmp_11_18_r")
    tmp_11_18_r = slice___tmp_11_18_r.add_access("__tmp_11_18_r")
    tmp2 = slice___tmp_11_18_r.add_access("__tmp2")
    slice___tmp_11_18_r.add_edge(
        tmp_11_18_r, None, tmp2, None, dace.Memlet(data="__tmp_11_18_r", subset="__sym___tmp_11_24_r", other_subset="0")
    )

    BinOp_11 = sdfg.add_state("BinOp_11")
    Sub = BinOp_11.add_tasklet("_Sub_", {"__in1": None, "__in2": None}, {"__out": None}, "__out = (__in1 - __in2)")
    tmp2_2 = BinOp_11.add_access("__tmp2")
    tmp_11_37_r = BinOp_11.add_access("__tmp_11_37_r")
    tmp3 = BinOp_11.add_access("__tmp3")
    BinOp_11.add_edge(tmp2_2, None, Sub, "__in1", dace.Memlet("__tmp2[0]"))
    BinOp_11.add_edge(tmp_11_37_r, None, Sub, "__in2", dace.Memlet("__tmp_11_37_r[0]"))
    BinOp_11.add_edge(Sub, "__out", tmp3, None, dace.Memlet("__tmp3[0]"))

    assign_11_8 = sdfg.add_state("assign_11_8")
    tmp3_2 = assign_11_8.add_access("__tmp3")
    tmp_11_8_w = assign_11_8.add_access("__tmp_11_8_w")
    assign_11_8_2 = assign_11_8.add_tasklet("assign_11_8", {"__inp": None}, {"__out": None}, "__out = __inp")
    assign_11_8.add_edge(tmp3_2, None, assign_11_8_2, "__inp", dace.Memlet("__tmp3[0]"))
    assign_11_8.add_edge(assign_11_8_2, "__out", tmp_11_8_w, None, dace.Memlet("__tmp_11_8_w[0]"))

    sdfg.add_edge(
        init, promote___tmp_11_24_r_to, dace.InterstateEdge(assignments={"__sym___tmp_11_24_r": "__tmp_11_24_r"})
    )
    sdfg.add_edge(promote___tmp_11_24_r_to, slice___tmp_11_18_r, dace.InterstateEdge())
    sdfg.add_edge(slice___tmp_11_18_r, BinOp_11, dace.InterstateEdge())
    sdfg.add_edge(BinOp_11, assign_11_8, dace.InterstateEdge())
    return sdfg


def build():
    sdfg = dace.SDFG("corpus_subtract_group_total")
    sdfg.add_symbol("GROUPS", dace.int32)
    sdfg.add_symbol("N", dace.int32)
    sdfg.add_array("bin_of", ["N"], dace.int32)
    sdfg.add_array("amount", ["N"], dace.float64)
    sdfg.add_array("rest", ["N"], dace.float64)
    sdfg.add_array("total", ["GROUPS"], dace.float64, transient=True)

    init = sdfg.add_state("init", is_start_block=True)

    call_7 = sdfg.add_state("call_7")
    numpy_full__map = dace.nodes.Map("_numpy_full__map", ["__i0"], dace.subsets.Range.from_string("0:GROUPS"))
    numpy_full__map_entry = dace.nodes.MapEntry(numpy_full__map)
    call_7.add_node(numpy_full__map_entry)
    numpy_full = call_7.add_tasklet("_numpy_full_", {}, {"__out": None}, "__out = 0.0")
    numpy_full__map_exit = dace.nodes.MapExit(numpy_full__map)
    call_7.add_node(numpy_full__map_exit)
    total = call_7.add_access("total")
    connect(call_7, numpy_full__map_entry, None, numpy_full, None, dace.Memlet())
    connect(call_7, numpy_full__map_exit, "OUT___tmp0", total, None, dace.Memlet("total[0:GROUPS]"))
    connect(call_7, numpy_full, "__out", numpy_full__map_exit, "IN___tmp0", dace.Memlet("total[__i0]"))

    MapState = sdfg.add_state("MapState")
    corpus_subtract_group_to, corpus_subtract_group_to_2 = MapState.add_map(
        "corpus_subtract_group_total_8", {"i": "0:N"}
    )
    corpus_subtract_group_to_3 = MapState.add_nested_sdfg(
        build_0_corpus_subtract_(),
        sdfg,
        {"__tmp_9_14_r": None, "__tmp_9_28_r": None},
        {"__tmp_9_8_w": None},
        {"GROUPS": "GROUPS", "i": "i"},
        name="corpus_subtract_group_total_8_4",
    )
    amount = MapState.add_access("amount")
    bin_of = MapState.add_access("bin_of")
    total_2 = MapState.add_access("total")
    connect(MapState, amount, None, corpus_subtract_group_to, "IN_amount", dace.Memlet("amount[0:N]"))
    connect(MapState, bin_of, None, corpus_subtract_group_to, "IN_bin_of", dace.Memlet("bin_of[0:N]"))
    connect(
        MapState, corpus_subtract_group_to_2, "OUT___tmp0", total_2, None, dace.Memlet("total[0:GROUPS]", volume="N")
    )
    connect(
        MapState,
        corpus_subtract_group_to,
        "OUT_amount",
        corpus_subtract_group_to_3,
        "__tmp_9_28_r",
        dace.Memlet("amount[i]"),
    )
    connect(
        MapState,
        corpus_subtract_group_to,
        "OUT_bin_of",
        corpus_subtract_group_to_3,
        "__tmp_9_14_r",
        dace.Memlet("bin_of[i]"),
    )
    connect(
        MapState,
        corpus_subtract_group_to_3,
        "__tmp_9_8_w",
        corpus_subtract_group_to_2,
        "IN___tmp0",
        dace.Memlet("total[0:GROUPS]", volume=1),
    )

    MapState_0 = sdfg.add_state("MapState_0")
    corpus_subtract_group_to_4, corpus_subtract_group_to_5 = MapState_0.add_map(
        "corpus_subtract_group_total_10", {"i": "0:N"}
    )
    corpus_subtract_group_to_6 = MapState_0.add_nested_sdfg(
        build_1_corpus_subtract_(),
        sdfg,
        {"__tmp_11_18_r": None, "__tmp_11_24_r": None, "__tmp_11_37_r": None},
        {"__tmp_11_8_w": None},
        {"GROUPS": "GROUPS", "i": "i"},
        name="corpus_subtract_group_total_10_4",
    )
    bin_of_2 = MapState_0.add_access("bin_of")
    total_3 = MapState_0.add_access("total")
    amount_2 = MapState_0.add_access("amount")
    rest = MapState_0.add_access("rest")
    connect(
        MapState_0, total_3, None, corpus_subtract_group_to_4, "IN___tmp0", dace.Memlet("total[0:GROUPS]", volume="N")
    )
    connect(MapState_0, amount_2, None, corpus_subtract_group_to_4, "IN_amount", dace.Memlet("amount[0:N]"))
    connect(MapState_0, bin_of_2, None, corpus_subtract_group_to_4, "IN_bin_of", dace.Memlet("bin_of[0:N]"))
    connect(
        MapState_0,
        corpus_subtract_group_to_4,
        "OUT___tmp0",
        corpus_subtract_group_to_6,
        "__tmp_11_18_r",
        dace.Memlet("total[0:GROUPS]", volume=1),
    )
    connect(
        MapState_0,
        corpus_subtract_group_to_4,
        "OUT_amount",
        corpus_subtract_group_to_6,
        "__tmp_11_37_r",
        dace.Memlet("amount[i]"),
    )
    connect(
        MapState_0,
        corpus_subtract_group_to_4,
        "OUT_bin_of",
        corpus_subtract_group_to_6,
        "__tmp_11_24_r",
        dace.Memlet("bin_of[i]"),
    )
    connect(MapState_0, corpus_subtract_group_to_5, "OUT_rest", rest, None, dace.Memlet("rest[0:N]"))
    connect(
        MapState_0,
        corpus_subtract_group_to_6,
        "__tmp_11_8_w",
        corpus_subtract_group_to_5,
        "IN_rest",
        dace.Memlet("rest[i]"),
    )

    sdfg.add_edge(init, call_7, dace.InterstateEdge())
    sdfg.add_edge(call_7, MapState, dace.InterstateEdge())
    sdfg.add_edge(MapState, MapState_0, dace.InterstateEdge())
    sdfg.reset_cfg_list()
    return sdfg


def transform(sdfg):
    greedy_fuse(sdfg, validate_all=False, device=dace.DeviceType.CPU)
    return sdfg


SYMBOLS = {"GROUPS": 4, "N": 5}
INPUTS = {
    "amount": [5.75, 6.0, 5.5, 5.0, 5.75],
    "bin_of": [0, 0, 0, 0, 2],
    "rest": [6.25, 6.25, 2.0, 6.25, 3.0],
}
RUNS = itertools.count()


def main():
    with not_the_bug():
        expected = run(build())
        sdfg = transform(build())
    for name, actual in run(sdfg).items():
        largest = np.nan_to_num(np.abs(expected[name]), posinf=0).max() if actual.dtype.kind in "fc" else 0
        np.testing.assert_allclose(actual, expected[name], rtol=0, atol=1e-09 * largest, err_msg=name)


def run(sdfg):
    """Compiles the SDFG and returns its arrays after one call."""
    arguments = dict(SYMBOLS)
    for name in INPUTS.keys() & sdfg.arrays.keys():
        desc, values = sdfg.arrays[name], np.array(INPUTS[name], sdfg.arrays[name].dtype.type)
        known = {**sdfg.constants, **SYMBOLS}
        size = [int(dace.symbolic.evaluate(each, known)) for each in (desc.total_size, *desc.strides)]
        arguments[name] = memory = np.zeros(size[0], values.dtype)
        np.ndarray(values.shape, memory.dtype, memory, 0, np.multiply(size[1:], memory.itemsize))[...] = values
        if isinstance(desc, dace.data.Scalar):
            arguments[name] = memory[0]
    with tempfile.TemporaryDirectory() as sdfg.build_folder:
        sdfg.name = f"{sdfg.name}_{next(RUNS)}"  # A process loads a library of one name only once.
        compiled = sdfg.compile()
        wanted = compiled.sdfg.arglist()
        compiled(**{name: value for name, value in arguments.items() if name in wanted})
    return {name: value for name, value in arguments.items() if name in INPUTS}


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
