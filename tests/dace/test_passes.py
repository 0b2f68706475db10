"""Which passes a DaCe campaign offers, their options, and near misses of SDFGs."""

import subprocess
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest

from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.judge.failures import BY_PRESENTATION
from anyorder.fuzz.model import BASE, Case, CaseVariant, Evidence, Failure, PassStep, Subject, TargetSpec
from anyorder.fuzz.targets.dace import DaceTarget
from anyorder.fuzz.targets.dace.host import export
from anyorder.fuzz.targets.sharing import ask
from anyorder.harness.engine.order import Order
from anyorder.harness.findings import Finding
from anyorder.harness.guest.graphs.presentation import REVERSED

ONE_READER = """format 1
graph main {
  argument A: float64[3]
  argument B: float64[3]
  state s0 {
    n1 = access A
    n2 = tasklet (x) -> (y) { y = x + 1 }
    n3 = access B
    n1 -> n2.x: A[0]
    n2.y -> n3: B[0]
  }
}
"""
MAPS = """
import dace

@dace.program
def maps(A: dace.float64[4, 3], B: dace.float64[4, 3]):
    between = dace.define_local([4, 3], dace.float64)
    for i, j in dace.map[0:4, 0:3]:
        with dace.tasklet:
            x << A[i, j]
            y >> between[i, j]
            y = x + 1
    for i, j in dace.map[0:4, 0:3]:
        with dace.tasklet:
            x << between[i, j]
            y >> B[i, j]
            y = x * 2
    for k in range(3):
        B[0, k] = A[1, k]
"""
SCALE, KEEP = "users_passes:Scale", "users_passes:keep_first_reader"


@pytest.fixture(scope="module")
def target(dace_python):
    options = (("Scale.term", "0"), ("MapTiling.tile_sizes", "(3,)"))
    spec = TargetSpec("dace", python=dace_python("2.0.0b2"), options=options, compile=False)
    with closing(
        DaceTarget(replace(spec, recorded=(SCALE, KEEP, "gone:Pass"), path=(str(Path(__file__).parent),)))
    ) as it:
        yield it


@pytest.fixture(scope="module")
def maps():
    return Subject(MAPS, "python", {"function": "maps"}, origin="maps.py::maps")


def failure_of(target, subject, name):
    [steps, *_] = target.plan(subject, {name: 1}, Random(0))
    return Executor(target).observe(Case(subject, steps), BASE).failure


def test_every_class_is_tried_or_left_out_with_a_reason(target):
    passes, left_out = target.describe().passes, target.describe().left_out
    installed = ask(target.session, "describe", {"passes": []} | {"recorded": [SCALE]})["installed"]
    assert len(set(passes)) == len(passes)
    assert all((name in passes) != (name in left_out) for name in installed)
    assert {"SubgraphFusion", "MapDimShuffle", "TransientReuse", SCALE} <= set(passes)
    assert "analysis" in left_out["UnderapproximateWrites"]
    assert "GPU" in left_out["GPUTransformSDFG"]
    assert "No module named 'gone'" in left_out["gone:Pass"]


@pytest.mark.parametrize("name", ["SubgraphFusion", "MapDimShuffle", "OTFMapFusion", "LoopPeeling", "MapTiling"])
def test_a_pass_that_needs_a_subgraph_or_a_parameter_changes_the_graph(target, maps, name):
    steps = max(target.plan(maps, {name: 1}, Random(0)), key=len)
    for presentation in 0, REVERSED:
        seen = Executor(target).observe(Case(maps, steps), CaseVariant(Order(), presentation))
        assert seen.is_correct
        assert seen.result.program != seen.result.before
    assert name != "MapTiling" or ":3" in seen.result.program.partition("tile_i")[2].partition("\n")[0]


@pytest.mark.parametrize(("factor", "kind"), [("1", None), ("2", "wrong")])
def test_recorded_constructor_arguments_are_used_and_the_users_options_beat_them(target, factor, kind):
    subject = Subject(ONE_READER, options={"options": {f"{SCALE}.factor": factor, f"{SCALE}.term": "9"}}, origin="a")
    failure = failure_of(target, subject, SCALE)
    assert (failure and failure.kind) == kind


def test_a_pass_that_cannot_be_constructed_is_refused_and_never_charged(target):
    problems = ask(target.session, "describe", {"passes": [SCALE], "options": {}})["problems"]
    assert "factor" in problems[0]
    assert "--option names MapTiling" in problems[1]
    typo = {"passes": ["MapTiling"], "options": {"MapTiling.size": "1"}}
    assert "no property or constructor argument size" in ask(target.session, "describe", typo)["problems"][0]
    seen = Executor(target).observe(Case(Subject(ONE_READER), (PassStep(SCALE),)), BASE)
    assert seen.failure is None
    assert seen.result.skipped


def test_a_hint_leads_a_near_miss_to_the_second_reader_that_a_function_drops(target):
    subject = Subject(ONE_READER, options={"passes": [KEEP]}, origin="one.air")
    seen = Executor(target).observe(Case(subject, (PassStep(KEEP),)), BASE)
    assert seen.failure is None
    assert f"{KEEP} out 1 0" in seen.result.edit_sites
    near_misses = [target.near_miss(subject, [f"{KEEP} out 1 0"], Random(seed)) for seed in range(6)]
    failures = [failure_of(target, each, KEEP) for each in near_misses]
    assert "wrong" in {failure.kind for failure in failures if failure}


def test_the_branches_of_a_users_pass_are_counted_under_the_name_that_it_was_given(target):
    run = target.session.run(
        Order(), target.adapter_argument(Case(Subject(ONE_READER), (PassStep(KEEP),)), 0, cover=True)
    )
    assert {feature.split()[0] for feature in run.outcome.value["coverage"]} == {KEEP}


def script_for(target, folder, name, failure, passing):
    second = "    n4 = tasklet () -> (y) { y = 2 }\n    n4.y -> n3: B[1]\n"
    case = Case(Subject(ONE_READER.replace("  }\n", second + "  }\n")), (PassStep(f"users_passes:{name}"),))
    finding = Finding("", failure.kind, "latent" if passing else "any")
    for file, text in target.export(Evidence(case, failure, BASE, passing, finding=finding)).items():
        (folder / file).write_text(text)
    command = [target.session.python, "reproduce.py"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=100, check=False)


def test_the_script_of_a_hang_ends_a_pass_that_swallows_exceptions(target, tmp_path, monkeypatch):
    monkeypatch.setattr(export, "_HANG_SECONDS", 1)
    done = script_for(target, tmp_path, "spin", Failure("hang", "it was still running"), None)
    assert (done.returncode, "Timeout (0:00:01)" in done.stderr) == (1, True)


@pytest.mark.parametrize(
    ("signature", "passing", "status", "said"),
    [
        (BY_PRESENTATION, CaseVariant(Order(), REVERSED), 1, "+Tasklet y = (2 + 0)"),
        ("", BASE, 2, "the same in every process today"),
    ],
    ids=["presentation", "steady set"],
)
def test_the_script_of_a_strict_finding(target, tmp_path, signature, passing, status, said):
    done = script_for(target, tmp_path, "pad_first_tasklet", Failure("divergent", "they differ", signature), passing)
    assert (done.returncode, said in done.stderr) == (status, True)


def test_a_doubled_program_computes_all_that_it_did_and_as_much_again(target, maps):
    near_misses = (target.near_miss(maps, [], Random(seed)) for seed in range(60))
    written = target.oracle_for(maps).expected.arrays
    for doubled in filter(None, near_misses):
        if set(results := target.oracle_for(doubled).expected.arrays) == {*written, *(f"{n}_again" for n in written)}:
            break
    assert len(results) == 2 * len(written)
    assert target.size(doubled) > target.size(maps)


def test_near_misses_differ_and_are_defined(target, maps):
    near_misses = [target.near_miss(maps, [], Random(seed)) for seed in range(8)]
    programs = {target.original_text(each) for each in near_misses} - {target.original_text(maps)}
    assert len(programs) >= 7
    assert all(target.oracle_for(each).expected.arrays for each in near_misses)


def test_a_graph_that_cannot_be_lifted_has_near_misses_too(dace_target):
    target = dace_target("2.0.0b2")
    saved = ask(
        target.session, "export", target.adapter_argument(Case(Subject(ONE_READER), (PassStep("simplify"),)), 0)
    )
    text = saved["sdfg"].replace(
        '"y = (x + 1)","language":"Python"', '"for (int n = 0; n < 1; n++) y = x + 1;","language":"CPP"'
    )
    subject = Subject(text, "sdfg", origin="cpp.sdfg")
    assert target.oracle_for(subject) is None
    assert target.size(target.near_miss(subject, [], Random(0))) > target.size(subject)
