"""Whole campaigns on real DaCe, from the command line."""

import gzip
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from engine_helpers import anyorder

from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.model import BASE, Case, Evidence, Failure, PassStep, RunResult, Subject, TargetSpec
from anyorder.fuzz.targets.dace import DaceTarget
from anyorder.fuzz.targets.dace.host import reading
from anyorder.fuzz.targets.dace.host.compiled import CompiledOracle, CompiledVerdict
from anyorder.fuzz.targets.dace.host.marks import UNSOUND
from anyorder.fuzz.targets.sharing import ask
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Place
from anyorder.harness.guest.graphs.presentation import REVERSED

CHAIN = """format 1
graph main {
  argument A: float64[3]
  argument B: float64[3]
  state s0 {
    n1 = access A
    n2 = tasklet (x) -> (y) { y = x + 0 }
    n3 = tasklet (x) -> (y) { y = x + 5 }
    n4 = tasklet (x) -> (y) { y = x * 2 }
    n5 = access B
    n1 -> n2.x: A[0]
    n1 -> n3.x: A[1]
    n1 -> n4.x: A[2]
    n2.y -> n5: B[0]
    n3.y -> n5: B[1]
    n4.y -> n5: B[2]
  }
}
"""
IDLE = (PassStep("RemoveUnusedSymbols"),)


def fuzz(folder, python, *words):
    done = anyorder(
        "--isolated",
        "fuzz",
        "--target",
        "dace",
        "--python",
        python,
        "--seed",
        1,
        *words,
        "--json",
        "r.json",
        cwd=folder,
    )
    report = folder / "r.json"
    return done, json.loads(report.read_text()) if report.exists() else None


def test_a_users_transformation_on_their_own_files(tmp_path, dace_python, dace_target):
    target, python = dace_target("2.0.0b2"), dace_python("2.0.0b2")
    saved = ask(target.session, "export", target.adapter_argument(Case(Subject(CHAIN), IDLE), 0))
    (tmp_path / "my graphs").mkdir()
    (tmp_path / "my graphs" / "chain.sdfgz").write_bytes(gzip.compress(saved["sdfg"].encode()))
    (tmp_path / "my graphs" / "cut.sdfg").write_text(saved["sdfg"][:100])
    (tmp_path / "my graphs" / "untyped.py").write_text("import dace\n@dace.program\ndef f(A):\n    A[0] = 1\n")
    shutil.copy(Path(__file__).with_name("users_passes.py"), tmp_path)

    done, report = fuzz(
        tmp_path, python, "--corpus", "my graphs", "--passes", "users_passes:DropAddition", "--programs", 1
    )

    assert done.returncode == 1, done.stderr
    notes = "\n".join(report["notes"])
    assert "cut.sdfg: it is not a saved SDFG" in notes
    assert [row["what"] for row in report["unjudged"]] == ["my graphs/cut.sdfg", "my graphs/untyped.py::f"]
    findings = {finding["kind"]: finding for finding in report["findings"]}
    assert len(report["findings"]) == 2
    assert findings["crash"]["blame"][0]["function"] == "can_be_applied"
    assert findings["wrong"]["nodes"] == 3
    assert list(report["passes"]) == ["users_passes:DropAddition"]
    assert any("confirmed with DaCe's compiler" in hint for hint in findings["wrong"]["hints"])

    exported = (tmp_path / findings["wrong"]["reproducer"]).with_suffix("")
    assert "dace 2.0.0b2" in (exported / "report.md").read_text()
    assert json.loads((exported / "input.sdfg").read_text())["type"] == "SDFG"
    shutil.copy(exported / "reproduce.py", tmp_path)
    alone = subprocess.run([python, "reproduce.py"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (alone.returncode, "Not equal to tolerance" in alone.stderr) == (1, True)
    assert f"Using {tmp_path / 'users_passes.py'}" in alone.stderr

    sent = shutil.copytree((tmp_path / findings["crash"]["reproducer"]).with_suffix(""), tmp_path / "sent")
    carried = subprocess.run([python, "reproduce.py"], cwd=sent, capture_output=True, text=True, check=False)
    assert (carried.returncode, "ValueError: substring not found" in carried.stderr) == (1, True)


def test_a_short_campaign_on_generated_programs_is_lifted_and_raises_no_false_alarm(tmp_path, dace_python):
    done, report = fuzz(
        tmp_path, dace_python("1.0.2"), "--passes", "DeadStateElimination,RemoveUnusedSymbols", "--programs", 16
    )
    assert done.returncode == 0, done.stdout
    assert report["counters"]["lifted"] > 0
    assert "not lifted" not in report["counters"]


def test_a_dace_that_applies_nothing_is_inconclusive(tmp_path, dace_python):
    done, report = fuzz(tmp_path, dace_python("1.0.2 with networkx 3.6"))
    assert done.returncode == 3
    assert "needs networkx<3.6" in report["notes"][0]


def test_an_interpreter_without_dace_is_inconclusive(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    done, report = fuzz(tmp_path, tmp_path / "bare" / "bin" / "python")
    assert done.returncode == 3
    assert "No module named 'dace'" in report["notes"][0]


def test_an_unknown_pass_is_refused_with_the_nearest_name(dace_target):
    answer = ask(dace_target("1.0.2").session, "describe", {"passes": ["FuseState", "json:JSONDecoder", "no:Such"]})
    assert "did you mean FuseStates" in answer["problems"][0]
    assert "neither a subclass" in answer["problems"][1]
    assert "No module named 'no'" in answer["problems"][2]


def test_a_wrong_result_that_the_compiler_does_not_show_is_not_reported(dace_target):
    target = dace_target("2.0.0b2")
    case = Case(Subject(CHAIN), IDLE)
    evidence = Evidence(case, Failure("wrong", "B[0] differs"), BASE, None, Executor(target).observe(case, BASE).result)
    assert "gives the right result" in target.confirm(evidence).note
    assert not target.confirm(evidence).confirmed


def test_only_an_output_with_other_code_is_compiled_again(dace_target):
    compiler = dace_target("2.0.0b2")._compiler
    case = Case(Subject(CHAIN.replace("x + 5", "x + 6")), IDLE)
    as_written, count = compiler.untransformed(case, 0), compiler.count
    assert compiler.execute(case, BASE) is as_written and compiler.count == count
    assert compiler.untransformed(case, REVERSED) is not as_written and compiler.count == count + 1


@pytest.mark.parametrize("seen", ["wrong", "race", "invalid"])
@pytest.mark.parametrize("compiled", ["wrong", "invalid"])
def test_a_confirmed_finding_keeps_the_symptom_that_replay_looks_for(dace_target, monkeypatch, seen, compiled):
    monkeypatch.setattr(CompiledOracle, "judge", lambda *_: CompiledVerdict(Failure(compiled, "as compiled")))
    failure = Failure(seen, "as interpreted", marks=frozenset({UNSOUND} if seen == "invalid" else ()))
    confirmation = dace_target("2.0.0b2").confirm(
        Evidence(Case(Subject(CHAIN), IDLE), failure, BASE, None, RunResult())
    )
    assert confirmation.confirmed
    assert confirmation.kind == ("wrong" if (seen, compiled) == ("race", "wrong") else None)


def test_compiled_code_is_given_a_symbol_that_only_a_library_nodes_expansion_uses(dace_target):
    source = """import dace
N = dace.symbol("N")
@dace.program
def total(A: dace.float64[N], B: dace.float64[1]):
    dace.reduce(lambda a, b: a + b, A, B, identity=0)
"""
    case = Case(Subject(source, "python", {"function": "total"}, origin="total.py::total"), ())
    confirmation = dace_target("2.0.0b2").confirm(Evidence(case, Failure("wrong", "B[0] differs"), BASE, None))
    assert "gives the right result" in confirmation.note


def test_a_disagreement_on_the_untransformed_program_is_not_charged(dace_target):
    # DaCe computes in the operands' 32 bits, and the interpreter in 64.
    text = CHAIN.replace("float64", "int32").replace("x + 5", "x * 2000000000 % 97")
    target = dace_target("2.0.0b2")
    case = Case(Subject(text, inputs={"arrays": {"A": {"dtype": "int32", "values": [3, 3, 3]}}}), IDLE)
    evidence = Evidence(case, Failure("race", "on B[0]"), BASE, None, Executor(target).observe(case, BASE).result)
    confirmation = target.confirm(evidence)
    assert not confirmation.confirmed
    assert "untransformed program cannot serve as a reference" in confirmation.note


def test_a_program_that_code_generation_refuses_as_given_is_no_finding(dace_target):
    target = dace_target("2.0.0b2")
    case = Case(Subject(CHAIN), (PassStep("codegen"),))
    place = Place("dace/codegen/common.py", "emit", 1, "raised", "raise NotImplementedError('no such copy')")
    failure = Failure("crash", "NotImplementedError: no such copy", pass_name="codegen", places=(place,))
    result = Executor(target).observe(case, BASE).result
    assert "refuses the program as given" in target.confirm(Evidence(case, failure, BASE, None, result)).note
    assert "refuses" not in target.confirm(Evidence(case, failure, BASE, BASE, result)).note


@pytest.mark.parametrize(("function", "causes"), [("_try_to_match_transformation", 1), ("can_be_applied", 2)])
def test_a_fault_of_the_matcher_has_one_cause_for_all_transformations(dace_target, function, causes):
    target = dace_target("2.0.0b2")
    frame = {"module": "dace.sdfg.state", "file": "state.py", "function": function, "line": 1, "source": "x[y]"}
    fault = {"kind": "crash", "error": "KeyError", "message": "KeyError: y", "frames": [frame], "swallowed": True}
    failures = [reading._failure({**fault, "pass": name}) for name in ("MapFission", "MapUnroll")]
    case = Case(Subject(CHAIN), IDLE)
    assert len({target.cause(Evidence(case, failure, BASE, None, RunResult())) for failure in failures}) == causes


def test_plants_are_refused():
    with pytest.raises(UsageError, match="--plant is for the built-in passes"):
        DaceTarget(TargetSpec("dace", plants=("anything",)))
