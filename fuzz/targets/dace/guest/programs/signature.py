"""An SDFG's arguments, and guesses at the symbols that size them."""

from __future__ import annotations

import bisect
import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import dace
import sympy
from dace.symbolic import SymExpr, issymbolic

from .. import releases

Values = dict[str, Any]

# Values for the symbols that size containers, and for the others. The next pair is tried if the program cannot
# run with one: unequal sizes show more bugs, but a program may assume that they are equal, or even, or not tiny.
_GUESSES = (((4, 5, 3, 6), 2), ((4,), 1), ((8,), 3), ((16,), 0), ((32,), 5))


def arguments(sdfg: Any) -> dict[str, Any]:
    return {name: desc for name, desc in sorted(sdfg.arrays.items()) if not desc.transient}


def guesses(sdfg: Any, given: Values, shapes: Mapping[str, Sequence[int]]) -> list[dict[str, Any]]:
    """`given` has the values of some symbols, and `shapes` those of some arguments, from which more follow."""
    assigned = {name for transition in releases.transitions(sdfg) for name in transition.assignments}
    in_layouts = {str(symbol) for desc in arguments(sdfg).values() for symbol in desc.free_symbols}
    if unknown := sorted(assigned & in_layouts - set(given)):  # Any other value would blame a sound pass.
        raise ValueError(f"it assigns {unknown[0]}, the size of an argument, so no value can be made up for that")
    # One that sizes an argument needs a value even if the SDFG assigns it.
    sizing = {name for desc in arguments(sdfg).values() for size in desc.shape for name in _names(size)}
    free = sorted({*map(str, sdfg.free_symbols), *(sizing - sdfg.constants.keys())})
    known = {name: _of_its_type(sdfg, name, given[name]) for name in free if name in given}
    known.update((name, value) for name, value in _solved(sdfg, known, shapes).items() if name in free)
    found: list[dict[str, Any]] = []
    for sizes, other in _GUESSES:
        symbols = _completed(sdfg, free, known, sizes, other)
        if all(symbols != each["symbols"] for each in found):
            values = {**sdfg.constants, **symbols}
            arrays = {name: _described(name, desc, values) for name, desc in arguments(sdfg).items()}
            lengths = sorted(set(_lengths(sdfg, values)))
            found.append({"symbols": symbols, "known": sorted(known), "arrays": arrays, "lengths": lengths})
    return found


def _of_its_type(sdfg: Any, name: str, value: float) -> float:
    is_float = name in sdfg.symbols and sdfg.symbols[name].as_numpy_dtype().kind == "f"
    return value if is_float else int(value)


def _solved(sdfg: Any, given: Values, shapes: Mapping[str, Sequence[int]]) -> Values:
    """Takes one dimension after another that has a single unknown. The host refuses a shape that is left unmet."""
    known = {**sdfg.constants, **given}
    descriptors = arguments(sdfg)
    pairs = [
        pair
        for name in sorted(shapes.keys() & descriptors.keys())
        for pair in zip(descriptors[name].shape, shapes[name], strict=False)
    ]
    pairs.sort(key=lambda pair: sympy.count_ops(_exact(pair[0])))  # `N` says more than `N // 2` does.
    for size, length in pairs * len(pairs):
        unknown = [name for name in _names(size) if name not in known]
        if len(unknown) == 1 and (value := _root(size, length, unknown[0], known)) is not None:
            known[unknown[0]] = value
    return known


def _root(size: Any, length: int, name: str, known: Values) -> int | None:
    """The least natural value of a symbol that gives a size this length. Sizes grow with their symbols."""
    with contextlib.suppress(TypeError, ZeroDivisionError):
        least = bisect.bisect_left(range(2**31), length, key=lambda value: evaluate(size, {**known, name: value}))
        return least if evaluate(size, {**known, name: least}) == length else None
    return None


def _completed(sdfg: Any, free: list[str], known: Values, sizes: tuple[int, ...], other: int) -> Values:
    in_shapes = {name for desc in sdfg.arrays.values() for size in desc.shape for name in _names(size)}
    values = dict.fromkeys(free, other)
    values.update({name: sizes[n % len(sizes)] for n, name in enumerate(name for name in free if name in in_shapes)})
    values.update(known)
    unset = set(free) - in_shapes - known.keys()
    for desc in arguments(sdfg).values():
        dimensions = list(zip(desc.shape, desc.strides, strict=True))[::-1]
        span = 1
        for size, stride in sorted(dimensions, key=lambda pair: str(pair[1]) in unset):
            if str(stride) in unset:
                values[str(stride)] = max(span, values[str(stride)])  # Any less would make elements overlap.
            every = {**sdfg.constants, **values}
            span += (evaluate(size, every) - 1) * evaluate(stride, every)
    return values


def _lengths(sdfg: Any, values: Values) -> Iterator[int]:
    """The sizes of all containers, in nested SDFGs too, as far as they are known before the program runs."""
    sizes = {size: size for desc in sdfg.arrays.values() for size in desc.shape}
    yield from _evaluable(sizes, values).values()
    for node in releases.nested_nodes(sdfg):
        yield from _lengths(node.sdfg, _evaluable(node.symbol_mapping, values))


def _evaluable(sizes: Mapping[Any, Any], values: Values) -> dict[Any, int]:
    found = {}
    for key, size in sizes.items():
        with contextlib.suppress(KeyError, TypeError, ValueError, AttributeError):
            found[key] = evaluate(size, values)
    return found


def _exact(size: Any) -> Any:
    return size.expr if isinstance(size, SymExpr) else size


def _names(size: Any) -> list[str]:
    return sorted(map(str, _exact(size).free_symbols)) if issymbolic(size) else []


def evaluate(size: Any, symbols: Values) -> int:
    size = _exact(size)
    if not issymbolic(size):
        return int(size)
    return int(size.xreplace({symbol: sympy.sympify(symbols[str(symbol)]) for symbol in size.free_symbols}))


def _described(name: str, desc: Any, values: Values) -> dict[str, Any]:
    if not isinstance(desc, (dace.data.Array, dace.data.Scalar)) or type(desc.dtype) is not dace.typeclass:
        raise TypeError(f"no value can be made up for the argument {name}, a {desc}")
    return {"dtype": desc.dtype.as_numpy_dtype().name, "shape": [evaluate(size, values) for size in desc.shape]}
