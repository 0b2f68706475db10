"""`--vary graphs` on graphs that travel in records, or are copied first."""

import pytest
from plugin_projects import Project

LIBRARY = """
    import dataclasses, typing
    import networkx as nx

    def left(graph):
        return next(graph.predecessors("sub"))  # left

    def left_of(holder):
        return left(holder.graph)

    def count(graph):
        return len(graph)

    @dataclasses.dataclass
    class Program:
        graph: object

        def left(self):
            return left(self.graph)

    class Pair(typing.NamedTuple):
        graph: object

    @dataclasses.dataclass
    class Layout:
        graph: object = dataclasses.field(default_factory=lambda: nx.path_graph(3))

        def __post_init__(self):
            self.rows = list(self.graph)

        def fits(self):
            return self.rows == list(self.graph)
"""
TESTS = """
    import copy, dataclasses, pickle, types
    import networkx as nx
    import pytest
    import lib

    def graph():
        return nx.DiGraph([("x", "sub"), ("y", "sub")])

    @dataclasses.dataclass
    class Mine:
        graph: object

    def test_flips_in_the_packages_dataclass():
        assert lib.Program(graph()).left() == "x"

    def test_flips_in_a_dataclass_of_the_user():
        assert lib.left_of(Mine(graph())) == "x"

    def test_flips_in_a_named_tuple():
        assert lib.left_of(lib.Pair(graph())) == "x"

    def test_flips_in_a_namespace():
        assert lib.left_of(types.SimpleNamespace(graph=graph())) == "x"

    def test_flips_in_a_copy():
        twin = copy.deepcopy(graph())
        assert lib.left(twin) == "x"

    def test_flips_when_built_further_after_a_copy():
        mine = nx.DiGraph([("x", "sub")])
        mine.copy()
        mine.add_edge("y", "sub")
        assert lib.left(mine) == "x"

    def test_the_packages_own_graph_stays():
        assert lib.Layout().fits()

    COPIERS = [nx.Graph.copy, copy.deepcopy, copy.copy, nx.Graph]

    @pytest.mark.parametrize("copier", [*COPIERS, lambda graph: pickle.loads(pickle.dumps(graph))])
    def test_the_original_stays_like_its_copy(copier):
        mine = nx.path_graph(4)
        before = copier(mine)
        lib.count(mine)
        assert list(mine.edges) == list(before.edges)

    @pytest.mark.parametrize("copier", COPIERS)
    def test_the_copy_stays_like_its_original(copier):
        mine = nx.path_graph(4)
        given = copier(mine)
        lib.count(given)
        assert list(mine.edges) == list(given.edges)
"""


@pytest.mark.slow
def test_only_the_tests_that_read_an_order_flip(tmp_path):
    project = Project(tmp_path, lib=LIBRARY, test_lib=TESTS)
    result = project.light_pytest("--anyorder=lib", "--anyorder-vary=graphs", "--anyorder-orders=4")
    flipping = {name for name in result.outcomes if name.startswith("test_flips")}
    assert len(flipping) == 6 and len(result.outcomes) == 16
    assert result.having("failure") == flipping, result.output
    assert all(project.line("lib.py", "left") in result.texts[name] for name in flipping)
