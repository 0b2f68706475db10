"""Optimises a valid model and checks the result. Exits with 1 if the fault shows, 0 if not, and 2 if it cannot run."""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
try:
    import numpy as np
    import onnx.reference
    import onnxoptimizer
except ImportError as error:
    print("cannot run:", error)
    sys.exit(2)


def interface(model):
    defaults = [tensor.name for tensor in model.graph.initializer]
    fed = [value for value in model.graph.input if value.name not in defaults]
    return [(value.name, value.type.tensor_type.elem_type) for value in (*fed, *model.graph.output)]


MODEL = onnx.parser.parse_model("""
<
   ir_version: 7,
   opset_import: ["" : 13]
>
g (float[1] x0, bool[1] x1) => (float[1] y0, int64[?] y1)
   <bool[1] c0 =  {0}>
{
   t0 = If (c0) <else_branch: graph = g () => (float[?] y2) {
      y2 = Identity (x0)
   }, then_branch: graph = g () => (float[?] y3) {
      y3 = Neg (x0)
   }>
   y0 = If (c0) <else_branch: graph = g () => (float[?] y4) {
      y4 = Identity (x0)
   }, then_branch: graph = g () => (float[?] y5) {
      y5 = Neg (x0)
   }>
   y1 = If (x1) <else_branch: graph = g () => (int64[1] y6) {
      y6 = Shape (t0)
   }, then_branch: graph = g () => (int64[?] c1)
      <int64[0] c1 =  {}>
{
   }>
}
""")
INPUTS = [
    {'x0': np.array([2.75], 'float32'), 'x1': np.array([True], 'bool')},
]


def optimise(model):
    return onnxoptimizer.optimize(model)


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
    onnx.checker.check_model(model, full_check=True)
    optimised = optimise(onnx.load_from_string(model.SerializeToString()))
    onnx.checker.check_model(optimised, full_check=True)
    assert interface(optimised) == interface(model), interface(optimised)
    for inputs in INPUTS:
        expected, results = run(model, inputs), run(optimised, inputs)
        for want, got in zip(expected, results, strict=True):
            np.testing.assert_allclose(got, want, rtol=0.0001, atol=2.8e-05, strict=True)


if __name__ == "__main__":
    check(MODEL)
