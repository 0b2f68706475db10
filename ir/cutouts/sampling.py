"""Watches a region while the whole program runs."""

from __future__ import annotations

from contextlib import suppress
from itertools import product
from typing import NamedTuple

import numpy as np

from anyorder.ir.cutouts.alibis import Origin
from anyorder.ir.cutouts.regions import NodeRegion, Region, StateRegion
from anyorder.ir.errors import ExecutionError
from anyorder.ir.evaluate import Env
from anyorder.ir.graph import Graph, State
from anyorder.ir.inputs import Inputs
from anyorder.ir.interpreter.frame import Frame
from anyorder.ir.interpreter.machine import DEFAULT_BUDGET, execute
from anyorder.ir.interpreter.memory import RunState, count, spans_of
from anyorder.ir.interpreter.scopes import Scope, ScopeStep
from anyorder.ir.memory import Container
from anyorder.ir.nodes import MapEntry
from anyorder.ir.results import Array, Result


class Sample(NamedTuple):
    """Inputs for a cutout, and the result that it must give for them. Uninitialised elements are 0 in both."""

    inputs: Inputs
    expected: Result


class Sampler:
    """Adds steps to the interpreter's plan that record a region's arguments before and after its first run."""

    def __init__(self, region: Region, cut: Graph, origins: dict[str, Origin], entry_values: dict[str, str]) -> None:
        self.region, self.cut, self.origins, self.entry_values = region, cut, origins, entry_values
        #: The latest call of the region's graph, and the values with which it began.
        self._call: Frame | None = None
        self._on_entry: Env = {}
        self.sample: Sample | None = None
        #: The call of the graph in which the region is running now, for the first time.
        self._frame: Frame | None = None
        self._spans: dict[str, list[range]] = {}
        self._earlier_effects = 0

    def run(self, whole: Graph, inputs: Inputs) -> Sample | None:
        execute(whole, inputs, RunState(DEFAULT_BUDGET, summaries=False, poison=False), self.instrument)
        return self.sample

    def instrument(self, state: State, scopes: dict[MapEntry | None, Scope]) -> None:
        region = self.region
        if isinstance(region, NodeRegion) and state is region.state:
            scope = scopes[region.scope]
            before, core, after = _partition(scope, region)
            scope.reorder([*before, (state, self._begin), *core, (state, self._update), (state, self._end), *after])
        elif isinstance(region, StateRegion) and state.graph is region.graph:
            scope = scopes[None]
            if state not in region.states:
                scope.reorder([(state, self._end), *scope.steps])
            else:
                begin = [(state, self._begin)] if state is region.states[0] else []
                scope.reorder([*begin, *scope.steps, (state, self._update)])
        if self.entry_values and state is region.graph.start:
            scopes[None].reorder([(state, self._enter), *scopes[None].steps])

    def _enter(self, frame: Frame, env: Env) -> None:
        if frame is not self._call:
            self._call, self._on_entry = frame, {new: env[old] for new, old in self.entry_values.items()}

    def _begin(self, frame: Frame, env: Env) -> None:
        if self.sample is not None:
            return
        env = env | self._on_entry
        with suppress(KeyError):  # A size has no value yet, so this visit cannot be described by arguments.
            for container in self.cut.arguments():
                subset = self.origins.get(container.name, (None, None))[1]
                self._spans[container.name] = spans_of(container.whole if subset is None else subset)(env)
            if all(map(count, self._spans.values())):
                symbols = {name: env[name] for name in self.cut.symbols if name in env}
                self._frame, self._earlier_effects = frame, len(frame.run.effects)
                self.sample = Sample(Inputs(symbols, self._snapshot(frame)), Result({}))

    def _update(self, frame: Frame, env: Env) -> None:
        if self.sample is not None and frame is self._frame:
            self.sample.expected.arrays = self._snapshot(frame)
            self.sample.expected.effects = frame.run.effects[self._earlier_effects :]

    def _end(self, frame: Frame, env: Env) -> None:
        self._frame = None

    def _snapshot(self, frame: Frame) -> dict[str, Array]:
        return {container.name: self._contents(container, frame) for container in self.cut.arguments()}

    def _contents(self, container: Container, frame: Frame) -> Array:
        node = self.origins.get(container.name, (None, None))[0]
        windows = frame.windows
        window = windows.get(container.name) if node is None else windows.get(node) or windows[node.data]
        spans = self._spans[container.name]
        values = [0] * count(spans)
        for slot, indices in enumerate(product(*spans)):
            # A transient may not exist yet, and a summary may reach past its container.
            with suppress(ExecutionError):
                value = None if window is None else window.memory.cells[window.position(indices)]
                values[slot] = 0 if value is None else value
        return np.array(values, container.dtype).reshape([len(span) for span in spans])


def _partition(scope: Scope, region: NodeRegion) -> tuple[list[ScopeStep], list[ScopeStep], list[ScopeStep]]:
    """A schedule in which the region's steps run back to back."""
    before: list[ScopeStep] = []
    core: list[ScopeStep] = []
    after: list[ScopeStep] = []
    inside = 0
    for position, (step, predecessors) in enumerate(zip(scope.steps, scope.before, strict=True)):
        actor, _ = step
        if actor in region.core or actor in region.edges:
            inside |= 1 << position
            core.append(step)
        else:
            (after if predecessors & inside else before).append(step)
    return before, core, after
