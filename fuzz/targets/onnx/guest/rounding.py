"""How far rounding alone can move a model's outputs, by running onnx.reference with noise where it rounds.

An optimiser may round differently, and a later Floor, Equal or ArgMax turns the last bit into a whole unit.
"""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from onnx import ModelProto
from onnx.reference import ReferenceEvaluator

_NEVER_ROUND = """
    Abs Ceil CenterCropPad Clip Compress Concat Constant ConstantOfShape DepthToSpace Dropout Expand EyeLike Flatten
    Floor Gather GatherElements GatherND GlobalMaxPool Hardmax Identity If Loop Max MaxPool Min Neg OneHot Pad ReduceMax
    ReduceMin Relu Reshape ReverseSequence Round Scan ScatterElements ScatterND SequenceAt ConcatFromSequence Sign Slice
    SpaceToDepth Split Squeeze Tile TopK Transpose Trilu Unsqueeze Where
"""
_EXACT_ON_SHORT_NUMBERS = "Add Cast CastLike Conv ConvTranspose CumSum Einsum Gemm MatMul Mul PRelu ReduceSum Sub Sum"
_NOISE = {"float16": 2.0**-9, "float32": 2.0**-20, "float64": 2.0**-20}
"""A few units in the last place. Attributes are float32, so a fusion may round a double to that."""


class NotFinite(ArithmeticError):
    """A NaN or an overflow arose. The specification seldom says what becomes of those."""


def _is_float(value: Any) -> bool:
    return isinstance(value, (np.ndarray, np.generic)) and value.dtype.name in _NOISE and value.size > 0


def _is_short(value: Any) -> bool:
    limit, grain = (32, 16) if value.dtype == np.float16 else (4096, 256)
    return bool(np.all(np.abs(value) <= limit) and np.all(value * grain % 1 == 0))


def _noisy(node: Any, signs: Callable[[Any], Any], run: Callable[..., Any], *inputs: Any, **options: Any) -> Any:
    outputs = run(*inputs, **options)
    floats = [each for each in (*inputs, *outputs) if _is_float(each)]
    if any(np.isnan(each).any() for each in floats):
        raise NotFinite
    if node.op_type in _NEVER_ROUND.split():
        return outputs
    if not all(np.isfinite(each).all() for each in floats):
        raise NotFinite
    if node.op_type in _EXACT_ON_SHORT_NUMBERS.split() and all(map(_is_short, floats)):
        return outputs
    # A sum may cancel, so its error follows its largest term and not its result.
    terms = floats if node.op_type in ("Add", "Sub", "Sum", "Mean", "ReduceSum", "ReduceMean") else outputs
    scale = max((float(np.abs(each).max()) for each in terms if _is_float(each)), default=0.0)
    scale = scale if node.op_type in ("Mul", "Div", "Cast", "Sqrt", "Exp", "Pow") else max(scale, 1.0)
    return tuple(
        np.asarray(each + signs(each.shape) * _NOISE[each.dtype.name] * scale, each.dtype) if _is_float(each) else each
        for each in outputs
    )


def reference_outputs(
    model: ModelProto, inputs: Mapping[str, Any], signs: Callable[[Any], Any] | None = None, **options: bool
) -> Any:
    """`signs` gives the noise for a shape, from -1 to 1. With it, this raises `NotFinite`."""

    class Evaluator(ReferenceEvaluator):  # type: ignore[misc]
        """It makes the evaluators of subgraphs from its own class."""

        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options)
            for node in self.rt_nodes_ if signs else ():
                node.run = functools.partial(_noisy, node.onnx_node, signs, node.run)  # type: ignore[arg-type]

    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return Evaluator(model).run(None, {name: value.copy() for name, value in inputs.items()}, **options)


def shaken_outputs(model: ModelProto, inputs: Mapping[str, Any], runs: int) -> list[Any]:
    """The outputs of up to so many noisy runs: all upwards, all downwards, then at random."""
    rng, shapes = np.random.default_rng(0), []

    def upwards(shape: Any) -> float:
        shapes.append(shape)
        return 1.0

    reference_outputs(model, inputs, lambda _: 0.0)  # Noise would move a divisor off zero, and so hide the overflow.
    results = [reference_outputs(model, inputs, upwards)]
    for number in range(1, runs if shapes else 0):
        noise = (lambda shape: rng.uniform(-1, 1, shape)) if number > 1 else (lambda shape: -1)
        results.append(reference_outputs(model, inputs, noise))
    return results
