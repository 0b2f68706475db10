"""Optimises a valid model and checks the result. Exits with 1 if the fault shows, 0 if not, and 2 if it cannot tell."""

from __future__ import annotations

import os
import signal
import sys
import traceback
from itertools import chain

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
try:
    import numpy as np
    import onnx
    import onnx.reference
    import onnxslim
except ImportError as error:
    print("cannot run:", error)
    sys.exit(2)

MODELS = {
    "failing": """
<
   ir_version: 11,
   opset_import: ["" : 23]
>
g (float[1,1,2] x0) => (float[?,?,?] y0) 
   <int64[1] c0 =  {0}, int64 c1 =  {1}, int64[1] c2 =  {2}, int64 c3 =  {1}, int64[3] c4 =  {1,1,4}>
{
   t0 = Gather (c4, c1)
   t1 = Unsqueeze (t0, c0)
   t2 = Unsqueeze (c3, c0)
   t3 = Concat <axis: int = 0> (t1, t2, c2)
   y0 = Reshape (x0, t3)
}
""",
    "passing": """
<
   ir_version: 11,
   opset_import: ["" : 23]
>
g (float[1,1,2] x0) => (float[?,?,?] y0) 
   <int64[1] c0 =  {0}, int64 c1 =  {1}, int64[1] c2 =  {2}, int64 c3 =  {1}, int64[3] c4 =  {1,1,4}>
{
   t0 = Gather (c4, c1)
   t2 = Unsqueeze (c3, c0)
   t1 = Unsqueeze (t0, c0)
   t3 = Concat <axis: int = 0> (t1, t2, c2)
   y0 = Reshape (x0, t3)
}
""",
}
TRIALS = [
    {"x0": np.array([1.75, -1.0], "float32").reshape((1, 1, 2))},
    {"x0": np.array([1.5, 0.5], "float32").reshape((1, 1, 2))},
    {"x0": np.array([2.75, -0.25], "float32").reshape((1, 1, 2))},
]


def optimise(model):
    return onnxslim.slim(model)


def run(model, inputs):
    inputs = {value.name: inputs[value.name] for value in model.graph.input if value.name in inputs}
    try:
        import onnxruntime
    except ImportError:
        return onnx.reference.ReferenceEvaluator(model).run(None, inputs)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def check(model, expected):
    def interface(model):
        defaults = [tensor.name for tensor in model.graph.initializer]
        ends = [value for value in (*model.graph.input[:0], *model.graph.output) if value.name not in defaults]
        return [(value.name, value.type.tensor_type.elem_type) for value in ends]

    before, optimised = interface(model), optimise(model)
    onnx.checker.check_model(optimised, full_check=True)
    assert interface(optimised) == before, f"the interface was {before} and is now {interface(optimised)}"
    results = [run(optimised, inputs) for inputs in TRIALS]
    for value, got in zip([*optimised.graph.output] * len(TRIALS), chain(*results), strict=True):
        dims = zip([dim.dim_value for dim in value.type.tensor_type.shape.dim], np.shape(got), strict=False)
        assert all(dim in (0, size) for dim, size in dims), f"{value.name} is not of its declared shape"
    for want, got in zip(chain(*expected), chain(*results), strict=True):
        tolerance = {"float16": 0.01, "float32": 0.0001, "float64": 0.0001}.get(np.asarray(want).dtype.name, 0)
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance / 10, strict=True)


def fails(text):
    """In a process of its own, since the fault may be a native crash or a hang."""
    try:
        model = onnx.parser.parse_model(text)
        onnx.checker.check_model(model, full_check=True)
        expected = [run(model, inputs) for inputs in TRIALS]
    except Exception as error:
        print("cannot run the original:", error)
        sys.exit(2)
    sys.stdout.flush()
    if hasattr(os, "fork") and (child := os.fork()):
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        print("ok" if not status else "FAILS" if status > 0 else f"FAILS: {signal.strsignal(-status)}")
        return bool(status)
    getattr(signal, "alarm", int)(60)
    status = 0
    try:
        check(model, expected)
    except Exception:
        traceback.print_exc(-3, sys.stdout)
        status = 1
    sys.stdout.flush()
    return os._exit(status) if hasattr(os, "fork") else status


if __name__ == "__main__":
    failed = False
    for title, text in MODELS.items():
        print(f"== {title}")
        failed |= fails(text)
    sys.exit(int(failed))
