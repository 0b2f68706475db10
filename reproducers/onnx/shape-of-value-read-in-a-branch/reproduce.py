"""Optimises a valid model and checks the result. Exits with 1 if the fault shows, 0 if not, and 2 if it cannot run."""

import multiprocessing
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
   ir_version: 10,
   opset_import: ["" : 21]
>
g (float[1,1] x0, float[1,2] x1, float[3,3] x2) => (int64[1] y0, float[9] y1)
   <bool c1 =  {0}, int64[1] c2 =  {9}>
{
   t0 = Reshape (x2, c2)
   y0 = Shape (t0)
   t1, y1 = If (c1) <else_branch: graph = g () => (float[1,2] y2, float[?] y3) {
      y2 = Neg (x1)
      y3 = Neg (t0)
   }, then_branch: graph = g () => (float[?,?] y4, float[?] y5) {
      y4 = Neg (x0)
      y5 = Neg (t0)
   }>
}
""")
INPUTS = [
    {'x0': np.array([[2.5]], 'float32'), 'x1': np.array([[-2.5, 2.5]], 'float32'), 'x2': np.array([[-1.75, 1.25, 2.0], [-0.75, -0.5, -2.75], [-2.0, 0.5, -0.25]], 'float32')},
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
            np.testing.assert_allclose(got, want, rtol=0.0001, atol=2.8e-05, strict=True)


if __name__ == "__main__":
    child = multiprocessing.Process(target=check, args=[MODEL], daemon=True)  # The tool may hang or abort.
    child.start()
    child.join(60)
    sys.exit(0 if child.exitcode == 0 else f"FAILS with exit code {child.exitcode}")
