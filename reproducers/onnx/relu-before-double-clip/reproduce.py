"""Optimises a valid model and checks the result. Exits with 1 if the fault shows, 0 if not, and 2 if it cannot run."""

import multiprocessing
import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
try:
    import numpy as np
    import onnx.reference
    import onnxruntime
except ImportError as error:
    print("cannot run:", error)
    sys.exit(2)

MODEL = onnx.parser.parse_model("""
<
   ir_version: 8,
   opset_import: ["" : 17]
>
g (double[1,2] v4) => (double[1,2] v8)
   <double c6 =  {0.5}>
{
   v5 = Relu (v4)
   v8 = Clip (v5, c6)
}
""")
INPUTS = [
    {'v4': np.array([[-2.75, -1.25]], 'float64')},
]


def optimise(model):
    return onnxruntime.InferenceSession(model.SerializeToString())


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
    session = optimise(model)
    for inputs in INPUTS:
        expected, results = run(model, inputs), session.run(None, inputs)
        for want, got in zip(expected, results, strict=True):
            np.testing.assert_allclose(got, want, rtol=0.0001, atol=1e-05, strict=True)


if __name__ == "__main__":
    child = multiprocessing.Process(target=check, args=[MODEL], daemon=True)  # The tool may hang or abort.
    child.start()
    child.join(60)
    sys.exit(0 if child.exitcode == 0 else f"FAILS with exit code {child.exitcode}")
