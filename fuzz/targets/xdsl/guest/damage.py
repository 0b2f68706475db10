"""Programs that are broken on purpose, which the oracle must tell from the original."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

from xdsl.dialects import arith, builtin
from xdsl.rewriter import InsertPoint, Rewriter

from .programs import Program
from .reduction import edited

_OUTLETS = ("func.return", "test.op", "memref.store", "affine.store", "printf.print_format")


def damaged(program: Program) -> Iterator[Callable[[], Program | None]]:
    """First one that is invalid, then ones that compute something else."""
    yield functools.partial(_with_use_before_definition, program)
    ops = list(enumerate(program.module.walk()))[::-1]
    for position, op in ops:
        if op.operands and (op.name in _OUTLETS or op.name.endswith(".yield")):
            yield functools.partial(edited, program, _add_one_to_operand, position)
    for position, op in ops[:-1]:
        if not op.results:
            yield functools.partial(edited, program, Rewriter.erase_op, position)


def _with_use_before_definition(program: Program) -> Program:
    maker = builtin.UnrealizedConversionCastOp.get([], [builtin.i32])
    user = builtin.UnrealizedConversionCastOp.get(maker.results, [builtin.i64])
    module = program.module.clone()
    module.body.block.add_op(builtin.ModuleOp([user, maker]))
    return Program(module)


def _add_one_to_operand(op: Any) -> None:
    value = op.operands[0]
    if isinstance(value.type, builtin.AnyFloat):
        total = arith.AddfOp(value, one := arith.ConstantOp(builtin.FloatAttr(1.0, value.type)))
    else:
        total = arith.AddiOp(value, one := arith.ConstantOp(builtin.IntegerAttr(1, value.type)))
    Rewriter.insert_op([one, total], InsertPoint.before(op))
    op.operands[0] = total.result
