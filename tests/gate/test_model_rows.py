"""The gate holds the row of a whole model steady."""

import pytest
from onnx_environment import python_with_onnx

CONFIG = """[tool.anyorder]
strict = true
python = "{python}"
[tool.anyorder.fuzz]
target = "onnx"
passes = ["mine:fuse"]
corpus = ["m.onnxtxt"]
options = ["dim.N=3", "tolerance.relative=0.001"]
[tool.anyorder.campaign]
programs = 1
"""
MODEL = """<ir_version: 9, opset_import: ["" : 18]>
g (float[N] x) => (float[N] y, float[N] z) { a = Neg(x)  y = Neg(a)  z = Exp(x) }"""
PASS = """import itertools


def fuse(model):
    for first, second in itertools.{pairs}:
        if first.op_type == second.op_type == "Neg" and second.input[0] == first.output[0]:
            second.op_type, second.input[0] = "Identity", first.input[0]
"""


@pytest.mark.slow
def test_a_branch_that_loses_a_fusion_in_some_listings_fails(new_repo):
    steady = PASS.format(pairs="combinations(model.graph.node, 2)")
    repo = new_repo({"pyproject.toml": CONFIG.format(python=python_with_onnx()), "m.onnxtxt": MODEL, "mine.py": steady})
    repo.commit({"mine.py": PASS.format(pairs="pairwise(model.graph.node)")})
    ran = repo.gate()
    assert (ran.code, ran.states) == (1, ["new"]), ran.out + ran.err
    assert "Neg in place of" in ran.report["findings"][0]["difference"]
