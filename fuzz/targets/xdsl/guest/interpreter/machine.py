"""Runs regions, and the operations that have no semantics here, as far as their declared effects allow."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from xdsl.traits import MemoryEffectKind, get_effects

from .surroundings import BUFFER_TYPES, TENSOR_TYPES, Surroundings
from .values import MOST_UNSAMPLED, Index, Missing, NdArray, NotRunnable, Pointer, Symbol, Temp, digest, sample

Semantics = Callable[["Machine", Any, list[Any]], Any]
"""From an operation and the values of its operands to its results, or to a `Jump`."""

SEMANTICS: dict[str, Semantics] = {}
"""By the name of the operation."""


def semantics(*names: str) -> Callable[[Semantics], Semantics]:
    def register(function: Semantics) -> Semantics:
        SEMANTICS.update(dict.fromkeys(names, function))
        return function

    return register


class Jump(NamedTuple):
    """To a block with these arguments, or out of the region with these results if `block` is None."""

    block: Any
    values: Sequence[Any]


class Machine:
    """One run of a function.

    The *other reading* rounds floats to single precision, and runs parallel loops backwards. A program that gives other
    results in it has more than one right answer.
    """

    def __init__(self, surroundings: Surroundings, is_other_reading: bool = False) -> None:
        self.surroundings, self.is_other_reading = surroundings, is_other_reading
        self.is_original = surroundings.original is None
        self.values: dict[Any, Any] = {}
        self.globals: dict[Any, NdArray] = {}
        self.point: Index = ()
        """Where the innermost stencil or structured operation is."""

    def fork(self) -> Machine:
        """With the SSA values as they are now, whatever a loop or a recursive call does to them later."""
        made = copy.copy(self)
        made.values = dict(self.values)
        return made

    def run_region(self, region: Any, arguments: Sequence[Any] = ()) -> Sequence[Any]:
        jump = Jump(region.first_block, arguments)
        while jump.block is not None:
            jump = self._run_block(*jump)
        return jump.values

    def _run_block(self, block: Any, arguments: Sequence[Any]) -> Jump:
        values, surroundings = self.values, self.surroundings
        values.update(zip(block.args, arguments, strict=True))
        for op in block.ops:
            surroundings.steps_left -= 1
            if surroundings.steps_left < 0:
                raise NotRunnable
            results = SEMANTICS.get(op.name, run_unknown)(self, op, [values[each] for each in op.operands])
            if isinstance(results, Jump):
                return results
            values.update(zip(op.results, results, strict=True))
        return Jump(None, ())

    def parallel_points(self, shape: Sequence[int], written: Sequence[NdArray]) -> Iterator[Index]:
        """The iterations to run. If they are only a sample, the rest of what the loop may write counts as skipped."""
        points, effects = sample(shape), len(self.surroundings.effects)
        is_sample = math.prod(shape) > MOST_UNSAMPLED
        for array in written if is_sample else ():
            array.fill(array.copy().__getitem__)  # From here on, `stored` holds only what the loop stores.
        yield from reversed(points) if self.is_other_reading else points
        if len(self.surroundings.effects) > effects:  # They may come in any order.
            raise NotRunnable
        for array in written if is_sample else ():
            stored = array.storage.stored
            array.fill(lambda _: Missing.SKIPPED)
            array.storage.stored = stored

    def call_outside(self, name: str, op: Any, operands: Sequence[Any]) -> list[Any]:
        """For an operation that no pass can know more about than that it reads its operands and gives results."""
        self.surroundings.observe(name, op.operand_types, operands)
        turn = len(self.surroundings.effects)
        return [self.surroundings.make_up(f"result {each.index} of effect {turn}", each) for each in op.results]


@semantics("test.op", "builtin.unregistered", "printf.print_format", "printf.print_int", "printf.print_char")
def run_outside(machine: Machine, op: Any, operands: list[Any]) -> Any:
    if op.regions or op.successors:
        raise NotRunnable
    name = op.op_name.data if op.name == "builtin.unregistered" else op.name
    text = op.properties.get("format_str")
    return machine.call_outside(name if text is None else f"{name} {text}", op, operands)


def run_unknown(machine: Machine, op: Any, operands: list[Any]) -> Any:
    """Its results are symbols for the operation and its operands, and for the state of the world if it reads that."""
    effects, surroundings = get_effects(op), machine.surroundings
    kinds = [MemoryEffectKind.WRITE] if effects is None else [each.kind for each in effects]
    if op.regions or op.successors or MemoryEffectKind.ALLOC in kinds or shares_state(op, operands):
        raise NotRunnable
    if any(kind is not MemoryEffectKind.READ for kind in kinds):
        surroundings.observe(description_of(op), op.operand_types, operands, is_understood=False)
    elements = [[each[at] for at in sample(each.shape)] if isinstance(each, NdArray) else [each] for each in operands]
    inputs = [len(surroundings.effects) if kinds else -1, *(element for each in elements for element in each)]

    def result(value: Any) -> Any:
        if value.type.name not in TENSOR_TYPES:
            return symbol_for(op, [value.index, *inputs])
        if min(value.type.get_shape(), default=0) < 0:
            raise NotRunnable
        return NdArray.of(value.type.get_shape(), lambda index: symbol_for(op, [value.index, index, *inputs]))

    return list(map(result, op.results))


def shares_state(op: Any, operands: list[Any]) -> bool:
    """Whether it may reach memory that is modelled here, or names a register that another operation may overwrite."""
    types = (*op.operand_types, *op.result_types)
    is_in_types = any(each.name in BUFFER_TYPES or getattr(each, "is_allocated", False) for each in types)
    return is_in_types or any(isinstance(each, (Pointer, Temp)) for each in operands)


def symbol_for(op: Any, inputs: Sequence[Any]) -> Any:
    """An unknown operation may well give a defined result for an undefined operand."""
    return Missing.SKIPPED if Missing.SKIPPED in inputs else Symbol(digest(description_of(op), inputs))


def description_of(op: Any) -> str:
    attributes = sorted(f"{name} = {value}" for name, value in {**op.attributes, **op.properties}.items())
    return " ".join([op.name, *attributes, *map(str, op.result_types)])


def known(value: Any) -> int:
    """For a condition, a bound or a subscript."""
    if not isinstance(value, int):
        raise NotRunnable
    return value
