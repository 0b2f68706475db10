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
   ir_version: 9,
   opset_import: ["" : 20]
>
g (float[1,3,3,1] x1) => (int64[3] v7)
   <int64[1] c3 =  {0}, int64[1] c4 =  {5}>
{
   v2 = Shape <start: int = -3> (x1)
   v7 = Slice (v2, c3, c4)
}
""")
INPUTS = [
    {'x1': np.array([[[[2.25], [-0.5], [1.5]], [[1.25], [-3.0], [-2.75]], [[-3.0], [0.75], [-2.25]]]], 'float32')},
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
        np.testing.assert_equal(results, expected)


if __name__ == "__main__":
    check(MODEL)
