"""A variant's inputs and results as the bytes that `runtime.h` reads and writes back."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from anyorder.ir.errors import IRError
from anyorder.ir.evaluate import CONVERTERS, LOSSES, evaluate
from anyorder.ir.graph import Graph
from anyorder.ir.inputs import Inputs
from anyorder.ir.limits import MAX_ELEMENTS
from anyorder.ir.memory import Container
from anyorder.ir.results import Array

_WORD = 8


@dataclass(frozen=True)
class _Slot:
    """Where a symbol or an argument lies in a block. Strides count elements."""

    dtype: str
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()

    @property
    def size(self) -> int:
        extent = 1 + sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))
        return -(-extent * np.dtype(self.dtype).itemsize // _WORD) * _WORD

    def within(self, data: bytearray, start: int) -> Array:
        width = np.dtype(self.dtype).itemsize
        return np.ndarray(self.shape, self.dtype, data, start, tuple(stride * width for stride in self.strides))


def _slot_of(container: Container, symbols: dict[str, int | float], given: Array | None) -> _Slot:
    shape = tuple(int(evaluate(size, symbols)) for size in container.shape)
    if given is None or given.shape != shape or given.dtype != container.dtype or 0 in shape:
        found = "missing" if given is None else f"{given.dtype}{list(given.shape)}"
        raise IRError(f"{container.name} must be {container.dtype}{list(shape)} and not empty, but is {found}")
    slot = _Slot(container.dtype, shape, tuple(int(evaluate(stride, symbols)) for stride in container.strides))
    if min(slot.strides) < 0 or slot.size > MAX_ELEMENTS * _WORD:
        raise IRError(f"{container.name} has a negative stride or more than {MAX_ELEMENTS} elements")
    return slot


class Block:
    """The symbols and then the arguments of one variant, each in alphabetical order."""

    def __init__(self, program: Graph, inputs: Inputs) -> None:
        dtypes = {name: program.symbols[name] for name in sorted(inputs.symbols) if name in program.symbols}
        self.symbols = {name: CONVERTERS[dtype](inputs.symbols[name], {LOSSES: []}) for name, dtype in dtypes.items()}
        self._values = inputs.arrays | self.symbols
        self._slots = {name: _Slot(dtype) for name, dtype in dtypes.items()}
        for each in sorted(program.arguments(), key=lambda each: each.name):
            self._slots[each.name] = _slot_of(each, self.symbols, inputs.arrays.get(each.name))
        header = _WORD * (3 + len(self._slots))
        *self._starts, self.size = accumulate((slot.size for slot in self._slots.values()), initial=header)

    def pack(self, entry: int) -> bytearray:
        data = bytearray(np.array([self.size, entry, len(self._slots), *self._starts], "int64").tobytes())
        data += bytes(self.size - len(data))
        for (name, slot), start in zip(self._slots.items(), self._starts, strict=True):
            slot.within(data, start)[...] = self._values[name]
        return data

    def unpack(self, data: bytearray) -> dict[str, Array]:
        places = zip(self._slots.items(), self._starts, strict=True)
        return {name: slot.within(data, start).copy() for (name, slot), start in places if name not in self.symbols}
