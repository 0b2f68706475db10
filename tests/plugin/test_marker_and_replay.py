"""The marker, the reproducer that it saves, and that file as a test."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from plugin_projects import Project

from anyorder.cli.replaying import replay_file
from anyorder.harness.errors import UsageError

MARKED = """
    import sys
    import pytest
    import shapes

    @pytest.mark.anyorder("shapes")
    def test_marked(letters):
        assert shapes.first(letters) != "c" or "anyorder_guest" not in sys.modules

    @pytest.mark.anyorder
    def test_safe(letters):
        assert shapes.ordered(letters) == ["a", "b", "c"]

    def test_unmarked():
        assert shapes.first("abc") != "c" or "anyorder_guest" not in sys.modules

    @pytest.mark.anyorder(order=3)
    def test_mistyped():
        pass
"""
CONFTEST = """
    import pytest

    def pytest_addoption(parser):
        parser.addoption("--letters")

    @pytest.fixture
    def letters(request):
        return request.config.getoption("letters")
"""


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("marked"), test_marked=MARKED, conftest=CONFTEST)
    return project, project.pytest("--strict-markers", "--letters", "abc", "-k", "test_", "test_marked.py")


@pytest.fixture
def copy(marked, tmp_path, monkeypatch):
    project = Project(tmp_path)
    shutil.copytree(marked[0].root, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.chdir(tmp_path)
    return project


def test_the_marker_varies_its_test_alone(marked):
    project, result = marked
    assert result.outcomes == {
        "test_marked": "failure",
        "test_safe": "passed",
        "test_unmarked": "passed",
        "test_mistyped": "error",
    }
    assert f"order taken at {project.line('shapes.py', 'first')}" in result.texts["test_marked"]
    assert f"replay: anyorder replay found/{project.reproducers()[0].name}" in result.texts["test_marked"]
    assert "not order=" in result.texts["test_mistyped"]


def test_replay_follows_moved_lines(copy):
    copy.edit("shapes.py", "import functools", "import functools\n\n\n")
    status, report = copy.replay(copy.reproducers()[0])
    place = report["findings"][0]["blame"][0]
    assert (status, f"{place['file']}:{place['line']}", report["notes"]) == (1, copy.line("shapes.py", "first"), [])


@pytest.mark.parametrize(
    ("file", "old", "new", "status", "said"),
    [
        ("shapes.py", "next(iter(pool))", "min(pool)", "clean", "did not find that cause"),
        ("shapes.py", "next(iter(pool))", "list(pool)[0]", "findings", "found the same cause"),
        ("shapes.py", "next(iter(pool))", "max(pool)", "findings", "now in every order"),
        ("test_marked.py", "def test_marked", "def test_renamed", "inconclusive", "there is no test"),
    ],
)
def test_replay_after_an_edit(copy, file, old, new, status, said):
    copy.edit(file, old, new)
    report = replay_file(copy.reproducers()[0])
    assert report.status == status
    assert said in str(report.to_data())


def test_replay_in_an_interpreter_without_anyorder(copy, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    python = str(tmp_path / "env/bin/python")
    assert "No module named" in replay_file(copy.reproducers()[0], python).inconclusive
    (packages,) = (tmp_path / "env/lib").glob("*/site-packages")
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if entry.name.partition("-")[0] in (
            "_pytest",
            "pytest",
            "pluggy",
            "iniconfig",
            "packaging",
            "pygments",
            "py.py",
        ):
            (packages / entry.name).symlink_to(entry)
    assert replay_file(copy.reproducers()[0], python).status == "findings"


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [("seed = 0", 'seed = "x"', "target.seed must be"), ('test = "test_marked"', "", "target.test is missing")],
)
def test_a_malformed_reproducer_is_refused(copy, old, new, said):
    (file,) = copy.reproducers()
    copy.edit(file, old, new)
    with pytest.raises(UsageError, match=said):
        replay_file(file)


def test_reproducers_are_tests(copy):
    (file,) = copy.reproducers()
    fixed = file.read_text().replace('status = "open"', 'status = "fixed"')
    copy.write("found/closed.toml", "\ufeff" + fixed.replace("\n", "\r\n"))
    before = copy.pytest("found", "-rxf")
    assert f"XFAIL found/{file.name}" in before.output
    assert "FAILED found/closed.toml" in before.output
    copy.edit("shapes.py", "next(iter(pool))", "min(pool)")
    after = copy.pytest("found")
    assert "XPASS(strict)" in after.output
    assert f"FAILED found/{file.name}" in after.output
    assert "1 failed, 1 passed" in after.output


def test_only_reproducers_that_were_asked_for_are_collected(copy):
    (file,) = copy.reproducers()
    for name in ("reproducers/usual.toml", "bugs/configured.toml"):
        copy.write(name, file.read_text())
    copy.write("reproducers/other.toml", "[target]\nname = 1\n")
    copy.write("reproducers/broken.toml", file.read_text().replace("format = 1", "format = 99"))
    copy.edit("pyproject.toml", "[tool.", '[tool.anyorder]\nreproducers = "bugs"\n[tool.')
    output = copy.pytest("--collect-only").output
    assert {line for line in output.splitlines() if line.endswith("::replay")} == {
        "reproducers/usual.toml::replay",
        "bugs/configured.toml::replay",
    }
    assert "format 99 is newer" in output


def test_unasked_it_changes_and_imports_nothing(tmp_path):
    test = """
        import sys

        def test_nothing(request):
            ours = {name for name in sys.modules if name.startswith("anyorder")}
            assert ours == {"anyorder", "anyorder.cli", *(f"anyorder.cli.pytest_plugin{end}" for end in ("", ".names"))}
            assert type(set.__iter__).__name__ == "wrapper_descriptor"
    """
    project = Project(tmp_path, test_plain=test)
    project.edit("pyproject.toml", "[tool.", "[tool.anyorder]\nmistyped = 1\n[tool.")
    result = project.pytest()
    assert result.outcomes == {"test_nothing": "passed"}
    assert "= anyorder =" not in result.output


@pytest.mark.parametrize(
    ("option", "said"), [("--anyorder=my-lib", "not the import name"), ("--anyorder-orders=0", "must be from 1")]
)
def test_bad_usage_is_one_message(tmp_path, option, said):
    result = Project(tmp_path).pytest("--anyorder=shapes", option)
    assert result.status == pytest.ExitCode.USAGE_ERROR
    assert said in result.output and "Traceback" not in result.output
