"""The operators that generated programs use, with a way to make up arguments for each.

A recipe need not be valid for every operand. The builder runs each call, and drops those that eager mode refuses.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch

if TYPE_CHECKING:
    from .builder import GraphBuilder

aten = torch.ops.aten
Recipe = Callable[["GraphBuilder", Any], tuple[Any, ...]]
"""From the builder and a first operand, all the arguments. A dict at the end holds the keywords."""


def _unary(b: GraphBuilder, x: Any) -> tuple[Any, ...]:
    return (x,)


def _binary(b: GraphBuilder, x: Any) -> tuple[Any, ...]:
    return (x, b.operand()) if b.rng.random() < 0.7 else (b.operand(), x)


def _with_scalar(b: GraphBuilder, x: Any) -> tuple[Any, ...]:
    return x, b.scalar()


def _arithmetic(b: GraphBuilder, x: Any) -> tuple[Any, ...]:
    return _with_scalar(b, x) if b.rng.random() < 0.3 else _binary(b, x)


def _with_alpha(b: GraphBuilder, x: Any) -> tuple[Any, ...]:
    return (*_arithmetic(b, x), {"alpha": b.scalar()}) if b.rng.random() < 0.1 else _arithmetic(b, x)


def _along(b: GraphBuilder, x: Any) -> tuple[Any, ...]:
    return x, b.dim(x)


def _reduction(b: GraphBuilder, x: Any) -> tuple[Any, ...]:
    return x, [b.dim(x)], b.rng.random() < 0.5


def _reshaping(b: GraphBuilder, x: Any) -> tuple[Any, ...]:
    shape = b.shape(x)
    return x, b.rng.choice([shape, shape[::-1], [-1], [1, *shape], [b.side, -1], [-1, b.side]])


def _slicing(b: GraphBuilder, x: Any) -> tuple[Any, ...]:
    dim = b.dim(x)
    size = b.shape(x)[dim]
    start = b.rng.choice([0, b.rng.randrange(size), -1])
    end = b.rng.choice([size, 2**63 - 1, -1, b.rng.randint(1, size)])
    return x, dim, start, end, b.rng.choice([1, 1, 1, 2])


def _selecting(b: GraphBuilder, x: Any) -> tuple[Any, ...]:
    dim = b.dim(x)
    return x, dim, b.rng.randrange(-1, b.shape(x)[dim])


def _diagonal(b: GraphBuilder, x: Any) -> tuple[Any, ...]:
    return x, b.rng.choice([0, 0, 1, -1])


def _splitting(b: GraphBuilder, x: Any) -> tuple[Any, ...]:
    dim = b.dim(x)
    size = b.shape(x)[dim]
    first = b.rng.randint(1, size)
    return x, [first, size - first] if first < size else [size], dim


def _joining(b: GraphBuilder, x: Any) -> tuple[Any, ...]:
    parts = b.siblings(x) or [x, *(b.like(b.value(x)) for _ in range(b.rng.randrange(3)))]
    return b.rng.choice([parts, parts, parts[::-1]]), b.dim(x)


def _scattering(view: Any) -> Recipe:
    def recipe(b: GraphBuilder, x: Any) -> tuple[Any, ...]:
        """The place is often that of an earlier view, and the source often comes from a view of the same kind."""
        taken = [node.args for node in b.graph.find_nodes(op="call_function", target=view)]
        base, *where = b.rng.choice(taken) if taken and b.rng.random() < 0.5 else VIEWS[view](b, x)
        if b.rng.random() < 0.4:
            return base, b.like(view(b.value(base), *where)), *where
        viewed = b.rng.choice([base, b.like(b.value(base))])
        source = b.add(view, *b.rng.choice([(viewed, *where), VIEWS[view](b, viewed)]))
        for update in b.rng.sample(list(ARITHMETIC), b.rng.randrange(3)):
            source = b.add(update, source, b.scalar())
        return base, source, *where

    return recipe


def _putting(b: GraphBuilder, x: Any) -> tuple[Any, ...]:
    index = b.index(b.shape(x)[0])
    return x, [index], b.like(b.value(x)[b.value(index)]), b.rng.random() < 0.3


def _indexing(b: GraphBuilder, x: Any) -> tuple[Any, ...]:
    dim = b.dim(x)
    return x, dim, b.index(b.shape(x)[dim])


def _index_updating(b: GraphBuilder, x: Any) -> tuple[Any, ...]:
    _, dim, index = _indexing(b, x)
    return x, dim, index, b.like(b.value(x).index_select(dim, b.value(index)))


def _ranking(b: GraphBuilder, x: Any) -> tuple[Any, ...]:
    dim = b.dim(x)
    return x, dim, b.add(aten.argmax.default, b.like(b.value(x)), dim, True)


def _each(recipe: Recipe, names: str) -> dict[Any, Recipe]:
    """`names` are overloads, such as `add.Tensor`, or operators that stand for their default one."""
    parts = (name.partition(".") for name in names.split())
    return {getattr(getattr(aten, name), overload or "default"): recipe for name, _, overload in parts}


POINTWISE: dict[Any, Recipe] = {
    **_each(_unary, "neg abs relu sigmoid tanh exp sin cos sign floor ceil round logical_not tril triu"),
    **_each(_with_alpha, "add.Tensor sub.Tensor"),
    **_each(_arithmetic, "mul.Tensor div.Tensor"),
    **_each(_binary, "maximum minimum gt.Tensor eq.Tensor logical_and"),
    **_each(_with_scalar, "clamp_min clamp_max pow.Tensor_Scalar rsub.Scalar le.Scalar ne.Scalar mul.Scalar"),
    aten.where.self: lambda b, x: (b.mask(x), x, b.operand()),
    aten.masked_fill.Scalar: lambda b, x: (x, b.mask(x), b.scalar()),
    aten.addcmul.default: lambda b, x: (x, b.operand(), b.operand()),
}
ARITHMETIC = {target: POINTWISE[target] for target in _each(_unary, "add.Tensor sub.Tensor mul.Tensor div.Tensor")}
REDUCTIONS: dict[Any, Recipe] = {
    **_each(_unary, "sum max"),
    **_each(_reduction, "sum.dim_IntList mean.dim amax amin"),
    **_each(_along, "cumsum argmax max.dim min.dim any.dim sort"),
    **_each(lambda b, x: (x, b.dim(x), False), "_softmax _log_softmax"),
}
MATRICES: dict[Any, Recipe] = {
    **_each(_binary, "mm bmm"),
    aten.addmm.default: lambda b, x: (b.operand(), x, b.operand()),
}
VIEWS: dict[Any, Recipe] = {
    **_each(_unary, "t alias detach"),
    **_each(_along, "unsqueeze squeeze.dim unbind.int"),
    aten.view.default: _reshaping,
    aten.view.dtype: lambda b, x: (x, b.value(x).dtype),
    aten.transpose.int: lambda b, x: (x, b.dim(x), b.dim(x)),
    aten.permute.default: lambda b, x: (x, b.rng.sample(range(len(b.shape(x))), len(b.shape(x)))),
    aten.expand.default: lambda b, x: (x, b.rng.choice([b.shape(x), [b.side, b.side], [2, *b.shape(x)]])),
    aten.slice.Tensor: _slicing,
    aten.select.int: _selecting,
    aten.diagonal.default: _diagonal,
    aten.split.Tensor: lambda b, x: (x, b.rng.randint(1, b.side), b.dim(x)),
    aten.split_with_sizes.default: _splitting,
}
SCATTERS: dict[Any, Recipe] = {
    aten.slice_scatter.default: _scattering(aten.slice.Tensor),
    aten.select_scatter.default: _scattering(aten.select.int),
    aten.diagonal_scatter.default: _scattering(aten.diagonal.default),
    aten.copy.default: lambda b, x: (x, b.operand()),
    aten.index_put.default: _putting,
    **_each(_index_updating, "index_add index_copy"),
    aten.scatter.value: lambda b, x: (*_ranking(b, x), b.scalar()),
}
COPIES: dict[Any, Recipe] = {
    aten.clone.default: _unary,
    aten.cat.default: _joining,
    aten.stack.default: _joining,
    aten.flip.default: lambda b, x: (x, [b.dim(x)]),
    aten.roll.default: lambda b, x: (x, [1], [b.dim(x)]),
    aten.repeat.default: lambda b, x: (x, [b.rng.choice([1, 1, 2]) for _ in b.shape(x)]),
    aten.constant_pad_nd.default: lambda b, x: (x, [b.rng.randint(-1, 1), b.rng.randint(-1, 1)], b.scalar()),
    aten.index_select.default: _indexing,
    aten.index.Tensor: lambda b, x: (x, [b.index(b.shape(x)[0])]),
    aten.gather.default: _ranking,
}
CASTS: dict[Any, Recipe] = {
    aten._to_copy.default: lambda b, x: (x, {"dtype": b.any_dtype()}),
    torch.ops.prims.convert_element_type.default: lambda b, x: (x, b.any_dtype()),
}
CONSTANTS: dict[Any, Recipe] = {
    aten.full.default: lambda b, x: (b.shape(x), b.scalar(), b.factory_keywords()),
    aten.scalar_tensor.default: lambda b, x: (b.scalar(), b.factory_keywords()),
    aten.arange.default: lambda b, x: (b.side, b.factory_keywords()),
    **_each(lambda b, x: (b.shape(x), b.factory_keywords()), "zeros ones"),
    **_each(_unary, "zeros_like ones_like"),
    **_each(_with_scalar, "full_like fill.Scalar"),
}
RANDOM: dict[Any, Recipe] = {
    **_each(_unary, "rand_like randn_like"),
    aten.rand.default: lambda b, x: (b.shape(x), {"device": torch.device("cpu")}),
    aten.randint_like.default: lambda b, x: (x, 5),
    aten.native_dropout.default: lambda b, x: (x, 0.5, True),
}
IN_PLACE: dict[Any, Recipe] = {
    **_each(_unary, "neg_ abs_ relu_ zero_"),
    **_each(_arithmetic, "add_.Tensor sub_.Tensor mul_.Tensor"),
    **_each(_with_scalar, "fill_.Scalar clamp_min_"),
    aten.copy_.default: _binary,
    aten.index_put_.default: _putting,
    aten.masked_fill_.Scalar: POINTWISE[aten.masked_fill.Scalar],
    aten.add.out: lambda b, x: (b.like(b.value(x)), b.like(b.value(x)), {"out": x}),
}

FAMILY_SHARES = [
    (ARITHMETIC, 0.7),
    (POINTWISE, 0.7),
    (REDUCTIONS, 0.3),
    (MATRICES, 0.2),
    (VIEWS, 0.65),
    (SCATTERS, 0.4),
    (COPIES, 0.4),
    (CASTS, 0.2),
    (CONSTANTS, 0.35),
    (RANDOM, 0.08),
    (IN_PLACE, 0.3),
]
"""Each family of operators, with the share of programs that may use it."""
