"""Programs whose subsets do not tell the whole story. Each pass must leave them right."""

from itertools import product
from operator import mul

import pytest
from ir_helpers import program
from pass_helpers import Sketch, fault, run

from anyorder.ir import MapEntry, Nested, memlet
from anyorder.passes.analysis.layouts import Layouts


def stays_right(original, name):
    result, applied, _ = run(original, name)
    assert fault(original, result) is None
    return result, applied


def count(graph, kind):
    return sum(isinstance(node, kind) for node in graph.all_nodes())


# Layouts whose symbols have changed their meaning. N starts between 3 and 5.

SQUARES = """
a = access {0} | m = map [i] in [0:2] | t = tasklet (x) -> (y) {{ y = x }} | e = end m | b = access B
m.OUT_A -> t.x: {0}[i * i + 1] | t.y -> e.IN_B: B[{1}]
"""


def after_shrinking(declarations, dataflow, value="1"):
    states = f"state first {{ | }} | state second {{ | {dataflow} | }} | first -> second do (N = {value})"
    return program(f"symbol N | {declarations} | {states}")


def test_a_summary_does_not_widen_to_a_size_that_was_reassigned():
    dataflow = SQUARES.format("A", "i") + "a -> m.IN_A: A[0:3] | e.OUT_B -> b: B[0:2]"
    stays_right(after_shrinking("argument A: int64[N] | argument B: int64[2]", dataflow), "PropagateMemlets")


@pytest.mark.parametrize("name", "AV")
def test_a_summary_does_not_widen_to_a_size_that_a_parameter_hides(name):
    dataflow = SQUARES.format(name, "i") + (
        f"o = map [N] in [1:2] | f = end o | a -> o.IN_A: {name}[0:3] | o.OUT_A -> m.IN_A: {name}[0:3]"
        " | e.OUT_B -> f.IN_B: B[0:2] | f.OUT_B -> b: B[0:2]"
    )
    if name == "V":
        dataflow += " | s = access A | s -> a.views: A[0:N]"
    declarations = "symbol N | argument A: int64[N] | view V: int64[N] | argument B: int64[2]"
    stays_right(program(f"{declarations} | state s {{ | {dataflow} | }}"), "PropagateMemlets")


def test_a_summary_does_not_widen_to_an_outer_parameter_that_an_inner_one_hides():
    dataflow = SQUARES.format("T", "i") + (
        "w = map [j] in [3:4] | z = end w | o = map [j] in [1:2] | f = end o | s = access A | s -> w.IN_A: A[0:3]"
        " | w.OUT_A -> a: A[0:3] -> [0:3] | a -> o.IN_A: T[0:3] | o.OUT_A -> m.IN_A: T[0:3]"
        " | e.OUT_B -> f.IN_B: B[0:2] | f.OUT_B -> z.IN_B: B[0:2] | z.OUT_B -> b: B[0:2]"
    )
    declarations = "argument A: int64[3] | transient T: int64[j] | argument B: int64[2]"
    stays_right(program(f"{declarations} | state s {{ | {dataflow} | }}"), "PropagateMemlets")


def loop_after_shrinking(dataflow):
    return program(
        "symbol N | symbol k | argument A: int64[N] | argument B: int64[2, 2]"
        f" | state first {{ | }} | state guard {{ | }} | state body {{ | {dataflow} | }} | state last {{ | }}"
        " | first -> guard do (N = 1, k = 0) | guard -> body if (k < 2) | guard -> last if (k >= 2)"
        " | body -> guard do (k = k + 1)"
    )


READS_A = SQUARES.format("A", "k, i") + "a -> m.IN_A: A[0:3] | e.OUT_B -> b: B[k, 0:2]"


def test_a_new_map_gets_no_summary_in_a_size_that_was_reassigned():
    assert stays_right(loop_after_shrinking(READS_A), "LoopToMap")[1]


def test_a_loop_may_collide_beyond_a_size_that_was_reassigned():
    writes_a = " | u = tasklet () -> (y) { y = k } | c = access A | b -> u | u.y -> c: A[N + k]"
    assert not stays_right(loop_after_shrinking(READS_A + writes_a), "LoopToMap")[1]


def test_fusion_does_not_take_a_reassigned_size_for_a_whole_row():
    dataflow = """
    m = map [i] in [0:2] | e = end m | c = access C | e.OUT_C -> c: C[0:2, 0]
    t = tasklet () -> (y, z) { y[0] = i; z = i + 7 } | m -> t | t.y -> e.IN_C: C[i, 0:N] | t.z -> e.IN_D: C[1 - i, 1]
    e.OUT_D -> c: C[0:2, 1]
    p = map [i] in [0:2] | q = map [j] in [1:2] | u = tasklet (x) -> (y) { y = x } | g = end q | f = end p
    c -> p.IN_C: C[0:2, 1] | p.OUT_C -> q.IN_C: C[i, 1] | q.OUT_C -> u.x: C[i, j * j]
    b = access B | u.y -> g.IN_B: B[i] | g.OUT_B -> f.IN_B: B[i] | f.OUT_B -> b: B[0:2]
    """
    original = after_shrinking("argument C: int64[2, N] | argument B: int64[2]", dataflow)
    assert not stays_right(original, "MapFusion")[1]


def test_inlining_does_not_trust_a_stride_that_was_reassigned():
    dataflow = """
    a = access A | b = access B | a -> g.p: A[0:2, 0:2] | g.q -> b: B[0]
    g = graph inner (p) -> (q) with (M = N) {
    symbol M | argument p: int64[2, 2] strides [M, 1] | argument q: int64[1]
    state s { | p = access p | q = access q | p -> q: p[1, 0] -> [0] | }
    }
    """
    assert not stays_right(after_shrinking("argument A: int64[2, N] | argument B: int64[1]", dataflow), "InlineNested")[
        1
    ]


def test_a_buffer_stays_if_its_target_has_a_stride_that_was_reassigned():
    dataflow = """
    a = access A | t = access T | b = access B | a -> g.p: A[0:2] | g.q -> t: T[0:2] | t -> b: T[0:2] -> [0:2, 0]
    g = graph inner (p) -> (q) with (M = N) {
    symbol M | argument p: int64[2] | argument q: int64[2] strides [M]
    state s { | p = access p | q = access q | p -> q: p[0:2] -> [0:2] | }
    }
    """
    declarations = "argument A: int64[2] | transient T: int64[2] strides [N] | argument B: int64[2, N]"
    assert not stays_right(after_shrinking(declarations, dataflow), "RedundantArray")[1]


# Strides that give two indices one element.

FOLDED = {"strides": [0]}


def test_writes_to_a_folded_container_keep_their_order():
    stays_right(Sketch(T=FOLDED).chain("T[0] = A[0]", "T[1] = A[1]", "B[0] = T[0]").program, "FuseStates")


def test_a_write_to_a_folded_container_is_read_by_another_index():
    stays_right(Sketch(T=FOLDED).chain("T[0] = A[0]; B[0] = T[1]").program, "DeadDataflowElimination")


def test_a_folded_buffer_stays():
    stays_right(Sketch(T=FOLDED).chain("T[0] = A[0]; B[0:4] <- T[0:4]").program, "RedundantArray")


def test_a_buffer_before_a_folded_target_stays():
    s = Sketch(U=FOLDED).chain("for i in 0:4: T[i] = A[0]; U[0:4] <- T[0:4]", "B[0] = U[0]")
    stays_right(s.program, "RedundantArray")


@pytest.mark.parametrize("strides", [[1, 2], [2, 1], [8, 2]])
def test_strides_that_do_not_fold_still_let_states_fuse(strides):
    s = Sketch(T={"shape": [2, 2], "strides": strides}).chain("T[0, 1] = A[0]", "T[1, 0] = A[1]")
    assert stays_right(s.program, "FuseStates")[1]


@pytest.mark.parametrize("shape", [[2, 3, 4], [3, 2, 1, 2, 3], ["k", "k", "k"], ["k + 1", 2, "m - 1", "k"]])
def test_the_default_strides_do_not_fold(shape):
    s = Sketch(T={"shape": shape})
    s.declare("T")
    assert not Layouts(s.program).may_fold("T")


def test_whatever_is_said_not_to_fold_has_an_element_for_each_index():
    spread_out = 0
    for strides in product(range(8), repeat=3):
        s = Sketch(T={"shape": [2, 3, 2], "strides": strides})
        s.declare("T")
        if not Layouts(s.program).may_fold("T"):
            spread_out += 1
            assert len({sum(map(mul, index, strides)) for index in product(range(2), range(3), range(2))}) == 12
    assert spread_out >= 6


# Tasklets that read what their array output held before.


def read_back(s, state, code, data, node=None):
    s.compute(state, code, {}, {"p": (node or s.write(state, str(data)[0]), data)})


def test_a_zeroed_buffer_that_is_read_back_stays():
    s = Sketch(T={"shape": [2]})
    state = s.block()
    read_back(s, state, "p[0] = p[0] + 1\np[1] = 2", "T[0:2]")
    s.update_node(s.read(state, "T"), setzero=True)
    s.do(state, "B[0:2] <- T[0:2]")
    stays_right(s.program, "RedundantArray")


def test_a_sum_that_is_read_back_keeps_its_loop():
    s = Sketch()
    _, body = s.counted()
    read_back(s, body, "p[0] = p[0] + k", memlet("B[0:2]", wcr="sum"))
    assert not stays_right(s.program, "LoopToMap")[1]


def test_an_output_that_is_read_back_stays_inside_a_new_map():
    s = Sketch()
    _, body = s.counted()
    read_back(s, body, "p[0] = p[0] + 1", "B[k]")
    assert count(stays_right(s.program, "LoopToMap")[0], MapEntry) == 1


def test_an_output_that_is_read_back_keeps_its_node_when_inlined_in_a_map():
    inner = Sketch(B={"shape": [1]})
    read_back(inner, inner.block(), "p[0] = p[0] + 1", "B[0]")
    s = Sketch()
    state = s.block()
    s.call(state, inner, {"B": "B[i]"}, {"B": "B[i]"}, s.add_map(state, "i", "0:4"))
    assert count(stays_right(s.program, "InlineNested")[0], Nested) == 0


# Names that a map's range inputs have taken.


@pytest.mark.parametrize("limit", ["i_1", "i"])
def test_inlining_keeps_clear_of_a_range_input(limit):
    param = "j" if limit == "i" else "i"
    original = program(f"""
    symbol i = 1 | argument B: int64[4] | transient L: int64[1]
    state s {{
    w = tasklet () -> (y) {{ y = 3 }} | l = access L | b = access B
    w.y -> l: L[0] | l -> g.n: L[0] | g.q -> b: B[0:4] dynamic
    g = graph inner (n) -> (q) with (M = i) {{
    symbol M | argument n: int64[1] | argument q: int64[4]
    state s {{
    n = access n | m = map [{param}] in [M:{limit}] | t = tasklet () -> (y) {{ y = 77 }} | e = end m | q = access q
    n -> m.{limit}: n[0] | m -> t | t.y -> e.IN_q: q[{param}] | e.OUT_q -> q: q[0:4] dynamic
    }} | }} | }}
    """)
    assert count(stays_right(original, "InlineNested")[0], Nested) == 0


@pytest.mark.parametrize(
    "write", ["t.y -> q: q[0] wcr sum", "v = access V | t.y -> v: V[0] wcr sum | v.views -> q: q[0]"]
)
def test_a_wcr_that_the_summary_hides_keeps_its_node_when_inlined_in_a_map(write):
    text = """
    argument B: int64[3]
    state s {
    m = map [i] in [0:3] | e = end m | b = access B | m -> g | g.q -> e.IN_B: B[i] | e.OUT_B -> b: B[0:3]
    g = graph inner () -> (q) {
    argument q: int64[1] | view V: int64[1]
    state s {
    w = tasklet () -> (y) { y = 3 } | p = access q | t = tasklet (x) -> (y) { y = x } | q = access q
    w.y -> p: q[0] | p -> t.x: q[0] | WRITE
    } | } | }
    """
    original = program(text.replace("WRITE", write))
    assert count(stays_right(original, "InlineNested")[0], Nested) == 0
