"""`anyorder pytest --vary history`."""

import itertools
import shutil

import pytest
from plugin_projects import Project, first_line_of

from anyorder.harness.suites import suite
from anyorder.harness.suites.history import fewest_tests, other_test_orders

NAMES = ["a.py::one", "a.py::C::two", "a.py::C::three[x::y]", "b.py::four", "b.py::five"]
LISTED = [suite.Test(*name.split("::", 1)) for name in NAMES]


def test_other_orders_are_distinct_and_keep_files_and_classes_together():
    orders = other_test_orders(LISTED, (), 6, 0)
    assert orders[0] == LISTED[::-1] and len({tuple(order) for order in [LISTED, *orders]}) == 7
    for order in orders:
        assert sorted(order) == sorted(LISTED) and abs(order.index(LISTED[1]) - order.index(LISTED[2])) == 1
        assert len(list(itertools.groupby(order, lambda test: test.file))) == 2


def test_a_file_that_declares_its_order_keeps_it():
    orders = other_test_orders(LISTED, {"a.py"}, 9, 0)
    assert len(orders) == 3
    assert all([test for test in order if test.file == "a.py"] == LISTED[:3] for order in orders)


@pytest.mark.parametrize("needed", [[0], [63], [5, 40], [1, 2, 3]])
def test_the_fewest_tests_are_found_in_their_order(needed):
    assert fewest_tests(range(64), lambda part: [each for each in part if each in needed] == needed) == needed


BOXES = """
    import functools

    made = {}
    loaded = []
    scale = 1

    def box(*kinds):
        return made.setdefault(frozenset(kinds), kinds)  # made

    def load():
        loaded.append("table")  # loaded
"""
FIRST = """
    import os
    import pytest
    import boxes

    def test_float_first():
        assert boxes.box("float", "int")[0] == "float"

    def test_quiet():
        assert "BOXES_VERBOSE" not in os.environ

    @pytest.fixture(scope="module")
    def graph():
        return {"nodes": []}

    def test_is_empty(graph):
        assert not graph["nodes"]

    def test_adds(graph):
        graph["nodes"].append(1)  # graph

    class TestShared:
        @classmethod
        def setup_class(cls):
            cls.edges = []

        def test_has_none(self):
            assert not self.edges

        def test_links(self):
            self.edges.append((0, 1))  # edges

    def test_loads():
        boxes.load()

    def test_needs_it_loaded():
        assert boxes.loaded
"""
SECOND = """
    import os
    import boxes

    def test_has_both():
        assert len(boxes.box("int", "float")) == 2

    def test_harmless():
        boxes.scale = 2

    def test_verbose():
        os.environ["BOXES_VERBOSE"] = "1"  # environ
"""


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("history"), boxes=BOXES, test_a=FIRST, test_b=SECOND)
    return project, project.suite("--package", "boxes", "--vary", "history", "--orders", 2)[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("summary", "file", "mark"),
    [
        ("test_float_first fails after test_b.py::test_has_both, which changes boxes.made", "boxes.py", "made"),
        ("test_quiet fails after test_b.py::test_verbose, which changes os.environ", "test_b.py", "environ"),
        ("test_is_empty fails after test_a.py::test_adds, which changes graph (a fixture)", "test_a.py", "graph"),
        ("test_a.py::TestShared::test_links, which changes test_a.TestShared.edges", "test_a.py", "edges"),
        ("test_needs_it_loaded fails without test_a.py::test_loads, which changes boxes.loaded", "boxes.py", "loaded"),
    ],
)
def test_a_finding_names_the_earlier_test_the_variable_and_the_line(searched, summary, file, mark):
    project, report = searched
    (finding,) = (each for each in report["findings"] if summary in each["summary"])
    assert first_line_of(finding) == project.line(file, mark)
    assert len(report["findings"]) == 5


@pytest.mark.slow
def test_replay_passes_once_it_is_fixed_but_not_when_the_earlier_test_is_gone(searched, tmp_path):
    project = Project(tmp_path)
    shutil.copytree(searched[0].root, tmp_path, dirs_exist_ok=True)
    (file,) = (each["reproducer"] for each in searched[1]["findings"] if "boxes.made" in each["summary"])
    assert project.light_replay(file)[0] == 1
    project.edit("test_b.py", "test_has_both", "test_renamed")
    assert project.light_replay(file)[0] == 3
    project.edit("test_b.py", "test_renamed", "test_has_both")
    project.edit("boxes.py", "frozenset(kinds)", "kinds")
    assert project.light_replay(file)[0] == 0
