"""Other listings of a module's operations, blocks and use-lists that keep its meaning."""

from __future__ import annotations

import enum
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from xdsl.backend.assembly_printer import AssemblyPrintable
from xdsl.backend.register_allocatable import HasRegisterConstraints, RegisterAllocatableOperation
from xdsl.backend.register_type import RegisterType
from xdsl.ir import Block, IRUses, Operation
from xdsl.ir.core import BlockOps, RegionBlocks
from xdsl.traits import IsTerminator, MemoryEffectKind, SymbolOpInterface, SymbolTable, get_effects

from anyorder_guest import Arranger, View

from . import use_lists
from .programs import MlirProgram

_WALKS = [(owner, name) for owner in (BlockOps, RegionBlocks) for name in ("__iter__", "__reversed__")]
_LINKS = [(Block, "first_op"), (Block, "last_op"), (Operation, "next_op"), (Operation, "prev_op")]
_PLUMBING = ("xdsl.ir.", "xdsl.irdl.", "xdsl.builder", "xdsl.rewriter", "xdsl.printer")


class _Mobility(enum.Enum):
    """Which operations one may change places with, as far as their operands allow."""

    FREE = enum.auto()
    READS = enum.auto()
    """Any but those that write."""
    WRITES = enum.auto()
    """Only the free ones. An operation with unknown effects counts as one that writes."""
    FIXED = enum.auto()


def present(program: MlirProgram, arrange: Arranger) -> None:
    module = program.module
    values = list(use_lists.values_in(module))
    regions = [region for op in module.walk() for region in op.regions]
    blocks = [block for region in regions for block in region.blocks]
    if program.analyses.needs is None:
        program.analyses.needs = [_needs(list(block.ops)) for block in blocks]
    places = {block: _place(block, number) for region in regions for number, block in enumerate(region.blocks)}
    has_moved = [
        _arrange_operations(block, needs, arrange, places[block])
        for block, needs in zip(blocks, program.analyses.needs, strict=True)
    ]
    has_moved += [_arrange_blocks(region, arrange) for region in regions]
    # A listing must behave as its text does, so use-lists start from the order that the parser would give them.
    program.has_moved = any(has_moved)
    parsed = use_lists.as_parsed(module) if program.has_moved else {}
    for value in values:
        if value.has_more_than_one_use():
            _arrange_uses(program, value, parsed.get(value) or list(value.uses), arrange)


def _arrange_operations(block: Any, needs: list[list[int]], arrange: Arranger, where: str) -> bool:
    if all(position - 1 in needed for position, needed in enumerate(needs) if position):
        return False
    ops = list(block.ops)
    labels = _told_apart(map(label_of, ops))
    named, needed = dict(zip(ops, labels, strict=True)), dict(zip(ops, needs, strict=True))
    listed = arrange(
        "operations", ops, where=where, label=named.__getitem__, needs=lambda op: [labels[at] for at in needed[op]]
    )
    if listed == ops:
        return False
    for op in listed:
        block.add_op(block.detach_op(op))
    return True


def _arrange_blocks(region: Any, arrange: Arranger) -> bool:
    """The entry block stays first. In assembly, a branch may fall through to the next block."""
    blocks = list(region.blocks)
    if len(blocks) < 3 or any(is_assembly(op) for block in blocks for op in block.ops):
        return False
    names = {block: f"block {number}" + _start_of(block) for number, block in enumerate(blocks)}
    listed = arrange("blocks", blocks[1:], where=label_of(region.parent), label=names.__getitem__)
    for block in listed:
        region.add_block(region.detach_block(block))
    return listed != blocks[1:]


def _arrange_uses(program: MlirProgram, value: Any, uses: list[Any], arrange: Arranger) -> None:
    name = _name(value)
    labels = {use: f"use {len(uses) - position} of {name}" for position, use in enumerate(uses)}
    listed = list(arrange("uses", uses, where=name, label=labels.__getitem__))
    use_lists.set_uses(value, listed)
    if listed != uses or value in program.use_orders:
        program.use_orders[value] = listed


def _needs(ops: Sequence[Any]) -> list[list[int]]:
    positions = {op: position for position, op in enumerate(ops)}
    needs: list[list[int]] = []
    last_fixed: list[int] = []
    last_write: list[int] = []
    reads: list[int] = []
    for position, op in enumerate(ops):
        owners = (value.owner for inner in op.walk() for value in inner.operands)
        needed = [*last_fixed, *(positions[owner] for owner in owners if owner in positions)]
        mobility = _mobility(op)
        if mobility is _Mobility.FIXED:
            needed += range(last_fixed[0] if last_fixed else 0, position)
            last_fixed = [position]
        elif mobility is _Mobility.WRITES:
            needed += last_write + reads
            last_write, reads = [position], []
        elif mobility is _Mobility.READS:
            needed += last_write
            reads.append(position)
        needs.append(needed)
    return needs


def _mobility(op: Any) -> _Mobility:
    if op.has_trait(IsTerminator) or any(map(_is_bound_to_registers, op.walk())):
        return _Mobility.FIXED
    effects = get_effects(op)
    if effects is None:
        if is_assembly(op):  # Such as a label, or a directive.
            return _Mobility.FIXED
        is_declaration = op.has_trait(SymbolOpInterface) and op.parent_op().has_trait(SymbolTable)
        return _Mobility.FREE if is_declaration else _Mobility.WRITES
    kinds = [effect.kind for effect in effects]
    if MemoryEffectKind.WRITE in kinds or MemoryEffectKind.FREE in kinds:
        return _Mobility.WRITES
    return _Mobility.READS if MemoryEffectKind.READ in kinds else _Mobility.FREE


def is_assembly(op: Any) -> bool:
    return isinstance(op, (AssemblyPrintable, RegisterAllocatableOperation))


def _is_bound_to_registers(op: Any) -> bool:
    """Whether it names a register, or overwrites an operand's. Its place then decides which values are still there."""
    if any(isinstance(each.type, RegisterType) and each.type.is_allocated for each in (*op.operands, *op.results)):
        return True
    if isinstance(op, HasRegisterConstraints):
        return bool(op.get_register_constraints().inouts)
    return bool(op.regions) and isinstance(op, RegisterAllocatableOperation)  # A loop overwrites what it carries.


def label_of(op: Any) -> str:
    """Enough of an operation's line to find it in the text."""
    if op.results:
        return f"{_name(op.results[0])} = {op.name}"
    if isinstance(symbol := getattr(op.get_attr_or_prop("sym_name"), "data", None), str):
        return f"{op.name} @{symbol}"
    return f"{op.name} {', '.join(map(_name, op.operands))}".rstrip()


def _name(value: Any) -> str:
    return f"%{value.name_hint or '_'}"


def _start_of(block: Any) -> str:
    return f" ({label_of(block.first_op)})" if block.first_op else ""


def _place(block: Any, number: int) -> str:
    owner = label_of(block.parent_op())
    return f"block {number} of {owner}" if number else owner


def _told_apart(labels: Iterable[str]) -> list[str]:
    seen: Counter[str] = Counter()
    distinct = []
    for label in labels:
        seen[label] += 1
        distinct.append(label if seen[label] == 1 else f"{label} ({seen[label]})")
    return distinct


def viewing(view: View) -> AbstractContextManager[None]:
    """`is_before_in_block` reads the order without handing out a list, so it is made to walk one."""
    members = [(Operation, "is_before_in_block", _is_before_in_block)]
    return view.through([*_WALKS, (IRUses, "__iter__")], library=_PLUMBING, members=members, links=_LINKS)


def _is_before_in_block(op: Any, other_op: Any) -> bool:
    if op.parent is None or other_op.parent is not op.parent:
        return False
    ops = [each for each in op.parent.ops]  # noqa: C416 - `list` would first ask for the length, by a second walk.
    return ops.index(op) < ops.index(other_op)
