"""The gate leaves a test out only if the branch cannot affect it."""

from dataclasses import replace

import pytest
from gate_repos import Repo

from anyorder.cli.config import Config
from anyorder.cli.gate.diff.changes import Changes
from anyorder.cli.gate.git import Repository
from anyorder.cli.gate.selection import NeedsAllTests, affected_tests
from anyorder.cli.gate.suite_trace import trace_suite
from anyorder.cli.gate.trees import Trees
from anyorder.harness.engine.order import Order
from anyorder.harness.suites import suite as suites

CONFIG = '[tool.pytest.ini_options]\n[tool.anyorder]\npackages = ["planner"]\npytest = { orders = 2 }\n'
CHANGED = ("direct", "rare", "cached", "shared", "stored", "written", "registered", "emit_text", "aliased", "inherited")
PLANNER = """
import functools, sys
LOG = []
RULES = []
COUNTS = []
def rule(function):
    RULES.append(function)
    return function
def in_rare_order():
    return rare() if next(iter({"a", "b", "c"})) == "b" else 0
@functools.cache
def table():
    return cached()
def log(value):
    LOG.append(value)
def apply_rules():
    return [each() for each in RULES] if next(iter({"a", "b"})) == "b" else []
def emit(kind):
    return getattr(sys.modules[__name__], f"emit_{kind}")() if next(iter({"a", "b"})) == "b" else 0
class Visitor:
    def visit(self, kind):
        return getattr(self, f"visit_{kind}")() if kind else 0
    def visit_name(self):
        return inherited()
def unrelated():
    COUNTS.append(1)
    return sorted({"a", "b"})
"""
TESTS = """
import pathlib, subprocess, sys, pytest
import planner
from planner import aliased as other_name

@pytest.fixture(scope="module")
def results():
    return []

def test_calls_them():
    planner.direct(), planner.rare(), planner.registered(), planner.emit_text(), planner.aliased(), planner.inherited()
def test_in_another_order(): planner.in_rare_order()
def test_fills_the_cache(): planner.table()
def test_reads_the_cache(): planner.table()
def test_fills_a_fixture(results): results.append(planner.shared())
def test_reads_a_fixture(results): assert results == sorted(results)
def test_fills_a_variable(): planner.log(planner.stored())
def test_reads_a_variable(): assert planner.LOG == sorted(planner.LOG)
def test_writes_a_file(): pathlib.Path("made.txt").write_text(str(planner.written()))
def test_reads_a_file(): pathlib.Path("made.txt").read_text()
def test_through_a_registry(): planner.apply_rules()
def test_through_getattr(): planner.emit("text")
def test_through_an_alias(): assert other_name
def test_through_a_class(): planner.Visitor().visit("")
def test_in_a_child(): subprocess.run(["true"])
def test_with_its_own_tracer(): sys.settrace(None)
def test_unrelated_with_a_set(): planner.unrelated()
def test_unrelated_with_a_folder(tmp_path): (tmp_path / "own.txt").write_text("")
"""


def trees_of(repo):
    commit = repo.git("rev-parse", "main").strip()
    return Trees(Repository(repo.top), commit, Config(repo.top), repo.top.parent / "scratch")


def chosen_in(repo, names):
    trees = trees_of(repo)
    changes, tests = Changes(trees), [suites.Test(str(repo.top / "test_planner.py"), name) for name in names]
    suite = replace(suites.Suite(repo.top, repo.top, ("planner",)), folder_on_path=True, env=trees.head.env)
    aim = {str(repo.top / name): [] for name in (*changes.diffs, *changes.prose)}
    trace = trace_suite(suite, tests, Order(start="fresh"), aim, repo.top)
    return [test.name for test in affected_tests(tests, trace, changes, trees)]


def test_every_test_that_can_meet_the_change_is_chosen_and_no_other(new_repo):
    def planner(result):
        functions = "".join(f"def {name}():\n    return {result}\n" for name in CHANGED)
        return PLANNER + functions.replace("def registered", "@rule\ndef registered")

    repo = new_repo({"pyproject.toml": CONFIG, "planner.py": planner(1), "test_planner.py": TESTS})
    repo.write({"planner.py": planner(2), "README.md": "Plans."})
    names = [line[4:].partition("(")[0] for line in TESTS.split("\n") if line.startswith("def test_")]
    assert chosen_in(repo, names) == [name for name in names if "unrelated" not in name]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("planner", "test", "reason"),
    [
        ("def plan(): return %d\nTABLE = plan()", "planner.plan()", "runs on import"),
        ("def plan(): return %d\n", "pass", "no test was seen to call it"),
        ("# %d\n", "open('README.md').read()", "README.md changed, and the suite reads it"),
    ],
)
def test_a_change_that_the_trace_cannot_place_takes_every_test(new_repo, planner, test, reason):
    tests = f"import planner\ndef test_it():\n    {test}\n"
    repo = new_repo({"pyproject.toml": CONFIG, "planner.py": planner % 1, "test_planner.py": tests})
    repo.write({"planner.py": planner % 2, "README.md": "Plans."})
    with pytest.raises(NeedsAllTests, match=reason):
        chosen_in(repo, ["test_it"])


SOURCE = """
from order import arrange
LIMIT = 1
@staticmethod
def plan(names, key=None):
    return arrange(names)
class Stable(Base):
    is_sorted = True
    def order(self): return 1
    def name(self): return 2
"""
TEST_FILE = "import planner\ndef test_plan():\n    planner.plan()\n"


def edited(old, new):
    return {"planner.py": SOURCE.replace(old, new)}


UNTRACEABLE = {
    "an import": edited("from order", "from fast_order"),
    "a constant": edited("LIMIT = 1", "LIMIT = 2"),
    "a decorator": edited("@staticmethod\n", ""),
    "a default": edited("key=None", "key=len"),
    "a base class": edited("(Base)", "(Fast)"),
    "a class attribute": edited("True", "False"),
    "a deleted method": edited("    def order(self): return 1\n", ""),
    "a new method": edited("    def name", "    def __eq__(self, other): return True\n    def name"),
    "a function that replaces an import": {"planner.py": SOURCE + "def arrange(names): return names\n"},
    "a moved file": {"planner.py": None, "planner/__init__.py": SOURCE},
    "a new module": {"order.py": ""},
    "a data file": {"rules.json": "[2]"},
    "a removed data file": {"rules.json": None},
    "the configuration": {"pyproject.toml": CONFIG + "seed = 1\n"},
    "a new fixture": {"conftest.py": "import pytest\n@pytest.fixture(autouse=True)\ndef fast(): pass\n"},
    "a test file that patches the package": {"test_planner.py": TEST_FILE + "planner.LIMIT = 2\n"},
    "code that cannot be parsed": edited("return 1", "return 1 1"),
}
TRACEABLE = {
    "a body": edited("return 1", "return 3"),
    "a comment": edited("LIMIT = 1", "LIMIT = 1  # Few."),
    "a new helper": {"planner.py": SOURCE + "def _helper(names): return names\n"},
    "a new test": {"test_planner.py": TEST_FILE + "import os\nCASES = [1]\ndef test_more(): pass\n"},
    "prose": {"README.md": "Plans."},
}


def test_a_change_outside_the_bodies_of_functions_takes_every_test(tmp_path):
    files = {"pyproject.toml": CONFIG, "planner.py": SOURCE, "test_planner.py": TEST_FILE, "rules.json": "[1]"}
    untraceable = []
    for number, (name, change) in enumerate({**UNTRACEABLE, **TRACEABLE}.items()):
        repo = Repo.create(tmp_path / str(number) / "repo", {**files, "conftest.py": ""})
        repo.write(change)
        if Changes(trees_of(repo)).why_untraceable({repo.top / "test_planner.py"}):
            untraceable.append(name)
    assert untraceable == list(UNTRACEABLE)


@pytest.mark.slow
def test_a_line_that_only_a_failing_test_runs_has_not_been_tested(new_repo):
    source = "def plan(names):\n    return %s(set(names))\n"
    tests = "import planner\ndef test_broken():\n    assert not planner.plan('ab')\n"
    tests += "def test_one(): pass\ndef test_two(): pass\n"
    repo = new_repo({"pyproject.toml": CONFIG, "planner.py": source % "sorted", "test_planner.py": tests})
    repo.write({"planner.py": source % "list"})
    ran = repo.gate()
    assert (ran.code, ran.report["unreached"]) == (3, [{"file": "planner.py", "line": 2}]), ran.out
