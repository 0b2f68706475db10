"""The Markdown report carries a verified patch for a new finding."""

import pytest
from gate_repos import Repo

LOWER = 'def lower():\n    return %s({"i", "j", "k"})\n'


@pytest.mark.slow
def test_the_diff_for_a_new_finding_applies_at_the_top_of_the_repository(tmp_path):
    config = '[tool.anyorder]\nchecks = ["src/lower.py::lower"]\n'
    repo = Repo.create(tmp_path / "repo", {"pyproject.toml": config, "src/lower.py": LOWER % "sorted"})
    repo.commit({"src/lower.py": LOWER % "list"})
    repo.gate("--markdown", tmp_path / "report.md", "--out", tmp_path / "found")
    diff = (tmp_path / "report.md").read_text().partition("```diff\n")[2].partition("```")[0]
    (tmp_path / "fix.diff").write_text(diff)
    assert repo.git("status", "--porcelain") == ""
    repo.git("apply", str(tmp_path / "fix.diff"))
    assert (repo.top / "src/lower.py").read_text() == LOWER % "sorted"
