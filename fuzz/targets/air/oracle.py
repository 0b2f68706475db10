"""The interpreter's verdict on what a pass made of a program."""

from __future__ import annotations

from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import NamedTuple

from anyorder import ir
from anyorder.fuzz.controls import Control
from anyorder.fuzz.model import Failure, Subject, Unusable
from anyorder.fuzz.targets.air.controls import program_controls
from anyorder.fuzz.targets.air.listing import unlisted
from anyorder.ir.errors import RaceError

TOLERANCE = 1e-4
"""Relative, for a corpus program whose own arithmetic rounds. Every other comparison is exact."""
STEP_BUDGET = 1_000_000
RACE_WITH_READ, RACE_WITHOUT_PATH = "race with a read", "race without a path"
"""For `Failure.marks`."""
_SLOWDOWN, _SPARE_STEPS = 20, 10_000
"""An output that takes so many more steps than its input counts as endless. No sound rewrite comes near it."""


@lru_cache(maxsize=128)
def parsed(text: str) -> ir.Graph:
    """The program in a text. It is shared, so copy it before any edit."""
    return ir.parse(text)


@lru_cache(maxsize=32)  # One program may be run with many sets of inputs.
def _validated(text: str) -> ir.Graph:
    ir.validate(program := parsed(text))
    return program


def inputs_for(program: ir.Graph, subject: Subject) -> ir.Inputs:
    """The inputs that the subject gives, and made-up ones where it gives none that fit."""
    given = ir.Inputs.from_data(subject.inputs)
    free = ir.free_symbols(program)
    symbols = {name: value for name, value in given.symbols.items() if name in free}
    inputs = ir.make_inputs(program, subject.seed, symbols)
    for name, array in inputs.arrays.items():
        if name in given.arrays and given.arrays[name].shape == array.shape:
            array[...] = given.arrays[name]
    return inputs


class HiddenChange(Enum):
    """Why an output that gave the right results may give wrong ones for other inputs."""

    IN_DERIVATION = auto()
    """It came to them by other code, or from other elements."""
    IN_IDLE_STATE = auto()
    """It differs from its input in a state or a map that did not run."""


class _Workings(NamedTuple):
    """How a program came to its results."""

    derivation: int
    idle_states: set[frozenset[object]]

    def change_from(self, earlier: _Workings) -> HiddenChange | None:
        if self.derivation != earlier.derivation:
            return HiddenChange.IN_DERIVATION
        return None if self.idle_states <= earlier.idle_states else HiddenChange.IN_IDLE_STATE


class Oracle:
    """Knows what one program computes. Raises `Unusable` if that is not defined."""

    def __init__(self, reference: Subject, *, summaries: bool, budget: int = STEP_BUDGET) -> None:
        self.reference = reference
        self._summaries = summaries
        self._verdicts: dict[str, Failure | None] = {unlisted(reference.text): None}
        self._workings: dict[str, _Workings] = {}
        try:
            self.program = _validated(reference.text)
            self.inputs = inputs_for(self.program, reference)
            self.expected = ir.interpret(self.program, self.inputs, budget, summaries, poison=not summaries)
        except ir.IRError as error:
            raise Unusable(str(error)) from error
        if not self.expected.exact and not reference.origin:
            raise Unusable("its arithmetic rounds, so its results cannot be compared exactly")
        self.tolerance = 0.0 if self.expected.exact else TOLERANCE
        self.budget = self.expected.steps * _SLOWDOWN + _SPARE_STEPS

    def controls(self) -> list[Control]:
        return program_controls(self.program, self.inputs, self.expected, self.tolerance)

    def judge(self, text: str) -> Failure | None:
        if text == self.reference.text:
            return None
        # The interpreter finds a race whichever schedule it takes, so how a program is listed cannot matter.
        key = unlisted(text)
        if key not in self._verdicts:
            self._verdicts[key] = self._judge(text, key)
        return self._verdicts[key]

    def doubt(self, text: str, given: str | None = None) -> HiddenChange | None:
        """`given` is the program as the pass got it. What converting it has changed is no doing of the pass."""
        if self.judge(text) or (workings := self._workings.get(unlisted(text))) is None:
            return None
        change = workings.change_from(self._own_workings)
        if change and given is not None and not self.judge(given):
            return workings.change_from(self._workings.get(unlisted(given), self._own_workings))
        return change

    def _judge(self, text: str, key: str) -> Failure | None:
        try:
            program = _validated(text)
            actual = ir.interpret(program, self.inputs, self.budget, self._summaries, poison=not self._summaries)
        except ir.ValidationError as error:
            return Failure("invalid", str(error), error.rule)
        except ir.ExecutionError as error:
            return _failure_in_run(error)
        except ir.IRError as error:
            return Failure("invalid", f"the output cannot be read: {error}", "text")
        if (difference := ir.first_difference(self.expected, actual, self.tolerance)) is not None:
            return Failure("wrong", difference)
        self._workings[key] = _Workings(actual.derivation, _idle_states(program, actual))
        return None

    @cached_property
    def _own_workings(self) -> _Workings:
        return _Workings(self.expected.derivation, _idle_states(self.program, self.expected))


def _idle_states(program: ir.Graph, result: ir.Result) -> set[frozenset[object]]:
    """The code and the memlets of each state that did not run, or that has a map which did not."""
    idle: set[frozenset[object]] = set()
    for state in program.all_states():
        maps = {node.id for node in state.nodes() if isinstance(node, ir.MapEntry)}
        if state.node_count() and not (state.id in result.states_run and maps <= result.maps_run):
            code = (node.code for node in state.nodes() if isinstance(node, ir.Tasklet))
            idle.add(frozenset([*code, *(str(edge.memlet) for edge in state.edges())]))
    return idle


def _failure_in_run(error: ir.ExecutionError) -> Failure:
    if isinstance(error, RaceError):
        marks = {RACE_WITH_READ: error.has_read, RACE_WITHOUT_PATH: error.lacks_path}
        return Failure("race", error.reason, container=error.container, marks=frozenset(filter(marks.get, marks)))
    if error.kind == "summary":
        return Failure("invalid", str(error), error.kind)
    # One miscompilation reads unset memory in this program and gives a wrong number in that, so all are one symptom.
    return Failure("wrong", str(error))
