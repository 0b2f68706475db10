import numpy as np
import pytest
from ir_helpers import TOUR, failure, given, one_state, program, results

from anyorder import ir

AB = "argument A: float64[4] | argument B: float64[4]"
ONE_TO_FOUR = [1, 2, 3, 4]


def mapped(code, read, write, span="0:4", outer="B[0:4] dynamic", target="B"):
    return one_state(
        AB,
        f"""a = access A | m = map [i] in [{span}]
        t = tasklet (x) -> (y) {{ {code} }} | e = end m | b = access {target}
        a -> m.IN_a: A[0:4] | m.OUT_a -> t.x: {read} | t.y -> e.IN_b: {write} | e.OUT_b -> b: {outer}""",
    )


def test_the_tour_against_numpy():
    a = np.arange(12.0).reshape(3, 4) - 3
    found = results(ir.load(TOUR), {"N": 3}, A=a, bins=[0, -4, 1], counts=[1, 1, 1], total=[100])
    assert found["counts"] == [1, 1 + 2 * a[1, 1] + 2 * a[2, 1], 1]
    assert found["total"] == [100 + a[:, 0].sum() + a[:, 3].sum()]


def test_a_reshaping_copy_pairs_elements_in_row_major_order_whatever_the_strides():
    graph = one_state(
        "argument A: int32[2, 3] strides [1, 2] | argument B: float64[3, 2] strides [7, 2] offset [1, -5]",
        "a = access A | b = access B | a -> b: B[-1:2, 5:7] -> [0:2, 0:3]",
    )
    assert results(graph, A=[[1, 2, 3], [4, 5, 6]])["B"] == [[1, 2], [3, 4], [5, 6]]


def test_steps_may_go_backwards():
    graph = one_state(AB, "a = access A | b = access B | a -> b: A[3:-1:-1] -> [0:4]")
    assert results(graph, A=ONE_TO_FOUR)["B"] == [4, 3, 2, 1]


@pytest.mark.parametrize(("wcr", "value"), [("sum", 12), ("product", 48), ("min", 1), ("max", 4)])
def test_wcr_is_applied_once(wcr, value):
    graph = mapped("y = x", "A[i]", f"B[0] wcr {wcr}", outer=f"B[0] wcr {wcr}")
    assert results(graph, A=ONE_TO_FOUR, B=[2, 0, 0, 0])["B"][0] == value


def test_rounding_under_wcr_is_reported():
    graph = mapped("y = x", "A[i]", "B[0] wcr sum")
    assert ir.interpret(graph, given(graph, A=[0.5, 2, 3, 4])).exact
    assert not ir.interpret(graph, given(graph, A=[0.1, 2, 3, 4])).exact
    assert not ir.interpret(graph, given(graph, A=[2.0**60, 1, -(2.0**60), 0])).exact


def test_array_connectors_follow_steps_and_skip_single_indices():
    graph = one_state(
        "argument A: int64[6, 3] | argument r: int64",
        """a = access A | t = tasklet (x) -> (y) { y = 100 * x[1] + x[2, 0] } | r = access r
        a -> t.x: A[1:6:2, 2] | t.y -> r: r[0]""",
    )
    assert results(graph, A=np.arange(18).reshape(6, 3))["r"] == [1117]


def test_locals_have_one_type_and_outputs_that_of_their_container():
    graph = one_state(
        "argument r: int8 | argument f: float64[3]",
        """t = tasklet () -> (y, z) locals (n: uint8) { | u = 1 | z[0] = u / 2 | u = 0.5 | n = 257 | z[1] = n
y = 130.0 - 3 | y += 1 | z[2] = y | }
        r = access r | f = access f | t.y -> r: r[0] | t.z -> f: f[0:3]""",
    )
    assert results(graph) == {"r": [-128], "f": [0.5, 1, -128]}


def test_a_view_uses_its_own_strides():
    graph = one_state(
        "argument A: int64[3, 3] | argument B: int64[3] | view D: int64[3] strides [4]",
        "b = access B | d = access D | a = access A | b -> d: B[0:3] -> [0:3] | d.views -> a: A[0:3, 0:3]",
    )
    assert results(graph, A=np.zeros((3, 3)), B=[1, 2, 3])["A"] == np.diag([1, 2, 3]).tolist()


def test_a_map_can_take_its_range_from_memory():
    graph = one_state(
        "argument n: int32 | argument B: float64[4]",
        """n = access n | m = map [i] in [0:stop] | t = tasklet () -> (y) { y = i + 1 } | e = end m | b = access B
        n -> m.stop: n[0] | m -> t | t.y -> e.IN_b: B[i] | e.OUT_b -> b: B[0:4] dynamic""",
    )
    assert results(graph, n=[2], B=[0] * 4)["B"] == [1, 2, 0, 0]


def test_transitions_test_old_values_and_assign_in_order():
    graph = program(
        """symbol k | symbol j | argument A: int64[2] | argument s: int64
        state first {} | state wrong {}
        state last { | t = tasklet () -> (y) { y = j } | s = access s | t.y -> s: s[0] | }
        first -> last if (k == 1 and A[1] > s) do (k = k + A[0], j = 10 * k) | first -> wrong if (k != 1)"""
    )
    assert results(graph, {"k": 1}, A=[4, 9], s=[0])["s"] == [50]
    assert results(graph, {"k": 1}, A=[4, 9], s=[9])["s"] == [9]


WRITE_AFTER_READ = """a = access A | t = tasklet (x) -> (y) { y = x } | b = access B | a -> t.x: A[0] | t.y -> b: B[0]
    w = tasklet () -> (y) { y = 7 } | a2 = access A | w.y -> a2: A[%d] | %s"""


def test_a_race_names_both_accesses_and_the_element():
    graph = one_state(AB, WRITE_AFTER_READ % (0, ""))
    error = failure(graph)
    assert [graph.by_id()[id].title for id in error.ids] == ["y = x", "y = 7"]
    assert error.reason == "race on A[0]: the read by n2 (y = x) and the write by n4 (y = 7) have no path between them"


def test_a_read_happens_at_its_consumer():
    assert failure(one_state(AB, WRITE_AFTER_READ % (0, "a -> w"))).kind == "race"
    assert results(one_state(AB, WRITE_AFTER_READ % (0, "t -> w")), A=ONE_TO_FOUR)["B"][0] == 1


def test_different_elements_do_not_race():
    assert results(one_state(AB, WRITE_AFTER_READ % (1, "")), A=ONE_TO_FOUR)["A"] == [1, 7, 3, 4]


def test_iterations_race():
    error = failure(mapped("y = x", "A[i + 1]", "A[i]", "0:3", "A[0:3]", "A"))
    assert "race on A[1]" in error.reason and "at i=0" in error.reason and "at i=1" in error.reason
    assert failure(mapped("y = 1", "A[i]", "B[0]")).kind == "race"


@pytest.mark.parametrize(
    ("declarations", "dataflow"),
    [
        (AB, "a = access A | b = access B | a -> b: A[0:2] -> [0:2] | a -> b: A[2:4] -> [1:3]"),
        (AB, "a = access A | b = access B | a -> b: A[0] -> [0] wcr sum | a -> b: A[1] -> [0] wcr max"),
        (AB, "a = access A | b = access A | a -> b: A[0:3] -> [1:4]"),
        (AB, "t = tasklet () -> (y, z) { y = 1; z = 2 } | b = access B | t.y -> b: B[0] | t.z -> b: B[0]"),
        (AB, "t = tasklet () -> () effects {} | u = tasklet () -> () effects {}"),
        (
            AB + " | view V: float64[2]",
            """a = access A | v = access V | b = access B | a -> v.views: A[2:4] | v -> b: V[1] -> [0]
            w = tasklet () -> (y) { y = 7 } | a2 = access A | w.y -> a2: A[3]""",
        ),
        (  # In some orders the read comes first and finds nothing. It is still the race that is reported.
            AB + " | transient T: float64",
            """w = tasklet () -> (y) { y = 7 } | t1 = access T | w.y -> t1: T[0]
            t2 = access T | r = tasklet (x) -> (y) { y = 1 / int64(x) } | b = access B
            t2 -> r.x: T[0] | r.y -> b: B[0]""",
        ),
    ],
)
def test_other_races(declarations, dataflow):
    graph = one_state(declarations, dataflow)
    assert failure(graph).kind == "race"


def test_a_transient_in_a_map_is_private():
    dataflow = """a = access A | m = map [i] in [0:4] | t = access T | e = end m | b = access B
        a -> m.IN_a: A[0:4] | m.OUT_a -> t: A[i] -> [0] | t -> e.IN_b: B[3 - i] -> [0] | e.OUT_b -> b: B[0:4]"""
    assert results(one_state(AB + " | transient T: float64", dataflow), A=ONE_TO_FOUR)["B"] == [4, 3, 2, 1]
    assert failure(one_state(AB + " | transient T: float64 lifetime graph", dataflow)).kind == "race"


@pytest.mark.parametrize(("lifetime", "total"), [("scope", 1), ("graph", 3)])
def test_setzero_acts_when_the_transient_is_made(lifetime, total):
    graph = program(
        f"""symbol k | argument r: int64 | transient T: int64 lifetime {lifetime} | state first {{}}
        state body {{ | w = tasklet () -> (y) {{ y = 1 }} | t = access T setzero | r = access r
        w.y -> t: T[0] wcr sum | t -> r: T[0] -> [0] | }}
        first -> body do (k = 1) | body -> body if (k < 3) do (k = k + 1)"""
    )
    assert results(graph)["r"] == [total]


def test_uninitialised_values_may_be_copied_but_not_used():
    declarations = AB + " | transient T: float64 | transient U: float64"
    copy = "t = access T | u = access U | t -> u: T[0] -> [0]"
    use = "t = access T | u = access U | r = tasklet (x) -> (y) { y = x } | t -> r.x: T[0] | r.y -> u: U[0]"
    escape = " | b = access B | u -> b: U[0] -> [2]"
    assert results(one_state(declarations, copy), B=ONE_TO_FOUR)["B"] == ONE_TO_FOUR
    assert "B[2]" in failure(one_state(declarations, copy + escape)).reason
    harmless, harmful = one_state(declarations, use), one_state(declarations, use + escape)
    assert "T[0], which is uninitialised" in failure(harmless).reason
    assert ir.interpret(harmless, given(harmless, B=ONE_TO_FOUR), poison=True).arrays["B"].tolist() == ONE_TO_FOUR
    with pytest.raises(ir.ExecutionError, match="uninitialised"):
        ir.interpret(harmful, given(harmful), poison=True)


@pytest.mark.parametrize(
    ("kind", "graph"),
    [
        ("out-of-bounds", mapped("y = x", "A[i + 1]", "B[i]")),
        ("out-of-bounds", mapped("y = x", "A[i - 1]", "B[i]")),
        ("out-of-bounds", mapped("y = x[i]", "A[0:2]", "B[i]")),
        ("unwritten", mapped("if i > 0: y = x", "A[i]", "B[i]")),
        ("unwritten", mapped("y[0] = x", "A[i]", "B[0:2]", "0:1")),
        ("arithmetic", mapped("y = 1 / i", "A[i]", "B[i]")),
        ("undefined", mapped("u = v; v = 1; y = u", "A[i]", "B[i]")),
        ("budget", mapped("y = x", "A[0]", "B[0]", "0:9000000000000000000")),
        ("budget", program("state s {} | s -> s")),
        ("ambiguous-branch", program("state s {} | state t {} | state u {} | s -> t | s -> u if (2 > 1)")),
        ("shape", one_state("transient T: int8[100000, 100000]", "t = access T")),
    ],
)
def test_undefined_results(kind, graph):
    assert failure(graph).kind == kind


@pytest.mark.parametrize(
    ("write", "outer", "lie"),
    [
        ("B[i]", "B[0:3]", "does not cover a write to B[3]"),
        ("B[0] wcr sum", "B[0]", "does not cover the WCR (sum) on B[0]"),
        ("B[i] dynamic", "B[0:4]", "B[1] was not written"),
    ],
)
def test_summaries_are_checked_on_request(write, outer, lie):
    graph = mapped("if i != 1: y = x" if "dynamic" in write else "y = x", "A[i]", write, outer=outer)
    assert results(graph)
    assert lie in failure(graph, summaries=True).reason


def test_a_nested_graph_may_not_read_old_values_through_an_output():
    graph = one_state(
        AB,
        """g = graph inner () -> (out) { | argument out: float64[2]
        state s { | a = access out | b = access out | a -> b: out[0] -> [1] | } | }
        b = access B | g.out -> b: B[2:4] dynamic""",
    )
    assert results(graph, B=ONE_TO_FOUR)["B"] == [1, 2, 3, 3]
    assert "does not cover a read of B[2]" in failure(graph, summaries=True).reason


def test_side_effects_are_part_of_the_result():
    text = 'a = access A | t = tasklet "print" (x) -> () effects {} | a -> t.x: A[%d]'
    first, second = (one_state(AB, text % index) for index in (0, 1))
    inputs = given(first, A=ONE_TO_FOUR)
    difference = ir.first_difference(ir.interpret(first, inputs), ir.interpret(second, inputs))
    assert difference == "side effect 1 is print(2.0,), expected print(1.0,)"


def test_comparison():
    def result(*values):
        return ir.Result({"A": np.array(values)})

    assert ir.first_difference(result(np.nan, 0.0), result(np.nan, -0.0)) is None
    assert ir.first_difference(result(1.0, 2.0), result(1.0, 2.001), 1e-2) is None
    assert ir.first_difference(result(1.0, 2.0), result(1.0, 2.001)).startswith("A[1] is 2.001, expected 2.0")
    assert ir.first_difference(result(1.0, np.inf), result(5.0, np.inf), 1e-2)
    assert ir.first_difference(result(1000), result(1001), 1e-2)


def test_inputs_depend_on_names_only_and_survive_plain_data():
    small, large = one_state(AB, ""), one_state("argument C: int8[9] | " + AB, "")
    inputs = ir.make_inputs(large, 7)
    assert (ir.make_inputs(small, 7).arrays["B"] == inputs.arrays["B"]).all()
    assert (inputs.arrays["A"] != inputs.arrays["B"]).any()
    assert (
        ir.first_difference(ir.Result(inputs.arrays), ir.Result(ir.Inputs.from_data(inputs.to_data()).arrays)) is None
    )
    assert set(ir.make_inputs(large, 7, indices=True).arrays["C"]) <= {0, 1, 2, 3}
