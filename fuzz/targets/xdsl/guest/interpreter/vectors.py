"""`vector` and `ptr_xdsl`, for vectors of one dimension, and memory that is read as one type of element."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from .arithmetic import width_of
from .machine import Machine, known, semantics
from .surroundings import laid_out
from .values import NdArray, NotRunnable, Pointer


@semantics("vector.broadcast")
def run_broadcast(machine: Machine, op: Any, operands: list[Any]) -> Any:
    if isinstance(operands[0], NdArray):
        raise NotRunnable
    return [NdArray.of(op.results[0].type.get_shape(), lambda _: operands[0])]


@semantics("vector.extract")
def run_extract(machine: Machine, op: Any, operands: list[Any]) -> Any:
    [vector] = operands
    return [vector[op.static_position.get_values()]]


@semantics("vector.load")
def run_vector_load(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return [row_of(operands[0], operands[1:], op.results[0].type).copy()]


@semantics("vector.store")
def run_vector_store(machine: Machine, op: Any, operands: list[Any]) -> Any:
    write_row(row_of(operands[1], operands[2:], op.operands[0].type), operands[0])
    return ()


@semantics("ptr_xdsl.type_offset")
def run_type_offset(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return [bytes_of(op.elem_type)]


@semantics("ptr_xdsl.to_ptr")
def run_to_pointer(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return [Pointer(operands[0].storage, operands[0].offset * bytes_of(op.operands[0].type))]


@semantics("ptr_xdsl.from_ptr")
def run_from_pointer(machine: Machine, op: Any, operands: list[Any]) -> Any:
    kind = op.results[0].type
    return [replace(laid_out(operands[0].storage, kind, kind.get_shape()), offset=pointed_at(operands[0], kind).offset)]


@semantics("ptr_xdsl.ptradd")
def run_pointer_add(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return [Pointer(operands[0].storage, operands[0].offset + known(operands[1]))]


@semantics("ptr_xdsl.load")
def run_pointer_load(machine: Machine, op: Any, operands: list[Any]) -> Any:
    row = pointed_at(operands[0], op.res.type)
    return [row.copy() if op.res.type.name == "vector" else row[(0,)]]


@semantics("ptr_xdsl.store")
def run_pointer_store(machine: Machine, op: Any, operands: list[Any]) -> Any:
    pointer, value = operands
    write_row(
        pointed_at(pointer, op.value.type), value if isinstance(value, NdArray) else NdArray.of([1], lambda _: value)
    )
    return ()


def row_of(array: NdArray, subscripts: list[Any], kind: Any) -> NdArray:
    [length], first = kind.get_shape(), list(map(known, subscripts))
    if not (array.holds(first) and array.holds([*first[:-1], first[-1] + length - 1])):
        raise NotRunnable
    return NdArray(array.storage, (length,), array.strides[-1:], array.address(first))


def write_row(row: NdArray, vector: NdArray) -> None:
    for position in range(row.shape[0]):
        row.storage.write(row.address([position]), vector[(position,)])


def pointed_at(pointer: Pointer, kind: Any) -> NdArray:
    """The memory behind a given pointer has the type that it is first used with."""
    storage, element_type = pointer.storage, getattr(kind, "element_type", kind)
    storage.element_type = storage.element_type or element_type
    address, rest = divmod(pointer.offset, bytes_of(kind))
    if rest or storage.element_type != element_type:
        raise NotRunnable
    [length] = kind.get_shape() if kind.name == "vector" else [1]
    return NdArray(storage, (length,), (1,), address)


def bytes_of(kind: Any) -> int:
    return (width_of(kind) + 7) // 8
