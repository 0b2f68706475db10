"""Programs that are broken on purpose, which the oracle must tell from the original."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

from xdsl.dialects import arith, builtin
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.type import get_element_type_or_self

from .interpreter.surroundings import TENSOR_TYPES
from .programs import MlirProgram
from .reduction import edited

_OUTLETS = (
    ".return",
    ".yield",
    ".store",
    ".store_result",
    ".call",
    "test.op",
    ".termop",
    ".unregistered",
    ".print_format",
)
"""How the names of operations end that hand a value on."""


def damaged(program: MlirProgram) -> Iterator[Callable[[], MlirProgram | None]]:
    """First one that is invalid, then ones that compute something else."""
    yield functools.partial(_with_use_before_definition, program)
    ops = list(enumerate(program.module.walk()))[::-1]
    for position, op in ops:
        for index, kind in enumerate(op.operand_types) if op.name.endswith(_OUTLETS) else ():
            if kind.name in TENSOR_TYPES or isinstance(
                kind, (builtin.AnyFloat, builtin.IntegerType, builtin.IndexType)
            ):
                yield functools.partial(edited, program, add_to_operand, position, index, 1)
    for position, op in ops[:-1]:
        if not op.results:
            yield functools.partial(edited, program, Rewriter.erase_op, position)


def _with_use_before_definition(program: MlirProgram) -> MlirProgram:
    maker = builtin.UnrealizedConversionCastOp.get([], [builtin.i32])
    user = builtin.UnrealizedConversionCastOp.get(maker.results, [builtin.i64])
    module = program.module.clone()
    module.body.block.add_op(builtin.ModuleOp([user, maker]))
    return MlirProgram(module)


def add_to_operand(op: Any, index: int, number: int) -> None:
    """Raises unless that operand is a number, or a tensor or vector of numbers."""
    value = op.operands[index]
    is_float = isinstance(get_element_type_or_self(value.type), builtin.AnyFloat)
    if value.type.name in TENSOR_TYPES:
        attribute = builtin.DenseIntOrFPElementsAttr.from_list(value.type, [number])
    else:
        attribute = (builtin.FloatAttr if is_float else builtin.IntegerAttr)(number, value.type)
    constant = arith.ConstantOp(attribute)
    total = arith.AddfOp(value, constant) if is_float else arith.AddiOp(value, constant)
    Rewriter.insert_op([constant, total], InsertPoint.before(op))
    op.operands[index] = total.result
