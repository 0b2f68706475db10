"""Values for a program's symbols and arguments."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from random import Random
from typing import Any

import numpy as np

from anyorder.ir.dtypes import DTYPES
from anyorder.ir.errors import ExecutionError, IRError
from anyorder.ir.evaluate import evaluate
from anyorder.ir.graph import Graph
from anyorder.ir.limits import MAX_ELEMENTS
from anyorder.ir.memory import Container
from anyorder.ir.results import Array
from anyorder.ir.symbols import free_symbols

FORMAT = 1
#: Made-up symbols lie in this range.
SYMBOL_VALUES = range(3, 6)
#: Made-up elements are whole, not 0, and at most this large, so that sums and short products are exact in any order.
LARGEST_ELEMENT = 20
_POSITIVE = range(1, LARGEST_ELEMENT + 1)
_SIGNED = [*_POSITIVE, *(-value for value in _POSITIVE)]


@dataclass
class Inputs:
    """`arrays` have their containers' logical shapes, whatever the strides. Entries that no program needs are fine."""

    symbols: dict[str, int | float] = field(default_factory=dict)
    arrays: dict[str, Array] = field(default_factory=dict)

    def to_data(self) -> dict[str, Any]:
        """Plain data for JSON or TOML."""
        arrays = {name: {"dtype": str(array.dtype), "values": array.tolist()} for name, array in self.arrays.items()}
        return {"format": FORMAT, "symbols": dict(self.symbols), "arrays": arrays}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Inputs:
        try:
            if data.get("format", FORMAT) != FORMAT:
                raise IRError(f"the inputs have format {data['format']}, and this release reads format {FORMAT}")
            symbols = dict(data.get("symbols", {}))
            arrays = {
                name: _array(name, each["dtype"], each["values"]) for name, each in data.get("arrays", {}).items()
            }
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
            raise IRError(f"malformed inputs: {type(error).__name__}: {error}") from None
        for name, value in symbols.items():
            if not isinstance(value, int | float):
                raise IRError(f"malformed inputs: the symbol {name} is not a number")
        return cls(symbols, arrays)


def _array(name: str, dtype: str, values: object) -> Array:
    given = np.array(values)
    if dtype not in DTYPES or given.dtype.kind not in "biuf":
        raise ValueError(f"{name} needs numbers, and one of the dtypes {', '.join(DTYPES)}")
    with np.errstate(all="ignore"):
        array = given.astype(dtype)
    if not DTYPES[dtype].is_float and not np.array_equal(array, given):
        raise ValueError(f"{name} has values that {dtype} cannot hold")
    return array


def make_inputs(
    program: Graph,
    seed: int = 0,
    symbols: Mapping[str, int | float] | None = None,
    arrays: Mapping[str, Array] | None = None,
    indices: bool = False,
) -> Inputs:
    """Make up whatever `symbols` and `arrays` leave open.

    A value depends only on the seed, the name, the dtype and the position, so it survives edits to the program.
    With `indices`, integer arrays hold valid indices for every dimension (longer than 1) of every argument.
    """
    values: dict[str, int | float] = {
        name: Random(f"{seed} {name}").choice(SYMBOL_VALUES) for name in free_symbols(program)
    }
    values.update({**program.defaults, **(symbols or {})})
    shapes = {each.name: _shape(each, values) for each in sorted(program.arguments(), key=lambda each: each.name)}
    shortest = min((size for shape in shapes.values() for size in shape if size > 1), default=1)
    inputs = Inputs(values, dict(arrays or {}))
    for name, shape in shapes.items():
        if name not in inputs.arrays:
            dtype = program.containers[name].dtype
            elements = Random(f"{seed} {name}").choices(_pool(dtype, shortest if indices else None), k=math.prod(shape))
            inputs.arrays[name] = np.array(elements, dtype).reshape(shape)
    return inputs


def _pool(dtype: str, index_limit: int | None) -> range | list[int]:
    if dtype == "bool":
        return range(2)
    if index_limit is not None and not DTYPES[dtype].is_float:
        return range(min(index_limit, 2 ** (DTYPES[dtype].bits - 1)))
    return _SIGNED if DTYPES[dtype].signed else _POSITIVE


def _shape(container: Container, symbols: Mapping[str, int | float]) -> tuple[int, ...]:
    shape = tuple(int(evaluate(size, symbols)) for size in container.shape)
    if min(shape) < 1 or math.prod(shape) > MAX_ELEMENTS:
        reason = f"{container.name} would have the shape {list(shape)}; it needs 1 to {MAX_ELEMENTS} elements"
        raise ExecutionError("shape", reason)
    return shape
