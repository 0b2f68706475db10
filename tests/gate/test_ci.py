"""The GitHub action, the GitLab job and the guide: linted, and their commands run."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
import yaml
from gate_repos import BUGGY, project

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples" / "ci"


def bash(script, repo, **env):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    command = ["bash", "-eo", "pipefail", "-c", script]
    return subprocess.run(command, cwd=repo.top, env={**repo.env, "PATH": path, **env}, capture_output=True, text=True)


@pytest.fixture
def failing(new_repo):
    repo = new_repo(project())
    repo.commit({"comp/lowering.py": BUGGY})
    return repo


def test_the_workflows_pass_actionlint():
    actionlint = shutil.which("actionlint") or pytest.skip("actionlint is not installed")
    files = [*EXAMPLES.glob("github-*.yml"), ROOT / ".github/workflows/gate.yml"]
    done = subprocess.run([actionlint, *files], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("schema", "file"), [("github-actions", "action.yml"), ("gitlab-ci", "examples/ci/gitlab-ci.yml")]
)
def test_what_actionlint_does_not_read_follows_its_schema(schema, file):
    command = [sys.executable, "-m", "check_jsonschema", f"--builtin-schema=vendor.{schema}", ROOT / file]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_actions_steps_run_and_take_a_branch_name_as_text(failing, tmp_path):
    steps = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
    base = "a;$(>injected)"
    failing.git("branch", base, "main")
    env = {"PYTHON": sys.executable, "BASE": base, "SEED": "7", "JOBS": "", "RUNNER_TEMP": str(tmp_path)}
    done = bash("".join(step["run"] for step in steps), failing, GITHUB_OUTPUT=str(tmp_path / "outputs"), **env)
    assert (done.returncode, "\n::error file=comp/lowering.py,line=3," in done.stdout) == (1, True), done.stderr
    reports = Path((tmp_path / "outputs").read_text().strip().removeprefix("reports="))
    assert sorted(os.listdir(reports)) == ["anyorder.sarif", "found", "junit.xml", "report.json", "report.md"]
    assert failing.git("status", "--porcelain") == ""


def test_the_gitlab_job_writes_the_reports_that_it_declares(failing):
    job = yaml.safe_load((EXAMPLES / "gitlab-ci.yml").read_text())["anyorder-gate"]
    base = failing.git("rev-parse", "main").strip()
    assert bash("\n".join(job["script"]), failing, CI_MERGE_REQUEST_DIFF_BASE_SHA=base).returncode == 1
    assert all("comp/lowering.py" in (failing.top / file).read_text() for file in job["artifacts"]["reports"].values())


def test_the_guide_runs_as_printed(new_repo):
    guide = (ROOT / "docs/gate.md").read_text()
    script, printed = re.search("```sh\n(mkdir demo.*?)```.*?```text\n(.*?)```", guide, re.DOTALL).groups()
    identity = {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    done = bash(script, new_repo({}), **identity)
    assert done.returncode == 1, done.stderr
    assert printed.splitlines()[:4] == done.stdout.splitlines()[:4]
