"""Campaigns on real ONNX optimisers, and on a user's functions."""

import json
import shutil
import struct
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy
import pytest

from anyorder.fuzz.campaign import Observer, Settings, run_campaign
from anyorder.fuzz.campaign.tallies import NEAR_MISSES
from anyorder.fuzz.model import Case, PassStep
from anyorder.fuzz.registry import open_target
from anyorder.fuzz.replay import replay
from anyorder.fuzz.targets import TargetSpec
from anyorder.harness.errors import UsageError
from anyorder.harness.stored.reproducer import Reproducer

pytestmark = pytest.mark.slow

HEADER = '<ir_version: 9, opset_import: ["" : 18]>\n'
TWO_RELUS = """g (float[4] x, float[4] u) => (float[4] y, float[4] z) {
  a = Relu(x)  b = Exp(a)  y = Sin(b)  z = Relu(u)
}"""


@pytest.fixture
def fuzz(tmp_path, monkeypatch, onnx_python):
    shutil.copy(Path(__file__).with_name("users_passes.py"), tmp_path)
    monkeypatch.chdir(tmp_path)

    def run(*passes, options=(), observer=None, **settings):
        spec = TargetSpec("onnx", passes, python=onnx_python, options=options)
        return run_campaign(Settings(spec, **{"seed": 1, "jobs": 1, "out": Path("found"), **settings}), observer)

    return run


def corpus(**texts):
    Path("my models").mkdir(exist_ok=True)
    for name, text in texts.items():
        Path("my models", f"{name}.onnxtxt").write_text(HEADER + text, encoding="utf-8-sig", newline="\r\n")
    return (Path("my models"),)


def test_a_short_campaign_finds_reduced_defects_and_names_their_rules(fuzz):
    report = fuzz("onnxoptimizer", programs=100, max_findings=2)
    assert report.findings
    assert all(each.pass_name.startswith("onnxoptimizer:") and each.nodes <= 8 for each in report.findings)


def test_a_rule_that_only_prepares_the_ground_for_a_faulty_one_is_not_charged(fuzz):
    hidden = """g (float[2,1,1] x) => (float[1,1,1,2] y) <int64[4] a = {1,-1,1,2}, int64[4] b = {-1,0,0,0}> {
      r = Reshape(x, a)  s = Identity(b)  y = Reshape(r, s)
    }"""
    [finding] = fuzz("onnxoptimizer", corpus=corpus(model=hidden), programs=1).findings
    assert (finding.pass_name, finding.nodes) == ("onnxoptimizer:eliminate_consecutive_idempotent_ops", 2)


def test_one_wrong_type_is_one_finding_whichever_operator_refuses_it(fuzz):
    text = "g (float[2] x) => (float[2] y) {{ c = Constant<value_float = 2.0>()  y = {}(x, c) }}"
    models = corpus(**{operator: text.format(operator) for operator in ("Div", "Clip", "PRelu")})
    [finding] = fuzz("onnxslim", corpus=models, programs=3).findings
    assert finding.pass_name == "onnxslim:constant_folding"


def test_a_harmless_function_is_clean(fuzz):
    report = fuzz("users_passes:renamed_and_sorted", programs=60)
    assert (report.findings, report.inconclusive) == ([], None)
    assert report.details["tested"] > 100


def test_a_users_function_gets_its_swap_its_line_and_its_files(fuzz, onnx_python):
    name, models = "users_passes:drop_relu_of_relu", corpus(relus=TWO_RELUS)
    [finding] = fuzz(name, corpus=models, programs=4).findings
    assert (finding.kind, finding.order, finding.swap.kind) == ("wrong", "latent", "nodes")
    assert finding.blame[0].source == "for node in model.graph.node:"
    assert finding.nodes <= 3
    [resumed] = fuzz(name, corpus=models, programs=4, resume=True).findings
    assert resumed.swap == finding.swap
    path = Path(finding.reproducer)
    files = path.with_suffix("")
    assert {"failing.onnx", "passing.onnx", "failing.onnxtxt", "report.md"} <= {each.name for each in files.iterdir()}
    assert "Relu" in Path("found/report.html").read_text().partition("<svg")[2]

    def script():
        return subprocess.run([onnx_python, files / "reproduce.py"], capture_output=True, text=True)

    assert ((shown := script()).returncode, "Not equal to tolerance" in shown.stderr) == (1, True)
    assert replay(Reproducer.load(path), path, onnx_python).findings
    with open("users_passes.py", "a") as source:
        source.write("\ndrop_relu_of_relu = renamed_and_sorted\n")
    assert script().returncode == 0
    assert not replay(Reproducer.load(path), path, onnx_python).findings


def test_a_script_stores_tensors_as_the_model_did(fuzz, onnx_python):
    header = HEADER.replace(">", ', metadata_props: ["tensors as raw_data": "yes"]>')
    Path("packed.onnxtxt").write_text(header + "g (float x) => (float y) <float c = {2}> { y = Add(x, c) }")
    [finding] = fuzz("users_passes:refuse_packed_tensors", corpus=(Path("packed.onnxtxt"),), programs=1).findings
    shown = subprocess.run(
        [onnx_python, Path(finding.reproducer).with_suffix("") / "reproduce.py"], capture_output=True
    )
    assert (shown.returncode, b"ValueError: packed" in shown.stdout + shown.stderr) == (1, True)


def test_a_large_model_that_exhausts_the_memory_is_named_and_not_charged(fuzz):
    large = corpus(large="g (float[2100,2100] x) => (float[2100,2100] y) { y = Neg(x) }")
    report = fuzz("users_passes:hoard_memory", corpus=large, programs=1)
    assert (report.findings, report.status) == ([], "inconclusive")
    assert any("large.onnxtxt is too large" in note for note in report.notes)


def test_only_a_generated_model_gets_the_brief_time_limit(tmp_path, onnx_python):
    (path := tmp_path / "m.onnxtxt").write_text(HEADER + TWO_RELUS)
    with closing(open_target(TargetSpec("onnx", ("onnxruntime",), python=onnx_python))) as target:
        subjects = target.make_program(1), *target.load(path)
        generated, loaded = (target.brief_limit(Case(each, (PassStep("onnxruntime"),))) for each in subjects)
    assert generated < target.timeout and loaded is None


def test_bad_files_are_named_and_a_native_crash_costs_only_its_variant(fuzz):
    folder = corpus(
        good=TWO_RELUS,
        fatal="g (float[4] x) => (float[4] y) { y = Tanh(x) }",
        garbled="g (float[4] x) => (float[4] y) { y = ",
        dangling="g (float[4] x) => (float[4] y) { y = Abs(gone) }",
    )
    Path("my models/cut.onnx").write_bytes(b"\x08\x09:\xff\x01\x0a")
    with open("my models/huge.onnx", "wb") as huge:
        huge.truncate(1 << 30)
    report = fuzz("users_passes:abort_on_tanh", "users_passes:with_its_verdict", corpus=folder, programs=3)
    assert [(each.kind, each.nodes) for each in report.findings] == [("crash", 1)]
    assert report.details["corpus"]["my models/good.onnxtxt"] > 0
    notes = "\n".join(report.notes)
    for said in "cut.onnx: it is truncated", "huge.onnx: it holds more", "garbled.onnxtxt: it is not in ONNX's text":
        assert said in notes
    assert "dangling.onnxtxt: it fails before any pass runs" in notes
    assert "the function gave a tuple" in notes


def test_an_unknown_rule_is_refused_with_those_that_exist(fuzz):
    with pytest.raises(UsageError, match=r"onnxoptimizer has no rule fuse_all; it has .*fuse_pad_into_pool"):
        fuzz("onnxoptimizer:fuse_all")


def test_an_interpreter_without_onnx_is_told_what_to_install(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    with pytest.raises(UsageError, match=r"install anyorder\[onnx\]"):
        run_campaign(Settings(TargetSpec("onnx", python=str(tmp_path / "bare/bin/python")), out=tmp_path / "found"))


NEGATIONS = "g (float[N] x) => (float[N] y, float[N] z) { a = Neg(x)  y = Neg(a)  z = Exp(x) }"


def test_each_whole_model_gets_a_row_for_each_pass(fuzz, onnx_python):
    nan = "g (float[2] x) => (float[2] y) <float c = {-1}> { r = Sqrt(c)  y = Mul(x, r) }"
    corpus(negations=NEGATIONS, relus=TWO_RELUS, nan=nan)
    passes = "users_passes:fuse_neighbouring_negations,users_passes:drop_relu_of_relu,users_passes:renamed_and_sorted"
    words = ["--target", "onnx", "--python", onnx_python, "--passes", passes, "--corpus", "my models", "--jobs", "1"]
    command = [sys.executable, "-m", "anyorder", "fuzz", *words, "--programs", "3", "--json", "report.json"]
    said = subprocess.run(command, capture_output=True, text=True).stdout
    models = json.loads(Path("report.json").read_text())["models"]
    rows = {(Path(row["model"]).stem, row["pass"].partition(":")[2]): row for row in models}
    assert len(rows) == 9 and {row["verdict"] for (model, _), row in rows.items() if model == "nan"} == {"unjudged"}
    assert rows["relus", "drop_relu_of_relu"]["verdict"] == "fails"
    renamed, fused = rows["negations", "renamed_and_sorted"], rows["negations", "fuse_neighbouring_negations"]
    assert (renamed["verdict"], renamed["listings"], renamed["differences"]) == ("same", 3, [])
    difference = "the output has 0 Identity in place of 1, 2 Neg in place of 1"
    difference += "; it changes once z = Exp is listed before y = Neg"
    assert (fused["verdict"], fused["differences"]) == (
        "differs",
        [f"with the input's nodes in another order, {difference}"],
    )
    assert difference in said and difference in Path("found/report.html").read_text()


def test_by_the_clock_a_swap_is_found_before_any_near_miss(fuzz):
    class Stopper(Observer):
        is_done = False

        def progress(self, state):
            [program] = state.corpus.values() or [None]
            if program and any(each.swap for found in program.differences.values() for each in found):
                self.is_done = True
                assert not state.tally.counters[NEAR_MISSES]

        def wants_stop(self):
            return self.is_done

    passes = "users_passes:fuse_neighbouring_negations", "users_passes:renamed_and_sorted"
    report = fuzz(*passes, corpus=corpus(negations=NEGATIONS), seconds=60, observer=Stopper())
    assert [row["verdict"] for row in report.details["models"]] == ["differs", "same"]
    assert report.details["models"][0]["counts"][0]["swap"]["first"] == "z = Exp"


def test_strict_reports_other_counts_of_operators_but_not_other_names(fuzz):
    passes = "users_passes:fuse_neighbouring_negations", "users_passes:renamed_and_sorted"
    [finding] = fuzz(*passes, corpus=corpus(negations=NEGATIONS), programs=1, strict=True).findings
    assert (finding.kind, finding.pass_name) == ("divergent", passes[0]) and "Neg in place of" in finding.difference


def test_a_dimension_that_no_model_has_is_not_passed_over(fuzz):
    def run(name):
        options, out = ((f"dim.{name}", "5"),), Path(f"found {name}")
        return fuzz("users_passes:renamed_and_sorted", corpus=corpus(m=NEGATIONS), programs=1, options=options, out=out)

    assert run("N").status == "clean"
    assert "--dim batch had no effect" in run("batch").inconclusive


def test_no_saved_file_holds_the_weights(fuzz, onnx_python):
    numbers = [f"{1000 + n * 7919 % 8000}" for n in range(64)]
    text = f"g (float[2,8] x) => (float[2,8] y) <float[8,8] w = {{{','.join(numbers)}}}> {{ y = MatMul(x, w) }}"
    [finding] = fuzz("users_passes:transpose_weights", corpus=corpus(m=text), programs=1).findings
    saved = b"".join(file.read_bytes() for file in Path("found").rglob("*") if file.is_file())
    assert struct.pack("<3f", *map(float, numbers[:3])) not in saved
    assert ",".join(numbers[:3]).encode() not in saved
    shutil.rmtree("my models")
    assert replay(Reproducer.load(path := Path(finding.reproducer)), path, onnx_python).findings


BRANCH = """<ir_version: 8, opset_import: ["": 17]> g (float[4] x, bool c) => (float[4] y, float[4] t, float[4] u) {
    y = If (c) <then_branch = a () => (float[4] p) { t = Neg(x)  p = Abs(t) },
        else_branch = b () => (float[4] q) { q = Relu(x) }>
    t = Abs(x)  u = Exp(x) }"""


@pytest.mark.parametrize("handed", ["model.SerializeToString()", "'m.onnx'"])
def test_a_session_is_given_other_valid_listings_of_bytes_and_of_a_file(tmp_path, onnx_python, handed):
    (tmp_path / "t.py").write_text(f"""
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnx, onnxruntime

def run():
    onnx.save(model := onnx.parser.parse_model({BRANCH!r}), "m.onnx")
    session = onnxruntime.InferenceSession({handed})
    got = onnx.load(session._model_path) if session._model_path else onnx.load_from_string(session._model_bytes)
    onnx.checker.check_model(got, full_check=True)
    return got.graph.node[0].op_type
""")
    words = ["check", "t.py::run", "--vary", "graphs", "--package", "onnxruntime", "--python", onnx_python]
    subprocess.run([sys.executable, "-m", "anyorder", *words, "--json", "r.json"], cwd=tmp_path, capture_output=True)
    [finding] = json.loads((tmp_path / "r.json").read_text())["findings"]
    assert finding["kind"] == "divergent" and any("InferenceSession" in each["source"] for each in finding["blame"])


def test_an_output_that_kills_the_runtime_is_a_finding(fuzz):
    model = corpus(m="g (float[2] x) => (float[2] y) { y = Abs(x) }")
    [finding] = fuzz("users_passes:add_fatal_node", corpus=model, programs=1).findings
    assert finding.kind == "wrong" and "signal 8" in finding.difference


def test_a_note_names_the_inputs_that_came_from_the_users_file(fuzz):
    folder = corpus(m=TWO_RELUS)
    numpy.savez("my models/m.npz", u=numpy.float32([1, -2, 3, 4]))
    notes = fuzz("onnxruntime", corpus=folder, programs=1).notes
    assert "these inputs came from the .npz file beside the model: my models/m.onnxtxt (u)" in notes
