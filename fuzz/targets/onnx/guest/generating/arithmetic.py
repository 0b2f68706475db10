"""Operators that work element by element, and reductions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from onnx import TensorProto

from ..graphs import FLOATS
from .builder import BOOL, FLOAT, INT64, TYPES, Draft, Shape, Term, parameters_of, require, types_of
from .recipes import rare, recipe

_FLAGS = ("keepdims", "select_last_index", "exclusive", "reverse", "upper", "detect_negative", "detect_positive")


def drawn_settings(b: Draft, operator: str, x: Term) -> dict[str, Any]:
    """For the attributes whose meaning their name and type tell. Each is left at its default now and then."""
    settings: dict[str, Any] = {}
    for name, attribute in sorted(parameters_of(operator, b.opset)[0].items()):
        if name == "axis":
            settings[name] = b.maybe(b.axis(x.rank), 0.8 if x.rank > 1 else 1)
        elif name in _FLAGS:
            settings[name] = b.maybe(b.pick(0, 1), 0.8)
        elif name == "epsilon":
            settings[name] = b.pick(None, 1e-5, 1e-3, 0.5)
        elif attribute.type == attribute.type.FLOAT and name != "momentum":
            settings[name] = b.pick(None, None, 1.0, 0.5, 2.0, 0.25, 1 / 6)
    return settings


def positive(b: Draft, x: Term) -> Term:
    """A NaN would leave the oracle with nothing to say."""
    if x.is_positive or (x.type in FLOATS and b.chance(0.3)):  # One set of inputs is positive.
        return x
    if x.type in FLOATS and b.chance(0.5):
        return _unary(b, b.pick("Sigmoid", "Softplus"), x)
    return b.emit("Add", b.emit("Abs", x), b.constant(1, x.type))


def broadcasting(b: Draft, shape: Shape) -> Shape:
    """A shape that broadcasts with this one, now and then to something larger."""
    style = b.rng.random()
    if style < 0.3 or (not shape and style < 0.7):
        return ()
    if style < 0.4:
        return (1,) * b.rng.randint(1, len(shape) + 1)
    if style < 0.55:
        return shape
    if style < 0.85 and shape:
        axis = b.pick(min(1, len(shape) - 1), len(shape) - 1, b.rng.randrange(len(shape)))
        return tuple(size if at == axis else 1 for at, size in enumerate(shape))[b.pick(0, axis, axis) :]
    wider = tuple(b.size() if size == 1 else b.pick(1, size) for size in shape)
    return (b.size(), *wider) if b.chance(0.4) else wider


def _broadcasts(one: Shape, other: Shape) -> bool:
    return all(a == b or 1 in (a, b) for a, b in zip(reversed(one), reversed(other), strict=False))


def partner(b: Draft, x: Term, element: int | None = None) -> Term:
    element = element or x.type
    known = [each for each in b.visible if each.type == element and _broadcasts(each.shape, x.shape)]
    if known and b.chance(0.3 if len(known) > 1 else 0.1):
        return b.rng.choice(known)
    return b.operand(element, broadcasting(b, x.shape), constant=0.8, edge=0.35)


@recipe(Relu=5, Identity=2.5, Neg=1, Abs=1, Sigmoid=1, Tanh=0.6, Exp=0.6, LeakyRelu=0.5, HardSigmoid=0.4, Not=1.5)
@recipe(**rare("Floor Ceil Round Sign Erf Softplus", 0.3))
@recipe(**rare("Sin Cos Atan Sinh Cosh Asinh Softsign HardSwish Mish Gelu Swish Elu Selu Celu ThresholdedRelu", 0.1))
@recipe(**rare("Shrink BitwiseNot IsNaN IsInf", 0.1))
@recipe(range(1, 7), Softmax=1.2, LogSoftmax=0.4, Hardmax=0.1, ArgMax=0.8, ArgMin=0.5)
def _unary(b: Draft, operator: str, x: Term) -> Term:
    settings = drawn_settings(b, operator, x) | ({"approximate": b.maybe("tanh")} if operator == "Gelu" else {})
    require(x.size or "axis" not in settings)
    result = b.emit(operator, x, **settings)
    result.is_positive = operator in ("Exp", "Sigmoid", "Softplus", "Softmax", "Cosh")
    return result


@recipe(Sqrt=0.6, Log=0.6, Reciprocal=0.5)
def _of_positive(b: Draft, operator: str, x: Term) -> Term:
    return b.emit(operator, positive(b, x))


@recipe(Add=7, Mul=6, Sub=2, Min=1.5, Max=1.5, Sum=0.8, Equal=0.6, Greater=0.5, Less=0.4, And=0.6, Or=0.6)
@recipe(**rare("Mean GreaterOrEqual LessOrEqual Xor BitwiseAnd BitwiseOr BitwiseXor"))
def _binary(b: Draft, operator: str, x: Term) -> Term:
    others = b.pick(0, 1, 1, 1, 1, 2) if operator in ("Min", "Max", "Sum", "Mean") else 1
    operands = [partner(b, x) for _ in range(others)]
    operands.insert(0 if b.chance(0.65) else b.rng.randint(0, others), x)
    return b.emit(operator, *operands)


@recipe(Div=2.5, Mod=0.2)
def _quotient(b: Draft, operator: str, x: Term) -> Term:
    settings: dict[str, Any] = {"fmod": 1 if x.type in FLOATS else b.maybe(1)} if operator == "Mod" else {}
    if b.chance(0.3):
        return b.emit(operator, partner(b, x), x if x.type in FLOATS else positive(b, x), **settings)
    divisor = b.numbers(x.type, broadcasting(b, x.shape), edge=0.5, positive=True)
    sign = -1 if x.type != TensorProto.UINT8 and b.chance(0.2) else 1
    return b.emit(operator, x, b.constant(divisor * sign, x.type), **settings)


@recipe(Pow=1)
def _power(b: Draft, operator: str, x: Term) -> Term:
    power = b.pick(0, 1, 1, 2, 2, 3, *((0.5, -1) if x.type in FLOATS else ()))
    exponent = b.constant(np.full(broadcasting(b, x.shape), power), INT64 if power >= 1 and b.chance(0.2) else x.type)
    return b.emit(operator, positive(b, x) if power in (0.5, -1) else x, exponent)


@recipe(PRelu=0.2)
def _prelu(b: Draft, operator: str, x: Term) -> Term:
    require(np.broadcast_shapes(slope := broadcasting(b, x.shape), x.shape) == x.shape)
    return b.emit(operator, x, b.operand(x.type, slope))


@recipe(Clip=4)
def _clip(b: Draft, operator: str, x: Term) -> Term:
    low, high = (b.numbers(x.type, (), edge=0.3) for _ in range(2))
    low, high = (high, low) if low > high and b.chance(0.9) else (low, high)
    if x.type in FLOATS and b.chance(0.05):
        low, high = b.pick((-math.inf, high), (low, math.inf))
    bounds = [b.constant(each, x.type) if b.chance(0.93) else b.input(x.type, ()) for each in (low, high)]
    return b.emit(operator, x, min=b.maybe(bounds[0], 0.8), max=b.maybe(bounds[1], 0.8))


def condition(b: Draft, shape: Shape) -> Term:
    if b.chance(0.3):
        return b.emit("Not", b.operand(BOOL, shape, constant=0.1))
    return b.operand(BOOL, shape, constant=0.35, edge=0.5)


@recipe(Where=1.5)
def _where(b: Draft, operator: str, x: Term) -> Term:
    if x.type == BOOL:
        return b.emit(operator, x, partner(b, x, FLOAT), partner(b, x, FLOAT))
    return b.emit(operator, condition(b, broadcasting(b, x.shape)), *b.rng.sample([x, partner(b, x)], 2))


@recipe(Cast=4.5, CastLike=0.5)
def _cast(b: Draft, operator: str, x: Term) -> Term:
    # Going back to the type of an earlier value makes the round trips that exporters leave.
    to = b.pick(x.type, FLOAT, b.rng.choice(b.visible or [x]).type, *b.rng.sample(list(TYPES), 3))
    require(to != TensorProto.UINT8 or x.type not in FLOATS or x.is_positive)  # Undefined below 0.
    if operator == "Cast":
        return b.emit(operator, x, to=to)
    return b.emit(operator, x, b.operand(to, b.shape(b.pick(0, 1)), constant=0.5))


@recipe(Dropout=1)
def _dropout(b: Draft, operator: str, x: Term) -> Term:
    ratio = b.pick(None, 0, 0.5)
    settings: dict[str, Any] = {"ratio": None if ratio is None else b.constant(ratio, FLOAT)}
    if b.opset >= 12 and b.chance(0.4):  # Training is random, unless nothing is dropped.
        settings["training_mode"] = b.constant(ratio == 0 and b.chance(0.5), BOOL)
    outputs = b.pick(1, 1, 2) if b.opset >= 12 else 1
    return b.emit_all(operator, [x], [x.shape] * outputs, settings)[0]


@recipe(range(1, 7), ReduceSum=1.5, ReduceMean=1.2, ReduceMax=0.8, ReduceMin=0.4)
@recipe(range(1, 7), **rare("ReduceProd ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSum ReduceLogSumExp", 0.2))
def _reduce(b: Draft, operator: str, x: Term) -> Term:
    require(x.size)
    settings = drawn_settings(b, operator, x) | {"axes": b.maybe(b.axes(range(x.rank), x.rank), 0.85)}
    if "noop_with_empty_axes" in parameters_of(operator, b.opset)[0]:
        settings["noop_with_empty_axes"] = b.maybe(1, 0.1 if settings["axes"] else 0.4)
    return b.emit(operator, positive(b, x) if operator == "ReduceLogSum" else x, **settings)


@recipe(range(1, 7), CumSum=0.2)
def _cumulative(b: Draft, operator: str, x: Term) -> Term:
    return b.emit(operator, x, b.constant(b.axis(x.rank)), **drawn_settings(b, operator, x))


@recipe(range(1, 7), TopK=0.25)
def _top(b: Draft, operator: str, x: Term) -> Term:
    require(x.size and b.opset >= 11)
    axis = b.axis(x.rank)
    settings = {"K": [b.rng.randint(1, x.shape[axis])], "axis": axis, "largest": b.maybe(0)}
    return b.rng.choice(b.emit_all(operator, [x], [None, None], settings))


@recipe(QuantizeLinear=0.2)
def _quantise(b: Draft, operator: str, x: Term) -> Term:
    require(x.type == FLOAT and FLOAT in types_of(operator, b.opset))
    scale, zero = b.constant(b.pick(0.25, 0.125, 1), FLOAT), b.constant(b.pick(0, 3), TensorProto.INT8)
    return b.emit("DequantizeLinear", b.emit(operator, x, scale, zero), scale, zero)
