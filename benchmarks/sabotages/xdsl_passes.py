"""Passes on xDSL modules that are wrong on purpose, and a harmless one."""

from xdsl.dialects import arith, builtin
from xdsl.rewriter import InsertPoint, Rewriter


def _last(module, holds):
    return next((op for op in reversed(list(module.walk())) if holds(op)), None)


def _is_number(value):
    return isinstance(value.type, (builtin.IndexType, builtin.Float32Type, builtin.Float64Type)) or (
        value.type in (builtin.i32, builtin.i64)
    )


def negate_output(module):
    op = _last(module, lambda op: op.name in ("func.return", "test.op") and op.operands and _is_number(op.operands[0]))
    if op is not None:
        value = op.operands[0]
        if isinstance(value.type, builtin.AnyFloat):
            negated = arith.SubfOp(zero := arith.ConstantOp(builtin.FloatAttr(0.0, value.type)), value)
        else:
            negated = arith.SubiOp(zero := arith.ConstantOp(builtin.IntegerAttr(0, value.type)), value)
        Rewriter.insert_op([zero, negated], InsertPoint.before(op))
        op.operands[0] = negated.result


def drop_store(module):
    if op := _last(module, lambda op: op.name in ("memref.store", "affine.store")):
        Rewriter.erase_op(op)


def swap_subtraction(module):
    if op := _last(module, lambda op: op.name in ("arith.subi", "arith.subf")):
        op.operands = op.operands[::-1]


def use_before_definition(module):
    """The verifier accepts its output."""
    op = _last(
        module, lambda op: op.name.startswith("arith.") and any(each.owner is op.prev_op for each in op.operands)
    )
    if op is not None:
        maker = op.prev_op
        op.detach()
        Rewriter.insert_op(op, InsertPoint.before(maker))


def harmless(module):
    for op in module.walk():
        if op.name in ("arith.addi", "arith.muli", "arith.addf", "arith.mulf"):
            op.operands = op.operands[::-1]
    Rewriter.insert_op(arith.ConstantOp(builtin.IntegerAttr(7, builtin.i32)), InsertPoint.at_start(module.body.block))
