"""A test whose assertion compares the same values in two orders is `divergent`, not `wrong`."""

import pytest
from plugin_projects import Project, first_line_of

from anyorder.harness.guest.suites.comparisons import differ_only_in_order

CYCLE = []
CYCLE.append(CYCLE)


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ([1, 2], [2, 1], True),
        ([[1, 2], [3]], [[3], [2, 1]], True),
        ({(0, 1), (1, 2)}, {(1, 0), (2, 1)}, True),
        ({"a": [1, 2]}, {"a": [2, 1]}, True),
        ("load x\nstore y\n", "store y\nload x\n", True),
        (b"int i, j;", b"int j, i;", True),
        ([1, 2], [1, 2], False),
        ([1, 1, 2], [1, 2, 2], False),
        ([1, 2], (2, 1), False),
        ([[1, 2], [3]], [[1], [2, 3]], False),
        ({"a": "b"}, {"b": "a"}, False),
        ({"a": 1, "b": 2}, {"a": 2, "b": 1}, False),
        ("ab", "ba", False),
        ("a  b", "a b", False),
        (CYCLE, [[CYCLE], 1], False),
    ],
)
def test_which_values_differ_only_in_order(left, right, expected):
    assert differ_only_in_order(left, right) == expected


LIBRARY = """
    def strict():
        return list({"a", "b"})  # strict

    def in_unittest():
        return " ".join({"a", "b"})  # in unittest

    def mixed():
        return list({"a", "b"})  # mixed

    def caught():
        return list({"a", "b"})  # caught
"""
TESTS = """
    import unittest
    import pytest
    import planner

    def test_strict():
        assert planner.strict() == ["a", "b"]

    class Unit(unittest.TestCase):
        def test_text(self):
            self.assertEqual(planner.in_unittest(), "a b")

    def test_mixed_a():
        assert planner.mixed() == ["a", "b"]

    def test_mixed_b():
        assert planner.mixed()[0] == "a"

    def test_after_a_caught_assertion():
        with pytest.raises(AssertionError):
            assert [1, 2] == [2, 1]
        assert planner.caught()[0] is "a"
"""


@pytest.mark.slow
def test_the_kind_holds_for_every_test_and_an_older_reproducer_keeps_its_own(tmp_path):
    project = Project(tmp_path, planner=LIBRARY, test_a=TESTS)
    status, report = project.suite("--package", "planner", "--orders", 2)
    findings = {first_line_of(finding): finding for finding in report["findings"]}
    kinds = {"strict": "divergent", "in unittest": "divergent", "mixed": "wrong", "caught": "wrong"}
    assert status == 1 and {mark: findings[project.line("planner.py", mark)]["kind"] for mark in kinds} == kinds
    strict = findings[project.line("planner.py", "strict")]
    assert "too strict" in str(strict["hints"]) and "anyorder fix" in str(strict["hints"])
    project.edit(strict["reproducer"], 'kind = "divergent"', 'kind = "wrong"')
    project.edit(strict["reproducer"], "only_order_differs = true\n", "")
    status, replayed = project.light_replay(strict["reproducer"])
    assert (status, replayed["findings"][0]["kind"], replayed["findings"][0]["id"]) == (1, "wrong", strict["id"])
