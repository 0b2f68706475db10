"""`anyorder fix`, from a saved finding to its patch and its test."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from engine_helpers import anyorder
from fix_helpers import written

from anyorder.cli.fix.writing import NotWritten, ProjectWriter

pytestmark = pytest.mark.slow

PLAN = 'def run():\n    return list({"load", "add", "store", "sync"})\n'


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "my project").mkdir()
    monkeypatch.chdir(tmp_path / "my project")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    Path("pyproject.toml").write_text("")
    return Path.cwd()


def fixed(*words):
    """The finished command, and the findings of its report."""
    done = anyorder("fix", "found", "--json", "../report.json", *words)
    assert done.returncode in (0, 1), done.stderr
    return done, json.loads(Path("../report.json").read_text())["findings"]


def passes(test):
    assert "import anyorder" not in Path(test).read_text()
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", test]
    done = subprocess.run(command, env={**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, capture_output=True)
    assert done.returncode in (0, 1), done.stdout.decode()
    return done.returncode == 0


def test_the_diff_applies_and_the_test_then_passes(project):
    file = written(project, PLAN, "t.py")
    anyorder("check", "t.py::run")
    done, [finding] = fixed()
    assert (done.returncode, done.stdout, file.read_text()) == (0, finding["patch"], PLAN)
    assert not passes(finding["test"])
    subprocess.run(["patch", "-s", "-p1"], input=finding["patch"], text=True, check=True)
    assert file.read_text() == PLAN.replace("list", "sorted")
    assert passes(finding["test"])


def test_a_cause_that_moves_is_followed_and_written(project):
    source = """
        def run():
            names = {"load", "add", "store", "sync"}
            first = [name.upper() for name in names]
            return first, ",".join(names)
        """
    file = written(project, source, "t.py")
    file.chmod(0o750)
    anyorder("check", "t.py::run")
    assert fixed("--write")[0].returncode == 0
    assert (file.read_text().count("sorted(names)"), file.stat().st_mode & 0o777) == (2, 0o750)


def test_an_installed_package_is_patched_but_never_written(project, tmp_path, monkeypatch):
    installed = tmp_path / "site-packages"
    installed.mkdir()
    written(installed, "", "lib/__init__.py")
    file = written(installed, PLAN, "lib/plans.py")
    written(project, "from lib.plans import run\n", "t.py")
    monkeypatch.setenv("PYTHONPATH", str(installed))
    anyorder("check", "t.py::run", "--package", "lib")
    done, [finding] = fixed("--write")
    assert finding["patch"].startswith("--- a/lib/plans.py\n")
    assert (done.returncode, file.read_text()) == (1, PLAN)
    assert "is outside the project" in done.stderr


def test_a_failure_gets_its_branch_and_a_test_but_no_patch(project):
    source = """
        def run():
            done = []
            for step in {"load", "store"}:
                done.append(step)
            if done[0] == "store":
                raise AssertionError("stored before it was loaded")
            return "fine"
        """
    file = written(project, source, "t.py")
    anyorder("check", "t.py::run")
    done, [finding] = fixed("--write")
    assert (done.returncode, done.stdout, finding["patch"]) == (1, "", None)
    assert "first diverge at t.py:5, in run" in done.stderr
    assert "the failing run goes on at t.py:6" in done.stderr
    assert not passes(finding["test"])
    file.write_text(file.read_text().replace('{"load", "store"}', '["load", "store"]'))
    assert passes(finding["test"])


def test_no_patch_hides_the_failure_of_another_target(project):
    written(project, 'def steps():\n    return list({"load", "store"})\n', "lib.py")
    written(project, 'from lib import steps\n\ndef strict():\n    assert steps()[0] == "load"\n', "t.py")
    anyorder("check", "t.py::strict", "--package", "lib")
    anyorder("check", "t.py::steps", "--package", "lib")
    done, findings = fixed()
    assert [(each["kind"], each["patch"]) for each in findings] == [("divergent", None), ("wrong", None)]
    assert "it would hide the wrong finding" in done.stderr


SUMS = """
    class Sum:
        def __init__(self, terms):
            self.terms = terms

    class Sums:
        def passes(self): return {}
        def parse(self, text): return Sum(text.split())
        def print(self, program): return " ".join(program.terms)
        def present(self, program, arrange): pass
        def graph_of(self, value): return value if isinstance(value, Sum) else None
        def run(self, program, rng): return eval("".join(program.terms), {"a": rng.random(), "b": 2})
    """
BUILDER = """
    from sums import Sum

    def build(operator):
        first, second = {"a", "b"}
        return Sum([first, operator, second])

    def run():
        program, malformed = build(OPERATOR), build("?")
        return program.terms
    """


@pytest.mark.parametrize(
    ("operator", "is_patched", "said"),
    [
        ("+", True, ["`program` in run is valid and computes the same", "no verdict on the sums program `malformed`"]),
        ("-", False, ["`program` in run fails in one order and not in another (wrong)", "the two runs"]),
    ],
)
def test_a_plug_ins_oracle_judges_what_the_target_holds(project, monkeypatch, operator, is_patched, said):
    written(project, SUMS, "sums.py")
    written(project, BUILDER.replace("OPERATOR", repr(operator)), "t.py")
    written(project, "[anyorder.targets]\nsums = sums:Sums\n", "sums-1.dist-info/entry_points.txt")
    written(project, "Name: sums\nVersion: 1\n", "sums-1.dist-info/METADATA")
    monkeypatch.setenv("PYTHONPATH", str(project))
    anyorder("check", "t.py::run")
    done, [finding] = fixed()
    assert (bool(finding["patch"]), bool(finding["test"])) == (is_patched, True)
    assert all(text in done.stderr for text in said), done.stderr


def test_an_edit_that_does_not_steady_plain_runs_is_not_offered(project):
    source = """
        import subprocess

        def run():
            seed = subprocess.check_output("echo $PYTHONHASHSEED", shell=True)
            return list({"load", "add", "store"}), seed
        """
    written(project, source, "t.py")
    anyorder("check", "t.py::run")
    done, findings = fixed()
    assert (done.returncode, done.stdout) == (1, "")
    assert any("tried to sort" in hint for finding in findings for hint in finding["hints"])


def test_numbers_that_no_order_controls_still_get_a_test(project):
    written(project, "import time\n\ndef run():\n    return time.time_ns()\n", "t.py")
    anyorder("check", "t.py::run")
    _, [finding] = fixed()
    assert not passes(finding["test"])


def test_a_directory_listing_gets_a_test_that_lists_in_other_orders(project):
    for name in "abcd":
        written(project, "", f"data/{name}")
    written(project, "import glob\n\ndef run():\n    return glob.glob('data/*')\n", "t.py")
    anyorder("check", "t.py::run")
    _, [finding] = fixed()
    assert not passes(finding["test"])
    subprocess.run(["patch", "-s", "-p1"], input=finding["patch"], text=True, check=True)
    assert passes(finding["test"])


def test_the_key_tells_apart_the_elements_of_a_second_call(project):
    source = """
        class Slot:
            def __init__(self, name, call):
                self.name, self.call = name, call

            def __hash__(self):
                return hash(f"{self.name}{self.call}")

        slots = []

        def run():
            slots.extend([Slot("a", len(slots)), Slot("b", len(slots))])
            return [slot.call for slot in frozenset(slots[:4]) & frozenset(slots) if slot.name == "a"][0]
        """
    written(project, source, "t.py")
    anyorder("check", "t.py::run", "--orders", 8)
    _, [finding] = fixed()
    assert "key=lambda slot: (slot.name, slot.call)" in finding["patch"]
    assert not passes(finding["test"])


def test_a_suite_gets_the_edit_with_which_its_test_passes(project):
    file = written(project, "def plan(names):\n    return list(set(names))\n", "planner.py")
    written(
        project, 'from planner import plan\n\ndef test_plan():\n    assert plan("cab") == list("cab")\n', "test_a.py"
    )
    anyorder("pytest", "--package", "planner")
    done, [finding] = fixed("--write")
    assert done.returncode == 0, done.stderr
    assert "return list(dict.fromkeys(names))" in file.read_text()
    assert finding["test"]


def test_a_users_pass_in_a_campaign(project):
    source = """
        def unique(words):
            return list(set(words))

        class Words:
            def passes(self): return {"unique": unique}
            def parse(self, text): return text.split()
            def print(self, words): return " ".join(words)
            def present(self, words, arrange): return words
            def generate(self, rng): return [f"w{rng.randrange(99)}" for _ in range(4)] * 2
            def run(self, words, rng): return sorted(set(words))
        """
    file = written(project, source, "words.py")
    anyorder("fuzz", "--target", "words.py:Words", "--programs", 3, "--seed", 1, "--jobs", 1)
    _, [finding] = fixed()
    assert not passes(finding["test"])
    subprocess.run(["patch", "-s", "-p1"], input=finding["patch"], text=True, check=True)
    assert "return sorted(set(words))" in file.read_text()
    assert passes(finding["test"])


@pytest.mark.parametrize("command", [("check", "test_a.py::test_left"), ("pytest",)])
def test_a_graphs_two_listings_are_loaded_from_files(project, command):
    file = written(project, 'def left(graph):\n    return next(graph.predecessors("sub"))\n', "lib.py")
    source = """
        import networkx as nx
        import lib

        def test_left():
            graph = nx.DiGraph([("x", "sub"), ("y", "sub")])
            assert lib.left(graph) == "x"

        def test_nothing_to_do_with_it():
            assert lib.left
        """
    written(project, source, "test_a.py")
    anyorder(command[0], "--package", "lib", "--vary", "graphs", *command[1:])
    done, [finding] = fixed()
    assert finding["test"], done.stderr
    assert not passes(finding["test"])
    file.write_text(file.read_text().replace("next", "min"))
    assert passes(finding["test"])


def test_an_edit_made_meanwhile_is_kept(project):
    file = written(project, PLAN, "t.py")
    writer = ProjectWriter({file: file.read_bytes()})
    file.write_text(f"{PLAN}# Mine.\n")
    with pytest.raises(NotWritten, match="was edited"):
        writer.write({file: PLAN.replace("list", "sorted").encode()}, project)
    assert file.read_text() == f"{PLAN}# Mine.\n"


def test_two_patches_of_one_file_are_joined_unless_they_clash(project):
    file = written(project, "a\nb\nc\n", "t.py")
    writer = ProjectWriter({file: file.read_bytes()})
    for content in (b"A\nA\nb\nc\n", b"a\nb\nC\n", b"a\nb\nC\n"):
        writer.write({file: content}, project)
    with pytest.raises(NotWritten, match="the same lines"):
        writer.write({file: b"a\nb\nD\n"}, project)
    assert file.read_text() == "A\nA\nb\nC\n"
