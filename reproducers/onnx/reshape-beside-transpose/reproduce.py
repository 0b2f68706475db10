"""Optimises a valid model and checks the result. Exits with 1 if the fault shows, 0 if not, and 2 if it cannot run."""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
try:
    import numpy as np
    import onnx.reference
    import onnxslim
except ImportError as error:
    print("cannot run:", error)
    sys.exit(2)


def interface(model):
    return [(value.name, value.type.tensor_type.elem_type) for value in model.graph.output]


MODEL = onnx.parser.parse_model("""
<
   ir_version: 8,
   opset_import: ["" : 17]
>
g (float[4,4,2] x0) => (float[4,4,2] y0, float[4,4,2,1,1,1] t1)
   <int64[3] c0 =  {4,4,2}, int64[6] c1 =  {4,4,1,2,1,1}>
{
   t0 = Reshape (x0, c1)
   y0 = Reshape (t0, c0)
   t1 = Transpose <perm: ints = [0, 1, 3, 4, 5, 2]> (t0)
}
""")
INPUTS = [
    {'x0': np.array([[[0.75, 2.5], [-0.5, 1.75], [2.75, 2.25], [2.75, -2.75]], [[-2.25, -2.25], [2.75, -0.5], [-1.5, -2.75], [-1.25, -2.0]], [[-0.25, -1.75], [-2.25, -2.75], [-2.25, -0.5], [-0.5, -2.0]], [[-0.25, -2.5], [-2.25, -0.5], [3.0, -1.75], [-0.5, 2.0]]], 'float32')},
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
    check(MODEL)
