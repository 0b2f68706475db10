"""Runs state machines: the program's own, and those nested in it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from anyorder.ir.dtypes import DTYPES
from anyorder.ir.errors import ExecutionError
from anyorder.ir.evaluate import CONVERTERS, LOSSES, Closure, Env, closure, explain
from anyorder.ir.expr import Expr
from anyorder.ir.graph import Graph, State, Transition
from anyorder.ir.inputs import Inputs
from anyorder.ir.interpreter.frame import Frame, PathEnd, check_kept
from anyorder.ir.interpreter.memory import (
    Check,
    Promise,
    RunState,
    TwoWays,
    Window,
    actor_id,
    allocate,
    describe,
    layout_of,
)
from anyorder.ir.interpreter.scopes import Scope, fresh, plan_state
from anyorder.ir.interpreter.tasklets import deferred
from anyorder.ir.memory import Container
from anyorder.ir.nodes import MapEntry, Nested, connections
from anyorder.ir.results import Array, Result
from anyorder.ir.symbols import lifetimes

DEFAULT_BUDGET = 1_000_000
#: May change the plan of each state before that first runs.
Instrument = Callable[[State, dict[MapEntry | None, Scope]], None]


def interpret(
    program: Graph, inputs: Inputs, budget: int = DEFAULT_BUDGET, summaries: bool = False, poison: bool = False
) -> Result:
    """Run a program, or raise an ExecutionError. The inputs are not changed.

    The budget counts nodes run, map iterations, transitions and elements copied. With `summaries`, what the outer
    memlets of maps and nested graphs say must be true as well: they cover each real access, carry a WCR if that does,
    and are written in full unless they are dynamic or have a WCR or a volume.

    Copying an uninitialised value is fine, and computing with one is an error. With `poison`, a WCR or a tasklet with
    only scalar outputs passes it on instead, so that it is an error only if it matters.
    """
    return execute(program, inputs, RunState(budget, summaries, poison))


def execute(program: Graph, inputs: Inputs, run: RunState, instrument: Instrument | None = None) -> Result:
    frame, env = Frame(run), dict(run.env)
    try:
        _load(program, inputs, frame, env)
        arguments = dict(frame.windows)
        _Machine(program, instrument, outermost=True)(frame, env)
        run.actor = None
        arrays = {window.name: _contents(window) for window in arguments.values()}
    except (KeyError, ZeroDivisionError, ExecutionError) as error:
        raise _located(error if isinstance(error, ExecutionError) else explain(error), run) from None
    derivation = hash((frozenset(map(_derivation, arguments.values())), frozenset(run.observed)))
    arrays = dict(sorted(arrays.items()))
    states_run, maps_run = frozenset(run.states_run), frozenset(run.maps_run)
    return Result(arrays, run.effects, not env[LOSSES], run.steps, states_run, maps_run, derivation)


def _located(error: ExecutionError, run: RunState) -> ExecutionError:
    if run.uninitialised is not None and error.kind != "race":
        return run.uninitialised  # The later error may come only from the 0 that stood in.
    if error.ids or run.actor is None or error.kind == "budget":
        return error
    return ExecutionError(error.kind, f"{describe(run.actor)}: {error.reason}", (actor_id(run.actor),))


def _load(program: Graph, inputs: Inputs, frame: Frame, env: Env) -> None:
    for name, value in inputs.symbols.items():
        if name in program.symbols:
            env[name] = CONVERTERS[program.symbols[name]](value, env)
    for container in program.arguments():
        name, layout = container.name, layout_of(container, env)
        given = inputs.arrays.get(name)
        shape = tuple(size for size, _, _ in layout)
        if given is None or given.shape != shape or given.dtype != container.dtype or 0 in shape:
            found = "missing" if given is None else f"{given.dtype}{list(given.shape)}"
            raise ExecutionError(
                "input", f"{name} must be {container.dtype}{list(shape)} and not empty, but is {found}"
            )
        window = frame.windows[name] = allocate(frame.run, container, layout)
        positions = window.cells_of(window.whole())
        if len(set(positions)) < len(positions):
            raise ExecutionError("shape", f"the strides of the argument {name} make its elements overlap")
        values = (given.astype("int8") if container.dtype == "bool" else given).ravel().tolist()
        cells, derivations, first = window.memory.cells, window.memory.derivations, hash(name)
        for derivation, position, value in zip(range(first, first + len(values)), positions, values, strict=True):
            cells[position], derivations[position] = value, derivation


def _derivation(argument: Window) -> int:
    return hash((argument.name, *argument.memory.derivations))


def _contents(window: Window) -> Array:
    memory, positions = window.memory, window.cells_of(window.whole())
    values = [memory.cells[position] for position in positions]
    if None in values:
        element = memory.element(positions[values.index(None)])
        raise ExecutionError("uninitialised", f"an uninitialised value was copied into the result {element}")
    return np.array(values, memory.dtype).reshape([size for size, _, _ in window.layout])


class _Machine:
    """A graph, with the plans of those states that have run so far."""

    def __init__(self, graph: Graph, instrument: Instrument | None, outermost: bool) -> None:
        self.graph, self.instrument, self.outermost = graph, instrument, outermost
        self.floats = {name: True for name, dtype in graph.symbols.items() if DTYPES[dtype].is_float}
        self.homes = lifetimes(graph)
        self.plans: dict[State, tuple[Scope, list[Container], list[_Exit]]] = {}
        self.persistent: dict[str, Window] = {}

    def __call__(self, frame: Frame, env: Env) -> None:
        run = frame.run
        state: State | None = self.graph.start
        while state is not None:
            run.spend(1)
            run.actor = state
            run.states_run.add(state.id)
            scope, shared, exits = self.plans.get(state) or self._plan(state)
            self._provide(shared, frame, env)
            scope(frame, env)
            state = self._leave(state, exits, frame, env)
            if self.outermost:
                run.log.clear()  # All that is to come is ordered after it.
                if run.uninitialised is not None:
                    raise run.uninitialised

    def _plan(self, state: State) -> tuple[Scope, list[Container], list[_Exit]]:
        scopes = plan_state(state, self.floats, partial(_CallStep, self.instrument))
        if self.instrument is not None:
            self.instrument(state, scopes)
        shared = []
        for name in dict.fromkeys(node.data for node in state.accesses()):
            container, home = self.graph.containers[name], self.homes[name]
            if not container.transient or container.view:
                continue
            if isinstance(home, Graph):
                shared.append(container)
            else:
                scopes[home if isinstance(home, MapEntry) else None].transients.append((container, self._zeroed(name)))
        self.plans[state] = scopes[None], shared, [_Exit(each, self.floats) for each in self.graph.out_edges(state)]
        return self.plans[state]

    def _zeroed(self, name: str) -> bool:
        return any(node.setzero for node in self.graph.accesses(name))

    def _provide(self, transients: list[Container], frame: Frame, env: Env) -> None:
        """Allocate those that live as long as the graph, at their first use or when their layout has changed."""
        for container in transients:
            name = container.name
            window = frame.windows.get(name) or self.persistent.get(name)
            if window is None or window.layout != layout_of(container, env):
                window = fresh(frame, container, self._zeroed(name), env)
            frame.windows[name] = window
            if container.lifetime == "persistent":
                self.persistent[name] = window

    def _leave(self, state: State, exits: list[_Exit], frame: Frame, env: Env) -> State | None:
        taken = []
        for each in exits:
            frame.run.actor = each.transition
            self._provide(each.transients, frame, env)
            if each.condition(each.with_memory(frame, env)):
                taken.append(each)
        if len(taken) > 1:
            targets = " and ".join(f"s{target}" for target in sorted(each.transition.dst.id for each in taken))
            raise ExecutionError(
                "ambiguous-branch",
                f"the next state is ambiguous: the conditions from {state} to {targets} all hold",
                (state.id,),
            )
        for each in taken:
            frame.run.actor = each.transition
            for name, value in each.assignments:
                env[name] = CONVERTERS[self.graph.symbols.get(name, "int64")](value(each.with_memory(frame, env)), env)
            return each.transition.dst
        return None


class _Exit:
    """A transition, ready to be tested and taken."""

    def __init__(self, transition: Transition, floats: Mapping[str, bool]) -> None:
        containers = transition.src.graph.containers
        self.transition = transition
        self.read = [containers[name] for name in transition.names if name in containers]
        self.transients = [container for container in self.read if container.transient]
        self._floats = {**floats, **{container.name: DTYPES[container.dtype].is_float for container in self.read}}
        self._scalars = {container.name: deferred(container.name) for container in self.read}
        self.condition = self._closure(transition.condition)
        self.assignments = [(name, self._closure(value)) for name, value in transition.assignments]

    def _closure(self, expr: Expr) -> Closure:
        return closure(expr.substitute(self._scalars), self._floats)

    def with_memory(self, frame: Frame, env: Env) -> Env:
        if not self.read:
            return env
        return env | {container.name: self._reader(frame.windows[container.name]) for container in self.read}

    def _reader(self, window: Window) -> Callable[[tuple[int, ...]], Any]:
        first = [-offset for _, _, offset in window.layout]
        return lambda indices: window.read_for_control(window.position(indices or first), self.transition)


class _CallStep:
    """Runs a nested graph on windows of the outer one's memory."""

    def __init__(self, instrument: Instrument | None, node: Nested, floats: Mapping[str, bool]) -> None:
        self.node = node
        self.machine = _Machine(node.graph, instrument, outermost=False)
        self.symbols = [
            (name, closure(value, floats), CONVERTERS[node.graph.symbols.get(name, "int64")])
            for name, value in node.symbol_mapping.items()
        ]
        #: For each argument its input, its output, or both in that order.
        self.ports: dict[str, list[PathEnd]] = {}
        for name, edge, reads in connections(node):
            self.ports.setdefault(name, []).append(PathEnd(edge, reads, edge.memlet.subset))

    def __call__(self, outer_frame: Frame, outer: Env) -> None:
        run = outer_frame.run
        frame = Frame(run)
        env = run.env | {name: convert(value(outer), outer) for name, value, convert in self.symbols}
        promised = []
        for name, ports in self.ports.items():
            window = frame.windows[name] = self._bind(name, ports, outer_frame, outer, env)
            if run.summaries:
                own, window.promises = self._promises(ports, outer_frame, outer)
                promised.append((own, window))
        self.machine(frame, env)
        for promise, window in promised:
            check_kept(promise, window)

    def _bind(self, name: str, ports: list[PathEnd], frame: Frame, outer: Env, env: Env) -> Window:
        windows = [port.window(frame) for port in ports]
        starts = [window.origin(port.spans(outer)) for port, window in zip(ports, windows, strict=True)]
        if starts[0] != starts[-1] or windows[0].memory is not windows[-1].memory:
            raise ExecutionError("shape", f"the input {name} and the output {name} start at different elements")
        return Window(name, windows[0].memory, starts[0], layout_of(self.node.graph.containers[name], env))

    def _promises(self, ports: list[PathEnd], frame: Frame, outer: Env) -> tuple[Promise, tuple[Check, ...]]:
        """The promise of this node's own edges, and all that an access must keep."""
        first, last = ports[0], ports[-1]
        windows = [port.window(frame) for port in ports]
        readable = first.covered(frame, outer) if first.edge.dst is self.node else set()
        writable = last.covered(frame, outer) if last.edge.src is self.node else set()
        own = Promise(last.edge, readable, writable, last.edge.memlet.wcr is not None)
        return own, (*windows[0].promises, own) if len(ports) == 1 else (TwoWays(windows[0], windows[1], own),)
