"""`arith` and `varith`, on numbers and on arrays. An integer is held with its sign, so true is -1."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable
from typing import Any

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, Float32Type, Float64Type, IndexType, IntegerType

from .machine import Machine, semantics, symbol_for
from .values import Missing, NdArray, NotRunnable, Storage, Symbol, dense_strides


def truncated_quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


def float_quotient(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def keeping_nan(choose: Callable[[float, float], float]) -> Callable[[float, float], float]:
    return lambda a, b: math.nan if math.isnan(a) or math.isnan(b) else choose(a, b)


def unchanged(a: Any) -> Any:
    return a


SIGNED: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("arith.addi", "arith.addf"), operator.add),
    **dict.fromkeys(("arith.subi", "arith.subf"), operator.sub),
    **dict.fromkeys(("arith.muli", "arith.mulf"), operator.mul),
    **dict.fromkeys(("arith.index_cast", "arith.extsi", "arith.trunci", "arith.extf", "arith.truncf"), unchanged),
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": operator.xor,
    "arith.shli": operator.lshift,
    "arith.shrsi": operator.rshift,
    "arith.divsi": truncated_quotient,
    "arith.remsi": lambda a, b: a - b * truncated_quotient(a, b),
    "arith.floordivsi": operator.floordiv,
    "arith.ceildivsi": lambda a, b: -(-a // b),
    "arith.minsi": min,
    "arith.maxsi": max,
    "arith.divf": float_quotient,
    "arith.negf": operator.neg,
    "arith.minimumf": keeping_nan(min),
    "arith.maximumf": keeping_nan(max),
    "arith.sitofp": float,
    "varith.add": lambda *terms: sum(terms),
    "varith.mul": lambda *factors: math.prod(factors),
    "vector.fma": lambda a, b, c: a * b + c,
}
UNSIGNED: dict[str, Callable[..., Any]] = {
    "arith.divui": operator.floordiv,
    "arith.remui": operator.mod,
    "arith.ceildivui": lambda a, b: -(-a // b),
    "arith.shrui": operator.rshift,
    "arith.minui": min,
    "arith.maxui": max,
    "arith.extui": unchanged,
    "arith.uitofp": float,
}
SHIFTS = ("arith.shli", "arith.shrsi", "arith.shrui")
ORDERINGS = (operator.lt, operator.le, operator.gt, operator.ge)
INTEGER_PREDICATES = (operator.eq, operator.ne, *ORDERINGS, *ORDERINGS)
"""By MLIR's numbers. The last four are unsigned."""
FLOAT_PREDICATES = (operator.eq, operator.gt, operator.ge, operator.lt, operator.le, operator.ne)
"""MLIR's numbers 1 to 6, which are false for NaN, and 8 to 13, which are true for it."""


@semantics("arith.constant")
def run_constant(machine: Machine, op: Any, operands: list[Any]) -> Any:
    if isinstance(op.value, DenseIntOrFPElementsAttr):
        return [dense_array(machine, op.value)]
    return [fitted(machine, op.value.value.data, op.result.type)]


def dense_array(machine: Machine, attribute: Any) -> NdArray:
    kind, shape = attribute.get_element_type(), tuple(attribute.get_shape())
    numbers = attribute.get_values()

    def read(address: int) -> Any:
        return fitted(machine, numbers[address], kind) if 0 <= address < len(numbers) else Missing.UNDEFINED

    return NdArray(Storage(read, kind), shape, dense_strides(shape))


@semantics(*SIGNED, *UNSIGNED, "arith.cmpi", "arith.cmpf", "arith.select")
def run_elementwise(machine: Machine, op: Any, operands: list[Any]) -> Any:
    shape = next((each.shape for each in operands if isinstance(each, NdArray)), None)
    if shape is None or (op.name == "arith.select" and not isinstance(operands[0], NdArray)):
        return [computed(machine, op, operands)]

    def element(index: Any) -> Any:
        return computed(machine, op, [each[index] if isinstance(each, NdArray) else each for each in operands])

    return [NdArray.of(shape, element)]


def computed(machine: Machine, op: Any, numbers: list[Any]) -> Any:
    name = op.name
    if name == "arith.select" and isinstance(numbers[0], int):
        return numbers[1] if numbers[0] else numbers[2]
    if not all(isinstance(each, (int, float)) for each in numbers):
        if Missing.SKIPPED in numbers or any(isinstance(each, Symbol) for each in numbers):
            return symbol_for(op, numbers)
        return Missing.UNDEFINED
    if name == "arith.cmpf":
        return -compare_floats(op.predicate.value.data, *numbers)
    if name in SHIFTS and not 0 <= numbers[1] < width_of(op.operands[0].type):
        return Missing.UNDEFINED
    if name in UNSIGNED or (name == "arith.cmpi" and op.predicate.value.data >= 6):
        numbers = [each % (1 << width_of(op.operands[0].type)) for each in numbers]
    if name == "arith.cmpi":
        return -INTEGER_PREDICATES[op.predicate.value.data](*numbers)
    try:
        return fitted(machine, (SIGNED.get(name) or UNSIGNED[name])(*numbers), op.results[0].type)
    except ZeroDivisionError:
        return Missing.UNDEFINED


def compare_floats(predicate: int, a: float, b: float) -> bool:
    if math.isnan(a) or math.isnan(b):
        return predicate >= 8
    if predicate in (0, 7, 14, 15):
        return predicate in (7, 15)
    return bool(FLOAT_PREDICATES[predicate % 7 - 1](a, b))


def width_of(kind: Any) -> int:
    kind = getattr(kind, "element_type", kind)
    return 64 if isinstance(kind, IndexType) else int(kind.bitwidth)


def fitted(machine: Machine, number: Any, kind: Any) -> Any:
    """Floats keep double precision, so that a pass which regroups a sum hardly changes it."""
    kind = getattr(kind, "element_type", kind)
    if isinstance(kind, (IndexType, IntegerType)):
        half = 1 << (width_of(kind) - 1)
        return (number + half) % (2 * half) - half
    if not isinstance(kind, (Float32Type, Float64Type)):  # Its rounding is coarser than the comparison.
        raise NotRunnable
    if machine.is_other_reading and isinstance(kind, Float32Type):
        return struct.unpack("f", struct.pack("f", number))[0]
    return float(number)
