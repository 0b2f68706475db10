"""Short ways to write a program in Python."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count, pairwise
from typing import Any

from anyorder.ir.editor import Editor
from anyorder.ir.expr import binary, unary
from anyorder.ir.formats.syntax import ExprLike, as_expr
from anyorder.ir.graph import Graph, State
from anyorder.ir.memory import Container, Memlet, container, memlet
from anyorder.ir.nodes import Access, Edge, MapEntry, MapExit, Node, Tasklet

Port = tuple[Access, Memlet | str]


def free_connector(node: MapEntry | MapExit, stem: str) -> str:
    """An `x` for which neither `IN_x` nor `OUT_x` is in use on a map's entry or exit."""
    state = node.state
    used = {edge.dst_conn for edge in state.in_edges(node)} | {edge.src_conn for edge in state.out_edges(node)}
    candidates = (f"{stem}_{number}" if number else stem for number in count())
    return next(name for name in candidates if f"IN_{name}" not in used and f"OUT_{name}" not in used)


class Builder(Editor):
    """An editor of a new program, with shorthands for its outermost graph.

    >>> b = Builder("scale", symbols=["N"])
    >>> _ = b.array("A", ["N"]), b.array("B", ["N"])
    >>> state = b.state()
    >>> a, out = b.add_access(state, "A"), b.add_access(state, "B")
    >>> _ = b.compute(state, "y = 2 * x", {"x": (a, "A[i]")}, {"y": (out, "B[i]")}, over={"i": "0:N"})
    >>> b.program.node_count()
    5
    """

    def __init__(self, name: str = "main", symbols: Iterable[str] = ()) -> None:
        super().__init__(Graph(name))
        for each in symbols:
            self.add_symbol(self.program, each)

    def array(self, name: str, shape: Iterable[ExprLike] = (), dtype: str = "float64", **options: Any) -> Container:
        """Declare a container. The options are those of `container`."""
        return self.set_container(self.program, container(name, dtype, shape, **options))

    def state(self, label: str = "", after: State | None = None) -> State:
        state = self.add_state(self.program, label)
        if after is not None:
            self.add_transition(after, state)
        return state

    def loop(self, before: State, first: State, last: State, after: State, counter: str, *span: ExprLike) -> State:
        """Run the states from `first` to `last` for `counter` in `range(start, stop)`. Returns the new guard state."""
        start, stop = span
        variable = self.add_symbol(before.graph, counter)
        guard = self.add_state(before.graph, "guard")
        condition = binary("<", variable, as_expr(stop))
        self.add_transition(before, guard, assignments={counter: start})
        self.add_transition(guard, first, condition)
        self.add_transition(last, guard, assignments={counter: variable + 1})
        self.add_transition(guard, after, unary("not", condition))
        return guard

    def path(
        self, nodes: Sequence[Node], data: Memlet | str, src_conn: str | None = None, dst_conn: str | None = None
    ) -> list[Edge]:
        """Join the first node to the last through the map entries or exits between them.

        `data` is the innermost memlet. The outer ones name the whole container, with the same WCR, and are dynamic
        if they write: they promise nothing that may not hold.
        """
        inner = memlet(data) if isinstance(data, str) else data
        writes = isinstance(nodes[1], MapExit)
        outside = nodes[-1] if writes else nodes[0]
        name = outside.data if isinstance(outside, Access) else inner.data
        whole = nodes[0].state.graph.containers[name].whole
        outer = replace(inner, data=name, subset=whole, other_subset=None, volume=None, dynamic=inner.dynamic or writes)
        edges = []
        for position, (src, dst) in enumerate(pairwise(nodes)):
            is_last = position == len(nodes) - 2
            stem = free_connector(dst, name) if isinstance(dst, MapEntry | MapExit) and not is_last else None
            moved = inner if (position == 0 if writes else is_last) else outer
            edges.append(self.add_edge(src, src_conn, dst, f"IN_{stem}" if stem else dst_conn, moved))
            src_conn = f"OUT_{stem}"
        return edges

    def compute(
        self,
        state: State,
        code: str,
        inputs: Mapping[str, Port],
        outputs: Mapping[str, Port],
        over: Mapping[str, str] | None = None,
        label: str = "",
    ) -> Tasklet:
        """Add a tasklet with its edges, inside a new map if `over` gives parameters and their ranges."""
        scope = self.add_map(state, over, ", ".join(over.values())) if over else ()
        tasklet = self.add_tasklet(state, inputs, outputs, code, label=label)
        for connector, (node, data) in inputs.items():
            self.path([node, *scope[:1], tasklet], data, dst_conn=connector)
        for connector, (node, data) in outputs.items():
            self.path([tasklet, *scope[1:], node], data, src_conn=connector)
        if scope and not inputs:
            self.add_ordering(scope[0], tasklet)
        if scope and not outputs:
            self.add_ordering(tasklet, scope[1])
        return tasklet
