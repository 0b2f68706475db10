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
   ir_version: 8,
   opset_import: ["" : 18]
>
g (float[4,4] x0, float[4] x1) => (float[4] y0) {
   t0 = Transpose (x0)
   y0 = MatMul (t0, x1)
}
""")
INPUTS = [
    {'x0': np.array([[-2.25, 1.0, 2.5, -2.0], [-3.0, -0.5, -1.0, -2.25], [2.5, -0.75, 3.0, -3.0], [-1.0, -2.5, -1.5, -0.5]], 'float32'), 'x1': np.array([0.25, -2.25, 2.5, 2.0], 'float32')},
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
        for want, got in zip(expected, results, strict=True):
            np.testing.assert_allclose(got, want, rtol=0.0001, atol=0.0001, strict=True)


if __name__ == "__main__":
    check(MODEL)
