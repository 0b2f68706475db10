"""The layers of networks: as single operators, and written out in simpler ones as exporters do."""

from __future__ import annotations

import math
from typing import Any

from ..graphs import FLOATS
from .arithmetic import broadcasting, drawn_settings
from .builder import Draft, Term, require
from .recipes import rare, recipe

_IMAGES = range(3, 6)


def _sliding(b: Draft, operator: str, x: Term) -> tuple[list[int], dict[str, Any]]:
    """A kernel that fits, and how it moves."""
    require(x.size)
    sizes = x.shape[2:]
    kernel = [min(b.pick(1, 2, 2, 3), size) for size in sizes]
    settings: dict[str, Any] = {"strides": b.maybe([b.pick(1, 1, 2) for _ in sizes], 0.35)}
    style = b.rng.random()
    if style < 0.35:
        settings["pads"] = [b.rng.randrange(min(size, 2)) for size in kernel * 2]
    elif style < 0.5:
        same = ("SAME_UPPER", "SAME_LOWER") if not settings["strides"] or operator == "Conv" else ()
        settings["auto_pad"] = b.pick("VALID", "NOTSET", *same)
    if style >= 0.5 and b.chance(0.2) and b.opset >= {"AveragePool": 19, "LpPool": 18}.get(operator, 10):
        settings["dilations"] = [
            b.pick(1, 2) if 2 * k - 1 <= size else 1 for k, size in zip(kernel, sizes, strict=True)
        ]
    return kernel, settings


@recipe(_IMAGES, Conv=9, ConvTranspose=2)
def _convolution(b: Draft, operator: str, x: Term) -> Term:
    kernel, settings = _sliding(b, operator, x)
    channels = x.shape[1]
    group = b.pick(1, 1, 1, channels, 2 - channels % 2)
    each = b.pick(1, 2, channels // group if channels < 5 else 3)
    sides = (each * group, channels // group) if operator == "Conv" else (channels, each)
    weights = b.operand(x.type, (*sides, *kernel), constant=0.93, edge=0.03)
    bias = b.operand(x.type, (each * group,), edge=0.25) if b.chance(0.5) else None
    result = b.emit(
        operator, x, weights, bias, group=group if group > 1 else b.maybe(1), kernel_shape=b.maybe(kernel), **settings
    )
    require(result.size)
    return result


@recipe(_IMAGES, MaxPool=2.5, AveragePool=2.5, LpPool=0.2)
def _pool(b: Draft, operator: str, x: Term) -> Term:
    kernel, settings = _sliding(b, operator, x)
    # With a stride past the kernel, or pads, a last window may start outside. Opsets differ on whether it counts.
    is_dense = all(stride <= size for stride, size in zip(settings["strides"] or (), kernel, strict=False))
    if operator != "LpPool" and b.opset >= 10 and is_dense and not settings.keys() & {"auto_pad", "pads"}:
        settings["ceil_mode"] = b.maybe(1, 0.15)
    if operator == "AveragePool":
        settings["count_include_pad"] = b.pick(None, 0, 1)
    outputs = 2 if operator == "MaxPool" and b.chance(0.1) else 1
    return b.emit_all(operator, [x], [None] * outputs, {"kernel_shape": kernel, **settings})[0]


@recipe(_IMAGES, GlobalAveragePool=0.5, GlobalMaxPool=0.3)
@recipe(range(4, 5), LRN=0.1)
def _whole_image(b: Draft, operator: str, x: Term) -> Term:
    require(x.size)
    return b.emit(operator, x, size=3 if operator == "LRN" else None)


@recipe(range(2, 6), BatchNormalization=4)
@recipe(_IMAGES, InstanceNormalization=0.3)
def _by_channel(b: Draft, operator: str, x: Term) -> Term:
    require(x.size)
    shape = x.shape[1:2]
    operands = [b.operand(x.type, shape, constant=0.96) for _ in range(2)]
    if operator == "BatchNormalization":
        operands += [b.weight(x.type, shape), b.weight(x.type, shape, positive=True)]
    return b.emit(operator, x, *operands, **drawn_settings(b, operator, x))


@recipe(range(1, 6), LayerNormalization=0.6, **rare("RMSNormalization LpNormalization"))
def _by_axis(b: Draft, operator: str, x: Term) -> Term:
    require(x.size)
    axis = b.pick(-1, b.axis(x.rank))
    if operator == "LpNormalization":
        return b.emit(operator, x, axis=axis, p=b.pick(None, 1, 2))
    operands = [
        b.operand(x.type, x.shape[axis:]) for _ in range(2 if operator == "LayerNormalization" and b.chance(0.6) else 1)
    ]
    return b.emit(operator, x, *operands, axis=axis, epsilon=b.maybe(0.5))


@recipe(range(1, 6), MatMul=6)
def _product(b: Draft, operator: str, x: Term) -> Term:
    require(x.size)
    batch = b.pick((), (), (), x.shape[:-2], (b.size(),) if x.rank < 3 else ())
    if b.chance(0.2):
        return b.emit(operator, b.operand(x.type, (*batch, b.size(), x.shape[-2:][0]), constant=0.5), x)
    shape = (*batch, x.shape[-1], b.pick(b.size(), x.shape[-1])) if b.chance(0.92) else x.shape[-1:]
    return b.emit(operator, x, b.operand(x.type, shape, constant=0.7, edge=0.03))


@recipe(range(2, 3), Gemm=6)
def _gemm(b: Draft, operator: str, x: Term) -> Term:
    require(x.size)
    flip_a, flip_b, is_second = b.pick(None, None, 0, 1), b.pick(None, 0, 1, 1), b.chance(0.15)
    if is_second:
        (inner, columns), rows = x.shape[:: -1 if flip_b else 1], b.size()
        pair = [b.operand(x.type, (rows, inner)[:: -1 if flip_a else 1], constant=0.4), x]
    else:
        (rows, inner), columns = x.shape[:: -1 if flip_a else 1], b.size()
        pair = [x, b.operand(x.type, (inner, columns)[:: -1 if flip_b else 1], edge=0.03)]
    shape = b.pick((columns,), (columns,), (columns,), (1, columns), (rows, 1), (rows, columns), (1,), ())
    bias = b.operand(x.type, shape, edge=0.25) if b.opset < 11 or b.chance(0.6) else None
    alpha, beta = (b.pick(None, None, None, 1.0, 2.0, 0.5, *extra) for extra in ((), (0.0,)))
    return b.emit(operator, *pair, bias, transA=flip_a, transB=flip_b, alpha=alpha, beta=beta)


@recipe(range(2, 5), Einsum=0.4)
def _einsum(b: Draft, operator: str, x: Term) -> Term:
    require(x.size)
    batch, size = "ab"[: x.rank - 2], b.size()
    right, sizes = b.pick(("jk", (x.shape[-1], size)), ("kj", (size, x.shape[-1])))
    other, result = b.operand(x.type, (*x.shape[:-2], *sizes), constant=0.5), b.pick("ik", "ik", "ki")
    shape = (*x.shape[:-2], *(x.shape[-2], size)[:: 1 if result == "ik" else -1])
    return b.emit(operator, x, other, equation=f"{batch}ij,{batch}{right}->{batch}{result}", shape=shape)


class _Formula:
    """Writes a layer out. Now and then it deviates a little, and an optimiser must then leave it alone."""

    def __init__(self, b: Draft, x: Term) -> None:
        require(x.type in FLOATS and x.size)
        self.b, self.x = b, x

    def __call__(self, operator: str, *operands: Term | float, **settings: Any) -> Term:
        b = self.b
        values = [each if isinstance(each, Term) else self._number(each) for each in operands]
        if len(values) == 2 and b.chance({"Add": 0.25, "Mul": 0.25, "Sub": 0.02}.get(operator, 0)):
            values.reverse()
        return b.emit(operator, *values, **settings)

    def _number(self, value: float) -> Term:
        shape = broadcasting(self.b, self.x.shape) if self.b.chance(0.06) else ()
        value = self.b.pick(1, 2, 3) if self.b.chance(0.04) else value
        return self.b.constant(self.b.numbers(self.x.type, shape) * 0 + value, self.x.type)

    def axes(self) -> list[int]:
        rank = self.x.rank
        return [self.b.signed(rank - 1, rank)] if self.b.chance(0.7) else self.b.axes(range(rank), rank)

    def squared(self, value: Term) -> Term:
        return self("Pow", value, 2) if self.b.chance(0.7) else self("Mul", value, value)

    def scaled(self, value: Term, *operators: str) -> Term:
        for operator in operators:
            shape = self.x.shape[-1:] if self.b.chance(0.7) else broadcasting(self.b, self.x.shape)
            value = self(operator, value, self.b.operand(self.x.type, shape))
        return value


@recipe(range(1, 5), WrittenOutLayerNorm=0.5, WrittenOutRmsNorm=0.4)
def _written_norm(b: Draft, name: str, x: Term) -> Term:
    f = _Formula(b, x)
    axes, is_centred = f.axes(), "Layer" in name
    centred = f("Sub", x, f("ReduceMean", x, axes=axes, keepdims=b.maybe(1))) if is_centred else x
    variance = f("ReduceMean", f.squared(centred), axes=axes if b.chance(0.9) else f.axes(), keepdims=b.maybe(1))
    root = f("Sqrt", f("Add", variance, b.pick(1e-5, 0.5)))
    normal = f("Div", centred, root) if b.chance(0.7) else f("Mul", centred, f("Reciprocal", root))
    return f.scaled(normal, "Mul", "Add") if is_centred else f.scaled(normal, "Mul")


@recipe(range(1, 5), WrittenOutUnitNorm=0.2, WrittenOutSoftmax=0.1)
def _written_ratio(b: Draft, name: str, x: Term) -> Term:
    f = _Formula(b, x)
    top, reduction = (f("Exp", x), "ReduceSum") if "Softmax" in name else (x, b.pick("ReduceL2", "ReduceL1"))
    return f("Div", top, f(reduction, top, axes=f.axes(), keepdims=b.pick(None, 1, 1, 0)))


@recipe(WrittenOutGelu=0.5)
def _written_gelu(b: Draft, _: str, x: Term) -> Term:
    f = _Formula(b, x)
    if b.chance(0.7):
        curve = f("Erf", f("Div", x, math.sqrt(2)) if b.chance(0.8) else f("Mul", x, math.sqrt(0.5)))
    else:
        curve = f("Tanh", f("Mul", f("Add", x, f("Mul", f("Pow", x, 3), 0.044715)), math.sqrt(2 / math.pi)))
    gate = f("Add", curve, 1)
    return f("Mul", f("Mul", x, gate), 0.5) if b.chance(0.6) else f("Mul", f("Mul", x, 0.5), gate)


@recipe(WrittenOutSwish=0.4)
def _written_swish(b: Draft, _: str, x: Term) -> Term:
    f = _Formula(b, x)
    if b.chance(0.6):
        return f("Mul", x, f("Sigmoid", f("Mul", x, 1.702) if b.chance(0.5) else x))
    gate = b.emit("Clip", f("Add", x, 3), min=b.constant(0, x.type), max=b.constant(6, x.type))
    return f("Div", f("Mul", x, gate), 6)


@recipe(range(2, 4), WrittenOutAttention=0.5)
def _written_attention(b: Draft, _: str, x: Term) -> Term:
    f, width = _Formula(b, x), b.pick(2, 4)
    parts = [b.emit("MatMul", x, b.operand(x.type, (x.shape[-1], width), constant=0.95, edge=0)) for _ in range(3)]
    if b.chance(0.3):
        return parts[0]
    if b.chance(0.5):
        parts = [f("Add", each, b.weight(x.type, (width,))) for each in parts]
    if x.rank == 2:
        query, key, value = parts[0], b.emit("Transpose", parts[1]), parts[2]
    else:
        heads = [b.emit("Reshape", each, b.constant([*x.shape[:2], 2, width // 2])) for each in parts]
        perms = [0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]
        query, key, value = (b.emit("Transpose", each, perm=perm) for each, perm in zip(heads, perms, strict=True))
    scores = f(b.pick("Div", "Mul"), b.emit("MatMul", query, key), b.pick(2, 4))
    result = b.emit("MatMul", b.emit("Softmax", scores, axis=b.pick(scores.rank - 1, scores.rank - 1, -1, 1)), value)
    if x.rank == 3:
        result = b.emit("Reshape", b.emit("Transpose", result, perm=[0, 2, 1, 3]), b.constant([*x.shape[:2], width]))
    return result
