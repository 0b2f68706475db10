"""What each pass does when it applies."""

import pytest
from ir_helpers import given
from pass_helpers import Sketch, fault, run

from anyorder.ir import Access, MapEntry, MapExit, Nested, Tasklet, Trace, interpret, memlet, to_text
from anyorder.passes import Registry, transform


def after(sketch, *names):
    result, applied, _ = run(sketch.program, *names)
    assert applied
    assert fault(sketch.program, result) is None
    return result


def count(program, kind):
    return sum(isinstance(node, kind) for node in program.all_nodes())


def outer_writes(program):
    edges = [edge for state in program.states() for edge in state.edges()]
    return sorted(str(edge.memlet) for edge in edges if isinstance(edge.src, MapExit | Nested))


def scatter_then_share():
    """A nested graph adds to C at a data-dependent index, and a second map reads the sums."""
    inner = Sketch(A={"shape": [1]})
    body = inner.block()
    sums = inner.write(body, "C"), memlet("C[0:4]", wcr="sum")
    inner.compute(body, "p[abs(int64(x)) % 2] = x", {"x": (inner.read(body, "A"), "A[0]")}, {"p": sums})
    inner.add_transition(body, inner.block(), "A[0] > 0")
    s = Sketch()
    state = s.block()
    s.call(state, inner, {"A": "A[i]"}, {"C": memlet("C[0:4]", wcr="sum")}, s.add_map(state, "i", "0:4"))
    s.do(state, "for i in 0:4: B[i] = C[0] + C[1]")
    return s


@pytest.mark.parametrize(
    "blocks",
    [
        ("T[0] = A[0]", "B[0] = T[0]", "A[0] = B[0]"),
        ("B[0] = A[0]", "B[1] = A[1]", "A[2:4] <- C[0:2]"),
        ("print = A[0]", "B[0] = A[0]"),
    ],
)
def test_states_fuse_when_paths_or_disjoint_subsets_rule_out_hazards(blocks):
    assert len(after(Sketch().chain(*blocks), "FuseStates").states()) == 1


def test_assignments_move_behind_those_already_there():
    s = Sketch()
    s.block("C[m] = A[0]", after=s.block("B[k] = A[0]", after=s.block(), k=1), m="k + 1")
    (transition,) = after(s, "FuseStates").transitions()
    assert [name for name, _ in transition.assignments] == ["k", "m"]


def test_fused_states_keep_a_transient_alive_round_their_loop():
    s = Sketch()
    before, first = s.block(), s.block("T[0] += A[k]")
    s.update_node(s.read(first, "T"), setzero=True)
    s.loop(before, first, s.block("B[k] = T[0]", after=first), s.block(), "k", 0, 3)
    assert after(s, "FuseStates").containers["T"].lifetime == "graph"


def test_two_arguments_on_one_container_are_a_hazard():
    s = Sketch()
    inner = Sketch().chain("C[0] = A[0]", "B[0] = 5")
    written = {"B": memlet("A[0:4]", dynamic=True), "C": memlet("C[0:4]", dynamic=True)}
    s.call(s.block(), inner, {"A": "A[0:4]"}, written)
    assert run(s.program, "FuseStates")[1] == []
    assert len(after(Sketch().chain("C[0] = A[0]", "B[0] = 5"), "FuseStates").states()) == 1


def test_redundant_array_composes_offsets_steps_and_dropped_dimensions():
    s = Sketch(T={"offset": [-1]}, B={"shape": [3, 9]})
    s.chain("for i in 0:4: T[i + 1] = A[i]; B[2, 1:9:2] <- T[1:5]")
    result = after(s, "RedundantArray")
    assert "T" not in result.containers
    assert ": B[2, 2 * i + 1]" in to_text(result)


def test_redundant_array_lets_the_target_be_read_before_and_after():
    s = Sketch().chain("U[0:4] <- B[0:4]; for i in 0:4: T[i] = U[i] + 1; B[0:4] <- T[0:4]; C[0] = B[0]")
    assert "T" not in after(s, "RedundantArray").containers


def test_a_dead_chain_goes_with_its_maps_views_and_containers():
    s = Sketch().chain("for i in 0:4: T[i] = A[i]", "V[0:4] views T[0:4]; U[0] = V[1]", "B[0] = A[0]")
    result = after(s, "DeadDataflowElimination")
    assert (result.node_count(), sorted(result.containers)) == (3, ["A", "B"])


def test_a_dead_scalar_output_becomes_a_local_of_its_dtype():
    s = Sketch(T={"dtype": "int32"})
    state = s.block()
    outputs = {"t": (s.write(state, "T"), "T[0]"), "y": (s.write(state, "B"), "B[0]")}
    s.compute(state, "t = x + 0.5\ny = t", {"x": (s.read(state, "A"), "A[0]")}, outputs)
    (tasklet,) = [node for node in after(s, "DeadDataflowElimination").all_nodes() if isinstance(node, Tasklet)]
    assert (tasklet.outputs, tasklet.locals) == (("y",), (("t", "int32"),))


def test_dead_nodes_leave_the_order_that_they_gave():
    s = Sketch()
    state = s.block("B[0] = A[0]", "T[0] = B[0]")
    s.add_ordering(s.read(state, "T"), s.do(state, "A[0] = 7"))
    assert "T" not in after(s, "DeadDataflowElimination").containers


def test_a_sum_keeps_the_write_that_starts_it():
    s = Sketch().chain("T[0] = 0")
    state = s.block(after=s.program.start)
    outputs = {"p": (s.write(state, "T"), memlet("T[0:2]", wcr="sum")), "y": (s.write(state, "B"), "B[0]")}
    s.compute(state, "p[0] = 1\ny = 2", {}, outputs)
    assert run(s.program, "DeadDataflowElimination")[1] == []


def test_dead_states_go_with_the_condition_that_is_never_true():
    s = Sketch()
    start = s.block()
    fork = s.block(after=start, k=2)
    never, always = s.block("B[0] = 1"), s.block("B[0] = 2")
    s.add_transition(fork, never, "k > 5 and A[0] > 0")
    s.add_transition(fork, always, "k <= 5")
    s.add_transition(s.block("B[1] = 3", after=never), never)
    s.block("B[2] = 4")
    s.declare("A")
    result = after(s, "DeadStateElimination")
    assert [state.id for state in result.states()] == [start.id, fork.id, always.id]
    assert all(transition.is_unconditional for transition in result.transitions())


@pytest.mark.parametrize(
    ("statement", "summary"),
    [
        ("for i in 1:3: B[i + 1] = A[i]", "B[2:4]"),
        ("for i in 0:2: B[2 * i] = A[i]", "B[0:3:2]"),
        ("for i in 0:2: B[i * i] = A[i]", "B[0:4] volume [2]"),
        ("for i in 0:4: B[1] += A[i]", "B[1] wcr sum volume [4]"),
        ("for i in 0:3: if A[i] > 0: B[i] = 1", "B[0:3] dynamic"),
    ],
)
def test_propagation_through_a_map(statement, summary):
    assert outer_writes(after(Sketch().chain(statement), "PropagateMemlets")) == [summary]


def test_an_inner_wcr_reaches_the_outer_edges_through_a_nested_graph():
    program = scatter_then_share().program
    stripped, _, _ = run(program, "PropagateMemlets", plants=["wcr-not-propagated"])
    assert not any("wcr" in text for text in outer_writes(stripped))
    restored, _, _ = run(stripped, "PropagateMemlets")
    assert ["wcr sum" in text for text in outer_writes(restored) if text.startswith("C")] == [True, True]
    assert fault(program, restored) is None


def test_an_outer_wcr_needs_no_inner_one():
    s = Sketch().chain("for i in 0:2: B[i] = A[i]")
    state = s.program.start
    s.update_memlet(state.in_edges(s.read(state, "B"))[0], wcr="sum")
    assert outer_writes(after(s, "PropagateMemlets")) == ["B[0:2] wcr sum"]


def test_a_scatter_add_does_not_fuse_with_the_map_that_reads_the_sums():
    assert count(after(scatter_then_share(), "greedy_fuse"), MapEntry) == 2


def test_greedy_fusion_goes_wrong_when_the_wcr_is_not_propagated():
    program = scatter_then_share().program
    result, _, _ = run(program, "greedy_fuse", plants=["wcr-not-propagated"])
    assert count(result, MapEntry) == 1
    assert fault(program, result, summaries=False).startswith("race")


def test_the_sums_are_read_half_done_when_the_wcr_is_not_propagated(monkeypatch):
    program = scatter_then_share().program
    result, _, _ = run(program, "greedy_fuse", plants=["wcr-not-propagated"])
    # The interpreter would stop at the race. Blind to it, it runs the iterations in turn, as a serial back end does.
    monkeypatch.setattr("anyorder.ir.interpreter.scopes.find_conflict", lambda *_: None)
    inputs = given(program, A=[1, 2, 3, 4], C=[0, 0, 0, 0])
    assert interpret(program, inputs).arrays["B"].tolist() == [10, 10, 10, 10]
    assert interpret(result, inputs).arrays["B"].tolist() == [1, 3, 6, 10]


def test_a_chain_of_maps_becomes_one_with_scalars_between():
    s = Sketch().chain("for i in 0:4: T[i] = A[i] + 1", "for j in 0:4: U[j] = 2 * T[j]", "for i in 0:4: A[i] = U[i]")
    result = after(s, "greedy_fuse")
    assert count(result, MapEntry) == 1
    assert all(each.scalar for each in result.containers.values() if each.transient)


def test_an_intermediate_that_is_an_argument_is_still_written():
    assert (
        count(after(Sketch().chain("for i in 0:4: C[i] = A[i]; for j in 0:4: B[j] = C[j]"), "MapFusion"), MapEntry) == 1
    )


def test_fusion_does_not_let_a_parameter_capture_a_symbol():
    s = Sketch()
    s.block("for k in 0:4: T[k] = A[k]", "for j in 0:4: B[j] = T[j] + k", after=s.block(), k=9)
    assert count(after(s, "MapFusion"), MapEntry) == 1


def test_inlining_places_windows_and_maps_symbols_without_capture():
    inner = Sketch().chain("for i in 0:4: T[i] = A[i] + m; B[0:4] <- T[0:4]")
    s = Sketch(A={"shape": [3, 4]}, B={"shape": [3, 4]})
    state = s.block()
    s.call(state, inner, {"A": "A[i, 0:4]"}, {"B": "B[2 - i, 0:4]"}, s.add_map(state, "i", "0:3"), m="10 * i")
    result = after(s, "InlineNested")
    assert count(result, Nested) == 0
    assert sorted(node.data for node in result.all_nodes() if isinstance(node, Access)) == ["A", "B", "T"]


@pytest.mark.parametrize(
    "body", [["B[k] = A[k + 1]"], ["B[0] += A[k]"], ["T[0] = B[k]", "B[k] = T[0] + 1"], ["B[k] = B[3]"]]
)
def test_independent_iterations_become_a_map(body):
    s = Sketch()
    s.counted(*body, after=["C[0] = k"])
    result = after(s, "LoopToMap")
    assert (count(result, MapEntry), len(result.states())) == (1, 3)


def test_a_graph_that_keeps_memory_between_calls_stays_in_its_loop():
    s = Sketch()
    _, body = s.counted()
    inner = Sketch(T={"lifetime": "persistent"}, B={"shape": [1]}).chain("T[0] = 1; B[0] = T[0]")
    s.call(body, inner, {}, {"B": "B[k]"})
    assert run(s.program, "LoopToMap")[2].verdicts["LoopToMap", "writes_are_disjoint", False]


def test_a_trace_of_loop_to_map_names_the_whole_body():
    s = Sketch()
    guard, body = s.counted("T[0] = A[k]", "U[0] = T[0]", "B[k] = U[0]")
    nodes = {node.id for node in body.nodes()}
    (application,) = transform(s.program, Registry()["LoopToMap"])
    step = Trace().record(application.pass_name, application.changes)
    assert nodes <= set(step.modified)
    assert step.replaced == {guard.id: (body.id,)}
