"""Smaller modules for the reducer. The edits know no dialect but `func`; the verifier sorts out the bad ones."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

from xdsl.dialects.builtin import DenseArrayBase, FunctionType
from xdsl.dialects.test import TestOp
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import IsTerminator

from .dominance import check_dominance
from .programs import MlirProgram

Edit = tuple[Any, ...]
"""A function that changes an operation in place, and its further arguments."""

_SEGMENTS = "operandSegmentSizes"


def size(program: MlirProgram) -> tuple[int, int]:
    """Its operations, without the module and the terminators; then all its parts."""
    ops = list(program.module.body.walk())
    blocks = [block for op in ops for region in op.regions for block in region.blocks]
    parts = sum(1 + len(op.operands) + len(op.results) for op in ops) + sum(len(block.args) for block in blocks)
    return sum(not _is_terminator(op) for op in ops), parts


def smaller(program: MlirProgram) -> Iterator[Callable[[], MlirProgram | None]]:
    """Each kind of edit is tried everywhere before the next, and on users before what they use."""
    ops = list(enumerate(program.module.walk()))
    inner_last = sorted(ops, key=lambda each: (depth_of(each[1]), -each[0]))
    for edits_of in (_bulk_removals, _removals, _replacements, _trimmings):
        for position, op in inner_last:
            for edit, *arguments in edits_of(op):
                yield functools.partial(edited, program, edit, position, *arguments)


def edited(program: MlirProgram, edit: Callable[..., object], position: int, *arguments: Any) -> MlirProgram | None:
    """A copy with the operation at that position edited. None if the edit does not fit, or leaves it invalid."""
    module = program.module.clone()
    try:
        chosen = list(module.walk())[position]
        if _is_implied(chosen):
            return None
        edit(chosen, *arguments)
        for op in module.walk():
            _update_function_type(op)
        module.verify()
        check_dominance(module)
    except Exception:
        return None
    return MlirProgram(module)


def _is_implied(op: Any) -> bool:
    """The body of an operation such as `linalg.matmul` follows from its name, and passes do not read it."""
    return hasattr(op.parent_op(), "get_hidden_region")


def depth_of(op: Any) -> int:
    return 0 if op.parent is None else 1 + depth_of(op.parent_op())


def _is_terminator(op: Any) -> bool:
    return bool(op.has_trait(IsTerminator, value_if_unregistered=False))


def _bulk_removals(op: Any) -> Iterator[Edit]:
    count = len(_children(op))
    for length in (count // 2, count // 4, count // 8):
        for start in reversed(range(0, count, length)) if length > 1 else ():
            yield _remove_children, start, start + length


def _removals(op: Any) -> Iterator[Edit]:
    if op.parent is not None and not _is_terminator(op):
        yield (_remove_with_users,)
    for index in range(len(op.successors)):
        yield _remove_successor, index


def _replacements(op: Any) -> Iterator[Edit]:
    if any(result.uses for result in op.results):
        yield (_replace_by_earlier_values,)
        yield (_replace_by_arguments,)
        if len(op.operands) == len(op.results) and op.operand_types != op.result_types:
            yield (_replace_by_operands,)
        if op.operands or op.regions:
            yield (_replace_by_opaque_values,)
    for index in range(len(op.regions)) if op.parent is not None else ():
        yield _replace_by_region, index


def _trimmings(op: Any) -> Iterator[Edit]:
    for index, result in enumerate(op.results):
        if not result.uses and (op.regions or len(op.results) > 1):
            yield _remove_result, index
    arguments = op.regions[0].first_block.args if op.regions and op.regions[0].first_block else ()
    for index in reversed(range(len(arguments))):
        if not arguments[index].uses:
            yield _remove_argument, index
    if op.name in ("func.return", "test.op"):
        yield from ((_remove_operand, index) for index in reversed(range(len(op.operands))))


def _children(op: Any) -> list[Any]:
    return [each for region in op.regions for block in region.blocks for each in block.ops if not _is_terminator(each)]


def _remove_children(op: Any, start: int, end: int) -> None:
    for child in reversed(_children(op)[start:end]):
        if child.parent is not None:
            _remove_with_users(child)


def _remove_with_users(op: Any) -> None:
    for result in op.results:
        while (use := result.first_use) is not None:
            if _is_terminator(use.operation):
                _remove_operand(use.operation, use.index)
            else:
                _remove_with_users(use.operation)
    Rewriter.erase_op(op)


def _remove_successor(op: Any, index: int) -> None:
    """Its branch goes on as the successor did, if nothing else leads there."""
    block, successor = op.parent, op.successors[index]
    block.erase_op(op)
    Rewriter.inline_block(successor, InsertPoint.at_end(block), op.operands[len(op.operands) - len(successor.args) :])
    for other in list(block.parent.blocks)[1:]:
        if not other.uses:
            block.parent.erase_block(other, safe_erase=False)


def _replace_by_earlier_values(op: Any) -> None:
    earlier = list(op.operands)
    ancestor = op
    while ancestor.parent is not None:
        earlier += ancestor.parent.args
        ancestor = ancestor.parent_op()
    earlier += [each for other in op.parent.ops if other.is_before_in_block(op) for each in other.results]
    stand_ins = [next(each for each in earlier if each.type == result.type) for result in op.results]
    Rewriter.replace_op(op, [], stand_ins)


def _replace_by_operands(op: Any) -> None:
    """Its users may also take the types that it converts from."""
    Rewriter.replace_op(op, [], list(op.operands))


def _replace_by_arguments(op: Any) -> None:
    function = op.parent_op()
    while not isinstance(function.get_attr_or_prop("function_type"), FunctionType):
        function = function.parent_op()
    entry = function.regions[0].first_block
    Rewriter.replace_op(op, [], [entry.insert_arg(result.type, len(entry.args)) for result in op.results])


def _replace_by_opaque_values(op: Any) -> None:
    Rewriter.replace_op(op, TestOp(result_types=op.result_types))


def _replace_by_region(op: Any, index: int) -> None:
    """As if the region ran once. Its arguments are values of their types from among the operands."""
    block = op.regions[index].block
    given = [next(each for each in op.operands if each.type == argument.type) for argument in block.args]
    last = block.last_op
    Rewriter.inline_block(block, InsertPoint.before(op), given)
    yielded = list(last.operands) if _is_terminator(last) else []
    if _is_terminator(last):
        Rewriter.erase_op(last)
    Rewriter.replace_op(op, [], yielded[: len(op.results)])


def _remove_result(op: Any, index: int) -> None:
    for region in op.regions:
        _remove_operand(region.last_block.last_op, index)
    kept = [result for result in op.results if result.index != index]
    narrower = type(op).create(
        operands=op.operands,
        result_types=[result.type for result in kept],
        properties=op.properties,
        attributes=op.attributes,
        regions=[op.detach_region(region) for region in op.regions],
    )
    Rewriter.replace_op(op, narrower, [*narrower.results[:index], None, *narrower.results[index:]])


def _remove_argument(op: Any, index: int) -> None:
    """With the operand in the same place, if it has operands."""
    block = op.regions[0].first_block
    block.erase_arg(block.args[index])
    if op.operands:
        _remove_operand(op, index)


def _remove_operand(op: Any, index: int) -> None:
    op.operands = [each for position, each in enumerate(op.operands) if position != index]
    for table in (op.properties, op.attributes):
        if _SEGMENTS in table:
            sizes = list(table[_SEGMENTS].get_values())
            sizes[next(at for at in range(len(sizes)) if sum(sizes[: at + 1]) > index)] -= 1
            table[_SEGMENTS] = DenseArrayBase.from_list(table[_SEGMENTS].elt_type, sizes)


def _update_function_type(op: Any) -> None:
    for table in (op.properties, op.attributes):
        if isinstance(old := table.get("function_type"), FunctionType) and op.regions and op.regions[0].blocks:
            ends = (block.last_op for block in op.regions[0].blocks)
            outputs = next((end.operand_types for end in ends if end and end.name == "func.return"), old.outputs.data)
            table["function_type"] = FunctionType.from_lists(op.regions[0].first_block.arg_types, outputs)
