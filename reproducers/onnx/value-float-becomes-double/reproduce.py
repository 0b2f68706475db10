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
   ir_version: 10,
   opset_import: ["" : 20]
>
g () => (float[1] v6)
   <float[1] c5 =  {-2}>
{
   c4 = Constant <value_float: float = -1> ()
   v6 = Min (c4, c5)
}
""")
INPUTS = [
    {},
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
            np.testing.assert_allclose(got, want, rtol=0.0001, atol=2e-05, strict=True)


if __name__ == "__main__":
    check(MODEL)
