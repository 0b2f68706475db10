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
   ir_version: 8,
   opset_import: ["" : 11]
>
g () => (bool[3,4] y0, bool[3,4] y1)
   <int64 c0 =  {-1}, bool[3,4] y0 =  {1,0,0,0,1,0,0,0,1,0,0,0}>
{
   t1 = SequenceConstruct (y0)
   y1 = SequenceAt (t1, c0)
}
""")
INPUTS = [
    {},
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
        np.testing.assert_equal(results, expected)


if __name__ == "__main__":
    check(MODEL)
