"""The optimisers, their rules, and how to run some of the rules only.

A tool's functions import what they need themselves, since the tool may be missing and an exported script quotes them.
Each list of rules starts with those that prepare the ground for others: the last that a failure needs names it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple


def onnxscript_rules() -> dict[str, Any]:
    import onnx_ir.passes.common as passes
    from onnxscript import optimizer, rewriter

    rules: dict[str, Any] = {"FoldConstants": optimizer._constant_folding.FoldConstantsPass}
    for name in "Inline", "LiftConstantsToInitializers", "LiftSubgraphInitializersToMainGraph":
        rules[name] = getattr(passes, name + "Pass")
    for name in "DeduplicateInitializers", "CommonSubexpressionElimination":
        rules[name] = getattr(passes, name + "Pass")
    for (_, operator), evaluators in optimizer._constant_folding.registry.op_evaluators.items():
        rules["Fold" + operator] = evaluators[0].function
    for rule in rewriter._DEFAULT_REWRITE_RULES:
        name = rule.name or "_".join(str(node.op) for node in rule._target_pattern) + "_pattern"
        rules.setdefault(name, []).append(rule)
    return rules


def onnxscript_with(model: Any, chosen: list[str]) -> Any:
    from contextlib import ExitStack
    from unittest.mock import patch

    import onnx_ir
    from onnxscript import optimizer, rewriter

    def idle(_: Any, model: Any) -> Any:
        return onnx_ir.passes.PassResult(model, modified=False)

    rules, registry = onnxscript_rules(), optimizer._constant_folding.registry
    folds = {key: each for key, each in registry.op_evaluators.items() if "Fold" + key[1] in chosen}
    patterns = [rule for name, each in rules.items() if name in chosen and isinstance(each, list) for rule in each]
    off = [each for name, each in rules.items() if isinstance(each, type) and name not in chosen]
    off = [each for each in off if not (folds and each is rules["FoldConstants"])]
    with ExitStack() as patches:
        patches.enter_context(patch.object(registry, "op_evaluators", folds))
        if patterns:
            patches.enter_context(patch.object(rewriter, "_DEFAULT_REWRITE_RULES", patterns))
        for each in off if patterns else [*off, rewriter.RewritePass]:
            patches.enter_context(patch.object(each, "call", idle))
        return optimizer.optimize(model)


def onnxslim_rules() -> dict[str, Any]:
    from onnxslim import core
    from onnxslim.core import optimization
    from onnxslim.core.pattern.registry import get_fusion_patterns

    return {
        "shape_inference": core.shape_infer,
        "constant_folding": core.gs.Graph.fold_constants,
        "weight_tying": optimization.tie_weights,
        "subexpression_elimination": optimization.subexpression_elimination,
        "dead_node_elimination": optimization.dead_node_elimination,
        **{name: matchers[0].rewrite for name, matchers in get_fusion_patterns().items()},
    }


def onnxslim_with(model: Any, chosen: list[str]) -> Any:
    import onnxslim

    off = [name for name in onnxslim_rules() if name not in chosen]
    return onnxslim.slim(
        model, skip_optimizations=off, skip_fusion_patterns=off, no_shape_infer="shape_inference" in off
    )


def onnxoptimizer_rules() -> dict[str, Any]:
    import onnxoptimizer

    return dict.fromkeys(onnxoptimizer.get_fuse_and_elimination_passes())


def onnxoptimizer_with(model: Any, chosen: list[str]) -> Any:
    import onnxoptimizer

    return onnxoptimizer.optimize(model, chosen)


def onnxoptimizer_extras() -> list[str]:
    import onnxoptimizer

    return [name for name in onnxoptimizer.get_available_passes() if name not in onnxoptimizer_rules()]


def onnxsim_rules() -> dict[str, Any]:
    import onnxsim.onnxsim_cpp2py_export as native

    if hasattr(native, "_list_other_optimizers"):
        native._list_other_optimizers()  # Until then it lists only the passes that it shares with onnxoptimizer.
    passes = [*native._list_optimizers(), "fuse_matmul_add_bias_into_gemm_batched"]
    return dict.fromkeys(["shape_inference", "constant_folding", *passes])


def onnxsim_with(model: Any, chosen: list[str]) -> Any:
    import onnxsim

    off = [name for name in onnxsim_rules() if name not in chosen]
    skips = {"skip_shape_inference": "shape_inference" in off, "skip_constant_folding": "constant_folding" in off}
    return onnxsim.simplify(model, skipped_optimizers=off, **skips)[0]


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


def onnxruntime_with(model: Any, chosen: list[str] | None, saved: str = "", weights_file: str = "") -> Any:
    """Gives a session. The graph that it runs goes to the file `saved`, and its weights to `weights_file`."""
    import onnxruntime

    off = [] if chosen is None else [name for name in onnxruntime_rules() if name not in chosen]
    if "TransposeOptimizer" in off:
        off.append("TransposeOptimizer_CPUExecutionProvider")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level, options.optimized_model_filepath = 1, 4, saved
    for lossy in "session.disable_quant_qdq", "session.disable_double_qdq_remover":  # They round anew, by design.
        options.add_session_config_entry(lossy, "1")
    if weights_file:
        options.add_session_config_entry("session.optimized_model_external_initializers_file_name", weights_file)
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"], disabled_optimizers=off, enable_fallback=False
    )


def code_of(rule: Any) -> Any:
    """The function that does a rule's work."""
    if isinstance(rule, list):
        return rule[0]._replacement_pattern._function
    return getattr(rule, "call", rule)


class Tool(NamedTuple):
    """One optimiser."""

    module: str
    call: str
    """Its default call on `model`, as its users write it."""
    rules: Callable[[], dict[str, Any]]
    """Those of the default call, each with its Python code if it has any."""
    run_with: Callable[..., Any]
    extras: Callable[[], list[str]] = list
    """Rules that run only when they are named."""
    drops_unread_inputs: bool = False
    """By design."""


TOOLS = {
    "onnxscript": Tool(
        "onnxscript.optimizer", "onnxscript.optimizer.optimize(model)", onnxscript_rules, onnxscript_with
    ),
    "onnxslim": Tool("onnxslim", "onnxslim.slim(model)", onnxslim_rules, onnxslim_with, drops_unread_inputs=True),
    "onnxoptimizer": Tool(
        "onnxoptimizer", "onnxoptimizer.optimize(model)", onnxoptimizer_rules, onnxoptimizer_with, onnxoptimizer_extras
    ),
    "onnxsim": Tool("onnxsim", "onnxsim.simplify(model)[0]", onnxsim_rules, onnxsim_with),
    "onnxruntime": Tool(
        "onnxruntime", "onnxruntime.InferenceSession(model.SerializeToString())", onnxruntime_rules, onnxruntime_with
    ),
}
