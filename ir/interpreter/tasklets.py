"""Runs tasklets."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from anyorder.ir.code import (
    Assign,
    Code,
    If,
    assignments,
    infer_floats,
    names_assigned,
    names_read,
    names_subscripted,
)
from anyorder.ir.dtypes import DTYPES
from anyorder.ir.errors import ExecutionError
from anyorder.ir.evaluate import CONVERTERS, LOSSES, Env, closure
from anyorder.ir.expr import Expr
from anyorder.ir.interpreter.frame import Frame, PathEnd, promises_every_element
from anyorder.ir.interpreter.memory import WRITE, count
from anyorder.ir.interpreter.outline import outline_of
from anyorder.ir.interpreter.races import find_conflict, race
from anyorder.ir.nodes import Tasklet, connections

Statement = Callable[[Env], None]
_MOST_REACHED = 32
"""In a larger subset, derivations follow only the elements that are really accessed."""


def deferred(name: str) -> Expr:
    """Stands for a scalar that is read only when it is used."""
    return Expr("index", (), name)


class _ArrayConnector:
    """Called with indices, it reads an element."""

    def __init__(self, name: str, port: PathEnd, node: Tasklet, frame: Frame, env: Env) -> None:
        self.name, self.port, self.node = name, port, node
        self.window = port.window(frame)
        self.spans = port.spans(env)
        self.written: set[int] = set()

    def __call__(self, indices: tuple[int, ...]) -> Any:
        return self.window.read(self._position(indices), self.node)

    def store(self, indices: tuple[int, ...], value: Any) -> None:
        position = self._position(indices)
        self.written.add(position)
        self.window.write(position, value, self.port.edge.memlet.wcr, self.node)

    def _position(self, indices: tuple[int, ...]) -> int:
        full = indices
        if len(indices) != len(self.spans):
            parts = self.port.subset.ranges
            if len(indices) != sum(not part.is_index for part in parts):
                raise ExecutionError("shape", f"{self.name}{list(indices)} does not fit {self.port.edge.memlet}")
            given = iter(indices)
            full = tuple([0 if part.is_index else next(given) for part in parts])
        absolute = []
        for index, span in zip(full, self.spans):  # noqa: B905 (a keyword is slow here)
            absolute.append(span.start + index * span.step)
            if absolute[-1] not in span:
                raise ExecutionError("out-of-bounds", f"{self.name}{list(indices)} is outside {self.port.edge.memlet}")
        return self.window.position(absolute)


@lru_cache(maxsize=4096)
def _names(code: Code) -> tuple[tuple[str, ...], ...]:
    """The names that a tasklet's code subscripts, assigns and reads."""
    return names_subscripted(code), names_assigned(code), names_read(code)


class _TaskletBody:
    """Code as closures, given the dtypes of all names but its undeclared locals, and which inputs are read lazily."""

    def __init__(self, code: Code, dtypes: tuple[tuple[str, str], ...], lazy: tuple[str, ...]) -> None:
        self.dtypes = dict(dtypes)
        self.lazy = {name: deferred(name) for name in lazy}
        self.floats = infer_floats(code, {name: DTYPES[dtype].is_float for name, dtype in dtypes})
        self.statements = self._block(code)
        self.extra_steps = sum(1 for _ in assignments(code)) // 8

    def _block(self, code: Code) -> list[Statement]:
        return [self._assignment(each) if isinstance(each, Assign) else self._branch(each) for each in code]

    def _closure(self, expr: Expr) -> Callable[[Env], Any]:
        return closure(expr.substitute(self.lazy) if self.lazy else expr, self.floats)

    def _branch(self, choice: If) -> Statement:
        test, taken, other = self._closure(choice.condition), self._block(choice.then), self._block(choice.otherwise)

        def branch(env: Env) -> None:
            for statement in taken if test(env) else other:
                statement(env)

        return branch

    def _assignment(self, statement: Assign) -> Statement:
        name, value = statement.target.name, self._closure(statement.value)
        if statement.target.op == "index":
            indices = [self._closure(index) for index in statement.target.args]
            return lambda env: env[name].store(tuple([index(env) for index in indices]), value(env))
        convert = CONVERTERS[self.dtypes.get(name) or ("float64" if self.floats[name] else "int64")]

        def assign(env: Env) -> None:
            env[name] = convert(value(env), env)

        return assign


_compiled = lru_cache(maxsize=4096)(_TaskletBody)


class TaskletStep:
    """Reads a tasklet's inputs, runs its code and writes its outputs."""

    def __init__(self, node: Tasklet, symbols: Mapping[str, bool]) -> None:
        self.node = node
        arrays, assigned, read = _names(node.code)
        self.scalar_inputs: list[tuple[str, PathEnd]] = []
        self.scalar_outputs: list[tuple[str, PathEnd]] = []
        self.arrays: list[tuple[str, PathEnd]] = []
        dtypes = dict(node.locals)
        lazy = []
        for name, edge, reads in connections(node):
            port = PathEnd(edge, reads, edge.memlet.subset)
            dtypes[name] = port.container.dtype
            if name in arrays or (name not in read and name not in assigned and not port.subset.is_element):
                self.arrays.append((name, port))
            elif not port.subset.is_element:
                raise ExecutionError("shape", f"{node} uses the array {name} as a scalar", (node.id,))
            elif reads and edge.memlet.dynamic:
                self.arrays.append((name, port))
                lazy.append(name)
            else:
                (self.scalar_inputs if reads else self.scalar_outputs).append((name, port))
        self.symbols = [name for name in read if name not in dtypes and name not in assigned]
        self.outline = outline_of(node.code, tuple(self.symbols))
        places = self.outline.places
        for ports in self.scalar_inputs, self.arrays:  # Derivations must not depend on how the edges are listed.
            if len(ports) > 1:
                ports.sort(key=lambda each: (places.get(each[0], -1), each[0]))
        self.derivation = hash((self.outline.shape, *[places.get(name) for name, _ in self.scalar_inputs]))
        dtypes |= {name: "float64" if symbols.get(name) else "int64" for name in self.symbols}
        self.body = _compiled(node.code, tuple(dtypes.items()), tuple(lazy))
        self.is_pure = not node.side_effects and not any(name in node.outputs for name, _ in self.arrays)
        self.complete = [
            name for name, port in self.arrays if name in node.outputs and promises_every_element(port.edge)
        ]

    def __call__(self, frame: Frame, outer: Env) -> None:
        node, run = self.node, frame.run
        if self.body.extra_steps:
            run.spend(self.body.extra_steps)
        may_spread = run.poison and run.uninitialised is None and self.is_pure
        env, derivation = {LOSSES: outer[LOSSES]}, self.derivation
        for name in self.symbols:
            if name in outer:
                env[name] = outer[name]
        for name, shift in self.outline.shifts:
            derivation = hash((derivation, env.get(name, 0) + shift))
        run.derivation = derivation
        for name, port in self.scalar_inputs:
            window = port.window(frame)
            env[name] = window.read(port.element(window, outer), node)
        for name, port in self.arrays:
            env[name] = connector = _ArrayConnector(name, port, node, frame, outer)
            if port.edge.dst is node:  # Other inputs might have it read other elements.
                derivations = connector.window.memory.derivations
                run.derivation = hash((run.derivation, *(derivations[each] for each in _reach(port, frame, outer))))
        if node.side_effects:
            run.log.append((run.outside.base, WRITE, node, run.outside))
            seen = [env[name] for name in node.inputs if not isinstance(env[name], _ArrayConnector)]
            run.effects.append((node.label, tuple(seen)))
            run.observed.add(run.derivation)
        for statement in self.body.statements:
            statement(env)
        for name in self.complete:
            if len(env[name].written) < count(env[name].spans):
                raise ExecutionError("unwritten", f"the output {name} is not dynamic, but was only partly written")
        if may_spread and run.uninitialised is not None:
            run.uninitialised = None
            env |= dict.fromkeys(node.outputs)
        self._write_outputs(frame, outer, env)

    def _write_outputs(self, frame: Frame, outer: Env, env: Env) -> None:
        run, log = frame.run, frame.run.log
        marks, computed = [len(log)], run.derivation
        for _, port in self.arrays:
            if port.edge.src is self.node and port.edge.memlet.dynamic:
                _note_skipped_writes(port, frame, outer)
        for name, port in self.scalar_outputs:
            memlet = port.edge.memlet
            run.derivation = hash((computed, self.outline.places.get(name), port.container.dtype))
            if name in env:
                window = port.window(frame)
                window.write(port.element(window, outer), env[name], memlet.wcr, self.node)
                marks.append(len(log))
            elif memlet.dynamic:
                _note_skipped_writes(port, frame, outer)
            else:
                raise ExecutionError("unwritten", f"the output {name} is not dynamic, but was not assigned")
        if len(marks) > 2 and (conflict := find_conflict(log, marks)):
            raise race(conflict, "come from two output edges of one tasklet")


def _reach(port: PathEnd, frame: Frame, env: Env) -> list[int]:
    """The cells that a tasklet may access through an edge. A condition may keep it from a subset that is invalid."""
    with suppress(ExecutionError, KeyError, ZeroDivisionError):
        if count(spans := port.spans(env)) <= _MOST_REACHED:
            window = frame.windows[port.key]
            return [cell for cell in window.cells_of(spans) if 0 <= cell < len(window.memory.cells)]
    return []


def _note_skipped_writes(port: PathEnd, frame: Frame, env: Env) -> None:
    """Other inputs might have the tasklet write these cells, so it is part of their derivation."""
    for cell in _reach(port, frame, env):
        frame.windows[port.key].memory.add_derivation(cell, "skipped")
