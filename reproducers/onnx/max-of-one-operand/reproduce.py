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
   ir_version: 8,
   opset_import: ["" : 18]
>
g (float[6] x0) => (float[6] t1) {
   t0 = Max (x0)
   t1 = Max (t0)
}
""")
INPUTS = [
    {'x0': np.array([-1.75, 1.25, 1.25, 1.25, 0.5, 0.25], 'float32')},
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
            np.testing.assert_allclose(got, want, rtol=0.0001, atol=1.7e-05, strict=True)


if __name__ == "__main__":
    child = multiprocessing.Process(target=check, args=[MODEL], daemon=True)  # The tool may hang or abort.
    child.start()
    child.join(60)
    sys.exit(0 if child.exitcode == 0 else f"FAILS with exit code {child.exitcode}")
