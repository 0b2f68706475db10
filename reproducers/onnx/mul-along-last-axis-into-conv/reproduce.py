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
   ir_version: 11,
   opset_import: ["" : 23]
>
g (float[2,2,3] x0) => (float[2,2,2] y0)
   <float[2,2,1] c0 =  {3,0.5,-2.5,-2}, float[2] c1 =  {1,0.5}>
{
   t0 = Conv <strides: ints = [2]> (x0, c0)
   y0 = Mul (t0, c1)
}
""")
INPUTS = [
    {'x0': np.array([[[0.5, -1.5, -2.5], [-3.0, -2.75, 0.5]], [[-1.5, -0.75, -2.0], [-0.25, -2.75, 0.5]]], 'float32')},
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
            np.testing.assert_allclose(got, want, rtol=0.0001, atol=4.8e-05, strict=True)


if __name__ == "__main__":
    check(MODEL)
