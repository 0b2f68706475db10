"""Functions, branches and loops: `func`, `cf`, `scf` and `affine`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from xdsl.traits import SymbolTable

from .machine import Jump, Machine, known, run_outside, semantics
from .surroundings import BUFFER_TYPES
from .values import NdArray, NotRunnable


@semantics("func.return", "scf.yield", "scf.condition", "scf.reduce", "affine.yield")
def leave_region(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return Jump(None, operands)


@semantics("test.termop")
def run_test_terminator(machine: Machine, op: Any, operands: list[Any]) -> Any:
    run_outside(machine, op, operands)
    return Jump(None, ())


@semantics("func.func", "memref.global")
def declare(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return ()


@semantics("func.call")
def run_call(machine: Machine, op: Any, operands: list[Any]) -> Any:
    callee = SymbolTable.lookup_symbol(op, op.callee)
    if callee is None or callee.is_declaration:
        return machine.call_outside(f"the call of {op.callee}", op, operands)
    return machine.fork().run_region(callee.body, operands)


@semantics("cf.br")
def run_branch(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return Jump(op.successor, operands)


@semantics("cf.cond_br")
def run_conditional_branch(machine: Machine, op: Any, operands: list[Any]) -> Any:
    block, given = (op.then_block, op.then_arguments) if known(operands[0]) else (op.else_block, op.else_arguments)
    return Jump(block, [machine.values[each] for each in given])


@semantics("cf.switch")
def run_switch(machine: Machine, op: Any, operands: list[Any]) -> Any:
    modulus, cases = 1 << op.flag.type.bitwidth, op.case_values.get_values() if op.case_values else ()
    targets = zip(cases, op.case_blocks, op.case_operand, strict=False)
    matches = ((block, given) for case, block, given in targets if (case - known(operands[0])) % modulus == 0)
    block, given = next(matches, (op.default_block, op.default_operands))
    return Jump(block, [machine.values[each] for each in given])


@semantics("cf.assert")
def run_assert(machine: Machine, op: Any, operands: list[Any]) -> Any:
    if not known(operands[0]):
        raise NotRunnable
    return ()


@semantics("scf.execute_region")
def run_once(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return machine.run_region(op.regions[0])


@semantics("scf.if")
def run_if(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return machine.run_region(op.true_region if known(operands[0]) else op.false_region)


@semantics("scf.index_switch")
def run_index_switch(machine: Machine, op: Any, operands: list[Any]) -> Any:
    regions = dict(zip(op.cases.get_values(), op.case_regions, strict=True))
    return machine.run_region(regions.get(known(operands[0]), op.default_region))


@semantics("scf.while")
def run_while(machine: Machine, op: Any, operands: list[Any]) -> Any:
    condition, *carried = machine.run_region(op.before_region, operands)
    while known(condition):
        condition, *carried = machine.run_region(op.before_region, machine.run_region(op.after_region, carried))
    return carried


@semantics("scf.for")
def run_for(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return run_loop(machine, op.body, counted(*operands[:3]), operands[3:])


@semantics("affine.for")
def run_affine_for(machine: Machine, op: Any, operands: list[Any]) -> Any:
    first = max(affine_values(op.lowerBoundMap, [machine.values[each] for each in op.lowerBoundOperands]))
    end = min(affine_values(op.upperBoundMap, [machine.values[each] for each in op.upperBoundOperands]))
    carried = [machine.values[each] for each in op.inits]
    return run_loop(machine, op.body, counted(first, end, op.step.value.data), carried)


@semantics("affine.apply", "affine.min")
def run_affine_map(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return [min(affine_values(op.map, operands))]


@semantics("scf.parallel")
def run_parallel(machine: Machine, op: Any, operands: list[Any]) -> Any:
    rank = len(op.body.block.args)
    ranges = [counted(*operands[axis : 3 * rank : rank]) for axis in range(rank)]
    inner = list(op.body.walk())
    used = dict.fromkeys(each for user in inner if not user.name.endswith(".load") for each in user.operands)
    given = [each for each in used if not op.is_ancestor(each.owner)]
    has_other_memory = any(each.name.startswith(("func.call", "memref.get_global", "ptr_xdsl.")) for each in inner)
    if op.results or has_other_memory:
        raise NotRunnable
    # A store may go outside its view's shape, so the whole storage of each buffer counts as written.
    storages = [machine.values[each].storage for each in given if each.type.name in BUFFER_TYPES]
    whole = [NdArray(storage, (1 << 62,), (1,), -1 << 61) for storage in storages]
    for point in machine.parallel_points([len(each) for each in ranges], whole):
        machine.run_region(op.body, [each[position] for each, position in zip(ranges, point, strict=True)])
    return ()


def counted(first: Any, end: Any, step: Any) -> range:
    if known(step) <= 0:
        raise NotRunnable
    return range(known(first), known(end), step)


def run_loop(machine: Machine, body: Any, counter: Iterable[int], carried: Sequence[Any]) -> Sequence[Any]:
    for count in counter:
        carried = machine.run_region(body, [count, *carried])
    return carried


def affine_values(attribute: Any, operands: Sequence[Any]) -> Sequence[int]:
    numbers, dimensions = list(map(known, operands)), attribute.data.num_dims
    return tuple(attribute.data.eval(numbers[:dimensions], numbers[dimensions:]))
