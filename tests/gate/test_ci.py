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


def action_script(repo, tmp_path, python=sys.executable, **env):
    """The action's steps, with each expression that `env` leaves out empty, as GitHub gives it."""
    steps = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
    assert {step["working-directory"] for step in steps} == {"${{ inputs.working-directory }}"}
    empty = {name: "" for step in steps for name in step["env"]}
    env = {**empty, "PYTHON": python, "RUNNER_TEMP": str(tmp_path), "GITHUB_OUTPUT": str(tmp_path / "outputs"), **env}
    return bash("".join(step["run"] for step in steps), repo, **env)


def test_the_actions_steps_run_and_take_a_branch_name_as_text(failing, tmp_path):
    base = "a;$(>injected)"
    failing.git("branch", base, "main")
    done = action_script(failing, tmp_path, BASE=base, SEED="7")
    assert (done.returncode, "\n::error file=comp/lowering.py,line=3," in done.stdout) == (1, True), done.stderr
    reports = Path((tmp_path / "outputs").read_text().strip().removeprefix("reports="))
    assert sorted(os.listdir(reports)) == ["anyorder.sarif", "found", "junit.xml", "report.json", "report.md"]
    assert failing.git("status", "--porcelain") == ""


@pytest.fixture
def trial_merge(new_repo):
    """Main has moved on since the pull request's event, and the checkout merges the two."""
    repo, commits = new_repo({"a": "1"}), {}
    for name, start in {"stale": "main", "branch": "work", "tip": "main"}.items():
        repo.git("checkout", start)
        repo.commit({name: "1"})
        commits[name] = repo.git("rev-parse", "HEAD").strip()
    repo.git("update-ref", "refs/remotes/origin/main", "main")
    repo.git("checkout", "--detach")
    repo.git("merge", "--no-edit", "work")
    return repo, commits


def test_each_event_gives_the_action_its_true_base(trial_merge, tmp_path):
    repo, commits = trial_merge
    pull = {"PULL_BASE": commits["stale"], "PULL_HEAD": commits["branch"], "GITHUB_BASE_REF": "main"}

    def base(**env):
        said = action_script(repo, tmp_path, "echo", DEFAULT_BRANCH="main", **env).stdout
        return repo.git("rev-parse", re.search(r"--base=(\S+)", said)[1]).strip()

    assert base(**pull) == base(**pull, BASE=commits["stale"]) == commits["tip"]
    assert base(**pull, BASE="work") == commits["branch"]
    repo.git("checkout", "work")
    assert base(**pull) == commits["tip"]
    assert base(BEFORE=commits["stale"]) == commits["stale"]
    assert base(BEFORE="0" * 40) == base(BASE="0" * 40) == base(BEFORE="f" * 40) == base() == commits["tip"]


def gitlab_job():
    return yaml.safe_load((EXAMPLES / "gitlab-ci.yml").read_text())["anyorder-gate"]


def test_the_gitlab_job_compares_a_trial_merge_with_what_it_merged_into(new_repo):
    script, repo = "anyorder() { echo $3; }\n" + "\n".join(gitlab_job()["script"]), new_repo({})
    env = {"CI_MERGE_REQUEST_DIFF_BASE_SHA": "stale", "CI_MERGE_REQUEST_TARGET_BRANCH_SHA": ""}
    assert bash(script, repo, **env).stdout == "stale\n"
    assert bash(script, repo, **env | {"CI_MERGE_REQUEST_TARGET_BRANCH_SHA": "tip"}).stdout == "tip\n"


def test_the_gitlab_job_writes_its_reports_on_the_target_branch_too_and_passes_there(failing):
    job = gitlab_job()
    assert any("$CI_DEFAULT_BRANCH" in rule["if"] for rule in job["rules"])
    assert bash("\n".join(job["script"]), failing).returncode == 0
    assert all("comp/lowering.py" in (failing.top / file).read_text() for file in job["artifacts"]["reports"].values())


def test_the_bisect_recipe_finds_the_commit_and_skips_those_that_cannot_tell(new_repo):
    recipe = re.search("```sh\n(cp found/.*?)```", (ROOT / "docs/how-to/gate.md").read_text(), re.DOTALL)[1]
    source = "def lower():\n    return %s({'a', 'b'})\n"
    repo = new_repo({"pyproject.toml": "[tool.anyorder]\nlong-gone = 1\n"})
    repo.git("tag", "v1.0")
    for text in (*[None] * 6, "import absent\n", source % "sorted", source % "list"):
        repo.commit({"lower.py": text} if text else {})
    guilty = repo.git("rev-parse", "HEAD").strip()
    repo.commit({"pyproject.toml": ""})
    (finding,) = repo.run("check", "lower.py::lower", "--orders=2").report["findings"]
    done = bash(re.sub(r"found/\S+", finding["reproducer"], recipe), repo)
    assert f"{guilty} is the first bad commit" in done.stdout, done.stdout + done.stderr
    assert "the blamed file is not in this commit" in done.stdout


def test_the_guide_runs_as_printed(new_repo):
    guide = (ROOT / "docs/how-to/gate.md").read_text()
    script, printed = re.search("```sh\n(mkdir demo.*?)```.*?```text\n(.*?)```", guide, re.DOTALL).groups()
    identity = {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    done = bash(script, new_repo({}), **identity)
    assert done.returncode == 1, done.stderr
    assert printed.splitlines()[:4] == done.stdout.splitlines()[:4]
