"""Optimises a valid model and checks the result. Exits with 1 if the fault shows, 0 if not, and 2 if it cannot run."""

import multiprocessing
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
   ir_version: 11,
   opset_import: ["" : 23]
>
g () => (float[2,2] y0)
   <bool c0 =  {1}, float[2,2,1] c1 =  {-2.5,-0.75,0.75,2.5}>
{
   y0 = If (c0) <else_branch: graph = g () => (float[2,2] y1) {
      y1 = Squeeze (c1)
   }, then_branch: graph = g () => (float[2,2] c2)
      <float[2,2] c2 =  {2.5,0.5,0,3}>
{
   }>
}
""")
INPUTS = [
    {},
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
            np.testing.assert_allclose(got, want, rtol=0.0001, atol=3e-05, strict=True)


if __name__ == "__main__":
    child = multiprocessing.Process(target=check, args=[MODEL], daemon=True)  # The tool may hang or abort.
    child.start()
    child.join(60)
    sys.exit(0 if child.exitcode == 0 else f"FAILS with exit code {child.exitcode}")
