"""Optimises a valid model and checks the result. Exits with 1 if the fault shows, 0 if not, and 2 if it cannot run."""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
try:
    import numpy as np
    import onnx.reference
    import onnxsim
except ImportError as error:
    print("cannot run:", error)
    sys.exit(2)


def interface(model):
    defaults = [tensor.name for tensor in model.graph.initializer]
    fed = [value for value in model.graph.input if value.name not in defaults]
    return [(value.name, value.type.tensor_type.elem_type) for value in (*fed, *model.graph.output)]


MODEL = onnx.parser.parse_model("""
<
   ir_version: 10,
   opset_import: ["" : 9]
>
g (float[4,2,2,2,4] x0) => (float y0) {
   t0 = ReduceLogSumExp <keepdims: int = 0> (x0)
   y0 = ReduceLogSumExp (t0)
}
""")
INPUTS = [
    {'x0': np.array([[[[[0.5, 0.5, -2.0, 1.75], [-2.75, 1.25, -1.5, -0.25]], [[-1.5, 2.25, -2.0, 2.0], [-0.25, -1.75, -0.25, 2.75]]], [[[-0.25, 0.75, -1.0, -0.75], [3.0, 2.0, 2.25, 1.75]], [[-2.5, -1.25, 1.0, -0.5], [-2.5, -0.5, 2.25, 1.0]]]], [[[[1.5, -2.5, 1.25, -0.75], [0.75, -1.0, 0.25, -1.0]], [[-1.25, 2.0, -2.5, -2.75], [-2.0, 1.25, -0.25, 0.75]]], [[[1.75, 3.0, -0.5, -0.5], [1.0, -1.5, -2.25, 2.5]], [[1.25, 0.75, 0.75, -0.75], [-1.0, -3.0, -0.75, 0.25]]]], [[[[2.0, -0.75, -3.0, -3.0], [-0.5, 2.5, -2.25, -2.75]], [[-2.0, -2.5, 2.75, -2.25], [-2.0, -1.75, 1.0, 2.75]]], [[[1.25, 0.75, -0.75, -0.5], [-0.5, -0.75, 2.5, 2.25]], [[-1.75, 1.75, 0.5, 2.75], [1.25, 0.25, 2.25, -2.75]]]], [[[[2.5, 0.5, -2.75, 1.5], [2.75, 2.75, 2.75, 1.25]], [[-1.75, -2.0, 2.0, 1.0], [0.5, 0.5, -2.0, 0.75]]], [[[-1.75, 1.75, 1.0, 1.25], [2.0, -1.75, 2.25, 1.0]], [[1.5, -1.25, -3.0, 1.75], [1.25, 2.0, -1.25, -1.75]]]]], 'float32')},
]


def optimise(model):
    return onnxsim.simplify(model)[0]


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
        for value, got in zip(optimised.graph.output, results, strict=True):
            pairs = zip(value.type.tensor_type.shape.dim, np.shape(got), strict=False)
            assert all(dim.dim_value in (0, -1, size) for dim, size in pairs), f"{value.name} is not as declared"
        for want, got in zip(expected, results, strict=True):
            np.testing.assert_allclose(got, want, rtol=0.0001, atol=6.1e-05, strict=True)


if __name__ == "__main__":
    check(MODEL)
