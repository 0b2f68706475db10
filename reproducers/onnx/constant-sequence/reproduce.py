"""Optimises a valid model and checks the result. Exits with 1 if the fault shows, 0 if not, and 2 if it cannot run."""

import multiprocessing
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
   ir_version: 9,
   opset_import: ["" : 19]
>
g () => (int64[?] v7)
   <int64[2] c5 =  {-5,4}>
{
   v6 = SequenceConstruct (c5)
   v7 = ConcatFromSequence <axis: int = 0> (v6)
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
        np.testing.assert_equal(results, expected)


if __name__ == "__main__":
    child = multiprocessing.Process(target=check, args=[MODEL], daemon=True)  # The tool may hang or abort.
    child.start()
    child.join(60)
    sys.exit(0 if child.exitcode == 0 else f"FAILS with exit code {child.exitcode}")
