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
   opset_import: ["" : 12]
>
g (float[2] x0, bool x1, float[4] x2) => (float[?] y0) {
   y0 = If (x1) <else_branch: graph = g () => (float[?] y1) {
      y1 = Neg (x2)
   }, then_branch: graph = g () => (float[?] y2)
      <bool c0 =  {1}>
{
      y2 = If (c0) <else_branch: graph = g () => (float[?] y3) {
         y3 = Neg (x0)
      }, then_branch: graph = g () => (float[4] c1)
         <float[4] c1 =  {5,1,2,2}>
{
      }>
   }>
}
""")
INPUTS = [
    {'x0': np.array([2.75, 1.5], 'float32'), 'x1': np.array(True, 'bool'), 'x2': np.array([-3.0, 0.75, -2.75, -2.5], 'float32')},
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
            np.testing.assert_allclose(got, want, rtol=0.0001, atol=5e-05, strict=True)


if __name__ == "__main__":
    check(MODEL)
