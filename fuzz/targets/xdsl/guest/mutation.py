"""Near misses: a test's module after a few small edits, which fit any dialect. The verifier sorts out the bad ones.

Lit tests seldom use a value twice, or look at a buffer halfway, and those are the programs in which order matters.
"""

from __future__ import annotations

from random import Random
from typing import Any

from xdsl.dialects.test import TestOp
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import IsolatedFromAbove, IsTerminator, SymbolOpInterface

from anyorder_guest import Declined

from . import programs
from .damage import add_to_operand
from .interpreter.surroundings import BUFFER_TYPES
from .listings import is_assembly
from .programs import MlirProgram
from .reduction import depth_of, edited

_MOST_EDITS, _TRIES = 3, 12
_WITH_UNCHECKED_RULES = ("pdl", "eqsat", "ematch.", "equivalence.", "transform.")
"""How their operations' names begin. An edit to a rewrite rule or an e-graph makes nonsense that still verifies."""


def near_miss(program: MlirProgram, rng: Random) -> MlirProgram:
    """It is unchanged if no edit fits. An edit that does not fit its operation raises."""
    if any(op.name.startswith(_WITH_UNCHECKED_RULES) or is_assembly(op) for op in program.module.walk()):
        raise Declined  # In assembly, the verifier does not check that a register still holds what is read from it.
    edits_left = rng.randint(1, _MOST_EDITS)
    for _ in range(_TRIES):
        ops = list(program.module.walk())[1:]
        if not (ops and edits_left):
            break
        # Inner regions hold most of the operations, but passes mostly move the outer ones.
        [position] = rng.choices(range(1, len(ops) + 1), [2.0 ** -depth_of(op) for op in ops])
        if changed := edited(program, rng.choice((_rewire, _repeat, _observe, _add_constant)), position, rng):
            program, edits_left = changed, edits_left - 1
    return programs.parse(programs.generic_text(program))  # So that the new values have names.


def _rewire(op: Any, rng: Random) -> None:
    """One operand becomes another value of its type."""
    visible = _visible_from(op)
    fitting = [
        (at, new) for at, old in enumerate(op.operands) for new in visible if new.type == old.type and new != old
    ]
    index, value = rng.choice(fitting)
    op.operands[index] = value


def _repeat(op: Any, rng: Random) -> None:
    """A copy goes to a later place, perhaps with another operand, and takes over one use of a result."""
    if op.has_trait(IsTerminator, value_if_unregistered=False) or op.has_trait(SymbolOpInterface):
        raise ValueError("it cannot stand twice")
    siblings = list(op.parent.ops)
    later = siblings[siblings.index(op) + 1 :]
    uses = [use for result in op.results for use in result.uses if use.operation in later]
    use = rng.choice(uses) if uses else None
    places = later[: later.index(use.operation) + 1] if use else later
    copy = op.clone()
    Rewriter.insert_op(copy, InsertPoint.before(rng.choice(places)) if places else InsertPoint.after(op))
    if use:
        use.operation.operands[use.index] = copy.results[use.operation.operands[use.index].index]
    if copy.operands and rng.random() < 0.5:
        _rewire(copy, rng)


def _observe(op: Any, rng: Random) -> None:
    """What a buffer holds just before the operation can be seen from outside."""
    buffers = [each for each in op.operands if each.type.name in BUFFER_TYPES]
    Rewriter.insert_op(TestOp([rng.choice(buffers)]), InsertPoint.before(op))


def _add_constant(op: Any, rng: Random) -> None:
    add_to_operand(op, rng.randrange(len(op.operands)), rng.randrange(3))


def _visible_from(op: Any) -> list[Any]:
    values: list[Any] = []
    while op.parent is not None:
        siblings = list(op.parent.ops)
        values += [*op.parent.args, *(each for other in siblings[: siblings.index(op)] for each in other.results)]
        op = op.parent_op()
        if op.has_trait(IsolatedFromAbove):
            break
    return values
