"""What a program computes with, besides Python's numbers. An array costs only the elements that are read."""

from __future__ import annotations

import enum
import functools
import hashlib
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

Index = tuple[int, ...]
MOST_UNSAMPLED = 16
"""Of a larger array or parallel loop, only a sample is looked at."""


class NotRunnable(Exception):
    """The interpreter cannot say what this program computes, or its behaviour is undefined for these inputs."""


class Missing(enum.Enum):
    """In the place of a number. Whatever is computed from it is missing too."""

    UNDEFINED = "undefined"
    """As after reading memory that was never written. A pass may put anything in its place."""
    SKIPPED = "skipped"
    """It lies outside the sample of a parallel loop."""


@dataclass(frozen=True)
class Symbol:
    """The result of an operation that has no semantics here. Equal symbols are equal values; unequal ones may be."""

    term: int


def digest(*parts: object) -> int:
    """Unlike `hash`, it is the same in every process."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest(), "little")


def sample(shape: Sequence[int]) -> list[Index]:
    """All indices of a small shape. Of a large one: the first, the last, and two that differ from axis to axis."""
    if math.prod(shape) <= MOST_UNSAMPLED:
        return list(itertools.product(*map(range, shape)))
    axes = [(0, (axis + 1) % size, (size // 2 + axis) % size, size - 1) for axis, size in enumerate(shape)]
    return list(dict.fromkeys(zip(*axes, strict=True)))


def dense_strides(shape: Sequence[int]) -> Index:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class Storage:
    """Elements by address: those that were stored one by one, over a function that gives all the others."""

    def __init__(self, others: Callable[[int], Any], element_type: Any = None) -> None:
        self.others, self.element_type = others, element_type
        self.stored: dict[int, Any] = {}
        self.written: dict[int, None] = {}
        """Every address that was stored to, and a sample of those that were filled. These are worth comparing."""

    def read(self, address: int) -> Any:
        return self.stored[address] if address in self.stored else self.others(address)

    def write(self, address: int, value: Any) -> None:
        self.stored[address], self.written[address] = value, None

    def copy(self) -> Storage:
        made = Storage(self.others, self.element_type)
        made.stored, made.written = dict(self.stored), dict(self.written)
        return made


@dataclass(frozen=True)
class NdArray:
    """A strided view of a storage: a memref or a field, or a tensor or vector if nothing writes to that storage."""

    storage: Storage
    shape: Index
    strides: Index
    offset: int = 0

    @staticmethod
    def of(shape: Sequence[int], element: Callable[[Index], Any], element_type: Any = None) -> NdArray:
        made = NdArray(Storage(lambda _: Missing.UNDEFINED, element_type), tuple(shape), dense_strides(shape))
        made.fill(element)
        return made

    def holds(self, index: Sequence[int]) -> bool:
        return all(0 <= position < size for position, size in zip(index, self.shape, strict=True))

    def address(self, index: Sequence[int]) -> int:
        return self.offset + sum(position * stride for position, stride in zip(index, self.strides, strict=True))

    def index_at(self, address: int) -> Index | None:
        index, rest = [0] * len(self.shape), address - self.offset
        for axis in self._axes_by_stride:
            index[axis], rest = divmod(rest, self.strides[axis])
        return tuple(index) if rest == 0 and self.holds(index) else None

    @functools.cached_property
    def _axes_by_stride(self) -> list[int]:
        axes = sorted((axis for axis, size in enumerate(self.shape) if size > 1), key=self.strides.__getitem__)
        reach = 0
        for axis in axes:
            if self.strides[axis] <= reach:  # Its elements overlap, or run backwards.
                raise NotRunnable
            reach += self.strides[axis] * (self.shape[axis] - 1)
        return axes[::-1]

    def __getitem__(self, index: Sequence[int]) -> Any:
        return self.storage.read(self.address(index)) if self.holds(index) else Missing.UNDEFINED

    def fill(self, element: Callable[[Index], Any]) -> None:
        """`element` is called later, and only for those that are read. So it must not depend on what may change."""
        before = self.storage.copy()

        @functools.cache
        def read(address: int) -> Any:
            index = self.index_at(address)
            return before.read(address) if index is None else element(index)

        self.storage.others, self.storage.stored = read, {}
        self.storage.written.update(dict.fromkeys(map(self.address, sample(self.shape))))

    def copy(self) -> NdArray:
        return replace(self, storage=self.storage.copy())

    def part(self, offsets: Sequence[int], sizes: Sequence[int], steps: Sequence[int]) -> NdArray:
        strides = tuple(stride * step for stride, step in zip(self.strides, steps, strict=True))
        return NdArray(self.storage, tuple(sizes), strides, self.address(offsets))


@dataclass(frozen=True)
class Pointer:
    """`offset` is in bytes."""

    storage: Storage
    offset: int


@dataclass(frozen=True)
class Temp:
    """A `!stencil.temp`, whose indices may be negative, and whose bounds may not be known yet."""

    element: Callable[[Index], Any]
