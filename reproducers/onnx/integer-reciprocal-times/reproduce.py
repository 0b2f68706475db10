"""Optimises a valid model and checks the result. Exits with 1 if the fault shows, 0 if not, and 2 if it cannot run."""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
try:
    import numpy as np
    import onnx.reference
    import onnxruntime
except ImportError as error:
    print("cannot run:", error)
    sys.exit(2)

MODEL = onnx.parser.parse_model("""
<
   ir_version: 11,
   opset_import: ["" : 23]
>
g (int64[2,2,2] x0) => (int64[2,2,2] y0)
   <int64 c0 =  {1}, int64 c1 =  {6}>
{
   t0 = Div (c0, x0)
   y0 = Mul (t0, c1)
}
""")
INPUTS = [
    {'x0': np.array([[[4, -12], [2, 2]], [[-10, -4], [3, 7]]], 'int64')},
]


def optimise(model):
    return onnxruntime.InferenceSession(model.SerializeToString())


def run(model, inputs):
    try:
        import onnxruntime
    except ImportError:
        return onnx.reference.ReferenceEvaluator(model).run(None, inputs)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, inputs)


def check(model):
    session = optimise(model)
    for inputs in INPUTS:
        expected, results = run(model, inputs), session.run(None, inputs)
        np.testing.assert_equal(results, expected)


if __name__ == "__main__":
    check(MODEL)
