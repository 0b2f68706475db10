"""`anyorder pytest`, in an interpreter that has an old pytest and no anyorder."""

import json
import os
import re
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from plugin_projects import Project

from anyorder.harness.checks.checking import Interrupted
from anyorder.harness.suites.checking import check_suite
from anyorder.harness.suites.suite import Suite

TESTS = """
    import pytest
    import shapes

    @pytest.mark.parametrize("names", ["ab", "cd"])
    def test_first(names):
        assert shapes.first(names) == names[0]

    def test_sorted():
        assert shapes.ordered("ba") == ["a", "b"]

    def test_broken():
        assert not shapes.ordered("ab")

    def test_deselected():
        assert shapes.distinct("ab") == ["a", "b"]

    @pytest.mark.anyorder(orders=0)
    def test_left_out():
        assert shapes.distinct("ab") == ["a", "b"]
"""


@pytest.fixture(scope="module")
def old_python(tmp_path_factory):
    home, uv = tmp_path_factory.mktemp("pytest 6.2"), [sys.executable, "-m", "uv"]
    subprocess.run([*uv, "venv", "-q", "-p", sys.executable, home], check=True)
    subprocess.run([*uv, "pip", "install", "-q", "--compile-bytecode", "-p", home, "pytest==6.2.5"], check=True)
    return home / "bin/python"


@pytest.fixture(scope="module")
def checked(tmp_path_factory, old_python):
    project = Project(tmp_path_factory.mktemp("a suite é"), test_a=TESTS)
    options = ("--python", old_python, "--package", "shapes", "--orders", 2)
    return project, *project.anyorder("pytest", *options, "--", "-q", "-k", "not deselected", "test_a.py")


def test_one_cause_is_one_finding_that_names_its_tests(checked):
    project, status, report = checked
    (finding,) = report["findings"]
    assert (status, "{file}:{line}".format(**finding["blame"][0])) == (1, project.line("shapes.py", "first"))
    assert report["dependent_tests"] == {finding["id"]: ["test_a.py::test_first[ab]", "test_a.py::test_first[cd]"]}
    assert report["tests"] == 3
    unjudged = {each["what"]: each["why"] for each in report["unjudged"]}
    assert list(unjudged) == ["test_a.py::test_broken", "test_a.py::test_left_out"]
    assert "it fails in every order tried" in unjudged["test_a.py::test_broken"]


def test_its_finding_replays_there(checked, old_python):
    project, _, report = checked
    assert project.replay(report["findings"][0]["reproducer"], "--python", old_python)[0] == 1


def test_its_report_has_the_line_and_a_command_that_runs_the_test(checked, old_python):
    project, _, report = checked
    text = (project.root / report["findings"][0]["reproducer"]).with_suffix(".md").read_text()
    assert project.line("shapes.py", "first") in text and "pytest 6.2.5" in text and str(project.root) not in text
    command = shlex.split(re.search(r"\$seed python (.*); done", text)[1])
    output = subprocess.run([old_python, *command, "-v"], cwd=project.root, capture_output=True, text=True).stdout
    assert "collected 1 item" in output and "test_a.py::test_first[ab]" in output


def test_an_interrupted_run_gives_what_it_has(tmp_path):
    project = Project(tmp_path, test_a=TESTS)

    def interrupt(stage):
        if stage == "blaming test 2 of 3: test_first[ab]":
            raise KeyboardInterrupt

    suite = Suite(project.root, project.root, ("shapes",), env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    with pytest.raises(Interrupted) as stop:
        check_suite(suite, orders=2, out=tmp_path / "found", progress=interrupt)
    report = stop.value.report
    assert list(report.details["dependent_tests"].values()) == [["test_a.py::test_deselected"]]
    assert Path(report.findings[0].reproducer).name in os.listdir(tmp_path / "found")
    unjudged = {row.name: row.why_unjudged for row in report.account.unjudged}
    assert "passes in one order and fails in another" in unjudged["test_a.py::test_first[ab]"]


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["--", "test_a.py", "-k", "nothing"], 3, "pytest selected no test"),
        (["--", "-k", "nothing"], 3, "test_b.py: it cannot be collected: ModuleNotFoundError"),
        (["--", "--mistyped"], 2, "unrecognized arguments: --mistyped"),
        (["--", "test_c.py"], 2, "not found: test_c.py"),
        (["--vary", "clocks"], 2, "give graphs, history or"),
    ],
)
def test_a_run_that_cannot_test_everything_is_not_clean(tmp_path, old_python, arguments, status, said):
    project = Project(tmp_path, test_a=TESTS, test_b="import missing")
    result = project.anyorder("pytest", "--python", old_python, "--orders", 2, *arguments)
    assert result[0] == status and said in json.dumps(result[1]) and "Traceback" not in json.dumps(result[1])


def test_the_installed_plugin_works_in_pytest_6(checked, old_python, tmp_path):
    """The old pytest comes first on the path, and this environment gives anyorder and what that needs."""
    project, _, report = checked
    (tmp_path / "sitecustomize.py").write_text(f"import site\nsite.addsitedir({sysconfig.get_path('purelib')!r})\n")
    env = {**os.environ, "PYTHONPATH": str(tmp_path), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    saved = Path(report["findings"][0]["reproducer"])
    arguments = ["-p", "anyorder", "--anyorder=shapes", "--anyorder-orders=2", f"--anyorder-out={tmp_path}"]
    command = [old_python, "-m", "pytest", *arguments, saved, "test_a.py::test_deselected"]
    output = subprocess.run(command, cwd=project.root, env=env, capture_output=True, text=True).stdout
    assert "pytest-6.2.5" in output and "1 failed, 1 xfailed" in output
    assert f"depends on the order taken at {project.line('shapes.py', 'distinct')}" in output
