"""`fuzz`, `record`, `--vary graphs` and the gate, on a package that registers a faulty pass with xDSL."""

import json
import os
import subprocess

import pytest
from fuzz_helpers import anyorder
from gate_repos import Repo

pytestmark = pytest.mark.slow

PACKAGE = '''
from dataclasses import dataclass
from xdsl.passes import ModulePass
from xdsl.universe import Universe

@dataclass(frozen=True)
class Canonical(ModulePass):
    """Takes the operands of a subtraction in the order of their definitions."""
    name = "order-operands"
    of: str = "arith.addi"

    def apply(self, ctx, module):
        for op in module.walk():
            if op.name == self.of and op.rhs.owner.is_before_in_block(op.lhs.owner):  # blame
                op.operands = [op.rhs, op.lhs]

UNIVERSE = Universe(all_passes={"order-operands": lambda: Canonical})
'''
MODULE = """
func.func @f(%x: i32) -> i32 {
  %a = arith.constant 3 : i32
  %b = arith.constant 5 : i32
  %c = arith.subi %a, %b : i32
  %d = arith.muli %c, %x : i32
  func.return %d : i32
}
"""
COMPILER = f"""
from xdsl.context import Context
from xdsl.dialects import arith, builtin, func
from xdsl.parser import Parser
from mine import Canonical

def run():
    context = Context()
    for dialect in (arith.Arith, builtin.Builtin, func.Func):
        context.load_dialect(dialect)
    module = Parser(context, {MODULE!r}).parse_module()
    Canonical(of="arith.subi").apply(context, module)
    return next(op.lhs.name_hint for op in module.walk() if op.name == "arith.subi")

if __name__ == "__main__":
    run()
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "mine.py").write_text(PACKAGE)
    (tmp_path / "compiler.py").write_text(COMPILER)
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[xdsl.universe]\nmine = mine:UNIVERSE\n")
    return tmp_path


def test_a_recorded_pass_of_another_package_is_found_wrong_reduced_and_exported(project, xdsl_python):
    recorded = anyorder("record", "--target", "xdsl", "--out", "corpus", "--", xdsl_python, "compiler.py", cwd=project)
    assert recorded.returncode == 0, recorded.stderr
    options = ["--python", xdsl_python, "--passes", "order-operands", "--programs", 1, "--jobs", 1, "--seed", 1]
    done = anyorder("fuzz", "--target", "xdsl", "--corpus", "corpus", *options, "--json", "r.json", cwd=project)
    [finding] = json.loads((project / "r.json").read_text())["findings"]
    assert (done.returncode, finding["kind"], finding["nodes"]) == (1, "wrong", 4)
    assert finding["swap"]["kind"] == "operations" and finding["blame"][0]["source"].endswith("# blame")

    [script] = project.glob("found/*/reproduce.py")
    run_line = """// RUN: xdsl-opt %s -p 'order-operands{of="arith.subi"}'\n"""
    assert script.with_name("test.mlir").read_text().startswith(run_line)
    assert "anyorder" not in script.read_text()

    def status(path):
        environment = {**os.environ, "PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.run([xdsl_python, script], env=environment, capture_output=True).returncode

    assert (status(str(project)), status("")) == (1, 2)
    (project / "mine.py").write_text(PACKAGE.replace("op.name == self.of", "op.name == 'arith.addi'"))
    assert status(str(project)) == 0


def test_vary_graphs_reorders_the_module_that_a_pass_is_given(project, xdsl_python):
    options = ["--python", xdsl_python, "--package", "mine", "--vary", "graphs", "--orders", 4, "--json", "r.json"]
    done = anyorder("check", "compiler.py::run", *options, cwd=project)
    assert done.returncode == 1, done.stdout + done.stderr
    [finding] = json.loads((project / "r.json").read_text())["findings"]
    assert {finding["swap"]["first"], finding["swap"]["second"]} == {"%a = arith.constant", "%b = arith.constant"}
    assert finding["blame"][0]["source"].endswith("# blame") and not finding["hints"]


def test_vary_graphs_says_so_when_no_line_reads_the_order(project, xdsl_python):
    unseen = PACKAGE.replace("op.rhs.owner.is_before_in_block(op.lhs.owner)", "op.lhs.owner._prev_op is not None")
    (project / "mine.py").write_text(unseen)
    options = ["--python", xdsl_python, "--package", "mine", "--vary", "graphs", "--orders", 4, "--json", "r.json"]
    anyorder("check", "compiler.py::run", *options, cwd=project)
    [finding] = json.loads((project / "r.json").read_text())["findings"]
    assert finding["swap"] and [place["role"] for place in finding["blame"]] == ["caller"]
    assert finding["hints"][0].startswith("no line was seen to read this order")


def test_the_gate_fails_only_the_branch_that_makes_a_pass_wrong(tmp_path, xdsl_python):
    settings = f"""
        [tool.anyorder]
        python = "{xdsl_python}"
        jobs = 1
        fuzz = {{ target = "xdsl", passes = ["mine:Canonical"], corpus = ["lit"] }}
        campaign = {{ programs = 1 }}
    """
    lit_test = MODULE.replace("muli %c, %x", "addi %c, %a")
    repo = Repo.create(tmp_path / "repo", {"pyproject.toml": settings, "mine.py": PACKAGE, "lit/a.mlir": lit_test})
    swapping = PACKAGE.replace("op.name == self.of", 'op.name in (self.of, "arith.subi")')
    repo.commit({"mine.py": swapping})
    ran = repo.gate()
    [finding] = ran.report["findings"]
    assert (ran.code, finding["state"], finding["kind"]) == (1, "new", "wrong")
    assert finding["swap"]["kind"] == "operations" and finding["blame"][0]["source"].endswith("# blame")

    repo.commit({"mine.py": PACKAGE.replace("op.name == self.of", 'op.name in (self.of, "arith.muli")')})
    ran = repo.gate()
    assert (ran.code, ran.report["findings"]) == (0, []), ran
