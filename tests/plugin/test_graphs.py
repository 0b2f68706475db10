"""`--vary graphs`, in `check` and in a suite."""

import re
from pathlib import Path

import pytest
from dace_environments import python_with
from onnx_environment import python_with_onnx
from plugin_projects import Project

from anyorder.harness import check, format_report, replay
from anyorder.harness.blame.bisection import Trials, find_causes
from anyorder.harness.engine.order import Order, Rule
from anyorder.harness.engine.session import Session
from anyorder.harness.engine.target import Target
from anyorder.harness.findings import SwappedPair

PASSES = """
    import networkx as nx

    def operation(graph, name, *operands):
        graph.add_edges_from((operand, name) for operand in operands)

    def left(graph, node):
        count = sum(1 for _ in graph.pred[node])
        return count and next(graph.predecessors(node))  # left

    def entry(graph):
        copy = graph.copy()
        return next(iter(copy))  # entry

    def first_key(graph):
        return list(graph["a"]["b"])[0]  # key

    def nearest(graph, node):
        yield from graph._adj[node]  # nearest

    def degrees(graph):
        return [degree for _, degree in graph.degree]

    def last_added(graph):
        graph.add_nodes_from(["spill", "reload"])
        own = nx.DiGraph([("root", "spill"), ("root", "reload")])
        return list(graph)[-1], list(nx.dfs_preorder_nodes(own))[-1]

    def chain(names):
        return nx.path_graph(names)
"""
TESTS = """
    import networkx as nx
    import passes

    EDGES = [("x", "sub"), ("y", "sub"), ("sub", "out"), ("x", "out")]

    def test_built_by_calls():
        graph = nx.DiGraph()
        passes.operation(graph, "neg", "x")
        passes.operation(graph, "sub", "neg", "y")
        assert passes.left(graph, "sub") == "neg"

    def test_through_a_copy():
        assert passes.entry(nx.DiGraph([("x", "y"), ("y", "z")]).subgraph("xy")) == "x"

    def test_parallel_edges():
        assert passes.first_key(nx.MultiGraph([("a", "b"), ("b", "a")])) == 0

    def test_handed_over_while_it_is_walked():
        graph = nx.Graph([("a", "b"), ("a", "c")])
        assert {node: next(passes.nearest(graph, node)) for node in graph.nodes} == {"a": "b", "b": "a", "c": "a"}

    def test_order_read_first_still_fits():
        graph = nx.DiGraph(EDGES)
        names = list(graph.nodes)
        assert dict(zip(names, passes.degrees(graph))) == {"x": 2, "y": 1, "sub": 3, "out": 2}

    def test_neighbours_read_first_still_fit():
        graph = nx.DiGraph(EDGES)
        assert list(graph["x"]) == list(passes.nearest(graph, "x"))

    def test_a_graph_keeps_its_order_and_its_views():
        graph = nx.DiGraph(EDGES)
        view = graph.nodes
        assert passes.degrees(graph) == passes.degrees(graph)
        graph.add_node("late")
        assert list(view) == list(graph.adj) == list(graph.pred) and sorted(graph.edges) == sorted(EDGES)

    def test_nothing_moves_within_a_pass():
        assert passes.last_added(nx.DiGraph(EDGES)) == ("reload", "reload")

    def test_malformed():
        graph = nx.DiGraph(EDGES)
        del graph._pred["out"]["x"]
        assert passes.entry(graph)

    def test_a_result_is_not_reordered():
        assert list(passes.chain("abc")) == ["a", "b", "c"]
"""


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("graphs"), passes=PASSES, test_passes=TESTS)
    return project, project.light_pytest("--anyorder=passes,networkx", "--anyorder-vary=graphs", "--anyorder-orders=3")


@pytest.mark.parametrize(
    ("test", "mark", "order"),
    [
        ("test_built_by_calls", "left", "edges: ('y', 'sub') before ('neg', 'sub')"),
        ("test_through_a_copy", "entry", "nodes: 'y' before 'x'"),
        ("test_parallel_edges", "key", "edges: ('a', 'b', 1) before ('a', 'b', 0)"),
        ("test_handed_over_while_it_is_walked", "nearest", "edges: ('a', 'c') before ('a', 'b')"),
    ],
)
def test_a_test_gets_its_swap_and_the_line_that_read_it(varied, test, mark, order):
    project, result = varied
    assert f"{test} depends on the order taken at {project.line('passes.py', mark)}\n" in result.output
    assert f"failing order: {order}\n" in result.texts[test]


def test_sound_tests_are_left_alone(varied):
    assert "4 findings in 4 tests (compared 9 of 10 tests;" in varied[1].output
    (note,) = re.findall(r"not compared: (.*) at test_passes.py.*\n  (.*)\n(?! )", varied[1].output)
    assert note == ("a graph could not be rebuilt in another order", "test_passes.py::test_malformed")


def test_a_tests_finding_replays(varied):
    project, _ = varied
    (file,) = (file for file in project.reproducers() if "while_it_is_walked" in file.read_text())
    status, report = project.replay(file, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert (status, report["findings"][0]["swap"]["kind"], report["notes"]) == (1, "edges", [])


def blamed(places):
    return f"{Path(places[0].file).name}:{places[0].line}", places[0].role


def cause_of_reversal(python):
    """Without the search, whose fresh processes would each import the library again."""
    with Session(Target.parse("target.py::run"), python=python, packages=["target"], vary=["graphs"]) as session:
        trials = Trials(session.run, lambda run: (run.outcome.status, run.outcome.value), session.known_sites)
        usual = trials.verdict(Order())
        (cause,) = find_causes(trials, Order(), Order(default=Rule("reverse")), lambda run: trials.judge(run) != usual)
        assert usual[0] == trials.verdict(cause.failing)[0] == "returned"
    return cause


def test_the_manuals_example_is_a_finding_whose_replay_follows_the_line(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/how-to/graphs.md").read_text()
    project = Project(tmp_path, **dict(re.findall(r"```python\n# (\w+)\.py\n(.*?)```", manual, re.DOTALL)))
    monkeypatch.chdir(tmp_path)
    report = check("case.py::run", vary="graphs", orders=2, out="found")
    shown = re.search(r"```text\n(.*?)```", manual, re.DOTALL)[1].splitlines()
    assert [line for line in shown if line not in format_report(report)] == []
    (finding,) = report.findings
    assert (finding.kind, finding.order) == ("divergent", "latent")
    project.edit("lowering.py", "def left", "pass\n\ndef left")
    assert blamed(replay(finding.reproducer).findings[0].blame) == ("lowering.py:4", "iterated")


def test_with_no_graph_handed_over_nothing_is_clean(tmp_path, monkeypatch):
    project = Project(tmp_path, test_a="import shapes\ndef test_a(): assert shapes.ordered('ab')")
    monkeypatch.chdir(tmp_path)
    assert "--vary graphs varied nothing" in check("test_a.py::test_a", vary="graphs", orders=2).inconclusive
    result = project.light_pytest("--anyorder-vary=graphs", "--anyorder-orders=2")
    assert result.status == 3 and "--vary graphs varied nothing" in result.output


def test_an_sdfg_handed_to_a_users_transformation(tmp_path, monkeypatch):
    target = """
        import dace
        from dace.transformation import transformation as xf
        from dace.sdfg.utils import node_path_graph

        class Lower(xf.SingleStateTransformation):
            tasklet = xf.PatternNode(dace.nodes.Tasklet)

            @classmethod
            def expressions(cls):
                return [node_path_graph(cls.tasklet)]

            def can_be_applied(self, state, index, sdfg, permissive=False):
                return len(state.in_edges(self.tasklet)) == 2

            def apply(self, state, sdfg):
                self.tasklet.label = state.in_edges(self.tasklet)[0].dst_conn  # left

        def run():
            sdfg = dace.SDFG("difference")
            state = sdfg.add_state("main")
            tasklet = state.add_tasklet("sub", {"a": None, "b": None}, {"c": None}, "c = a - b")
            for name in "ABC":
                sdfg.add_array(name, [1], dace.float64)
            for name in "AB":
                state.add_edge(state.add_read(name), None, tasklet, name.lower(), dace.Memlet(f"{name}[0]"))
            held = state.add_edge(tasklet, "c", state.add_write("C"), None, dace.Memlet("C[0]"))
            sdfg.apply_transformations(Lower)
            assert any(edge is held for edge in state.edges())
            state.remove_edge(held)
            return tasklet.label
    """
    project = Project(tmp_path, target=target)
    monkeypatch.chdir(tmp_path)
    cause = cause_of_reversal(python_with("2.0.0b2"))
    assert cause.swap == SwappedPair("edges", "B -> sub.b", "A -> sub.a")
    assert blamed(cause.places) == (project.line("target.py", "left"), "iterated")


def test_an_onnx_model_stays_topological(tmp_path, monkeypatch):
    target = """
        import onnx.checker, onnx.parser

        TEXT = '''<ir_version: 8, opset_import: ["" : 17]>
            g (float[2] x) => (float[2] y) { a = Neg(x)  b = Abs(x)  c = Exp(b)  y = Sub(a, c) }'''

        def first_operation(model):
            onnx.checker.check_model(model)
            return model.graph.node[0].op_type  # first

        def run():
            return first_operation(onnx.parser.parse_model(TEXT))
    """
    project = Project(tmp_path, target=target)
    monkeypatch.chdir(tmp_path)
    cause = cause_of_reversal(python_with_onnx())
    assert cause.swap == SwappedPair("nodes", "b = Abs", "a = Neg")
    assert blamed(cause.places) == (project.line("target.py", "first"), "iterated")
