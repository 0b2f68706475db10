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
    import onnxsim
except ImportError as error:
    print("cannot run:", error)
    sys.exit(2)

MODELS = {
    "failing": """
<
   ir_version: 10,
   opset_import: ["" : 22]
>
g (float[4,3,3,3] x0, float[2,4,2] x1, bool x2, int64 x3) => (int64[1,3,3,3] y0, float[?,?,?] t0) {
   y0 = ArgMin <select_last_index: int = 1> (x0)
   t0 = Loop (x3, x2, x1) <body: graph = g (int64 x4, bool x5, float[?,?,?] x6) => (bool x5, float[1,4,2] t2) {
      t1 = ArgMin <select_last_index: int = 1> (x1)
      t2 = Cast <to: int = 1> (t1)
   }>
}
""",
    "passing": """
<
   ir_version: 10,
   opset_import: ["" : 22]
>
g (float[4,3,3,3] x0, float[2,4,2] x1, bool x2, int64 x3) => (int64[1,3,3,3] y0, float[?,?,?] t0) {
   t0 = Loop (x3, x2, x1) <body: graph = g (int64 x4, bool x5, float[?,?,?] x6) => (bool x5, float[1,4,2] t2) {
      t1 = ArgMin <select_last_index: int = 1> (x1)
      t2 = Cast <to: int = 1> (t1)
   }>
   y0 = ArgMin <select_last_index: int = 1> (x0)
}
""",
}
TRIALS = [
    {
        "x0": np.array(
            [
                -1.5,
                2.0,
                2.25,
                -2.5,
                -1.25,
                1.75,
                -2.0,
                -2.0,
                0.75,
                -2.5,
                -3.0,
                0.75,
                0.75,
                -0.25,
                2.75,
                -0.5,
                -1.25,
                0.75,
                -0.75,
                -0.75,
                2.5,
                -1.25,
                -0.75,
                -2.0,
                -3.0,
                -1.75,
                1.25,
                2.25,
                2.25,
                1.25,
                1.25,
                -3.0,
                -3.0,
                -2.0,
                3.0,
                2.0,
                2.75,
                -1.0,
                -2.25,
                2.5,
                0.75,
                -0.75,
                2.75,
                -0.75,
                1.25,
                -1.5,
                -0.5,
                1.25,
                -0.25,
                -2.25,
                -1.75,
                0.75,
                2.75,
                0.25,
                0.5,
                -0.25,
                1.5,
                -2.0,
                -1.5,
                1.75,
                -2.5,
                -1.5,
                -2.25,
                0.75,
                -1.0,
                -2.5,
                0.5,
                3.0,
                3.0,
                1.5,
                3.0,
                1.5,
                -0.5,
                1.0,
                1.75,
                0.5,
                -1.75,
                3.0,
                -1.5,
                -3.0,
                -2.75,
                -2.75,
                1.25,
                0.25,
                -2.25,
                2.0,
                -0.75,
                -2.75,
                -2.75,
                2.25,
                -0.75,
                -2.0,
                1.25,
                -1.25,
                -1.75,
                -1.75,
                -0.75,
                -2.25,
                -2.5,
                -2.75,
                -2.5,
                -0.5,
                -1.75,
                2.75,
                0.75,
                2.25,
                -2.25,
                -3.0,
            ],
            "float32",
        ).reshape((4, 3, 3, 3)),
        "x1": np.array(
            [-1.75, -2.0, -0.75, 1.0, -0.25, 2.25, -2.5, -2.0, -2.75, 0.25, -1.5, -2.5, 3.0, 3.0, 2.0, 1.0], "float32"
        ).reshape((2, 4, 2)),
        "x2": np.array([True], "bool").reshape(()),
        "x3": np.array([8], "int64").reshape(()),
    },
    {
        "x0": np.array(
            [
                0.5,
                0.75,
                0.25,
                1.5,
                0.75,
                1.0,
                0.5,
                1.25,
                0.5,
                0.25,
                1.25,
                0.25,
                1.25,
                0.5,
                0.25,
                0.25,
                1.0,
                0.75,
                1.0,
                1.5,
                0.5,
                0.5,
                0.75,
                1.25,
                1.25,
                1.5,
                0.75,
                0.25,
                1.0,
                1.25,
                0.5,
                0.5,
                1.0,
                1.0,
                0.5,
                0.75,
                0.75,
                1.0,
                1.5,
                0.75,
                0.5,
                0.25,
                0.75,
                1.0,
                0.5,
                1.5,
                1.25,
                0.25,
                1.25,
                0.5,
                1.5,
                1.0,
                0.5,
                0.5,
                0.75,
                0.75,
                0.25,
                0.25,
                0.75,
                0.25,
                1.0,
                1.0,
                1.5,
                1.5,
                1.25,
                0.75,
                1.5,
                0.5,
                0.25,
                1.5,
                0.75,
                0.5,
                0.75,
                0.5,
                0.75,
                1.5,
                0.25,
                1.5,
                1.0,
                0.75,
                0.5,
                0.5,
                0.75,
                0.75,
                1.0,
                0.5,
                1.0,
                0.5,
                0.75,
                0.5,
                0.25,
                0.25,
                0.75,
                1.5,
                0.25,
                1.5,
                0.5,
                0.75,
                0.5,
                1.5,
                1.25,
                0.25,
                1.0,
                0.75,
                1.0,
                0.5,
                1.5,
                1.0,
            ],
            "float32",
        ).reshape((4, 3, 3, 3)),
        "x1": np.array(
            [1.0, 1.0, 1.25, 0.75, 0.5, 1.5, 1.0, 0.5, 0.5, 0.75, 0.75, 0.5, 0.75, 1.25, 1.5, 0.25], "float32"
        ).reshape((2, 4, 2)),
        "x2": np.array([False], "bool").reshape(()),
        "x3": np.array([6], "int64").reshape(()),
    },
    {
        "x0": np.array(
            [
                3.0,
                -1.5,
                -1.25,
                4.25,
                -0.5,
                0.0,
                6.25,
                -1.75,
                -9.25,
                -7.75,
                1.25,
                6.75,
                -5.75,
                4.25,
                -9.75,
                0.25,
                9.5,
                2.5,
                -6.0,
                5.5,
                -3.0,
                -9.25,
                5.75,
                -0.75,
                -4.5,
                -4.0,
                7.75,
                -9.25,
                5.5,
                7.75,
                4.5,
                -5.25,
                -4.5,
                -7.0,
                -8.0,
                4.0,
                -4.5,
                9.25,
                -7.5,
                2.75,
                -6.5,
                -5.0,
                -4.75,
                6.75,
                -7.25,
                0.75,
                -7.75,
                5.5,
                8.75,
                4.0,
                8.0,
                -0.75,
                7.25,
                -2.0,
                9.5,
                -7.75,
                4.75,
                0.0,
                -4.75,
                -4.5,
                2.5,
                -2.0,
                -3.0,
                -7.25,
                7.75,
                5.75,
                3.5,
                -8.75,
                -6.0,
                -4.5,
                4.5,
                -7.0,
                -8.0,
                5.0,
                -4.75,
                7.5,
                -8.5,
                -9.0,
                6.25,
                -0.5,
                2.0,
                8.5,
                0.25,
                -5.25,
                -3.75,
                -0.75,
                8.0,
                7.25,
                -2.0,
                4.5,
                7.5,
                -2.0,
                -7.0,
                -5.0,
                4.25,
                -10.0,
                9.25,
                1.75,
                -9.25,
                -4.75,
                0.0,
                -9.5,
                -1.75,
                4.75,
                9.5,
                5.25,
                -7.75,
                4.0,
            ],
            "float32",
        ).reshape((4, 3, 3, 3)),
        "x1": np.array(
            [-3.25, 6.5, 0.0, -5.75, 9.25, 7.0, 4.25, 4.0, -2.0, 3.25, -1.75, 8.25, 8.0, -7.5, -5.25, 2.25], "float32"
        ).reshape((2, 4, 2)),
        "x2": np.array([False], "bool").reshape(()),
        "x3": np.array([-24], "int64").reshape(()),
    },
]


def optimise(model):
    return onnxsim.simplify(model)[0]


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
        ends = [value for value in (*model.graph.input[:], *model.graph.output) if value.name not in defaults]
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
