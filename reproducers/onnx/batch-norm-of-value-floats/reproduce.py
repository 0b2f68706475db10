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
   ir_version: 8,
   opset_import: ["" : 15]
>
g (float[4,1,2] x0) => (float[4,2,1] y0)
   <float[2] c0 =  {1.5,0.5}, float[2,1,2] c1 =  {-1,0.5,2.5,1}>
{
   t0 = Conv (x0, c1)
   t1 = Constant <value_floats: floats = [-3, -2.5]> ()
   y0 = BatchNormalization (t0, t1, t1, t1, c0)
}
""")
INPUTS = [
    {'x0': np.array([[[-2.0, 1.75]], [[-1.5, -1.25]], [[0.25, 0.5]], [[0.5, -1.0]]], 'float32')},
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
            np.testing.assert_allclose(got, want, rtol=0.0001, atol=0.00017, strict=True)


if __name__ == "__main__":
    child = multiprocessing.Process(target=check, args=[MODEL], daemon=True)  # The tool may hang or abort.
    child.start()
    child.join(60)
    sys.exit(0 if child.exitcode == 0 else f"FAILS with exit code {child.exitcode}")
