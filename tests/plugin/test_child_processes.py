"""Tests that run the project's own command line, in both forms of the pytest run."""

import pytest
from plugin_projects import Project, first_line_of

pytestmark = pytest.mark.slow

TOOL = """
    names = {"load", "store"}
    print(*names)  # walk
"""
TESTS = """
    import subprocess
    import sys

    def test_tool():
        assert subprocess.check_output([sys.executable, {flags} "-m", "tool"], env={{}}, text=True) == "load store\\n"
"""


def test_the_line_in_a_child_is_blamed_and_replayed(tmp_path):
    project = Project(tmp_path, tool=TOOL, test_tool=TESTS.format(flags=""))
    status, report = project.suite("--package", "tool", "--orders", 2)
    assert (status, [first_line_of(each) for each in report["findings"]]) == (1, [project.line("tool.py", "walk")])
    assert project.light_replay(*project.reproducers())[0] == 1


def test_the_plugin_blames_it_too(tmp_path):
    project = Project(tmp_path, tool=TOOL, test_tool=TESTS.format(flags=""))
    result = project.light_pytest("--anyorder", "tool", "--anyorder-orders", 2)
    assert (result.status, project.line("tool.py", "walk") in result.output) == (1, True)


def test_a_child_that_cannot_be_followed_leaves_its_test_unjudged(tmp_path):
    project = Project(tmp_path, tool="print('load store')", test_tool=TESTS.format(flags='"-S",'))
    status, report = project.suite("--package", "tool", "--orders", 2)
    assert status == 3
    assert any("test_tool" in row["what"] and "-S" in row["why"] for row in report["unjudged"])
