"""What lies outside a function: it makes up the inputs of one run, and notes all that can be seen of that run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from xdsl.dialects.builtin import DYNAMIC_INDEX, AnyFloat, IndexType, IntegerType, StridedLayoutAttr

from .values import NdArray, NotRunnable, Pointer, Storage, Symbol, Temp, dense_strides, digest

BUFFER_TYPES = ("memref", "stencil.field")
TENSOR_TYPES = ("tensor", "vector")
INDEX_RANGES = (range(4), range(1, 6), range(2), range(1, 3))
"""By the set of inputs. Subscripts need small numbers to be in bounds, and loops need larger ones to run."""
DYNAMIC_SIZE, POINTED_ELEMENTS = 4, 1024


class Effect(NamedTuple):
    """An operation that the outside takes part in, with its operands as they were then."""

    name: str
    types: Sequence[Any]
    values: Sequence[Any]
    is_understood: bool = True
    """If not, a pass may know a way to do the same with other operations or operands."""


class Surroundings:
    """Runs with equal `seed` and `number` get equal inputs, whatever the order in which they ask for them."""

    def __init__(self, seed: int, number: int, most_steps: int, original: Surroundings | None = None) -> None:
        self.seed, self.number, self.steps_left, self.original = seed, number, most_steps, original
        self.effects: list[Effect] = []
        self.buffers: dict[str, NdArray] = {}
        """The memory that the outside can still read when the run is over."""
        self.inputs: dict[str, tuple[Any, Sequence[int]]] = {}
        """The type and shape of each."""

    def observe(self, name: str, types: Sequence[Any], values: Sequence[Any], is_understood: bool = True) -> None:
        self.effects.append(Effect(name, types, list(map(as_it_is_now, types, values)), is_understood))

    def make_up(self, name: str, value: Any) -> Any:
        """An input for an SSA value. A pass's output gets those of the original, if it can take them."""
        kind, shape = self.inputs[name] = value.type, shape_for(value)
        if self.original is not None and name in self.original.inputs:
            kind, shape = self.original.inputs[name]
            if not are_alike(kind, value.type):
                raise NotRunnable
        if kind.name == "ptr_xdsl.ptr":
            storage = Storage(lambda address: self.number_for(IntegerType(32), (name, address)))
            self.buffers[name] = NdArray(storage, (2 * POINTED_ELEMENTS,), (1,), -POINTED_ELEMENTS)
            return Pointer(storage, 0)
        if kind.name == "stencil.temp":
            return Temp(lambda index: self.element_for(kind.element_type, (name, index)))
        if kind.name not in BUFFER_TYPES + TENSOR_TYPES:
            return self.number_for(kind, name)
        storage = Storage(lambda address: self.element_for(kind.element_type, (name, address)), kind.element_type)
        made = laid_out(storage, kind, shape)
        if kind.name in BUFFER_TYPES:
            self.buffers[name] = made
        return made

    def element_for(self, kind: Any, key: object) -> Any:
        if kind.name in TENSOR_TYPES:
            return NdArray.of(kind.get_shape(), lambda index: self.number_for(kind.element_type, (key, index)))
        return self.number_for(kind, key)

    def number_for(self, kind: Any, key: object) -> Any:
        """Small, so that loops end soon and sums of floats are exact."""
        if isinstance(kind, IntegerType) and kind.bitwidth < 4:
            # Sets of inputs come in pairs with opposite conditions, so that both sides of a branch are run.
            return -((digest(self.seed, self.number // 2, key) + self.number) % 2)
        chance = digest(self.seed, self.number, key)
        if isinstance(kind, IndexType):
            choices = INDEX_RANGES[self.number % len(INDEX_RANGES)]
            return choices[chance % len(choices)]
        if isinstance(kind, IntegerType):
            return chance % 11 - 3
        return (chance % 97 - 32) / 8 if isinstance(kind, AnyFloat) else Symbol(chance)


def shape_for(value: Any) -> Sequence[int]:
    """Sizes that its type leaves open are those that it is cast to, if it is."""
    if value.type.name not in BUFFER_TYPES + TENSOR_TYPES:
        return ()
    casts = [use.operation.results[0] for use in value.uses if use.operation.name in ("memref.cast", "stencil.cast")]
    shapes = [each.type.get_shape() for each in (value, *casts)]
    return [size if size >= 0 else DYNAMIC_SIZE for size in map(max, zip(*shapes, strict=True))]


def laid_out(storage: Storage, kind: Any, shape: Sequence[int]) -> NdArray:
    layout, strides = getattr(kind, "layout", None), dense_strides(shape)
    if isinstance(layout, StridedLayoutAttr):
        strides = tuple(dense if own is None else own for own, dense in zip(layout.get_strides(), strides, strict=True))
        return NdArray(storage, tuple(shape), strides, layout.get_offset() or 0)
    if (layout is not None and layout.name != "none") or DYNAMIC_INDEX in shape:
        raise NotRunnable
    return NdArray(storage, tuple(shape), strides)


def are_alike(old: Any, new: Any) -> bool:
    """Whether a value of one type can stand for one of the other, as a memref does for a field."""
    if old.name in BUFFER_TYPES and new.name in BUFFER_TYPES and old.name != new.name:
        old_shape, new_shape = ([max(size, -1) for size in each.get_shape()] for each in (old, new))
        return bool(old_shape == new_shape and old.element_type == new.element_type)
    return bool(old == new)


def as_it_is_now(kind: Any, value: Any) -> Any:
    if isinstance(value, Temp):
        corner = tuple(kind.bounds.lb)
        return NdArray.of(kind.get_shape(), lambda index: value.element(shifted(index, corner)))
    if isinstance(value, Pointer):
        raise NotRunnable
    return value.copy() if isinstance(value, NdArray) else value


def shifted(index: Sequence[int], by: Sequence[int], times: int = 1) -> tuple[int, ...]:
    return tuple(position + times * distance for position, distance in zip(index, by, strict=True))
