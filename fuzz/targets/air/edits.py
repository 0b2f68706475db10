"""Ways to make a program smaller. They only propose: an edit may well break the program, or lose the failure."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

from anyorder.fuzz.targets.air.replacements import copies_for, tasklet_for
from anyorder.fuzz.targets.air.tidy import expose, unit_of
from anyorder.ir import ONE, TRUE, ZERO, Editor, Expr, Graph, State, Transition, const, symbol
from anyorder.ir.code import Assign, Code, If, names_subscripted
from anyorder.ir.memory import row_major
from anyorder.ir.nodes import Access, Edge, MapEntry, MapExit, Nested, Node, Tasklet
from anyorder.ir.subsets import Subset, corner
from anyorder.passes import Driver
from anyorder.passes.inline_nested import InlineNested

Action = Callable[[], object]
Symbols = Mapping[str, int | float]


@dataclass(frozen=True)
class Edit:
    """One kind of change, such as removing a node, which the reducer tries at each place that it has."""

    actions: Callable[[Editor, Symbols], Iterator[Action]]
    """Everything of one kind that could be done to the editor's program, given the values of its symbols."""
    in_bulk: bool = False
    """Whether any run of these actions can be done together."""


def _states(editor: Editor, symbols: Symbols, *, exposing: bool) -> Iterator[Action]:
    for state in editor.program.all_states():
        yield partial(_remove_state, editor, state, exposing)


def _remove_state(editor: Editor, state: State, exposing: bool) -> None:
    graph = state.graph
    _remove_nodes(editor, state.nodes(), exposing)
    exits = [transition for transition in graph.out_edges(state) if transition.dst is not state]
    if len(exits) > 1 or (not exits and state is graph.start):
        return
    for onward in exits:
        for entry in graph.in_edges(state):
            editor.update_transition(entry, dst=onward.dst, assignments=entry.assignments + onward.assignments)
        if state is graph.start:
            editor.set_start(onward.dst)
    editor.remove_state(state)


def _nodes(editor: Editor, symbols: Symbols, *, exposing: bool) -> Iterator[Action]:
    for state in editor.program.all_states():
        for node in state.topological():
            if not isinstance(node, MapExit):
                yield partial(_remove_nodes, editor, unit_of(node), exposing)


def _remove_nodes(editor: Editor, nodes: list[Node], exposing: bool) -> None:
    """With `exposing`, what the nodes wrote becomes an input and what they read an output, as in a cutout."""
    for node in nodes:
        if node not in node.state:
            continue
        if exposing and node.state.graph is editor.program:
            expose(editor, [edge.memlet.data for edge in node.state.all_edges(node)])
            expose(editor, [end.data for end in node.state.successors(node) if isinstance(end, Access)])
        editor.remove_node(node)


def _edges(editor: Editor, symbols: Symbols) -> Iterator[Action]:
    for state in editor.program.all_states():
        yield from (partial(editor.remove_edge, edge) for edge in state.edges() if not state.inner_edges(edge))


def _transitions(editor: Editor, symbols: Symbols) -> Iterator[Action]:
    for graph in editor.program.all_graphs():
        for transition in graph.transitions():
            yield partial(_remove_transition, editor, transition)
            if not transition.is_unconditional:
                yield partial(editor.update_transition, transition, condition=TRUE)
            for dropped in range(len(transition.assignments)):
                rest = transition.assignments[:dropped] + transition.assignments[dropped + 1 :]
                yield partial(editor.update_transition, transition, assignments=rest)
        yield from (partial(_start_at, editor, state) for state in graph.states() if state is not graph.start)


def _remove_transition(editor: Editor, transition: Transition) -> None:
    editor.remove_transition(transition)
    if len(others := transition.src.graph.out_edges(transition.src)) == 1:
        editor.update_transition(others[0], condition=TRUE)


def _start_at(editor: Editor, state: State) -> None:
    editor.set_start(state)
    for transition in state.graph.in_edges(state):
        _remove_transition(editor, transition)


def _maps(editor: Editor, symbols: Symbols) -> Iterator[Action]:
    for entry in editor.program.all_nodes():
        if isinstance(entry, MapEntry):
            yield from (partial(_unwrap, editor, entry, at_last) for at_last in (False, True))
            if len(entry.params) > 1:
                yield from (partial(_fix_parameter, editor, entry, name, False) for name in entry.params)


def _fix_parameter(editor: Editor, entry: MapEntry, name: str, at_last: bool) -> None:
    """Keeps only the first or the last iteration along one parameter."""
    state = entry.state
    spans = dict(zip(entry.params, entry.ranges, strict=True))
    body = state.body(entry)
    edges = [edge for node in (entry, *body) for edge in state.out_edges(node)]
    span = spans.pop(name)
    editor.substitute(body, edges, {name: span.last if at_last else span.start})
    editor.update_node(entry, params=tuple(spans), ranges=Subset(spans.values()))


def _unwrap(editor: Editor, entry: MapEntry, at_last: bool) -> None:
    state = entry.state
    for name in entry.params:
        _fix_parameter(editor, entry, name, at_last)
    for inner in state.out_edges(entry):
        for outer in state.edges_before(inner):
            editor.add_edge(outer.src, outer.src_conn, inner.dst, inner.dst_conn, inner.memlet)
    for inner in state.in_edges(entry.exit):
        for outer in state.edges_after(inner):
            editor.add_edge(inner.src, inner.src_conn, outer.dst, outer.dst_conn, inner.memlet)
    editor.remove_node(entry.exit)
    editor.remove_node(entry)


def _replacements(editor: Editor, symbols: Symbols) -> Iterator[Action]:
    for node in editor.program.all_nodes():
        if isinstance(node, MapEntry | Nested | Tasklet):
            yield partial(tasklet_for, editor, node, at_last=False)
        if isinstance(node, MapEntry | Nested):
            yield partial(tasklet_for, editor, node, at_last=True)
            yield partial(copies_for, editor, node)


def _inlinings(editor: Editor, symbols: Symbols) -> Iterator[Action]:
    """Unlike a nested graph taken by itself, this keeps the sizes and the aliases that its caller gave it."""
    calls = sum(isinstance(node, Nested) for node in editor.program.all_nodes())
    return (partial(Driver(editor.program).run_once, InlineNested(), index) for index in range(calls))


def _detours(editor: Editor, symbols: Symbols) -> Iterator[Action]:
    for state in editor.program.all_states():
        for edge in state.edges():
            if isinstance(edge.src, Access) and isinstance(edge.dst, Access) and not edge.memlet.is_empty:
                yield partial(_bypass, editor, edge.dst, edge.src)
                yield partial(_bypass, editor, edge.src, edge.dst)


def _bypass(editor: Editor, node: Access, heir: Access) -> None:
    """What used a view or a copy uses its other end, at the same indices if the ranks agree, or else at the first."""
    state = node.state
    whole = state.graph.containers[heir.data].whole

    def moved(subset: Subset) -> Subset:
        return subset if len(subset) == len(whole) else corner(whole)

    for edge in [each for outer in state.all_edges(node) for each in state.memlet_tree(outer)]:
        if edge.memlet.data == node.data:
            editor.update_memlet(edge, data=heir.data, subset=moved(edge.memlet.subset))
        elif edge.memlet.other_subset is not None:
            editor.update_memlet(edge, other_subset=moved(edge.memlet.other_subset))
    editor.merge_nodes(node, heir)


def _repeated_accesses(editor: Editor, symbols: Symbols) -> Iterator[Action]:
    for state in editor.program.all_states():
        latest: dict[str, Access] = {}
        for node in state.accesses():
            if node.data in latest:
                yield partial(editor.merge_nodes, node, latest[node.data])
            latest[node.data] = node


def _code(editor: Editor, symbols: Symbols) -> Iterator[Action]:
    for node in editor.program.all_nodes():
        if not isinstance(node, Tasklet):
            continue
        if node.side_effects or node.label:
            yield partial(editor.update_node, node, side_effects=False, label="")
        if not names_subscripted(node.code):
            value = symbol(node.inputs[0]) if node.inputs else ONE
            plain = tuple(Assign(symbol(name), value) for name in node.outputs)
            yield partial(editor.update_node, node, code=plain, locals=())
        yield from (partial(editor.update_node, node, code=code) for code in _shorter_code(node.code))


def _shorter_code(code: Code) -> Iterator[Code]:
    for position, statement in enumerate(code):
        if isinstance(statement, If):
            options = [statement.then, statement.otherwise]
        else:
            options = [(), *((Assign(statement.target, part),) for part in _parts(statement.value))]
        yield from (code[:position] + option + code[position + 1 :] for option in options)


def _parts(expr: Expr) -> tuple[Expr, ...]:
    return () if expr.op == "index" else expr.args


def _memlets(editor: Editor, symbols: Symbols) -> Iterator[Action]:
    for state in editor.program.all_states():
        for edge in state.edges():
            if edge.memlet.wcr or edge.memlet.dynamic:
                yield partial(_plain_memlets, editor, state.memlet_tree(edge))


def _plain_memlets(editor: Editor, edges: list[Edge]) -> None:
    for edge in edges:
        editor.update_memlet(edge, wcr=None, dynamic=False)


def _symbols(editor: Editor, symbols: Symbols) -> Iterator[Action]:
    for name, value in symbols.items():
        if name in editor.program.symbols:
            yield from (partial(_specialise, editor, {name: const(small)}) for small in dict.fromkeys((2, value)))


def _specialise(editor: Editor, values: Mapping[str, Expr]) -> None:
    program = editor.program
    for state in program.states():
        editor.substitute(state.nodes(), state.edges(), values)
    for old in list(program.containers.values()):
        editor.set_container(program, old.substitute(values))
    for transition in program.transitions():
        assignments = [(name, value.substitute(values)) for name, value in transition.assignments]
        editor.update_transition(transition, condition=transition.condition.substitute(values), assignments=assignments)


def _containers(editor: Editor, symbols: Symbols) -> Iterator[Action]:
    for graph in editor.program.all_graphs():
        for name, old in graph.containers.items():
            plainer = [
                replace(old, strides=row_major(old.shape)),
                replace(old, lifetime="scope", storage="default"),
                replace(old, offset=(ZERO,) * len(old.shape)),
            ]
            yield from (partial(editor.set_container, graph, new) for new in plainer if new != old)
            if len(old.shape) > 1:
                yield from (partial(_drop_dimension, editor, graph, name, axis) for axis in range(len(old.shape)))
    for name, old in editor.program.containers.items():
        if old.transient:
            yield partial(expose, editor, [name])


def _drop_dimension(editor: Editor, graph: Graph, name: str, axis: int) -> None:
    def without(subset: Subset) -> Subset:
        return Subset(span for position, span in enumerate(subset) if position != axis)

    old = graph.containers[name]
    shape, offset = (parts[:axis] + parts[axis + 1 :] for parts in (old.shape, old.offset))
    editor.set_container(graph, replace(old, shape=shape, strides=row_major(shape), offset=offset))
    for state in graph.states():
        for edge in state.edges():
            memlet, copy = edge.memlet, state.copy_of(edge)
            other = copy and (copy.dst if copy.src.data == memlet.data else copy.src).data
            if memlet.data == name:
                editor.update_memlet(edge, subset=without(memlet.subset), volume=None)
            if other == name and memlet.other_subset is not None:
                editor.update_memlet(edge, other_subset=without(memlet.other_subset))


EDITS = (
    Edit(partial(_states, exposing=False), in_bulk=True),
    Edit(partial(_states, exposing=True), in_bulk=True),
    Edit(partial(_nodes, exposing=False), in_bulk=True),
    Edit(partial(_nodes, exposing=True), in_bulk=True),
    Edit(_transitions),
    Edit(_maps),
    Edit(_edges, in_bulk=True),
    Edit(_replacements),
    Edit(_inlinings),
    Edit(_detours),
    Edit(_repeated_accesses),
    Edit(_symbols),
    Edit(_memlets),
    Edit(_code),
    Edit(_containers),
)
"""Boldest first."""
