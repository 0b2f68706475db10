"""Optimises a valid model and checks the result. Exits with 1 if the fault shows, 0 if not, and 2 if it cannot tell."""

from __future__ import annotations

import os
import signal
import sys
import traceback
from itertools import chain

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
try:
    import numpy as np
    import onnx
    import onnx.reference
    import onnxslim
except ImportError as error:
    print("cannot run:", error)
    sys.exit(2)

MODELS = {
    "failing": """
<
   ir_version: 8,
   opset_import: ["" : 16]
>
g (float[N2,N2,N3,3] x1, float[1,2,1,3] x2) => (float[N2,2,N3,3] v3) {
   v3 = Add (x1, x2)
}
""",
}
TRIALS = [
    {
        "x1": np.array(
            [
                1.75,
                2.25,
                1.25,
                2.25,
                -0.75,
                0.75,
                -2.5,
                2.25,
                3.0,
                2.0,
                1.5,
                -1.0,
                -1.0,
                1.0,
                1.5,
                -1.75,
                -2.75,
                2.0,
                -1.5,
                -2.5,
                0.5,
                -1.0,
                -0.75,
                -0.75,
                1.5,
                -1.75,
                1.5,
                -1.0,
                1.0,
                -2.25,
                -0.25,
                0.75,
                -0.75,
                -0.25,
                -3.0,
                1.5,
            ],
            "float32",
        ).reshape((2, 2, 3, 3)),
        "x2": np.array([1.75, -2.75, -1.75, -2.75, -0.25, -2.5], "float32").reshape((1, 2, 1, 3)),
    },
    {
        "x1": np.array(
            [
                0.25,
                1.5,
                1.0,
                1.0,
                0.75,
                0.25,
                1.0,
                0.5,
                0.75,
                0.5,
                1.0,
                1.25,
                1.25,
                1.5,
                0.25,
                0.5,
                1.25,
                0.25,
                1.25,
                0.25,
                0.25,
                1.0,
                0.75,
                1.5,
                1.25,
                1.0,
                0.5,
                0.25,
                0.75,
                1.25,
                1.25,
                0.25,
                1.25,
                0.5,
                0.5,
                1.5,
            ],
            "float32",
        ).reshape((2, 2, 3, 3)),
        "x2": np.array([1.0, 0.5, 1.5, 0.75, 0.25, 1.25], "float32").reshape((1, 2, 1, 3)),
    },
    {
        "x1": np.array(
            [
                6.75,
                0.75,
                0.5,
                9.5,
                5.5,
                2.0,
                -2.0,
                -5.75,
                -5.5,
                -2.5,
                9.0,
                -7.0,
                4.25,
                -8.25,
                0.0,
                7.5,
                -2.5,
                -8.25,
                5.5,
                -2.25,
                0.25,
                -3.75,
                5.25,
                -3.5,
                -7.25,
                4.5,
                0.0,
                -5.0,
                4.0,
                6.0,
                -6.0,
                -1.5,
                7.5,
                5.5,
                3.75,
                4.25,
            ],
            "float32",
        ).reshape((2, 2, 3, 3)),
        "x2": np.array([-5.75, 6.25, 3.75, -4.0, -9.5, -8.0], "float32").reshape((1, 2, 1, 3)),
    },
    {
        "x1": np.array([-1.5, -0.75, 0.5, 3.0, -2.5, 2.0, -0.75, -1.0, 1.0], "float32").reshape((1, 1, 3, 3)),
        "x2": np.array([-0.75, 2.5, -2.0, -3.0, 1.5, 2.25], "float32").reshape((1, 2, 1, 3)),
    },
    {
        "x1": np.array(
            [
                -3.0,
                1.5,
                3.0,
                -0.25,
                -1.5,
                0.75,
                0.25,
                -3.0,
                2.25,
                2.0,
                -0.25,
                1.0,
                1.0,
                1.0,
                2.75,
                -3.0,
                -1.0,
                -2.5,
                -1.0,
                3.0,
                -0.5,
                2.75,
                -0.25,
                -0.75,
                -3.0,
                -2.0,
                1.25,
                2.5,
                -1.0,
                -2.75,
                2.0,
                1.75,
                -1.75,
                -1.0,
                -1.5,
                3.0,
                0.75,
                -2.0,
                0.5,
                2.0,
                -2.75,
                -2.75,
                -0.5,
                -2.25,
                -2.5,
                1.0,
                -0.75,
                0.75,
                -0.25,
                0.75,
                -1.75,
                -2.0,
                -0.25,
                2.5,
                -1.0,
                -1.5,
                0.25,
                3.0,
                -2.75,
                -0.5,
                -1.75,
                -2.75,
                1.75,
                -2.0,
                -1.0,
                -3.0,
                1.25,
                -2.75,
                -1.25,
                -2.75,
                -1.25,
                -0.75,
            ],
            "float32",
        ).reshape((2, 2, 6, 3)),
        "x2": np.array([-0.25, -1.0, 1.0, 2.75, -2.0, -1.0], "float32").reshape((1, 2, 1, 3)),
    },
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
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def check(model, expected):
    def interface(model):
        defaults = [tensor.name for tensor in model.graph.initializer]
        ends = [value for value in (*model.graph.input[:0], *model.graph.output) if value.name not in defaults]
        return [(value.name, value.type.tensor_type.elem_type) for value in ends]

    before, optimised = interface(model), optimise(model)
    onnx.checker.check_model(optimised, full_check=True)
    assert interface(optimised) == before, f"the interface was {before} and is now {interface(optimised)}"
    results = [run(optimised, inputs) for inputs in TRIALS]
    for value, got in zip([*optimised.graph.output] * len(TRIALS), chain(*results), strict=True):
        dims = zip([dim.dim_value for dim in value.type.tensor_type.shape.dim], np.shape(got), strict=False)
        assert all(dim in (0, size) for dim, size in dims), f"{value.name} is not of its declared shape"
    for want, got in zip(chain(*expected), chain(*results), strict=True):
        tolerance = {"float16": 0.01, "float32": 0.0001, "float64": 0.0001}.get(np.asarray(want).dtype.name, 0)
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance / 10, strict=True)


def fails(text):
    """In a process of its own, since the fault may be a native crash or a hang."""
    try:
        model = onnx.parser.parse_model(text)
        onnx.checker.check_model(model, full_check=True)
        expected = [run(model, inputs) for inputs in TRIALS]
    except Exception as error:
        print("cannot run the original:", error)
        sys.exit(2)
    sys.stdout.flush()
    if hasattr(os, "fork") and (child := os.fork()):
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        print("ok" if not status else "FAILS" if status > 0 else f"FAILS: {signal.strsignal(-status)}")
        return bool(status)
    getattr(signal, "alarm", int)(60)
    status = 0
    try:
        check(model, expected)
    except Exception:
        traceback.print_exc(-3, sys.stdout)
        status = 1
    sys.stdout.flush()
    return os._exit(status) if hasattr(os, "fork") else status


if __name__ == "__main__":
    failed = False
    for title, text in MODELS.items():
        print(f"== {title}")
        failed |= fails(text)
    sys.exit(int(failed))
