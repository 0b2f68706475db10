"""Campaigns on real ONNX optimisers, and on a user's functions."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from anyorder.fuzz.campaign import Settings, run_campaign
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

    def run(*passes, **settings):
        spec = TargetSpec("onnx", passes, python=onnx_python)
        return run_campaign(Settings(spec, **{"seed": 1, "jobs": 1, "out": Path("found"), **settings}))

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
    assert "the pass gave a tuple" in notes


def test_an_unknown_rule_is_refused_with_those_that_exist(fuzz):
    with pytest.raises(UsageError, match=r"onnxoptimizer has no rule fuse_all; it has .*fuse_pad_into_pool"):
        fuzz("onnxoptimizer:fuse_all")


def test_an_interpreter_without_onnx_is_told_what_to_install(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    with pytest.raises(UsageError, match=r"install anyorder\[onnx\]"):
        run_campaign(Settings(TargetSpec("onnx", python=str(tmp_path / "bare/bin/python")), out=tmp_path / "found"))
