"""Tells whether a module computes what another one does. Where that cannot be told, it says so."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

from .machine import Machine
from .surroundings import Surroundings, are_alike
from .values import Index, Missing, NdArray, NotRunnable, Symbol, sample

MOST_STEPS, MOST_STEPS_OF_OUTPUT = 2000, 6000
INPUT_SETS, MOST_INPUT_SETS, ENOUGH_STEPS = 4, 24, 300
"""Two sets are enough if they take that many steps. More are tried while too few runs are defined, and while an output
has only been zero, which hides most faults."""
TOLERANCE = 1e-4
OUTSIDE_FUNCTIONS, RETURN = "the module", "the return"


class Behaviour:
    """What can be seen of a module's functions for some sets of inputs. Raises `NotRunnable` if that is nothing."""

    def __init__(self, module: Any, seed: int) -> None:
        self._seed, self._entries = seed, entries_of(module.clone())  # Its operations are read again later.
        self._runs: dict[str, list[Surroundings]] = {name: [] for name in self._entries}
        outputs = [self._try_inputs(name) for name in self._entries]
        if not any(outputs):
            raise NotRunnable

    def _try_inputs(self, name: str) -> dict[str, bool]:
        """Keeps the runs to compare with. Gives the outputs that they show, as `RunComparison.outputs` does."""
        outputs: dict[str, bool] = {}
        runs, steps, has_enough = self._runs[name], 0, False
        for number in range(MOST_INPUT_SETS):
            run = Surroundings(self._seed, number, MOST_STEPS)
            with contextlib.suppress(NotRunnable):
                run_entry(self._entries[name], run)
                shown = RunComparison(run, run).outputs
                if not has_enough or any(shown[each] and not outputs.get(each) for each in shown):
                    runs.append(run)
                    outputs |= {each: shown[each] or outputs.get(each, False) for each in shown}
            steps += MOST_STEPS - run.steps_left
            has_enough |= number % 2 == 1 and (len(runs) >= INPUT_SETS or steps > ENOUGH_STEPS)
            if has_enough and (all(outputs.values()) or steps > MOST_STEPS_OF_OUTPUT):
                break
        return outputs

    def difference(self, module: Any) -> str | None:
        """The first that is certain. Raises `NotRunnable` if there is none, but one cannot be ruled out either."""
        if not forms_of_test_ops(module) <= forms_of_test_ops(self._entries[OUTSIDE_FUNCTIONS]):
            raise NotRunnable  # Passes that are written for tests put in a `test.op` to stand for any value.
        entries = entries_of(module)
        is_complete = all(self._runs.values())
        for name, runs in self._runs.items():
            try:
                for expected in runs:
                    if found := self._difference_in(self._entries[name], entries.get(name), expected):
                        return f"in {name}, {found}"
            except NotRunnable:
                is_complete = False
        if not is_complete:
            raise NotRunnable
        return None

    def _difference_in(self, old: Any, new: Any, expected: Surroundings) -> str | None:
        if new is None or len(new.body.first_block.args) != len(old.body.first_block.args):
            raise NotRunnable
        actual = Surroundings(self._seed, expected.number, MOST_STEPS_OF_OUTPUT, expected)
        run_entry(new, actual)
        comparison = RunComparison(expected, actual)
        if comparison.difference is None:
            if comparison.is_open:
                raise NotRunnable
            return None
        other = Surroundings(self._seed, expected.number, MOST_STEPS)
        run_entry(old, other, is_other_reading=True)
        if RunComparison(expected, other).difference:
            raise NotRunnable
        return comparison.difference


def entries_of(module: Any) -> dict[str, Any]:
    """The module's own body, and its functions. A pass may specialise a private one to the calls that it gets."""
    entries = {OUTSIDE_FUNCTIONS: module}
    ops = list(module.walk())
    called = [op.callee.root_reference for op in ops if op.name == "func.call"]
    for op in ops:
        if op.name == "func.func" and not op.is_declaration:
            if f"@{op.sym_name.data}" in entries:
                raise NotRunnable
            if getattr(op.sym_visibility, "data", "") != "private" or op.sym_name not in called:
                entries[f"@{op.sym_name.data}"] = op
    return entries


def forms_of_test_ops(module: Any) -> set[tuple[int, int]]:
    return {(len(op.operands), len(op.results)) for op in module.walk() if op.name == "test.op"}


@contextlib.contextmanager
def giving_up_on_errors() -> Iterator[None]:
    """The semantics assume operands of the usual kinds, and fail in many ways on a symbol where an array should be."""
    try:
        yield
    except (ArithmeticError, AssertionError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise NotRunnable from error


def run_entry(entry: Any, surroundings: Surroundings, is_other_reading: bool = False) -> None:
    with giving_up_on_errors():
        arguments = [surroundings.make_up(f"argument {each.index}", each) for each in entry.body.first_block.args]
        results = Machine(surroundings, is_other_reading).run_region(entry.body, arguments)
        surroundings.observe(RETURN, entry.function_type.outputs.data if results else (), results)


class RunComparison:
    """Of two runs with the same inputs."""

    def __init__(self, expected: Surroundings, actual: Surroundings) -> None:
        self.outputs: dict[str, bool] = {}
        """Those in which another number would be a certain difference, each with whether it had one but zero."""
        self._output: str | None = None
        self.is_open = False
        """Whether they may differ in something that could not be compared."""
        expected.steps_left = actual.steps_left = MOST_STEPS_OF_OUTPUT  # Elements of arrays are computed only now.
        with giving_up_on_errors():
            self.difference = next(self._differences(expected, actual), None)

    def _differences(self, expected: Surroundings, actual: Surroundings) -> Iterator[str]:
        if replaceable_effects(expected) != replaceable_effects(actual):
            raise NotRunnable
        for old, new in zip(expected.effects, actual.effects, strict=False):
            if old.name != new.name:
                yield f"{new.name} comes in the place of {old.name}"
            if len(old.types) != len(new.types) or not all(map(are_alike, old.types, new.types)):
                raise NotRunnable
            for position, (right, given) in enumerate(zip(old.values, new.values, strict=True)):
                what = f"result {position}" if old.name == RETURN else f"operand {position} of {old.name}"
                self._output = what if old.is_understood else None
                for found in self._between(what, right, given):
                    if not old.is_understood:
                        raise NotRunnable
                    yield found
        for name, old_buffer in expected.buffers.items():
            if (new_buffer := actual.buffers.get(name)) is None:
                self.is_open |= bool(old_buffer.storage.written)
            else:
                self._output = name
                yield from self._between_arrays(name, old_buffer, new_buffer, ())

    def _between(self, what: str, right: Any, given: Any) -> Iterator[str]:
        if isinstance(right, NdArray) and isinstance(given, NdArray):
            yield from self._between_arrays(what, right, given, sample(right.shape))
        elif right is Missing.UNDEFINED or Missing.SKIPPED in (right, given):
            return
        elif isinstance(right, Symbol) or isinstance(given, Symbol):
            self.is_open |= right != given
        elif isinstance(right, NdArray):
            yield f"{what} is undefined"
        elif math.isfinite(right):  # A pass may assume that floats are finite.
            if self._output is not None:
                self.outputs[self._output] = self.outputs.get(self._output, False) or right != 0
            if given is Missing.UNDEFINED or not is_same_number(right, given):
                yield f"{what} is {getattr(given, 'value', given)} in place of {right}"

    def _between_arrays(self, what: str, right: NdArray, given: NdArray, wanted: Sequence[Index]) -> Iterator[str]:
        """At the `wanted` indices, and wherever either was written."""
        if right.shape != given.shape:
            raise NotRunnable
        written = (each.index_at(address) for each in (right, given) for address in each.storage.written)
        indices = [index for index in dict.fromkeys([*wanted, *written]) if index is not None]
        pairs = [(index, right[index], given[index]) for index in indices]
        self.is_open |= bool(pairs) and all(Missing.SKIPPED in pair for pair in pairs)
        for index, old, new in pairs:
            yield from self._between(f"item {list(index)} of {what}", old, new)


def replaceable_effects(run: Surroundings) -> list[str]:
    """A pass may know how to lower, merge or drop any effect but those of the `test` dialect.

    It may even reorder those that are not understood, and then every effect must keep its place.
    """
    names = [each.name for each in run.effects]
    if not all(each.is_understood for each in run.effects):
        return names
    return sorted(name for name in names if name not in ("test.op", "test.termop"))


def is_same_number(right: float, given: float) -> bool:
    if isinstance(right, int) and isinstance(given, int):
        return right == given
    return math.isclose(right, given, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
