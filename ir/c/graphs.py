"""State machines, scopes and maps as C."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import count
from random import Random

from anyorder.ir.c.expressions import translate
from anyorder.ir.c.memory import Buffer, Context, Symbols, access_at, alias, allocate, port_of, reserve
from anyorder.ir.c.schedule import scopes_in_order
from anyorder.ir.c.source import CFile, CFunction, CVariable, Value, widened
from anyorder.ir.c.tasklets import TaskletWriter, write_copy
from anyorder.ir.errors import IRError
from anyorder.ir.expr import Expr
from anyorder.ir.graph import Copy, Graph, State, Transition
from anyorder.ir.memory import Container
from anyorder.ir.nodes import VIEWS, Access, Edge, MapEntry, MapExit, Nested, Node, Tasklet
from anyorder.ir.subsets import Range
from anyorder.ir.symbols import assigned_symbols, lifetimes, range_inputs, unused_containers


def write_program(source: CFile, program: Graph, given_symbols: Iterable[str], schedule: int) -> str:
    """Returns the name of a function that takes pointers to the given symbols, then to the arguments by name."""
    function, slots = CFunction(source), count()
    symbols = {}
    for name in given_symbols:
        dtype = program.symbols[name]
        symbols[name] = function.declare(dtype, f"*({CVariable(dtype, True).c_type})slots[{next(slots)}]")
    context = Context(function, symbols)
    writer = _GraphWriter(program, context, Random(schedule) if schedule else None, count())
    for container in sorted(program.arguments(), key=lambda each: each.name):
        pointer = CVariable(container.dtype, is_pointer=True)
        function.local(pointer, f"(({pointer.c_type})slots[{next(slots)}])")
        writer.context.buffers[container.name] = Buffer(container, pointer, writer.symbols_now(container))
    writer.write()
    return source.define("void** slots", "\n".join(function.lines))


class _GraphWriter:
    """Writes one graph into the context's function. States become labels, and transitions jumps."""

    def __init__(self, graph: Graph, context: Context, rng: Random | None, statics: Iterator[int]) -> None:
        self.graph, self.rng, self.statics = graph, rng, statics
        unset = {name: dtype for name, dtype in sorted(graph.symbols.items()) if name not in context.symbols}
        self.context = context.with_symbols({name: context.function.declare(unset[name], "0") for name in unset})
        self.assigned = assigned_symbols(graph)
        self.transients: dict[MapEntry | State | Graph, list[Container]] = {}
        unused = set(unused_containers(graph))
        for name, home in sorted(lifetimes(graph).items(), key=lambda item: item[0]):
            container = graph.containers[name]
            if container.transient and not container.view and name not in unused:
                self.transients.setdefault(home, []).append(container)
        self.providers: dict[str, Callable[[], None]] = {}
        self.scopes: dict[MapEntry | None, list[Node]] = {}

    def symbols_now(self, container: Container) -> Symbols:
        """An argument keeps its layout even if a transition assigns a symbol of it."""
        context = self.context
        changing = {name: context.symbols[name] for name in container.names if name in self.assigned}
        saved = {name: context.function.declare(each.dtype, context.value(each)[0]) for name, each in changing.items()}
        return {**context.symbols, **saved} if saved else context.symbols

    def write(self) -> None:
        graph, context = self.graph, self.context
        releases = [line for container in self.transients.get(graph, ()) for line in self._allocate_for_run(container)]
        states = list(dict.fromkeys([graph.start, *graph.descendants(graph.start)]))
        labels: dict[State | None, str] = {state: context.function.label() for state in (*states, None)}
        for state, following in zip(states, [*states[1:], None], strict=True):
            with context.function.block(f"{labels[state]}:"):
                self._provide(node.data for node in state.accesses())
                self.scopes = scopes_in_order(state, self.rng)
                self._scope(context, state)
            exits = graph.out_edges(state)
            for transition in exits:
                falls_through = len(exits) == 1 and transition.is_unconditional and transition.dst is following
                self._transition(transition, None if falls_through else labels[transition.dst])
            if following is not None and not any(transition.is_unconditional for transition in exits):
                context.write(f"goto {labels[None]};")
        context.function.lines += [f"{labels[None]}:;", *releases]

    def _allocate_for_run(self, container: Container) -> list[str]:
        if container.lifetime != "persistent" and not any(name in self.assigned for name in container.names):
            return allocate(self.context, container, self._is_zeroed(container))
        self.providers[container.name], releases = reserve(self.context, container, next(self.statics))
        return releases

    def _is_zeroed(self, container: Container) -> bool:
        return any(node.setzero for node in self.graph.accesses(container.name))

    def _provide(self, names: Iterable[str]) -> None:
        for name in dict.fromkeys(names):
            if name in self.providers:
                self.providers[name]()

    def _transition(self, transition: Transition, label: str | None) -> None:
        """`label` is None where control may fall through to the next state."""
        context, function = self.context, self.context.function
        self._provide(transition.names)
        with function.block("" if transition.is_unconditional else f"if ({self._with_memory(transition.condition)})"):
            for name, value in transition.assignments:
                context.write(f"{function.name(context.symbols[name])} = {self._with_memory(value)};")
            if label is not None:
                context.write(f"goto {label};")

    def _with_memory(self, expr: Expr) -> str:
        return translate(expr, self._read_on_transition)[0]

    def _read_on_transition(self, expr: Expr) -> Value:
        context = self.context
        if expr.name not in self.graph.containers:
            return context.symbol(expr)
        buffer = context.buffers[expr.name]
        indices = [self._with_memory(index) for index in expr.args]
        text = context.element(buffer, indices) if indices else f"{context.function.name(buffer.pointer)}[0]"
        return widened(text, buffer.container.dtype)

    # Dataflow

    def _scope(self, context: Context, home: State | MapEntry) -> None:
        nodes = self.scopes[home if isinstance(home, MapEntry) else None]
        transients = self.transients.get(home, ())
        releases = [line for each in transients for line in allocate(context, each, self._is_zeroed(each))]
        for node in nodes:
            if isinstance(node, Access):
                self._bind_view(context, node)
        for node in nodes:
            for edge, copy in self._copies_into(node):
                with _operation(context, apart=isinstance(home, State) and not edge.memlet.subset.is_element) as inner:
                    write_copy(inner, edge, copy)
            if isinstance(node, Tasklet | MapEntry | Nested):
                with _operation(context, apart=isinstance(home, State)) as inner:
                    self._node(inner, node)
        context.function.lines += releases

    def _node(self, context: Context, node: Tasklet | MapEntry | Nested) -> None:
        if isinstance(node, Tasklet):
            TaskletWriter(context, node).write()
        elif isinstance(node, MapEntry):
            self._map(context, node)
        else:
            with context.function.block():
                self._nested(context, node)

    def _bind_view(self, context: Context, node: Access) -> None:
        container = self.graph.containers[node.data]
        if not container.view or node in context.buffers:
            return
        edge = node.state.view_edge(node)
        copy = None if edge is None else node.state.copy_of(edge)
        if edge is None or copy is None:
            raise IRError(f"the view {node} is not bound")
        reads = edge.dst is node
        self._bind_view(context, access_at(edge, reads))
        port = port_of(context, edge, reads, copy.src_subset if reads else copy.dst_subset)
        context.buffers[node] = alias(context, container, port, context.symbols)

    def _copies_into(self, node: Node) -> list[tuple[Edge, Copy]]:
        edges = node.state.in_edges(node) if isinstance(node, Access | MapExit) else []
        edges = [edge for edge in edges if isinstance(edge.src, Access | MapEntry)]
        edges = [edge for edge in edges if VIEWS not in (edge.src_conn, edge.dst_conn)]
        if self.rng is not None and len(edges) > 1:
            self.rng.shuffle(edges)
        return [(edge, copy) for edge in edges if (copy := node.state.copy_of(edge))]

    def _map(self, context: Context, entry: MapEntry) -> None:
        function = context.function
        limits = {}
        for edge in range_inputs(entry):
            port = port_of(context, edge, True, edge.memlet.subset)
            limits[edge.dst_conn or ""] = function.declare(port.dtype, port.element(context))
        spreads = entry.schedule == "parallel" and not context.threaded and bool(entry.params)
        if spreads:
            context.write("#pragma omp parallel for")
        outside = context.with_symbols(limits)
        with ExitStack() as loops:
            counters = [loops.enter_context(_loop(outside, span)) for span in entry.ranges]
            inside = context.with_symbols(dict(zip(entry.params, counters, strict=True)))
            self._scope(replace(inside, threaded=context.threaded or spreads), entry)

    def _nested(self, outer: Context, node: Nested) -> None:
        graph, function = node.graph, outer.function
        mapping = sorted(node.symbol_mapping.items(), key=lambda item: item[0])
        symbols = {name: function.declare(graph.symbols.get(name, "int64"), outer.text(each)) for name, each in mapping}
        writer = _GraphWriter(graph, Context(function, symbols, threaded=outer.threaded), self.rng, self.statics)
        edges = {edge.dst_conn if edge.dst is node else edge.src_conn: edge for edge in node.state.all_edges(node)}
        for container in sorted(graph.arguments(), key=lambda each: each.name):
            edge = edges[container.name]
            port = port_of(outer, edge, edge.dst is node, edge.memlet.subset)
            writer.context.buffers[container.name] = alias(outer, container, port, writer.symbols_now(container))
        writer.write()


@contextmanager
def _operation(context: Context, apart: bool) -> Iterator[Context]:
    """With `apart`, what is written goes into a function of its own, which other variants can then share."""
    if not apart:
        yield context
        return
    callee = CFunction(context.function.source)
    yield replace(context, function=callee)
    context.function.call(callee)


@contextmanager
def _loop(context: Context, span: Range) -> Iterator[CVariable]:
    function = context.function
    start, step = context.text(span.start), context.text(span.step)
    if span.step.integer is None:
        # OpenMP must know a loop's direction, so one whose step may have either sign counts its trips.
        with function.counting(context.text(span.size)) as trip:
            yield function.declare("int64", f"{start} + {trip} * {step}")
        return
    counter, stop = CVariable("int64"), context.text(span.stop)
    name, relation = function.local(counter), "<" if span.step.integer > 0 else ">"
    with function.block(f"for (I {name} = {start}; {name} {relation} {stop}; {name} += {step})"):
        yield counter
