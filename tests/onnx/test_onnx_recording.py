"""`anyorder record --target onnx`, on a script that calls each tool as its users do."""

import json
from pathlib import Path

import pytest
from fuzz_helpers import anyorder

SCRIPT = """
import onnx, onnxoptimizer, onnxruntime, onnxslim
from onnxscript.optimizer import optimize

def model(operator):
    head = '<ir_version: 8, opset_import: ["" : 13]> g (float[2] x) => (float[2] y) <float c = {1}>'
    return onnx.parser.parse_model(head + "{ d = Neg(c) e = Abs(x) y = %s(e, d) }" % operator)

onnx.save(model("Add"), "in.onnx")
onnx.save(model("Div"), "out.onnx")
onnxslim.slim("in.onnx", "out.onnx")
optimize(model("Sub"))
onnxoptimizer.optimize(model("Sub"))
onnxruntime.InferenceSession(model("Mul").SerializeToString())
"""


@pytest.mark.slow
def test_each_model_is_saved_once_with_the_tools_that_it_was_handed_to(tmp_path, onnx_python):
    (tmp_path / "export.py").write_text(SCRIPT)
    done = anyorder("record", "--target", "onnx", "--out", "models", "--", onnx_python, "export.py", cwd=tmp_path)
    assert done.returncode == 0, done.stderr

    def described(file: Path):
        [operator] = [name for name in ("Add", "Sub", "Mul", "Div") if name.encode() in file.read_bytes()]
        return operator, [each["name"] for each in json.loads(file.with_suffix(".passes.json").read_text())["passes"]]

    recorded = sorted(map(described, (tmp_path / "models").glob("*.onnx")))
    assert recorded == [("Add", ["onnxslim"]), ("Mul", ["onnxruntime"]), ("Sub", ["onnxoptimizer", "onnxscript"])]
