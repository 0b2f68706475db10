"""Passes on our own IR that damage every program that they can, and one that damages none."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from anyorder import ir
from anyorder.passes import Pass

_DONE = "sabotaged"


class _Once(Pass[Any]):
    """Applies at the last of its places in the outermost graph, and leaves a container behind to say that it has."""

    @abstractmethod
    def places(self, graph: ir.Graph) -> Iterable[Any]: ...

    @abstractmethod
    def rewrite(self, editor: ir.Editor, place: Any) -> None: ...

    def match(self, graph: ir.Graph) -> list[Any]:
        return [] if graph.parent or _DONE in graph.containers else list(self.places(graph))[-1:]

    def apply(self, editor: ir.Editor, match: Any) -> None:
        editor.set_container(editor.program, ir.container(_DONE, "float64", [1], transient=True))
        self.rewrite(editor, match)


def _stores(graph: ir.Graph) -> Iterator[ir.Edge]:
    arguments = {each.name for each in graph.arguments()}
    for state in graph.states():
        for edge in state.edges():
            is_write = not edge.memlet.is_empty and edge.dst_conn != ir.VIEWS
            if is_write and isinstance(edge.dst, ir.Access) and edge.dst.data in arguments:
                yield edge


class NegateOutput(_Once):
    """Adds a last state that negates an argument which the program writes."""

    def places(self, graph: ir.Graph) -> Iterable[ir.Edge]:
        return _stores(graph)

    def rewrite(self, editor: ir.Editor, place: ir.Edge) -> None:
        assert isinstance(place.dst, ir.Access)
        graph, ends = editor.program, editor.program.sinks()
        array, state = graph.containers[place.dst.data], editor.add_state(graph, "negate")
        for end in ends:
            editor.add_transition(end, state)
        indices = [f"negated_{axis}" for axis in range(len(array.shape))]
        element, whole = f"{array.name}[{', '.join(indices)}]", f"{array.name}[{array.whole}]"
        entry, exit_ = editor.add_map(state, indices, array.whole)
        tasklet = editor.add_tasklet(state, ["x"], ["y"], "y = not x" if array.dtype == "bool" else "y = -x")
        editor.add_edge(editor.add_access(state, array.name), None, entry, "IN_x", whole)
        editor.add_edge(entry, "OUT_x", tasklet, "x", element)
        editor.add_edge(tasklet, "y", exit_, "IN_y", element)
        editor.add_edge(exit_, "OUT_y", editor.add_access(state, array.name), None, whole)


class DropStore(_Once):
    """Sends one write to an argument to a new transient."""

    def places(self, graph: ir.Graph) -> Iterable[ir.Edge]:
        return _stores(graph)

    def rewrite(self, editor: ir.Editor, place: ir.Edge) -> None:
        written = place.dst
        assert isinstance(written, ir.Access)
        state, array = written.state, editor.program.containers[written.data]
        editor.set_container(editor.program, replace(array, name="dropped", transient=True))
        is_source = isinstance(place.src, ir.Access) and place.src.data == written.data
        for edge in [] if is_source else state.memlet_tree(place):
            if edge.memlet.data == written.data:
                editor.update_memlet(edge, data="dropped")
        elsewhere = editor.add_access(state, "dropped", setzero=True)
        editor.update_edge(place, dst=elsewhere)
        editor.add_ordering(elsewhere, written)


def _tasklets(graph: ir.Graph) -> list[ir.Tasklet]:
    return [node for state in graph.all_states() for node in state.nodes() if isinstance(node, ir.Tasklet)]


def _swapped(value: ir.Expr) -> ir.Expr:
    """The outermost subtractions, with their operands the other way round."""
    if value.op == "-" and len(value.args) == 2:
        return ir.binary("-", value.args[1], value.args[0])
    if value.op == "index" or not value.args:
        return value
    return ir.Expr(value.op, tuple(map(_swapped, value.args)), value.name, value.number)


def _with_swaps(code: ir.Code) -> ir.Code:
    return tuple(replace(each, value=_swapped(each.value)) if isinstance(each, ir.Assign) else each for each in code)


class SwapSubtraction(_Once):
    """Swaps the operands of a subtraction in one tasklet."""

    def places(self, graph: ir.Graph) -> Iterable[ir.Tasklet]:
        return [node for node in _tasklets(graph) if _with_swaps(node.code) != node.code]

    def rewrite(self, editor: ir.Editor, place: ir.Tasklet) -> None:
        editor.update_node(place, code=_with_swaps(place.code))


class Harmless(_Once):
    """Adds an empty first state."""

    def places(self, graph: ir.Graph) -> Iterable[ir.State]:
        return graph.states()[:1]

    def rewrite(self, editor: ir.Editor, place: ir.State) -> None:
        start, first = editor.program.start, editor.add_state(editor.program, "first")
        editor.add_transition(first, start)
        editor.set_start(first)


PASSES = [NegateOutput, DropStore, SwapSubtraction, Harmless]
