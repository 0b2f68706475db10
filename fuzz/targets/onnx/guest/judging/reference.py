"""Runs onnx.reference: as a second opinion, and with noise where it rounds, to see how far that moves the outputs.

An optimiser may round differently, and a later Floor, Equal or ArgMax turns the last bit into a whole unit.
"""

from __future__ import annotations

import copy
import functools
import warnings
from collections.abc import Callable, Iterable, Mapping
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
_SUMS = ("Add", "Sub", "Sum", "Mean")
_MASKED = -1e4
"""Attention masks add this or less. One such element says nothing about the error of the others."""


class MetNan(ArithmeticError):
    """A NaN arose. The specification seldom says what becomes of one."""


class Overflowed(ArithmeticError):
    """An operator made an infinity out of finite operands."""


def _is_float(value: Any) -> bool:
    return isinstance(value, (np.ndarray, np.generic)) and value.dtype.name in _NOISE and value.size > 0


def _is_short(value: Any) -> bool:
    limit, grain = (32, 16) if value.dtype == np.float16 else (4096, 256)
    return bool(np.all(np.abs(value) <= limit) and np.all(value * grain % 1 == 0))


def _are_finite(values: Iterable[Any]) -> bool:
    return all(np.isfinite(each).all() for each in values if _is_float(each))


def _magnitude(value: Any) -> Any:
    return np.nan_to_num(np.abs(value.astype(np.float64)), posinf=0)


def _noisy(node: Any, signs: Callable[[Any], Any], run: Callable[..., Any], *inputs: Any, **options: Any) -> Any:
    outputs, operator = run(*inputs, **options), node.op_type
    floats = [each for each in (*inputs, *outputs) if _is_float(each)]
    if any(np.isnan(each).any() for each in floats):
        raise MetNan
    if operator in _NEVER_ROUND.split():
        return outputs
    if _are_finite(inputs) and not _are_finite(outputs):
        raise Overflowed
    if operator in _EXACT_ON_SHORT_NUMBERS.split() and all(map(_is_short, floats)):
        return outputs
    # A sum may cancel, so its error follows its largest term and not its result.
    terms = floats if operator in (*_SUMS, "ReduceSum", "ReduceMean") else [*filter(_is_float, outputs)]
    scale = max((_magnitude(each[each > _MASKED]).max(initial=0) for each in terms), default=0.0)
    scale = scale if operator in ("Mul", "Div", "Cast", "Sqrt", "Exp", "Pow") else max(scale, 1.0)

    def shaken(value: Any) -> Any:
        error = functools.reduce(np.maximum, map(_magnitude, floats if operator in _SUMS else [value]), scale)
        return np.asarray(value + signs(value.shape) * _NOISE[value.dtype.name] * error, value.dtype)

    return tuple(shaken(each) if _is_float(each) else each for each in outputs)


def reference_outputs(
    model: ModelProto, inputs: Mapping[str, Any], signs: Callable[[Any], Any] | None = None, **options: bool
) -> Any:
    """`signs` gives the noise for a shape, from -1 to 1. With it, this raises `MetNan` or `Overflowed`."""

    class Evaluator(ReferenceEvaluator):  # type: ignore[misc]
        """It makes the evaluators of subgraphs from its own class."""

        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options)
            for node in self.rt_nodes_ if signs else ():
                node.run = functools.partial(_noisy, node.onnx_node, signs, node.run)  # type: ignore[arg-type]

    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return Evaluator(model).run(None, copy.deepcopy(dict(inputs)), **options)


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
