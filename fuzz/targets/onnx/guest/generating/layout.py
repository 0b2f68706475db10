"""Operators that move elements, and the computations of shapes that exporters put before them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper

from .arithmetic import drawn_settings
from .builder import BOOL, FLOAT, INT64, Draft, Shape, Term, dtype_of, require
from .recipes import rare, recipe

_TO_THE_END = 2**63 - 1
_RANKED = range(1, 7)


def _dimension(b: Draft, size: int, near: Term) -> Term:
    """A vector of one element, read from the shape of some value where there is one of that size."""
    holders = [(each, axis) for each in (near, near, *b.visible) for axis, dim in enumerate(each.shape) if dim == size]
    if not holders or b.chance(0.35):
        return b.constant([size])
    value, axis = b.rng.choice(holders)
    style = b.pick("scalar", "scalar", "vector", "slice", *(["part"] if b.opset >= 15 else []))
    if style == "part":
        return b.emit("Shape", value, start=axis, end=axis + 1)
    whole, index = b.emit("Shape", value), b.signed(axis, value.rank)
    if style == "slice":
        return b.emit("Slice", whole, starts=[axis], ends=[axis + 1])
    if style == "vector":
        return b.emit("Gather", whole, indices=[index])
    return b.emit("Unsqueeze", b.emit("Gather", whole, indices=index, axis=b.maybe(0)), axes=[0])


def shape_operand(b: Draft, sizes: Sequence[int], near: Term) -> Term:
    if not sizes or b.chance(0.75):
        return b.constant(sizes)
    if (alike := [each for each in b.visible if list(each.shape) == list(sizes)]) and b.chance(0.6):
        result = b.emit("Shape", b.rng.choice(alike))
    else:
        result = b.emit("Concat", *(_dimension(b, size, near) for size in sizes), axis=0)
    result.data = np.array(sizes, np.int64)
    return result


def _regrouped(b: Draft, shape: Shape) -> list[int]:
    sizes = list(shape)
    for _ in range(b.pick(1, 1, 2, 3)):
        at, edit = b.rng.randint(0, len(sizes)), b.pick("merge", "merge", "split", "split", "one", "shuffle")
        if edit == "merge" and len(sizes) > 1:
            at = min(at, len(sizes) - 2)
            sizes[at : at + 2] = [sizes[at] * sizes[at + 1]]
        elif edit == "split" and at < len(sizes) and (factors := [f for f in (2, 3, 4) if sizes[at] % f == 0]):
            factor = b.rng.choice(factors)
            sizes[at : at + 1] = [factor, sizes[at] // factor]
        elif edit == "shuffle":
            b.rng.shuffle(sizes)
        else:
            sizes.insert(at, 1)
    return sizes


@recipe(Reshape=8)
def _reshape(b: Draft, operator: str, x: Term) -> Term:
    earlier = [each.shape for each in (x, *b.visible) if each.size == x.size]
    sizes = list(b.rng.choice(earlier)) if b.chance(0.25) else _regrouped(b, x.shape)
    allow_zero = b.pick(None, None, None, 0, 1) if b.opset >= 14 else None
    require(x.size or allow_zero)
    written = list(sizes)
    if not allow_zero and b.chance(0.3):
        written = [0 if x.shape[at : at + 1] == (size,) and b.chance(0.7) else size for at, size in enumerate(sizes)]
    if sizes and x.size and b.chance(0.35):
        written[b.rng.randrange(len(sizes))] = -1
    if 0 in written:  # Read from a shape, a 0 would be a size.
        return b.emit(operator, x, b.constant(written), allowzero=allow_zero)
    return b.emit(operator, x, shape_operand(b, written, x), allowzero=allow_zero)


@recipe(_RANKED, Transpose=7)
def _transpose(b: Draft, operator: str, x: Term) -> Term:
    axes = list(range(x.rank))
    usual = [axes[:-2] + axes[-2:][::-1], axes[:1] + axes[2:] + axes[1:2], axes[:1] + axes[1:][-1:] + axes[1:-1]]
    if 1 in x.shape:  # Moving only an axis of size 1 leaves the elements where they are.
        others = [axis for axis in axes if axis != x.shape.index(1)]
        others.insert(b.rng.randrange(x.rank), x.shape.index(1))
        usual.append(others)
    return b.emit(operator, x, perm=b.pick(None, axes, *usual, *(b.rng.sample(axes, x.rank) for _ in range(3))))


@recipe(Unsqueeze=4)
def _unsqueeze(b: Draft, operator: str, x: Term) -> Term:
    count = b.pick(1, 1, 2, len(b.last_axes) or 1)
    return b.emit(operator, x, axes=b.axes(range(x.rank + count), x.rank + count, count))


@recipe(_RANKED, Squeeze=4)
def _squeeze(b: Draft, operator: str, x: Term) -> Term:
    ones = [axis for axis, size in enumerate(x.shape) if size == 1]
    return b.emit(operator, x, axes=b.axes(ones, x.rank) if b.chance(0.85) else None)


@recipe(_RANKED, Flatten=2)
def _flatten(b: Draft, operator: str, x: Term) -> Term:
    return b.emit(operator, x, axis=b.pick(None, b.axis(x.rank), b.axis(x.rank), x.rank))


@recipe(Expand=2)
def _expand(b: Draft, operator: str, x: Term) -> Term:
    sizes = [b.pick(1, b.size()) if size == 1 else b.pick(1, size, size, size) for size in x.shape]
    sizes = b.pick(sizes, sizes, list(x.shape), sizes[1:], [b.pick(1, b.size()), *sizes])
    return b.emit(operator, x, shape_operand(b, sizes, x))


@recipe(_RANKED, Tile=0.5)
def _tile(b: Draft, operator: str, x: Term) -> Term:
    return b.emit(operator, x, repeats=[b.pick(1, 1, 1, 2) for _ in x.shape])


def _with(shape: Shape, axis: int, size: int) -> Shape:
    return tuple(size if at == axis % len(shape) else own for at, own in enumerate(shape))


@recipe(_RANKED, Concat=4)
def _concat(b: Draft, operator: str, x: Term) -> Term:
    axis, parts = b.axis(x.rank), [x]
    known = [
        e
        for e in b.visible
        if (e.type, e.rank) == (x.type, x.rank) and _with(e.shape, axis, 0) == _with(x.shape, axis, 0)
    ]
    for _ in range(b.pick(0, 1, 1, 1, 1, 2, 2)):
        shape = _with(x.shape, axis, b.size() if b.chance(0.93) else 0)
        part = b.rng.choice(known) if known and b.chance(0.5) else b.operand(x.type, shape, constant=0.5)
        parts.insert(b.rng.randint(0, len(parts)), part)
    return b.emit(operator, *parts, axis=axis)


def _cuts(b: Draft, size: int, parts: int) -> list[int]:
    ends = [0, *sorted(b.rng.sample(range(1, size), parts - 1)), size]
    return [int(each) for each in np.diff(ends)]


@recipe(_RANKED, Split=1.5)
def _split(b: Draft, operator: str, x: Term) -> Term:
    size = x.shape[axis := b.axis(x.rank)]
    require(parts := min(b.pick(1, 2, 2, 2, 3), size))
    settings: dict[str, Any] = {"axis": axis or b.maybe(0), "split": _cuts(b, size, parts)}
    if size % parts == 0 and b.chance(0.4):
        settings |= {"split": None, "num_outputs": parts if b.opset >= 18 else None}
    return b.rng.choice(b.emit_all(operator, [x], [None] * parts, settings))


def _window(b: Draft, size: int) -> tuple[int, int, int]:
    """A start, an end and a step, in any of the ways to write them."""
    start = b.pick(0, b.rng.randrange(size))
    end = b.pick(size, b.rng.randint(start + 1, size)) if b.chance(0.97) else start
    step = b.pick(1, 1, 1, 1, 1, 2, 2, -1, -2) if b.opset >= 10 else 1
    if step < 0:
        return b.pick(end - 1, end - 1 - size), b.pick(-_TO_THE_END, -size - 1) if start == 0 else start - 1, step
    written_end = b.pick(size, _TO_THE_END, size + 2) if end == size else b.pick(end, end, end - size)
    return b.pick(start, start, start, start - size), written_end, step


@recipe(_RANKED, Slice=5)
def _slice(b: Draft, operator: str, x: Term) -> Term:
    require(x.size)
    axes = b.axes(range(x.rank), x.rank) if b.chance(0.85) else list(range(b.rng.randint(1, x.rank)))
    starts, ends, steps = map(list, zip(*(_window(b, x.shape[axis]) for axis in axes), strict=True))
    settings: dict[str, Any] = {"starts": starts, "ends": ends, "axes": axes, "steps": steps}
    if axes == list(range(len(axes))) and b.chance(0.4):
        settings["axes"] = None
    if set(steps) == {1} and (b.opset < 10 or b.chance(0.35)):
        settings["steps"] = None
    if b.opset >= 10 and b.chance(0.06):
        narrow = {name: np.clip(each, 1 - 2**31, 2**31 - 1) for name, each in settings.items() if each}
        settings = {name: b.constant(each, TensorProto.INT32) for name, each in narrow.items()}
    elif b.opset >= 10 and b.chance(0.1):
        settings["ends"] = shape_operand(b, ends, x)
    return b.emit(operator, x, **settings)


@recipe(_RANKED, SlicesInTurn=0.6)
def _pieces(b: Draft, _: str, x: Term) -> Term:
    """What `chunk` and `unbind` are exported as."""
    size = x.shape[axis := b.pick(b.axis(x.rank), x.rank - 1)]
    require(size > 1)
    if size <= 3 and b.chance(0.4):
        return b.rng.choice([b.emit("Gather", x, indices=b.pick(at, at, [at]), axis=axis) for at in range(size)])
    middle = b.pick(size // 2, b.rng.randrange(1, size))
    steps = b.maybe([1]) if b.opset >= 10 else None
    parts = [
        b.emit("Slice", x, starts=[s], ends=[e], axes=[axis], steps=steps) for s, e in ((0, middle), (middle, size))
    ]
    return b.emit("Concat", *b.rng.sample(parts, 2), axis=b.pick(axis, b.axis(x.rank))) if b.chance(0.3) else parts[0]


def _indices(b: Draft, size: int, shape: Shape) -> Term:
    require(size)
    low = -size if b.opset >= 11 and b.chance(0.3) else 0
    values = np.reshape(b.rng.choices(range(low, size), k=math.prod(shape)), shape)
    values = np.arange(shape[0]) % size if len(shape) == 1 and b.chance(0.4) else values
    return b.constant(values, b.pick(INT64, INT64, INT64, TensorProto.INT32))


@recipe(_RANKED, Gather=3)
def _gather(b: Draft, operator: str, x: Term) -> Term:
    size = x.shape[axis := b.axis(x.rank)]
    shape = b.pick((), (), (1,), (size,), b.shape(1), b.shape(2))
    return b.emit(operator, x, _indices(b, size, shape), axis=axis or b.maybe(0))


@recipe(_RANKED, **rare("GatherElements ScatterElements"))
def _by_element(b: Draft, operator: str, x: Term) -> Term:
    shape = _with(x.shape, axis := b.axis(x.rank), 1)
    updates = [b.operand(x.type, shape, constant=0.4)] if operator == "ScatterElements" else []
    return b.emit(operator, x, _indices(b, x.shape[axis], shape), *updates, axis=axis)


@recipe(_RANKED, GatherND=0.15, ScatterND=0.6)
def _by_row(b: Draft, operator: str, x: Term) -> Term:
    require(size := x.shape[0])
    rows = b.pick(list(range(size)), b.rng.sample(range(size), b.rng.randint(1, size)))
    indices = b.constant(np.reshape(rows, (-1, 1)))
    if operator == "GatherND":
        return b.emit(operator, x, indices)
    reduction = b.pick(None, None, "none", "add", "mul") if b.opset >= 16 else None
    return b.emit(
        operator, x, indices, b.operand(x.type, _with(x.shape, 0, len(rows)), constant=0.2), reduction=reduction
    )


@recipe(_RANKED, Pad=4)
def _pad(b: Draft, operator: str, x: Term) -> Term:
    require(x.size)
    padded = list(range(2 if x.rank > 2 and b.chance(0.8) else 0, x.rank))
    amounts = b.pick((0,), (1,), (0, 1), (0, 1), (0, 1), (0, 1, 2), (0, 1, 2), (0, 0, 1, -1))
    axes = padded if b.opset >= 18 and b.chance(0.2) else None
    pads = [b.rng.choice(amounts) if axis in padded else 0 for _ in range(2) for axis in axes or range(x.rank)]
    mode = b.pick(
        None, None, None, "constant", "constant", "constant", "edge", "reflect", *(["wrap"] if b.opset >= 19 else [])
    )
    require(mode in (None, "constant") or 0 <= min(pads) <= max(pads) < min(x.shape[axis] for axis in padded))
    require(min(pads) >= 0 or min(x.shape[axis] for axis in padded) > 2)
    value = b.maybe(b.constant(b.pick(0, 0, b.numbers(x.type, ())), x.type), 0.4)
    filling = {"constant_value" if b.opset >= 11 else "value": value}
    return b.emit_all(operator, [x], [None], {"pads": pads, "mode": mode, "axes": axes, **filling})[0]


@recipe(Shape=2, Size=0.3)
def _measure(b: Draft, operator: str, x: Term) -> Term:
    if operator == "Shape" and b.opset >= 15 and b.chance(0.4):
        start, end = (b.maybe(b.rng.randint(-x.rank - 1, x.rank + 1), 0.6) for _ in range(2))
        return b.emit(operator, x, start=start, end=end)
    return b.emit(operator, x)


@recipe(ConstantOfShape=0.8)
def _constant_of_shape(b: Draft, operator: str, x: Term) -> Term:
    value = numpy_helper.from_array(b.numbers(x.type, (1,), edge=0.6).astype(dtype_of(x.type)))
    return b.emit(operator, shape_operand(b, x.shape, x), value=b.maybe(value, 0.8))


@recipe(_RANKED, Range=0.3)
def _range(b: Draft, operator: str, x: Term) -> Term:
    size = x.shape[axis := b.axis(x.rank)]
    limit = b.emit("Gather", b.emit("Shape", x), indices=axis) if b.chance(0.7) else b.constant(size)
    start, step = b.pick(0, 0, 1), b.pick(1, 1, 2)
    return b.emit(operator, b.constant(start), limit, b.constant(step), shape=(len(range(start, size, step)),))


@recipe(range(2, 3), EyeLike=0.1)
@recipe(range(2, 7), Trilu=0.2)
def _matrix(b: Draft, operator: str, x: Term) -> Term:
    return b.emit(operator, x, k=b.pick(None, 0, 1, -1), **drawn_settings(b, operator, x))


@recipe(range(4, 5), **rare("DepthToSpace SpaceToDepth", 0.3))
def _blocks(b: Draft, operator: str, x: Term) -> Term:
    if operator == "DepthToSpace":
        require(x.shape[1] % 4 == 0)
        return b.emit(operator, x, blocksize=2, mode=b.maybe("CRD"))
    require(x.shape[2] % 2 == x.shape[3] % 2 == 0)
    return b.emit(operator, x, blocksize=2)


@recipe(range(4, 5), Resize=0.6)
def _resize(b: Draft, operator: str, x: Term) -> Term:
    require(b.opset >= 13 and x.size)
    scales = [1, 1, b.pick(1, 2), b.pick(1, 2)]
    settings = {"mode": b.maybe("linear"), "coordinate_transformation_mode": b.maybe("asymmetric")}
    if b.chance(0.5):
        return b.emit(operator, x, scales=b.constant(scales, FLOAT), **settings)
    sizes = [size * scale for size, scale in zip(x.shape, scales, strict=True)]
    return b.emit(operator, x, sizes=shape_operand(b, sizes, x), **settings)


@recipe(OneHot=0.1)
def _one_hot(b: Draft, operator: str, x: Term) -> Term:
    require(x.type == INT64)
    return b.emit(operator, x, b.constant(3), b.constant([0, 1], FLOAT), axis=b.maybe(0))


@recipe(_RANKED, Compress=0.1)
def _compress(b: Draft, operator: str, x: Term) -> Term:
    kept = b.numbers(BOOL, (x.shape[axis := b.axis(x.rank)],))
    return b.emit(operator, x, b.constant(kept, BOOL), axis=axis, shape=_with(x.shape, axis, int(kept.sum())))


@recipe(_RANKED, SplitToSequence=0.5, SequenceConstruct=0.5)
def _through_sequence(b: Draft, operator: str, x: Term) -> Term:
    require(x.size)
    size = x.shape[axis := b.axis(x.rank)]
    if operator == "SequenceConstruct":
        parts = [x, *(b.operand(x.type, x.shape, constant=0.4) for _ in range(b.pick(0, 1, 2)))]
        sequence, shapes = b.emit(operator, *parts), [x.shape] * len(parts)
    else:
        split = b.pick(None, b.rng.randint(1, size), _cuts(b, size, min(size, 2)))
        keep, step = b.pick(None, 0, 1), split or 1
        sizes = step if isinstance(step, list) else [min(step, size - at) for at in range(0, size, step)]
        shapes = [_with(x.shape, axis, each) for each in sizes]
        shapes = [tuple(np.delete(each, axis).tolist()) for each in shapes] if keep == 0 and not split else shapes
        sequence = b.emit(operator, x, split=split, axis=axis, keepdims=None if split else keep)
    if b.chance(0.1):
        return b.emit("SequenceLength", sequence)
    if b.chance(0.6) or len(shapes[0]) != x.rank:
        at = b.axis(len(shapes))
        return b.emit("SequenceAt", sequence, position=at, shape=shapes[at])
    stacks = len(set(shapes)) == 1 and b.chance(0.4)
    joined = (np.stack if stacks else np.concatenate)([np.empty(each) for each in shapes], axis)
    return b.emit("ConcatFromSequence", sequence, axis=axis, new_axis=1 if stacks else None, shape=joined.shape)
