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
    import onnxruntime
except ImportError as error:
    print("cannot run:", error)
    sys.exit(2)

MODELS = {
    "failing": """
<
   ir_version: 11,
   opset_import: ["" : 23]
>
g (int64[2,2,2] x0) => (int64[2,2,2] y0) 
   <int64 c0 =  {1}, int64 c1 =  {6}>
{
   t0 = Div (c0, x0)
   y0 = Mul (t0, c1)
}
""",
}
TRIALS = [
    {"x0": np.array([4, -12, 2, 2, -10, -4, 3, 7], "int64").reshape((2, 2, 2))},
    {"x0": np.array([5, 5, 6, 4, 4, 5, 2, 3], "int64").reshape((2, 2, 2))},
    {"x0": np.array([-19, -14, 26, -39, -23, -3, -23, 25], "int64").reshape((2, 2, 2))},
]


def onnxruntime_rules() -> dict[str, Any]:
    """It has no call that lists them. These are the names in its log and its binary, for the CPU."""
    names = """
        ConstantFolding ConstantSharing CommonSubexpressionElimination EliminateIdentity EliminateDropout EliminateSlice
        UnsqueezeElimination ExpandElimination CastElimination CastChainElimination PreShapeNodeElimination
        NoopElimination TransposeOptimizer DivMulFusion FuseReluClip GemmSumFusion GemmTransposeFusion NotWhereFusion
        ConvAddFusion ConvMulFusion ConvBNFusion Pad_Fusion MatMul_BatchNormalization_Fusion ClipQuantRewrite
        ReluQuantRewrite MatMulAddFusion ReshapeFusion SliceConcatToSpaceToDepthFusion GeluFusionL1 GeluFusionL2
        LayerNormFusionL1 LayerNormFusionL2 GemmActivationFusion MatMulIntegerToFloatFusion DynamicQuantizeMatMulFusion
        ConvActivationFusion SimplifiedLayerNormFusion AttentionFusion EmbedLayerNormFusion GatherSliceToSplitFusion
        GatherToSliceFusion MatmulTransposeFusion BiasGeluFusion SkipLayerNormFusion BiasSkipLayerNormFusion
        FastGeluFusion QuickGeluFusion SwiGluFusion BiasSoftmaxFusion BiasDropoutFusion MatMulScaleFusion
        MatMulActivationFusion NchwcTransformer NhwcTransformer ConvAddActivationFusion
    """
    return dict.fromkeys(names.split())


def onnxruntime_with(model: Any, chosen: list[str] | None, saved: str = "") -> Any:
    """Gives a session, and leaves the graph that it runs in the file `saved`."""
    import onnxruntime

    off = [name for name in onnxruntime_rules() if chosen is not None and name not in chosen]
    off += ["TransposeOptimizer_CPUExecutionProvider"] * ("TransposeOptimizer" in off)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level, options.optimized_model_filepath = 1, 4, saved
    for lossy in "session.disable_quant_qdq", "session.disable_double_qdq_remover":  # They round anew, by design.
        options.add_session_config_entry(lossy, "1")
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"], disabled_optimizers=off, enable_fallback=False
    )


def optimise(model):
    return onnxruntime_with(model, None)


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
    results = [optimise(model).run(None, inputs) for inputs in TRIALS]
    for want, got in zip(chain(*expected), chain(*results), strict=True):
        tolerance = {"float16": 0.01, "float32": 0.0001, "float64": 0.0001}.get(np.asarray(want).dtype.name, 0)
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance / 10, strict=True)


def fails(text):
    """In a process of its own, since the fault may be a native crash or a hang."""
    try:
        model = onnx.parser.parse_model(text)
        onnx.checker.check_model(model, full_check=True)
        expected = [onnx.reference.ReferenceEvaluator(model).run(None, inputs) for inputs in TRIALS]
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
