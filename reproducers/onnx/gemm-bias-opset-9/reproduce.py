"""Optimises a valid model and checks the result. Exits with 1 if the fault shows, 0 if not, and 2 if it cannot run."""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
try:
    import numpy as np
    import onnx.reference
    import onnxscript.optimizer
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
   opset_import: ["" : 9, "local" : 1]
>
g (float[4,4] x0) => (float[3,4] y0)
   <float[4,3] c0 =  {0,0,0,0,0,0,0,0,0,0,0,0}, float[4] c1 =  {0,0,0,0}>
{
   y0 = Gemm <transA: int = 1> (c0, x0, c1)
}
""")
INPUTS = [
    {'x0': np.array([[-2.0, -2.75, -2.25, 2.5], [-2.75, 3.0, 2.0, -1.5], [-1.0, -1.0, 2.75, 0.75], [0.5, -2.5, -0.5, 2.75]], 'float32')},
]


def optimise(model):
    return onnxscript.optimizer.optimize(model)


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
            np.testing.assert_allclose(got, want, rtol=0.0001, atol=1e-05, strict=True)


if __name__ == "__main__":
    check(MODEL)
