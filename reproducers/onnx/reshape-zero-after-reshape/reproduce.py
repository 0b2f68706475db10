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
   ir_version: 10,
   opset_import: ["" : 19]
>
g (float[2,3] x1) => (float[1,6] v5)
   <int64[2] c2 =  {1,6}, int64[2] c4 =  {-1,0}>
{
   v3 = Reshape (x1, c2)
   v5 = Reshape (v3, c4)
}
""")
INPUTS = [
    {'x1': np.array([[1.25, 3.0, -1.75], [2.0, 2.25, -2.75]], 'float32')},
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
        for value, got in zip(optimised.graph.output, results, strict=True):
            pairs = zip(value.type.tensor_type.shape.dim, np.shape(got), strict=False)
            assert all(dim.dim_value in (0, -1, size) for dim, size in pairs), f"{value.name} is not as declared"
        for want, got in zip(expected, results, strict=True):
            np.testing.assert_allclose(got, want, rtol=0.0001, atol=3e-05, strict=True)


if __name__ == "__main__":
    check(MODEL)
