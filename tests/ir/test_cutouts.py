import pytest
from ir_helpers import TOUR, given, one_state, program

from anyorder import ir


def checked(graph, *ids):
    """A cutout that has been seen to compute what its region did."""
    ir.validate(graph)
    before = ir.to_text(graph)
    cut = ir.cutout(graph, ids)
    assert ir.to_text(graph) == before
    ir.validate(cut.program)
    inputs, expected = cut.sample(given(graph))
    assert ir.first_difference(expected, ir.interpret(cut.program, inputs)) is None
    return cut


def shapes(cut):
    return {each.name: [str(size) for size in each.shape] for each in cut.program.arguments()}


CHAIN = """argument A: float64 | argument B: float64
    transient T: float64 | transient U: float64 | transient V: float64
    state s0 { | n1 = access A | n2 = tasklet (x) -> (y) { y = x + 1 } | n3 = access T
    n4 = tasklet (x) -> (y) { y = x * 2 } | n5 = access U | n6 = tasklet (x) -> (y) { y = x - 5 } | n7 = access V
    n1 -> n2.x: A[0] | n2.y -> n3: T[0] | n3 -> n4.x: T[0] | n4.y -> n5: U[0] | n5 -> n6.x: U[0] | n6.y -> n7: V[0] | }
    state s8 { | n9 = access T | n10 = access B | n9 -> n10: T[0] -> [0] | }
    s0 -> s8 if (V != 1000)"""


@pytest.mark.parametrize(
    ("ids", "inputs", "outputs"),
    [([4], "T", "U"), ([2, 6], "A", "TV"), ([4, 6], "T", "V"), ([0], "A", "TV"), ([8], "T", "B"), ([2, 10], "AB", "B")],
)
def test_what_is_live_becomes_an_argument(ids, inputs, outputs):
    cut = checked(program(CHAIN), *ids)
    assert (cut.inputs, cut.outputs) == (tuple(inputs), tuple(outputs))
    assert set(shapes(cut)) == {*inputs, *outputs}


def test_a_value_for_the_next_iteration_is_an_output():
    graph = program(
        """symbol k | argument r: int64 | transient T: int64 lifetime graph | state s0 {}
        state s1 { | n2 = access T setzero | n3 = access r | n2 -> n3: T[0] -> [0] | }
        state s4 { | n5 = tasklet () -> (y) { y = k + 1 } | n6 = access T | n5.y -> n6: T[0] | }
        s0 -> s1 do (k = 0) | s1 -> s4 if (k < 3) | s4 -> s1 do (k = k + 1)"""
    )
    assert checked(graph, 5).outputs == checked(graph, 4).outputs == ("T",)


def test_branches_are_entered_at_one_state():
    graph = program(
        """symbol k | state s0 {} | state s1 {} | state s2 {} | state s3 {} | state s4 {}
        s0 -> s1 | s1 -> s2 if (k > 0) | s1 -> s3 if (k <= 0) | s2 -> s4 | s3 -> s4"""
    )
    cut = checked(graph, 2, 3).program
    assert (cut.start.id, sorted(cut.by_id())) == (1, [1, 2, 3])


def test_a_whole_loop_gets_an_entry_that_nothing_returns_to():
    cut = checked(ir.load(TOUR), 17, 18)
    assert cut.program.in_degree(cut.program.start) == 0
    assert ir.free_symbols(cut.program) == ["N", "k"]


def test_alibis_are_shaped_like_what_is_accessed():
    graph = one_state(
        "symbol N | argument A: float64[N + 2, 9] | argument B: float64[N, 3]",
        """a = access A | m = map [i] in [0:N] | n20 = map [j] in [0:3]
        n21 = tasklet (x) -> (y) { y = x[0] + i * x[1] + j }
        inner = end n20 | outer = end m | b = access B
        a -> m.IN_a: A[0:N + 2, 0:9] | m.OUT_a -> n20.IN_a: A[i:i + 3, 4:7] | n20.OUT_a -> n21.x: A[i:i + 3:2, j + 4]
        n21.y -> inner.IN_b: B[i, j] | inner.OUT_b -> outer.IN_b: B[i, 0:3] | outer.OUT_b -> b: B[0:N, 0:3]""",
    )
    innermost, row = checked(graph, 21), checked(graph, 20)
    assert shapes(innermost) == {"A_alibi": ["2", "1"], "B_alibi": ["1", "1"]}
    assert ir.free_symbols(innermost.program) == ["i", "j"]
    assert shapes(row) == {"A_alibi": ["3", "3"], "B_alibi": ["1", "3"]}
    assert (row.inputs, row.outputs, ir.free_symbols(row.program)) == (("A_alibi",), ("B_alibi",), ["i"])


def test_overlapping_accesses_share_an_alibi():
    graph = one_state(
        "argument A: float64[3, 4]",
        """a = access A | m = map [i] in [0:3]
        n9 = tasklet (x) -> (y) { y[0] = x[0] + 1; y[1] = x[1] * 2 } | e = end m
        b = access A | a -> m.IN_a: A[0:3, 0:4] | m.OUT_a -> n9.x: A[i, 0:2] | n9.y -> e.IN_b: A[i, 1:3]
        e.OUT_b -> b: A[0:3, 1:3]""",
    )
    assert shapes(checked(graph, 9)) == {"A_alibi": ["1", "3"]}


def test_a_region_may_lie_in_a_nested_graph():
    cut = checked(ir.load(TOUR), 13)
    assert (cut.inputs, cut.outputs) == (("bin", "sums", "value"), ("sums",))


def test_arguments_that_alias_take_their_caller_along():
    graph = one_state(
        "argument A: float64[2]",
        """a = access A | n9 = graph g (p) -> (q) { | argument p: float64[2] | argument q: float64[2]
        state s { | p = access p | n20 = tasklet (x) -> (y) { y[0] = 7; y[1] = x[0] } | q = access q
        p -> n20.x: p[0:2] | n20.y -> q: q[0:2] | } | }
        b = access A | a -> n9.p: A[0:2] | n9.q -> b: A[0:2]""",
    )
    assert 9 in checked(graph, 20).program.by_id()


@pytest.mark.parametrize("ids", [[], [999]])
def test_a_choice_must_name_something(ids):
    with pytest.raises(ir.IRError):
        ir.cutout(ir.load(TOUR), ids)


def test_an_output_that_is_read_back_is_live():
    graph = program(
        """argument B: int64[1] | transient T: int64[1]
        state s0 { | n1 = tasklet () -> (y) { y = 7 } | n2 = access T | n1.y -> n2: T[0] | }
        state s3 { | n4 = tasklet () -> (p) { p[0] = p[0] + 1 } | n5 = access T | n6 = access B
        n4.p -> n5: T[0] | n5 -> n6: T[0] -> [0] | } | s0 -> s3"""
    )
    assert checked(graph, 4).inputs == checked(graph, 1).outputs == ("T",)


COUNTDOWN = """symbol N | argument A: int64[2, N] | argument B: int64[2] | state s0 {}
    state s1 { | n2 = access A | n3 = map [i] in [0:1] | n4 = end n3 | n5 = access B
    n6 = graph g (p) -> (q) with (M = N + 1) { | symbol M | argument p: int64[2] strides [M] | argument q: int64[2]
    state s { | p = access p | q = access q | p -> q: p[0:2] -> [0:2] | } | }
    n2 -> n3.IN_A: A[0:2, N] | n3.OUT_A -> n6.p: A[0:2, N] | n6.q -> n4.IN_B: B[0:2] | n4.OUT_B -> n5: B[0:2] | }
    s0 -> s1 do (N = N - 1)"""


@pytest.mark.parametrize("ids", [[1], [3], [6], [0, 1]])
def test_an_argument_keeps_the_layout_that_it_had_before_its_symbol_was_assigned(ids):
    graph = program(COUNTDOWN)
    inputs, _ = checked(graph, *ids).sample(given(graph, {"N": 4}))
    assert inputs.symbols == ({"N": 4} if 0 in ids else {"N_on_entry": 4, "N": 3})
