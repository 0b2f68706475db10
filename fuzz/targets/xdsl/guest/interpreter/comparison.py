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
INPUT_SETS, MOST_INPUT_SETS, ENOUGH_STEPS = 4, 8, 300
"""More sets are tried where the program is undefined for some. Two are enough if they take that many steps."""
TOLERANCE = 1e-4
OUTSIDE_FUNCTIONS, RETURN = "the module", "the return"


class Behaviour:
    """What can be seen of a module's functions for some sets of inputs. Raises `NotRunnable` if that is nothing."""

    def __init__(self, module: Any, seed: int) -> None:
        self._seed, self._entries = seed, entries_of(module.clone())  # Its operations are read again later.
        self._runs = {name: list(self._telling_runs(entry)) for name, entry in self._entries.items()}
        if not any(has_a_number for runs in self._runs.values() for _, has_a_number in runs):
            raise NotRunnable

    def _telling_runs(self, entry: Any) -> Iterator[tuple[Surroundings, bool]]:
        """Each with whether it shows a number that the program has a hand in."""
        finished = steps = 0
        for number in range(MOST_INPUT_SETS):
            run = Surroundings(self._seed, number, MOST_STEPS)
            with contextlib.suppress(NotRunnable):
                run_entry(entry, run)
                yield run, RunComparison(run, run).has_a_number
                finished += 1
            steps += MOST_STEPS - run.steps_left
            if number % 2 and (finished >= INPUT_SETS or steps > ENOUGH_STEPS):
                return

    def difference(self, module: Any) -> str | None:
        """The first that is certain. Raises `NotRunnable` if there is none, but one cannot be ruled out either."""
        if not forms_of_test_ops(module) <= forms_of_test_ops(self._entries[OUTSIDE_FUNCTIONS]):
            raise NotRunnable  # Passes that are written for tests put in a `test.op` to stand for any value.
        entries = entries_of(module)
        is_complete = all(self._runs.values())
        for name, runs in self._runs.items():
            try:
                for expected, _ in runs:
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
        self.has_a_number = False
        """Whether a number was compared in a place where another one would be a certain difference."""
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
            had_a_number = self.has_a_number
            for position, (right, given) in enumerate(zip(old.values, new.values, strict=True)):
                what = f"result {position}" if old.name == RETURN else f"operand {position} of {old.name}"
                for found in self._between(what, right, given):
                    if not old.is_understood:
                        raise NotRunnable
                    yield found
            if not old.is_understood:
                self.has_a_number = had_a_number
        for name, old_buffer in expected.buffers.items():
            if (new_buffer := actual.buffers.get(name)) is None:
                self.is_open |= bool(old_buffer.storage.written)
            else:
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
            self.has_a_number = True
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
