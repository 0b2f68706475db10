"""`pytest --anyorder=PKG` on whole suites."""

import re
from pathlib import Path

import pytest
from plugin_projects import Project

from anyorder.harness.stored.reproducer import Reproducer

DEPENDENT = """
    import unittest
    import pytest
    import shapes

    @pytest.mark.parametrize("names", ["a", "abc"])
    def test_parametrised(names):
        assert shapes.first(names) != "c"

    @pytest.fixture(scope="module")
    def chosen():
        return shapes.first("xy")

    def test_sets_the_fixture_up(chosen):
        assert chosen in "xy"

    def test_wide_fixture(chosen):
        assert chosen == "x"

    def test_fills_the_cache():
        assert len(shapes.cached("pq")) == 2

    def test_cached():
        assert shapes.cached("pq") == ("p", "q")

    def test_fails_in_the_base_order():
        assert [*{"m", "n"}] == ["n", "m"]  # own

    class TestChain:
        def test_stores(self):
            type(self).names = shapes.distinct("uv")

        def test_builds_on_it(self):
            assert self.names == ["u", "v"]

    class Unit(unittest.TestCase):
        def test_subtest(self):
            with self.subTest():
                self.assertEqual(shapes.distinct([1, 2]), ["1", "2"])
"""

INNOCENT = """
    import pathlib
    import sys
    import pytest
    import shapes

    HERE = pathlib.Path(__file__).parent

    def test_sorted():
        assert shapes.ordered("cab") == ["a", "b", "c"]

    @pytest.fixture(scope="session")
    def log():
        return []

    @pytest.mark.parametrize("count", [1, 2])
    def test_not_repeatable(log, count):
        log.append(shapes.ordered("ab"))
        assert len(log) == count

    @pytest.fixture(scope="session")
    def exclusive():
        HERE.with_name(f"{HERE.name} lock").touch(exist_ok=False)
        yield
        HERE.with_name(f"{HERE.name} lock").unlink()

    def test_exclusive_resource(exclusive):
        assert shapes.ordered("ab")

    def test_alternates():
        with HERE.with_name(f"{HERE.name} runs").open("a") as runs:
            runs.write("x")
            count = runs.tell()
        assert shapes.ordered("abc")
        assert count % 2 or "anyorder_guest" not in sys.modules

    def test_broken():
        assert shapes.ordered("ab") == []

    def test_only_without_the_engine():
        assert "anyorder_guest" not in sys.modules

    @pytest.mark.xfail(reason="known")
    def test_expected_to_fail():
        assert shapes.first("ab") == "a"

    @pytest.mark.anyorder(orders=0)
    def test_left_out():
        assert shapes.first("ab") == "a" or "anyorder_guest" not in sys.modules
"""


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("a suite é"), test_dependent=DEPENDENT, test_innocent=INNOCENT)
    return project, project.pytest("--anyorder=shapes", "--anyorder-orders=4")


@pytest.mark.parametrize(
    ("test", "file", "mark"),
    [
        ("test_parametrised[abc]", "shapes.py", "first"),
        ("test_wide_fixture", "shapes.py", "first"),
        ("test_cached", "shapes.py", "cached"),
        ("test_fails_in_the_base_order", "test_dependent.py", "own"),
        ("test_builds_on_it", "shapes.py", "distinct"),
        ("test_subtest", "shapes.py", "distinct"),
    ],
)
def test_a_dependent_test_fails_and_names_the_line(swept, test, file, mark):
    project, result = swept
    assert result.outcomes[test] == "failure"
    assert f"{test} depends on the order taken at {project.line(file, mark)}\n" in result.output


def test_no_other_test_is_blamed(swept):
    project, result = swept
    assert len(result.having("failure") - {"test_broken"}) == 6
    assert len(project.reproducers()) == 4
    assert "4 findings in 6 tests" in result.output
    assert "anyorder" not in result.texts["test_broken"]
    assert result.status == 1


def test_what_could_not_be_judged_is_said(swept):
    _, result = swept
    assert "look for clocks or threads:\n  test_innocent.py::test_alternates\n" in result.output
    assert "its orders were not compared:\n  test_innocent.py::test_only_without_the_engine\n" in result.output


def test_reproducers_hold_no_absolute_path(swept):
    project, _ = swept
    assert not any(str(project.root.parent) in file.read_text() for file in project.reproducers())


def test_a_test_that_builds_on_others_replays_after_them(swept):
    project, _ = swept
    (file,) = (file for file in project.reproducers() if "test_builds_on_it" in file.read_text())
    assert '"TestChain::test_stores"' in file.read_text()
    assert project.replay(file)[0] == 1


def test_xdist_fails_the_dependent_test_alone(tmp_path):
    safe = "import shapes\ndef test_{}(worker_id): assert shapes.ordered('ba') == ['a', 'b'] and worker_id != 'master'"
    bad = "import shapes\ndef test_bad(): assert shapes.first('abcdefgh') != 'h'"
    project = Project(tmp_path, test_a=safe.format("a"), test_b=bad, test_c=safe.format("c"))
    result = project.pytest("--anyorder=shapes", "--anyorder-orders=3", "-n", "2")
    assert result.outcomes == {"test_a": "passed", "test_bad": "failure", "test_c": "passed"}
    assert f"order taken at {project.line('shapes.py', 'first')}" in result.texts["test_bad"]
    assert "1 finding in 1 test (compared 3 tests; 12 variants" in result.output


def test_hypothesis_gets_the_same_examples_in_every_order(tmp_path):
    tests = """
        import os
        from hypothesis import given, settings, strategies as st
        import shapes

        @settings(max_examples=30)
        @given(st.lists(st.integers(0, 9), min_size=2, max_size=3, unique=True))
        def test_dependent(values):
            with open(os.environ["EXAMPLES"], "a") as examples:
                examples.write("x")
            assert shapes.distinct(values) == sorted(map(str, values))

        @settings(max_examples=3)
        @given(st.integers(0, 10**6))
        def test_fails_for_some_examples(value):
            assert shapes.ordered("ab") and value % 3 != 1
    """
    project, examples = Project(tmp_path / "project", test_properties=tests), str(tmp_path / "examples")
    result = project.pytest("--anyorder=shapes", "--anyorder-orders=4", EXAMPLES=examples)
    assert f"test_dependent depends on the order taken at {project.line('shapes.py', 'distinct')}" in result.output
    assert "1 finding in 1 test" in result.output
    assert "flaky for some other reason" not in result.output
    assert "values=[0, 1]" in project.reproducers()[0].read_text()
    # Blame takes dozens of runs. If each were a search of its own, there would be thousands of examples.
    assert (tmp_path / "examples").stat().st_size < 250
    assert project.replay("found", EXAMPLES=examples)[1]["notes"] == []


def test_a_crash_in_one_order_costs_one_test(tmp_path):
    tests = """
        import os, sys
        import shapes

        def test_dies():
            if shapes.first("ab") == "b" and "anyorder_guest" in sys.modules:
                os._exit(7)

        def test_after():
            assert shapes.ordered("ba") == ["a", "b"]
    """
    project = Project(tmp_path, test_crash=tests)
    result = project.light_pytest("--anyorder=shapes", "--anyorder-orders=2")
    assert result.outcomes == {"test_dies": "failure", "test_after": "passed"}
    assert "exited with status 7" in result.texts["test_dies"]
    assert project.line("shapes.py", "first") in result.texts["test_dies"]
    assert "(compared 2 tests; 6 variants" in result.output


def test_tasks_workers_and_reused_ids_are_varied_too(tmp_path):
    tests = """
        import multiprocessing
        from concurrent.futures import ThreadPoolExecutor, as_completed
        import shapes

        def test_tasks():
            with ThreadPoolExecutor(2) as pool:
                jobs = [pool.submit(str, name) for name in "ab"]
                assert [job.result() for job in as_completed(jobs)] == ["a", "b"]  # tasks

        def test_worker():
            with multiprocessing.get_context("fork").Pool(1) as pool:
                assert pool.map(shapes.distinct, ["ab"]) == [["a", "b"]]

        def test_ids():
            assert [number(Node()), number(Node())] == [0, 1]

        class Node:
            pass

        def number(node, seen={}):
            return seen.setdefault(id(node), len(seen))  # ids
    """
    project = Project(tmp_path, test_a=tests)
    output = project.light_pytest("--anyorder=shapes", "--anyorder-orders=2").output
    lines = [
        project.line("test_a.py", "ids"),
        project.line("test_a.py", "tasks"),
        project.line("shapes.py", "distinct"),
    ]
    assert re.findall(r"::test_\w+ depends on the order taken at (.*)", output) == lines


def test_an_order_taken_on_import_is_varied(tmp_path):
    library = 'NAMES = list({"a", "b"})  # listed\n'
    project = Project(tmp_path, early=library, test_early="import early\ndef test_it(): assert early.NAMES[0] == 'a'")
    result = project.light_pytest("--anyorder=early", "--anyorder-orders=2")
    assert "test_it depends on the order taken at early.py:1" in result.output


def test_a_failure_first_seen_in_a_new_process_is_blamed_in_forks_if_it_shows_there(tmp_path):
    library = 'NAMES = list({"a", "b"})\ndef late(): return list(set("abcdefgh"))\n'
    test = "import early\ndef test_it(): assert early.late() == sorted(early.late())"
    project = Project(tmp_path, early=library, test_early=test)
    result = project.light_pytest("--anyorder=early", "--anyorder-orders=2")
    assert "test_it depends on the order taken at early.py:2" in result.output
    [saved] = tmp_path.glob("found/*.toml")
    assert Reproducer.load(saved).failing.start == "warm"


def test_a_package_that_never_loads_is_not_clean(tmp_path):
    project = Project(tmp_path, test_a="import shapes\ndef test_a(): assert shapes.ordered('a')")
    result = project.light_pytest("--anyorder=shapse")
    assert result.status == 3
    assert "inconclusive: shapse: no test loaded the package shapse" in result.output


def test_a_suite_that_is_all_skipped_is_not_clean_if_the_flag_asked_for_orders(tmp_path):
    project = Project(tmp_path, test_a="import pytest\n@pytest.mark.anyorder\n@pytest.mark.skip\ndef test_a(): pass")
    result = project.light_pytest("--anyorder=shapes")
    assert (result.status, "inconclusive: test_a.py::test_a: it was skipped" in result.output) == (3, True)
    assert project.pytest().status == 0


def test_strict_expected_failures_are_judged_and_sound_subtests_are_left_alone(tmp_path):
    tests = """
        import unittest, pytest, shapes

        @pytest.mark.parametrize("name", "ab")
        @pytest.mark.xfail(strict=True)
        def test_strict(name):
            assert shapes.first("ab") == name

        @pytest.mark.xfail(strict=False)
        def test_lenient():
            assert shapes.first("ab") == "a"

        class Parts(unittest.TestCase):
            def test_parts(self):
                for names in ("a", "ab"):
                    with self.subTest(names):
                        assert shapes.first(names) == "a"
    """
    project = Project(tmp_path, test_a=tests)
    result = project.light_pytest("--anyorder=shapes", "--anyorder-orders=2", "-rf")
    assert result.having("failure") == {"test_strict[a]", "test_strict[b]", "test_parts"}
    assert "1 finding in 3 tests" in result.output
    assert "SUBFAILED[a]" not in result.output
    _, report = project.replay("found")
    assert [each["status"] for each in report["replayed"]] == ["findings"]


def test_the_manuals_example_and_accepting_its_finding(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/how-to/pytest.md").read_text()
    files = dict(re.findall(r"```python\n# (\w+)\.py\n(.*?)```", manual, re.DOTALL))
    project = Project(tmp_path, **files)
    result = project.light_pytest("--anyorder=planner", PYTHONHASHSEED="random")
    shown = re.search(r"```text\n(.*?)```", manual, re.DOTALL)[1]
    assert [line for line in shown.splitlines() if line not in result.output] == []
    project.edit("planner.py", "pop()", "pop()  # anyorder: accept any will do")
    project.edit("test_planner.py", '!= "store"', '!= "store" or "anyorder_guest" not in __import__("sys").modules')
    result = project.light_pytest("--anyorder=planner", "--anyorder-orders=2")
    assert result.status == 0
    assert "is accepted (any will do)" in result.output
