"""`stencil`. The body of an apply runs only for the points that the comparison asks for."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from xdsl.traits import is_side_effect_free

from .control import leave_region
from .machine import Machine, known, semantics
from .surroundings import shifted
from .values import Index, Missing, NdArray, NotRunnable, Temp, dense_strides

semantics("stencil.return")(leave_region)


@semantics("stencil.load")
def run_stencil_load(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return [within(op.res.type.bounds, as_temp(operands[0], op.field.type).element)]


@semantics("stencil.store")
def run_stencil_store(machine: Machine, op: Any, operands: list[Any]) -> Any:
    write_field(operands[1], op.field.type, op.bounds, operands[0].element)
    return ()


@semantics("stencil.external_store")
def run_external_store(machine: Machine, op: Any, operands: list[Any]) -> Any:
    if operands[0].storage is not operands[1].storage:  # Only a field that is a view of the memref has a clear meaning.
        raise NotRunnable
    return ()


@semantics("stencil.buffer")
def run_buffer(machine: Machine, op: Any, operands: list[Any]) -> Any:
    kind = op.res.type
    if kind.name == "stencil.temp":
        return operands
    return [NdArray.of(kind.get_shape(), lambda index: operands[0].element(shifted(index, tuple(kind.bounds.lb))))]


@semantics("stencil.apply")
def run_apply(machine: Machine, op: Any, operands: list[Any]) -> Any:
    if not all(map(is_side_effect_free, op.region.block.ops)):
        raise NotRunnable
    given, fields = operands[: len(op.args)], operands[len(op.args) :]
    inner = machine.fork()
    arguments = [
        field_argument(inner, value, kind, fields) if kind.name == "stencil.field" else value
        for value, kind in zip(given, op.args.types, strict=True)
    ]
    bounds = op.res[0].type.bounds if op.res else op.bounds
    unroll = tuple(op.region.block.last_op.unroll or [1] * op.get_rank())
    corner = tuple(getattr(bounds, "lb", [0] * len(unroll)))
    if hasattr(bounds, "lb") and any(size % step for size, step in zip(sizes_of(bounds), unroll, strict=True)):
        raise NotRunnable

    @functools.cache
    def returned(point: Index) -> Any:
        inner.point = point
        return inner.run_region(op.region, arguments)

    def element(result: int, index: Index) -> Any:
        """An unrolled body gives each result for a whole box of points."""
        in_box = [(position - first) % step for position, first, step in zip(index, corner, unroll, strict=True)]
        number = sum(position * stride for position, stride in zip(in_box, dense_strides(unroll), strict=True))
        return returned(shifted(index, in_box, -1))[result * math.prod(unroll) + number]

    for position, (field, kind) in enumerate(zip(fields, op.dest.types, strict=True)):
        write_field(field, kind, bounds, functools.partial(element, len(op.res) + position))
    return [within(each.type.bounds, functools.partial(element, each.index)) for each in op.res]


@semantics("stencil.access")
def run_access(machine: Machine, op: Any, operands: list[Any]) -> Any:
    point = machine.point if op.offset_mapping is None else [machine.point[axis] for axis in op.offset_mapping]
    return [operands[0].element(shifted(point, tuple(op.offset)))]


@semantics("stencil.index")
def run_stencil_index(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return [shifted(machine.point, tuple(op.offset))[op.dim.value.data]]


@semantics("stencil.dyn_access")
def run_dynamic_access(machine: Machine, op: Any, operands: list[Any]) -> Any:
    index = tuple(map(known, operands[1:]))
    distances = zip(op.lb, shifted(index, machine.point, -1), op.ub, strict=True)
    is_declared = all(least <= distance <= most for least, distance, most in distances)
    return [operands[0].element(index) if is_declared or not machine.is_original else Missing.UNDEFINED]


@semantics("stencil.store_result")
def run_store_result(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return operands or [Missing.UNDEFINED]


@semantics("stencil.combine")
def run_combine(machine: Machine, op: Any, operands: list[Any]) -> Any:
    if op.lowerext or op.upperext:
        raise NotRunnable

    def element(result: int, index: Index) -> Any:
        is_lower = index[op.dim.value.data] < op.index.value.data
        return operands[result if is_lower else len(op.lower) + result].element(index)

    return [within(each.type.bounds, functools.partial(element, each.index)) for each in op.results]


def within(bounds: Any, element: Callable[[Index], Any]) -> Temp:
    if not hasattr(bounds, "lb"):
        return Temp(element)
    ranges = list(map(range, bounds.lb, bounds.ub))
    return Temp(lambda index: element(index) if all(map(range.__contains__, ranges, index)) else Missing.UNDEFINED)


def as_temp(field: NdArray, kind: Any) -> Temp:
    held, corner = field.copy(), tuple(kind.bounds.lb)
    return Temp(lambda index: held[shifted(index, corner, -1)])


def field_argument(inner: Machine, field: NdArray, kind: Any, written: list[NdArray]) -> Temp:
    """Of a field that the apply also writes, another point may or may not have been written yet."""
    temp = as_temp(field, kind)
    if all(field.storage is not each.storage for each in written):
        return temp
    return Temp(lambda index: temp.element(index) if index == inner.point else Missing.UNDEFINED)


def write_field(field: NdArray, kind: Any, bounds: Any, element: Callable[[Index], Any]) -> None:
    corner, sizes = tuple(bounds.lb), sizes_of(bounds)
    offsets = shifted(corner, tuple(kind.bounds.lb), -1)
    if not (field.holds(offsets) and field.holds([each - 1 for each in shifted(offsets, sizes)])):
        raise NotRunnable
    field.part(offsets, sizes, [1] * len(sizes)).fill(lambda index: element(shifted(index, corner)))


def sizes_of(bounds: Any) -> Index:
    return shifted(tuple(bounds.ub), tuple(bounds.lb), -1)
