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
   opset_import: ["" : 16]
>
g (float[N2,N2,N3,3] x1, float[1,2,1,3] x2) => (float[N2,2,N3,3] v3) {
   v3 = Add (x1, x2)
}
""")
INPUTS = [
    {'x1': np.array([[[[-1.5, -0.75, 0.5], [3.0, -2.5, 2.0], [-0.75, -1.0, 1.0]]]], 'float32'), 'x2': np.array([[[[-0.75, 2.5, -2.0]], [[-3.0, 1.5, 2.25]]]], 'float32')},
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
            np.testing.assert_allclose(got, want, rtol=0.0001, atol=4.5e-05, strict=True)


if __name__ == "__main__":
    check(MODEL)
