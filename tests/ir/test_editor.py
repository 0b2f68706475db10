import random

import pytest
from ir_helpers import TOUR, one_state, results

from anyorder import ir
from anyorder.fuzz.generate import generate
from anyorder.passes import Driver, Registry


@pytest.fixture
def tour():
    graph = ir.load(TOUR)
    return ir.Editor(graph), graph.by_id()


def test_a_copy_is_independent(tour):
    editor, ids = tour
    twin = editor.program.copy()
    editor.update_node(ids[13], label="changed")
    editor.remove_node(ids[8])
    assert ir.to_text(twin) == TOUR.read_text()


def test_removing_a_nested_graph_records_what_it_held(tour):
    editor, ids = tour
    editor.remove_node(ids[9])
    step = ir.Step.of("x", editor.changes)
    assert (step.removed, step.modified) == ((9, 10, 11, 12, 13, 14), (6, 8, 15))


def test_a_changed_container_modifies_its_nodes_in_other_states(tour):
    editor, _ = tour
    editor.set_container(editor.program, ir.container("T", "float32", ["4 * N"], transient=True))
    assert ir.Step.of("x", editor.changes).modified == (2, 4)


def test_a_trace_follows_replacements_and_hides_what_came_and_went(tour):
    editor, ids = tour
    trace = ir.Trace()
    editor.move_nodes(ids[3].nodes(), ids[0])
    editor.merge_nodes(ids[4], ids[2])
    editor.remove_state(ids[3], [ids[0]])
    trace.record("fuse", editor.changes)
    editor = ir.Editor(editor.program)
    passing, final = editor.add_access(ids[0], "T"), editor.add_access(ids[0], "T")
    editor.merge_nodes(ids[2], passing)
    editor.merge_nodes(passing, final)
    editor.remove_node(ids[22])
    second = trace.record("swap", editor.changes)
    assert str(second) == f"swap: replaced n2 by n{final.id}; added n{final.id}; removed n22; modified n1 n6 n21"
    assert trace.follow([3, 4, 19, 22]) == (0, 19, final.id)
    assert [(step.name, now) for step, now in trace.history([4])] == [("fuse", (2,)), ("swap", (final.id,))]
    assert trace.history([19]) == []


def description(element):
    if isinstance(element, ir.State):
        return sorted((repr(each), str(each.condition), each.assignments) for each in element.graph.all_edges(element))
    fields = {name: repr(value) for name, value in vars(element).items()}
    return fields, sorted(map(repr, element.state.all_edges(element)))


def test_the_record_of_real_passes_misses_no_change():
    registry, touched = Registry(), 0
    for seed in range(40):
        before = generate(seed).program
        after, trace = before.copy(), ir.Trace()
        for name in ("simplify", "LoopToMap", "greedy_fuse"):
            for application in Driver(after).run(registry[name]):
                trace.record(application.pass_name, application.changes)
        total, old, new = trace.total(), before.by_id(), after.by_id()
        assert set(total.added) == new.keys() - old.keys()
        assert {*total.removed, *total.replaced} == old.keys() - new.keys()
        changed = {id for id in old.keys() & new.keys() if description(old[id]) != description(new[id])}
        assert changed <= set(total.modified)
        assert set(trace.follow(old)) <= new.keys()
        touched += len(changed)
    assert touched > 100


def test_scopes_follow_edits():
    rng = random.Random(0)
    builder = ir.Builder()
    state = builder.state()
    maps = [builder.add_map(state, ["i"], "0:2") for _ in range(3)]
    plain = [builder.add_access(state, "A") for _ in range(9)]
    order = [
        maps[0][0],
        *plain[:2],
        maps[1][0],
        *plain[2:4],
        maps[1][1],
        maps[0][1],
        maps[2][0],
        *plain[4:],
        maps[2][1],
    ]
    for entry, exit_node in maps:
        builder.add_ordering(entry, exit_node)
    added = []
    for _ in range(400):
        if len(added) > 10:
            builder.remove_edge(added.pop(rng.randrange(len(added))))
        added.append(builder.add_ordering(*sorted(rng.sample(order, 2), key=order.index)))
        fresh = builder.program.copy().start
        assert [repr(state.scope_of(node)) for node in state.nodes()] == [
            repr(fresh.scope_of(n)) for n in fresh.nodes()
        ]


def test_paths_follow_renamed_connectors(tour):
    editor, ids = tour
    state = ids[3]
    outer = state.out_edges(ids[4])[0]
    (inner,) = state.edges_after(outer)
    editor.update_edge(outer, dst_conn="IN_other")
    assert state.memlet_path(inner) == [inner]
    editor.update_edge(inner, src_conn="OUT_other")
    assert state.memlet_path(inner) == [outer, inner]


def test_substitution_is_not_captured_by_a_connector():
    graph = one_state(
        "symbol k | symbol x | argument A: int64[2]",
        "a = access A | t = tasklet (x) -> (y) { y = 10 * x + k } | b = access A | a -> t.x: A[0] | t.y -> b: A[1]",
    )
    ir.Editor(graph).substitute(graph.start.nodes(), graph.start.edges(), {"k": ir.as_expr("x + 1")})
    assert results(graph, {"x": 2}, A=[5, 0])["A"] == [5, 53]


def test_the_builder_makes_loops_and_maps():
    builder = ir.Builder("double", symbols=["N"])
    builder.array("A", ["N"])
    first, body, last = builder.state(), builder.state(), builder.state()
    builder.loop(first, body, body, last, "k", 0, 3)
    old, new = builder.add_access(body, "A"), builder.add_access(body, "A")
    builder.compute(body, "y = 2 * x", {"x": (old, "A[i]")}, {"y": (new, "A[i]")}, over={"i": "k:N"})
    assert results(builder.program, {"N": 4}, A=[1, 1, 1, 1])["A"] == [2, 4, 8, 8]
    assert ir.free_symbols(builder.program) == ["N"]


def test_facts_and_lifetimes(tour):
    editor, ids = tour
    graph = editor.program
    assert ir.facts_at(graph, ids[7]) == {"N": (ir.ONE, None), "i": (ir.ZERO, ir.as_expr("N - 1"))}
    assert [ir.lifetime_of(graph, name) for name in ("t", "row", "T")] == [ids[6], ids[18], graph]


@pytest.mark.parametrize("values", [{"k": "n + 1"}, {"k": "n + 1", "n": "0"}, {"k": "1", "n": "0"}])
def test_substitution_neither_replaces_a_range_input_nor_is_captured_by_it(values):
    graph = one_state(
        "symbol k | symbol n | argument L: int64[1] | argument A: int64[4]",
        "l = access L | m = map [i] in [k:n] | t = tasklet () -> (y) { y = 7 } | e = end m | a = access A"
        " | l -> m.n: L[0] | m -> t | t.y -> e.IN_A: A[i] | e.OUT_A -> a: A[0:4] dynamic",
    )
    ir.Editor(graph).substitute(graph.start.nodes(), [], {name: ir.as_expr(text) for name, text in values.items()})
    assert results(graph, {"n": 0}, L=[3], A=[0] * 4)["A"] == [0, 7, 7, 0]
