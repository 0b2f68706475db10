"""Runs each saved script with its tool, and with two right ones. `test_adapter.py` runs this where ONNX is."""

import importlib
import os
import runpy
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnx.reference
import onnxruntime
import pytest

SCRIPTS = sorted((Path(__file__).parents[2] / "reproducers" / "onnx").glob("*/reproduce.py"))
for tool in ("onnxscript.optimizer", "onnxslim", "onnxoptimizer", "onnxsim"):
    importlib.import_module(tool)  # Once, before the forks.


def unchanged(model):
    return model


def folded(model):
    """Each tensor that follows from constants becomes an initialiser, also where it is an output."""
    graph = model.graph
    known = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    opsets = {each.domain: each.version for each in model.opset_import}
    for node in list(graph.node):
        is_plain = not node.domain and not any(each.HasField("g") for each in node.attribute)
        if is_plain and all(name in known for name in node.input):
            feeds = {name: known[name] for name in node.input}
            results = onnx.reference.ReferenceEvaluator(node, opsets=opsets).run(None, feeds)
            if all(isinstance(each, np.ndarray) for each in results):
                known |= zip(node.output, results, strict=True)
                graph.initializer.extend(map(onnx.numpy_helper.from_array, results, node.output))
                graph.node.remove(node)
    return model


def plain_session(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.parent.name)
@pytest.mark.parametrize("tool", [unchanged, folded])
def test_a_script_passes_with_a_right_tool(script, tool):
    names = runpy.run_path(str(script))["check"].__globals__
    is_session = "session = optimise(model)" in script.read_text()
    names["optimise"] = (lambda model: plain_session(tool(model))) if is_session else tool
    names["check"](names["MODEL"])


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.parent.name)
def test_a_script_fails_with_the_real_tool(script):
    if not (child := os.fork()):
        status = 0
        try:
            runpy.run_path(str(script), run_name="__main__")
        except SystemExit as leave:
            status = leave.code if isinstance(leave.code, int) else 1
        except Exception:
            status = 1
        os._exit(status)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1
