import doctest
import itertools
import random
import subprocess
import sys
from pathlib import Path

import networkx as nx
import pytest
from hypothesis import find, given, settings

from anyorder.fuzz.nx import graph_orders, reorderings, smallest_swap

CLASSES = (nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph)
STEADY = settings(derandomize=True, database=None, deadline=None)


def layout(graph):
    """Every order that a graph shows."""
    views = (graph.adj, graph.pred) if graph.is_directed() else (graph.adj,)
    return repr(
        [[(node, [(other, list(data)) for other, data in view[node].items()]) for node in view] for view in views]
    )


def messy(kind, seed):
    rng = random.Random(seed)
    names = [0, 1, "a", (1, 2), (0, "a", 3), frozenset("x"), 2.5]
    graph = kind(name="g")
    graph.add_nodes_from((name, {"label": repr(name), 1: 2}) for name in rng.sample(names, len(names)))
    for step in range(25):
        graph.add_edges_from([(rng.choice(names), rng.choice(names), {"weight": step, "key": "k", 3: 4})])
        if rng.random() < 0.2:
            graph.remove_edge(*rng.choice(list(graph.edges)))
    return graph


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("seed", range(5))
def test_every_order_is_the_same_graph_and_the_first_is_the_given_one(kind, seed):
    graph = messy(kind, seed)
    before = layout(graph)
    copies = list(graph_orders(graph, 10))
    assert all(type(copy) is kind and nx.utils.graphs_equal(copy, graph) for copy in copies)
    assert layout(copies[0]) == before == layout(graph)
    assert len(set(map(layout, copies))) == 10


def test_copies_share_no_attribute_dictionary():
    graph = nx.path_graph(2)
    copy = next(graph_orders(graph))
    copy.nodes[0]["x"] = copy.edges[0, 1]["x"] = copy.graph["x"] = 1
    assert nx.utils.graphs_equal(graph, nx.path_graph(2))


def test_a_small_graph_comes_in_all_its_orders():
    graph = nx.MultiDiGraph([("a", "c"), ("b", "c"), ("b", "c")])
    seen = [(tuple(each), tuple(each.pred["c"]), tuple(each["b"]["c"])) for each in graph_orders(graph)]
    assert sorted(seen) == sorted(itertools.product(*map(itertools.permutations, ("abc", "ab", (0, 1)))))


def test_the_seed_decides_the_orders():
    one, again, other = (list(map(layout, graph_orders(nx.path_graph(9), seed=seed))) for seed in (1, 1, 2))
    assert one == again != other


def test_views_and_empty_graphs():
    view = nx.complete_graph(30).subgraph([20, 3, 11, 28])
    assert all(nx.utils.graphs_equal(copy, view) for copy in graph_orders(view, 5))
    assert len(list(graph_orders(nx.Graph()))) == 1
    assert len(find(reorderings(nx.Graph()), lambda _: True, settings=STEADY)) == 0


def test_bad_arguments():
    with pytest.raises(TypeError, match="not dict"):
        graph_orders({})
    with pytest.raises(ValueError, match="at least 1"):
        graph_orders(nx.Graph(), 0)


def join():
    graph = nx.path_graph(12, nx.DiGraph)
    graph.add_edges_from([(3, "join"), (9, "join")])
    return graph


def first_input(graph):
    return next(graph.predecessors("join"))


def test_the_swap_of_two_edges_is_found():
    swap = smallest_swap(join(), first_input)
    assert str(swap) == "swapping edges (3, 'join') and (9, 'join') turns 3 into 9"
    assert tuple(map(first_input, swap.graphs)) == swap.outcomes == (3, 9)
    assert layout(swap.graphs[0]) == layout(join())


def test_the_swap_of_parallel_edges_is_found():
    graph = nx.MultiGraph([(0, 1, "x", {}), (1, 2, "y", {}), (0, 1, "z", {})])
    swap = smallest_swap(graph, lambda graph: next(iter(graph[1][0])))
    assert (swap.kind, swap.first, swap.second) == ("edges", (0, 1, "x"), (0, 1, "z"))


def test_a_large_graph_takes_few_calls():
    calls = []

    def before(graph):
        calls.append(None)
        nodes = list(graph)
        assert nodes.index(70) < nodes.index(900)

    swap = smallest_swap(nx.path_graph(1000), before)
    assert (swap.kind, swap.first, swap.second, swap.from_original) == ("nodes", 70, 900, True)
    assert isinstance(swap.outcomes[1], AssertionError)
    assert len(calls) < 50


def test_a_swap_that_matters_only_with_another():
    def both(graph):
        return first_input(graph) == 9 and list(graph).index(5) < list(graph).index(2)

    swap = smallest_swap(join(), both)
    assert not swap.from_original
    assert {both(graph) for graph in swap.graphs} == {True, False}


@pytest.mark.parametrize(
    "function",
    [nx.degree_centrality, nx.transitive_closure, lambda graph: nx.descendants(graph, 3), lambda _: float("nan")],
)
def test_results_that_mean_the_same_are_no_difference(function):
    assert smallest_swap(join(), function, 8) is None


def test_a_lazy_result_is_run():
    assert smallest_swap(nx.DiGraph([(0, 1), (0, 2)]), nx.topological_sort).outcomes == ([0, 1, 2], [0, 2, 1])


def test_a_function_that_always_raises_is_not_clean():
    with pytest.raises(nx.NetworkXError):
        smallest_swap(nx.DiGraph([(0, 1)]), first_input)


@pytest.mark.parametrize("period", [2, 3, 1000])
def test_an_unsteady_function_gets_no_blame(period):
    counter = itertools.count()
    with pytest.raises(ValueError, match="two outcomes for one order"):
        smallest_swap(join(), lambda _: next(counter) % period)


@pytest.mark.parametrize("kind", CLASSES)
def test_the_strategy_keeps_the_graph(kind):
    graph, seen = messy(kind, 0), set()

    @settings(STEADY, max_examples=15)
    @given(reorderings(graph))
    def check(copy):
        assert nx.utils.graphs_equal(copy, graph)
        seen.add(layout(copy))

    check()
    assert len(seen) > 8


def test_the_strategy_shrinks_to_one_swap_and_names_it():
    @STEADY
    @given(reorderings(join()))
    def check(graph):
        assert first_input(graph) == 3

    with pytest.raises(AssertionError) as failure:
        check()
    assert "Graph order: swapped edges (3, 'join') and (9, 'join')" in failure.value.__notes__


def test_importing_loads_neither_hypothesis_nor_the_fuzzer():
    code = "import sys, anyorder.fuzz.nx; sys.exit(bool({'hypothesis', 'anyorder.ir', 'sympy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_manuals_examples():
    results = doctest.testfile(str(Path(__file__).parents[2] / "docs/how-to/networkx.md"), module_relative=False)
    assert results.attempted and not results.failed
