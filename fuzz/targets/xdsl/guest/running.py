"""Runs a module in xDSL's interpreter. Exported scripts hold this source, so it imports nothing of ours."""

from __future__ import annotations

import io
import math
from random import Random
from typing import Any, NamedTuple

from xdsl.dialects import builtin, test
from xdsl.interpreter import Interpreter, InterpreterFunctions, impl, register_impls
from xdsl.interpreters import affine, arith, cf, func, linalg, memref, memref_stream, printf, scf
from xdsl.interpreters.builtin import BuiltinFunctions, scalar_attr, xtype_for_el_type
from xdsl.interpreters.shaped_array import ShapedArray
from xdsl.interpreters.utils.ptr import TypedPtr

IMPLEMENTATIONS = (
    affine.AffineFunctions,
    arith.ArithFunctions,
    BuiltinFunctions,
    cf.CfFunctions,
    func.FuncFunctions,
    linalg.LinalgFunctions,
    memref.MemRefFunctions,
    memref_stream.MemRefStreamFunctions,
    printf.PrintfFunctions,
    scf.ScfFunctions,
)
RUNNABLE = ("affine.", "arith.", "cf.", "func.", "linalg.", "memref.", "memref_stream.", "printf.", "scf.")
INPUT_SETS, MOST_STEPS, MOST_ELEMENTS, INDEX_BITS = 4, 2000, 1024, 64
OUTSIDE_FUNCTIONS = "the module"


class NotRunnable(Exception):
    """The interpreter cannot say what this program computes, or its behaviour is undefined for these inputs."""


class Observation(NamedTuple):
    """A result, an operand of `test.op`, the printed text, or what a given buffer holds in the end."""

    what: str
    type: Any
    values: list[Any]
    is_as_given: bool = False


Runs = dict[tuple[str, Any], list[list[Observation] | None]]
"""By the name and type of each public function, what it gave for each set of inputs. None if it gave nothing."""


@register_impls
class Surroundings(InterpreterFunctions, Interpreter.Listener):  # type: ignore[misc]
    """Gives one run its inputs and notes its outputs. Lit tests use `test.op` for both."""

    def __init__(self, seed: int, number: int, most_steps: int) -> None:
        self.rng, self.steps_left = Random(f"{seed} {number}"), most_steps
        # Sets of inputs come in pairs with opposite conditions, so that both sides of a branch are run.
        self.conditions, self.is_opposite = Random(f"{seed} pair {number // 2}"), number % 2
        self.observed: list[Observation] = []
        self.buffers: list[tuple[Any, Any, list[Any]]] = []
        """The type of each that was drawn, the buffer, and what it held at first."""

    @impl(test.TestOp)  # type: ignore[untyped-decorator]
    def run_test_op(self, interpreter: Any, op: Any, args: tuple[Any, ...]) -> tuple[Any, ...]:
        self.observe("test.op's operand", op.operand_types, args)
        return tuple(map(self.draw, op.result_types))

    def will_interpret_op(self, op: Any, args: tuple[Any, ...]) -> None:
        self.steps_left -= 1
        if self.steps_left < 0 or is_undefined(op, args):
            raise NotRunnable

    def draw(self, kind: Any) -> Any:
        if not isinstance(kind, builtin.MemRefType):
            return scalar_attr(self.draw_number(kind), kind, INDEX_BITS)
        shape = [4 if size < 0 else size for size in kind.get_shape()]
        numbers = [self.draw_number(kind.element_type) for _ in range(math.prod(shape))]
        buffer = ShapedArray(TypedPtr.new(numbers, xtype=xtype_for_el_type(kind.element_type, INDEX_BITS)), shape)
        self.buffers.append((kind, buffer, buffer.data))
        return buffer

    def draw_number(self, kind: Any) -> float:
        """Small, so that indices are often in bounds, loops end soon, and sums of floats are exact."""
        if isinstance(kind, builtin.IndexType):
            return self.rng.randint(0, 3)
        if isinstance(kind, builtin.IntegerType):
            return self.conditions.getrandbits(1) ^ self.is_opposite if kind.bitwidth < 4 else self.rng.randint(-3, 7)
        return self.rng.randint(-8, 16) / 4

    def observe(self, what: str, kinds: Any, values: Any) -> None:
        for position, (kind, value) in enumerate(zip(kinds, values, strict=True)):
            numbers = value.data if isinstance(value, ShapedArray) else [value.value.data]
            self.observed.append(Observation(f"{what} {position}", kind, numbers))


def is_undefined(op: Any, args: tuple[Any, ...]) -> bool:
    """The cases that the interpreter lets pass. A pass may do as it likes with them."""
    if op.name in ("memref.load", "memref.store"):
        buffer, *indices = args[1:] if op.name == "memref.store" else args
        return not all(0 <= index.value.data < size for index, size in zip(indices, buffer.shape, strict=True))
    if op.name in ("arith.shli", "arith.shrsi"):
        return not 0 <= args[1].value.data < args[1].type.bitwidth
    return bool(op.name == "scf.for" and args[2].value.data <= 0)


def is_runnable(op: Any) -> bool:
    """The interpreter ignores layouts, overwrites tensors, and makes a global anew each time that it is read."""
    if op.regions and op.name == "test.op":
        return False
    is_known = op.name == "test.op" or (op.name.startswith(RUNNABLE) and "global" not in op.name)
    arguments = [each for region in op.regions for block in region.blocks for each in block.args]
    return is_known and all(is_plain(value.type) for value in (*op.results, *arguments))


def is_plain(kind: Any) -> bool:
    if isinstance(kind, builtin.MemRefType):
        is_small = math.prod(max(size, 1) for size in kind.get_shape()) <= MOST_ELEMENTS
        return is_small and isinstance(kind.layout, builtin.NoneAttr) and is_plain(kind.element_type)
    return isinstance(kind, (builtin.IndexType, builtin.IntegerType, builtin.Float32Type, builtin.Float64Type))


def run_module(module: Any, seed: int, most_steps: int = MOST_STEPS) -> Runs:
    if not all(map(is_runnable, module.body.walk())):
        raise NotRunnable
    entries: dict[tuple[str, Any], Any] = {(OUTSIDE_FUNCTIONS, None): None}
    for op in module.ops:
        if op.name == "func.func" and not op.is_declaration and op.sym_visibility != builtin.StringAttr("private"):
            entries[f"@{op.sym_name.data}", op.function_type] = op
    return {
        key: [run_once(module, entry, Surroundings(seed, number, most_steps)) for number in range(INPUT_SETS)]
        for key, entry in entries.items()
    }


def run_once(module: Any, function: Any, surroundings: Surroundings) -> list[Observation] | None:
    """Without a function, it runs the operations that stand in the module itself."""
    loose = [op for op in module.ops if op.name != "func.func"]
    if function is None and not loose:
        return []
    printed = io.StringIO()
    interpreter = Interpreter(module, index_bitwidth=INDEX_BITS, file=printed, listeners=(surroundings,))
    for functions in (surroundings, *(each() for each in IMPLEMENTATIONS)):
        interpreter.register_implementations(functions)
    try:
        if function is not None:
            results = interpreter.call_op(function, tuple(map(surroundings.draw, function.function_type.inputs)))
            surroundings.observe("result", function.function_type.outputs, results)
        for op in loose if function is None else ():
            results = interpreter.run_op(op, interpreter.get_values(op.operands))
            interpreter.set_values(zip(op.results, results, strict=True))
    except Exception:  # Most operations have no implementation, and the others report misuse in many ways.
        return None
    observed = surroundings.observed
    for number, (kind, buffer, at_first) in enumerate(surroundings.buffers):
        observed.append(Observation(f"buffer {number}", kind, buffer.data, buffer.data == at_first))
    if printed.getvalue():
        observed.append(Observation("the printed text", None, printed.getvalue().splitlines()))
    return observed


def expected_runs(module: Any, seed: int) -> Runs:
    """Raises unless every function runs, and something can be seen of what they compute."""
    runs = run_module(module, seed)
    finished = [[run for run in each if run is not None] for each in runs.values()]
    observed = (seen for each in finished for run in each for seen in run)
    if not all(finished) or not any(seen.values and not seen.is_as_given for seen in observed):
        raise NotRunnable
    return runs


def first_difference(expected: Runs, module: Any, seed: int) -> str | None:
    """Raises if the two cannot be compared, as after a pass has changed a function's type or left the dialects."""
    actual = run_module(module, seed, 10 * MOST_STEPS)
    if actual.keys() != expected.keys():
        raise NotRunnable
    pairs = [(key[0], *pair) for key in expected for pair in zip(expected[key], actual[key], strict=True)]
    for name, old, new in pairs:
        if old is not None and new is not None and (difference := difference_of_runs(old, new)):
            return f"in {name}, {difference}"
    if any(old is not None and new is None for _, old, new in pairs):
        raise NotRunnable
    return None


def difference_of_runs(old: list[Observation], new: list[Observation]) -> str | None:
    if len(old) != len(new):
        return f"{len(new)} values can be seen from outside, in place of {len(old)}"
    if [each.type for each in old] != [each.type for each in new]:
        raise NotRunnable
    for before, after in zip(old, new, strict=True):
        if len(before.values) != len(after.values):
            return f"{before.what} has {len(after.values)} items in place of {len(before.values)}"
        for position, (right, given) in enumerate(zip(before.values, after.values, strict=True)):
            if not is_same(right, given):
                where = f"item {position} of {before.what}" if len(before.values) > 1 else before.what
                return f"{where} is {given!r} in place of {right!r}"
    return None


def is_same(right: Any, given: Any) -> bool:
    """Passes may reassociate floats, and may assume that they are finite."""
    if isinstance(right, float):
        return not math.isfinite(right) or math.isclose(right, given, rel_tol=1e-4, abs_tol=1e-4)
    return bool(right == given)
