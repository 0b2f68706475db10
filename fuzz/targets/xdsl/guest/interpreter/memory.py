"""`memref` and `tensor`: making arrays, taking parts of them, and reading and writing their elements."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseIntOrFPElementsAttr
from xdsl.traits import SymbolTable

from .arithmetic import dense_array
from .control import affine_values
from .machine import Machine, known, semantics
from .surroundings import laid_out
from .values import Missing, NdArray, NotRunnable, Storage


@semantics("memref.alloc", "memref.alloca", "tensor.empty", "bufferization.alloc_tensor", "stencil.alloc")
def run_alloc(machine: Machine, op: Any, operands: list[Any]) -> Any:
    kind = op.results[0].type
    shape = filled_in(kind.get_shape(), operands)
    return [laid_out(Storage(lambda _: Missing.UNDEFINED, kind.element_type), kind, shape)]


@semantics("memref.dealloc")
def run_dealloc(machine: Machine, op: Any, operands: list[Any]) -> Any:
    operands[0].fill(lambda _: Missing.UNDEFINED)
    return ()


@semantics("memref.get_global")
def run_get_global(machine: Machine, op: Any, operands: list[Any]) -> Any:
    declared = SymbolTable.lookup_symbol(op, op.name_)
    if declared not in machine.globals:
        if not isinstance(declared.initial_value, DenseIntOrFPElementsAttr):
            raise NotRunnable
        machine.globals[declared] = dense_array(machine, declared.initial_value)
        if declared.sym_visibility.data == "public":
            machine.surroundings.buffers[str(op.name_)] = machine.globals[declared]
    return [machine.globals[declared]]


@semantics("memref.load", "affine.load", "tensor.extract")
def run_load(machine: Machine, op: Any, operands: list[Any]) -> Any:
    array, *subscripts = operands
    return [array.storage.read(address_of(machine, op, array, subscripts))]


@semantics("memref.store", "affine.store")
def run_store(machine: Machine, op: Any, operands: list[Any]) -> Any:
    value, array, *subscripts = operands
    array.storage.write(address_of(machine, op, array, subscripts), value)
    return ()


@semantics("memref.copy")
def run_copy(machine: Machine, op: Any, operands: list[Any]) -> Any:
    source, target = operands
    if source.storage is target.storage or source.shape != target.shape:
        raise NotRunnable
    target.fill(source.copy().__getitem__)
    return ()


@semantics("memref.dim", "tensor.dim")
def run_dim(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return [dict(enumerate(operands[0].shape))[known(operands[1])]]


@semantics("memref.cast", "tensor.cast", "stencil.cast", "stencil.external_load")
def run_cast(machine: Machine, op: Any, operands: list[Any]) -> Any:
    sizes = zip(op.results[0].type.get_shape(), operands[0].shape, strict=True)
    if any(wanted >= 0 and wanted != size for wanted, size in sizes):
        raise NotRunnable
    return operands


@semantics("memref.subview", "tensor.extract_slice")
def run_slice(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return [slice_of(machine, op, operands[0], op.results[0].type)]


@semantics("tensor.insert_slice")
def run_insert_slice(machine: Machine, op: Any, operands: list[Any]) -> Any:
    source, made = operands[0], operands[1].copy()
    slice_of(machine, op, made, op.operands[0].type).fill(source.__getitem__)
    return [made]


def address_of(machine: Machine, op: Any, array: NdArray, subscripts: Sequence[Any]) -> int:
    """An output may go outside a view's shape: xDSL lowers stencils to negative subscripts in a view of the middle."""
    index = affine_values(op.map, subscripts) if op.name.startswith("affine.") else list(map(known, subscripts))
    if machine.is_original and not array.holds(index):
        raise NotRunnable
    return array.address(index)


def slice_of(machine: Machine, op: Any, array: NdArray, kind: Any) -> NdArray:
    """It has the rank of the type `kind`, which may leave out axes of size 1."""
    offsets, sizes, steps = (
        filled_in(static.get_values(), [machine.values[each] for each in dynamic])
        for static, dynamic in (
            (op.static_offsets, op.offsets),
            (op.static_sizes, op.sizes),
            (op.static_strides, op.strides),
        )
    )
    last = [offset + (size - 1) * step for offset, size, step in zip(offsets, sizes, steps, strict=True)]
    if machine.is_original and not (array.holds(offsets) and array.holds(last)):
        raise NotRunnable
    part, wanted, kept = array.part(offsets, sizes, steps), list(kind.get_shape()), []
    for axis, size in enumerate(op.static_sizes.get_values()):
        if wanted and (size != 1 or wanted[0] == 1 or len(wanted) == len(sizes) - axis):
            kept.append(axis)
            del wanted[0]
    return replace(part, shape=tuple(sizes[at] for at in kept), strides=tuple(part.strides[at] for at in kept))


def filled_in(static: Sequence[int], dynamic: Sequence[Any]) -> list[int]:
    if list(static).count(DYNAMIC_INDEX) != len(dynamic):
        raise NotRunnable
    given = iter(dynamic)
    return [known(next(given)) if each == DYNAMIC_INDEX else each for each in static]
