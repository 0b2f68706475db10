"""Optimises a valid model and checks the result. Exits with 1 if the fault shows, 0 if not, and 2 if it cannot run."""

import multiprocessing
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
   ir_version: 11,
   opset_import: ["" : 23]
>
g (float[3,N1] x1) => (int64[N1] v4)
   <int64[1,1] c3 =  {0}>
{
   v2 = ArgMax <keepdims: int = 0> (x1)
   v4 = ScatterND (v2, c3, v2)
}
""")
INPUTS = [
    {'x1': np.array([[2.5], [2.75], [-1.5]], 'float32')},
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
        np.testing.assert_equal(results, expected)


if __name__ == "__main__":
    child = multiprocessing.Process(target=check, args=[MODEL], daemon=True)  # The tool may hang or abort.
    child.start()
    child.join(60)
    sys.exit(0 if child.exitcode == 0 else f"FAILS with exit code {child.exitcode}")
