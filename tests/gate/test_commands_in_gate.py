"""The gate on checks that are commands."""

import sys

import pytest
from gate_repos import Repo
from lit_projects import BUGGY_TOOL, FIXED_TOOL, lit_suite

pytestmark = pytest.mark.slow

CONFIG = '[tool.anyorder]\npackages = ["tool"]\norders = 2\nchecks = [{{ exec = {} }}]\n'


def test_a_set_that_a_branch_brings_to_a_lit_suite_is_new(tmp_path):
    config = CONFIG.format('["lit", "tests", "--filter", "pair"]')
    repo = Repo.create(tmp_path / "repo", {**lit_suite(FIXED_TOOL), "pyproject.toml": config})
    repo.commit({"tool.py": BUGGY_TOOL})
    ran = repo.gate()
    assert (ran.code, ran.blamed) == (1, [("new", "tool.py", 3)])
    assert "pair (1).test" in ran.out


def test_a_child_with_no_environment_imports_from_the_base_and_is_traced(tmp_path):
    top = tmp_path / "repo"
    # As with an editable install, the path leads to the working tree on both sides.
    command = f'["env", "-i", "PYTHONPATH={top}/src", "{sys.executable}", "-m", "tool", "a", "b"]'
    repo = Repo.create(top, {"src/tool.py": FIXED_TOOL, "pyproject.toml": CONFIG.format(command)})
    repo.commit({"src/tool.py": FIXED_TOOL + "for name in {*sys.argv}:\n    pass\n"})
    ran = repo.gate()
    assert (ran.code, ran.report["unjudged"]) == (0, [])
    repo.commit({"src/tool.py": BUGGY_TOOL})
    assert repo.gate().blamed == [("new", "src/tool.py", 3)]
