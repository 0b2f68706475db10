import re
from pathlib import Path

import pytest
from ir_helpers import TOUR, one_state, program, results

from anyorder import ir

#: A rule, and one edit to the tour's text that breaks it.
EDITS = [
    ("unknown-container", "n2 = access T", "n2 = access X"),
    ("unknown-container", "t[0]\n    n8", "X[0]\n    n8"),
    ("wrong-container", "n7.y -> n8: t[0]", "n7.y -> n8: T[0]"),
    ("wrong-container", "IN_bins: bins[0:N]", "IN_bins: T[0:N]"),
    ("rank-mismatch", "-> [0:4 * N]", "-> [0:N, 0:4]"),
    ("size-mismatch", "-> [0:4 * N]", "-> [1:4 * N]"),
    ("other-subset", " -> [0:4 * N]", ""),
    ("other-subset", "n7.y -> n8: t[0]", "n7.y -> n8: t[0] -> [0]"),
    ("out-of-bounds", "A[k, 0:4]", "A[k, 1:5]"),
    ("out-of-bounds", "IN_counts: counts[1:4]", "IN_counts: counts[0:3]"),
    ("zero-step", "in [0:N]", "in [0:N:0]"),
    ("undefined-symbol", "A[k, 0:4]", "A[i, 0:4]"),
    ("undefined-symbol", "in [0:N]", "in [0:i]"),
    ("undefined-symbol", "y = 2 * x", "y = q * x"),
    ("undefined-symbol", "do (k = 0)", "do (q = 0)"),
    ("undefined-symbol", "T: float64[4 * N]", "T: float64[4 * N + i]"),
    ("not-an-integer", "A[k, 0:4]", "A[k * 0.5, 0:4]"),
    ("not-an-integer", "out[j] = v", "out[v] = v"),
    ("cycle", "n1 -> n2: A", "n2 -> n1\n    n1 -> n2: A"),
    ("broken-scope", "n6.OUT_T -> n7.x", "n4 -> n7\n    n6.OUT_T -> n7.x"),
    ("bad-connector", "n7.y -> n8", "n7.z -> n8"),
    ("bad-connector", "n7.y -> n8: t[0]", "n7.y -> n8"),
    ("dangling-connector", "tasklet (x) -> (y)", "tasklet (x, z) -> (y)"),
    ("dangling-connector", "n6.IN_T", "n6.IN_U"),
    ("connector-reused", "n8 -> n9.value", "n8 -> n9.value: t[0]\n    n8 -> n9.value"),
    ("connector-shape", "s = r[0] + r[3]", "s = r"),
    ("connector-shape", "s = r[0] + r[3]", "s = r[0, 0]"),
    ("no-access-node", "n8 -> n9.value", "n7.y -> n9.value"),
    ("input-assigned", "y = 2 * x", "x = 1; y = x"),
    ("output-unassigned", "y = 2 * x", "z = x"),
    ("duplicate-name", "tasklet (x) -> (y)", "tasklet (x) -> (y) locals (x: int8)"),
    ("unbound-view", "n19 -> n20.views: A[k, 0:4]", ""),
    ("dtype-mismatch", "view row: float64", "view row: float32"),
    ("dtype-mismatch", "argument bin: int32", "argument bin: int64"),
    ("nested-argument", "argument value", "transient value"),
    ("nested-argument", "n11 -> n13.v", "n14 -> n99: sums[0] -> [0]\n n99 = access value\n n11 -> n13.v"),
    ("symbol-mapping", " with (M = 3)", ""),
    ("symbol-mapping", "(M = 3)", "(M = 3, Q = 1)"),
    ("transition-read", "if (k < N)", "if (k < bins)"),
    ("transition-read", "if (k < N)", "if (k < row[0])"),
    ("bad-container", "strides [1, N]", "strides [1]"),
    ("bad-map", "map [i] in", "map [i, j] in"),
]
#: A rule, and an edit that the text format cannot express.
API_EDITS = {
    "bad-name": lambda editor, graph, ids: editor.add_symbol(graph, "x; system()"),
    "bad-dtype": lambda editor, graph, ids: editor.set_container(graph, ir.container("Z", "complex128")),
    "bad-wcr": lambda editor, graph, ids: editor.update_memlet(ids[0].edges()[0], wcr="xor"),
    "no-start-state": lambda editor, graph, ids: editor.remove_state(graph.start),
    "duplicate-id": lambda editor, graph, ids: setattr(ids[1], "id", 2),
    "too-large": lambda editor, graph, ids: [editor.add_access(ids[0], "A") for _ in range(50_000)],
}


def rule_broken_by(graph):
    with pytest.raises(ir.ValidationError) as caught:
        ir.validate(graph)
    return caught.value.rule


@pytest.mark.parametrize(("rule", "old", "new"), EDITS)
def test_each_rule_is_enforced_in_every_order(rule, old, new):
    text = TOUR.read_text()
    assert old in text
    graph = ir.parse(text.replace(old, new, 1))
    assert {rule_broken_by(ir.present(graph, seed)) for seed in range(3)} == {rule}


@pytest.mark.parametrize("rule", API_EDITS)
def test_rules_that_only_the_api_can_break(rule):
    graph = ir.load(TOUR)
    API_EDITS[rule](ir.Editor(graph), graph, graph.by_id())
    assert rule_broken_by(graph) == rule


def test_maps_nest_only_so_deep():
    def nest(depth):
        maps = [f"m{k} = map [i] in [0:1] | e{k} = end m{k}" for k in range(depth)]
        edges = [f"m{k} -> m{k + 1} | e{k + 1} -> e{k}" for k in range(depth - 1)]
        return one_state("", " | ".join([*maps, *edges, f"m{depth - 1} -> e{depth - 1}"]))

    ir.validate(nest(32))
    assert rule_broken_by(nest(33)) == "too-deep"


def test_every_rule_is_tested_and_documented():
    code = "".join(path.read_text() for path in Path(ir.__file__).with_name("validation").glob("*.py"))
    rules = set(re.findall(r'broken\(\s*"([a-z-]+)"', code))
    assert rules == {rule for rule, _, _ in EDITS} | set(API_EDITS) | {"too-deep"}
    manual = (TOUR.parents[2] / "docs/reference/ir.md").read_text()
    assert [rule for rule in sorted(rules) if f"`{rule}`" not in manual] == []


def test_an_index_is_not_judged_by_a_size_that_has_changed_its_meaning():
    write = "t = tasklet () -> (y) { y = 7 } | a = access A"
    declarations = "symbol N | argument A: int64[N]"
    reassigned = program(
        f"{declarations} | state r {{ | }} | state s {{ | {write} | t.y -> a: A[N] | }} | r -> s do (N = 1)"
    )
    in_map = "m = map [N] in [1:2] | e = end m | m -> t | t.y -> e.IN_A: A[N] | e.OUT_A -> a: A[1]"
    for graph in (reassigned, one_state(declarations, f"{write} | {in_map}")):
        assert results(graph, {"N": 3}, A=[0, 0, 0])["A"] == [0, 7, 0]
    with pytest.raises(ir.ValidationError, match="reaches outside"):
        ir.validate(one_state(declarations, f"{write} | t.y -> a: A[N]"))
