"""Small changes to a finished program, one for each thing that the IR can say of a container, memlet, node or state.

A legality check guards against a program that is one such step away from a legal match. They only propose: the
result may be invalid or undefined, and the caller finds that out.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from random import Random

from anyorder.ir import (
    ONE,
    Access,
    Edge,
    Editor,
    Graph,
    MapEntry,
    Memlet,
    Range,
    State,
    Subset,
    Tasklet,
    container,
    simplify,
    symbol,
)
from anyorder.ir.memory import WCR_KINDS, row_major
from anyorder.ir.nodes import VIEWS

Nudge = Callable[[], object]

_DTYPES = ("bool", "int32", "int64", "float64")
_EVERYWHERE = 0.3
"""The chance that a kind of change is made at each of its places, as some hazards need two of a kind."""


def nudge(program: Graph, rng: Random) -> None:
    """Makes one kind of change in place, if the program has a place for any."""
    editor = Editor(program)
    for kind in rng.sample(_KINDS, len(_KINDS)):
        if places := list(kind(editor, rng)):
            for change in places if kind in _REPEATABLE and rng.random() < _EVERYWHERE else [rng.choice(places)]:
                change()
            return


def _dtypes(editor: Editor, rng: Random) -> Iterator[Nudge]:
    for graph in editor.program.all_graphs():
        for old in graph.containers.values():
            dtype = rng.choice([each for each in _DTYPES if each != old.dtype])
            yield partial(editor.set_container, graph, replace(old, dtype=dtype))


def _strides(editor: Editor, rng: Random) -> Iterator[Nudge]:
    for graph in editor.program.all_graphs():
        for old in graph.containers.values():
            dense = row_major(old.shape)
            layouts = [dense, row_major(old.shape[::-1])[::-1], tuple(simplify(2 * step) for step in dense)]
            if not old.scalar and old.size != ONE:
                strides = rng.choice([each for each in layouts if each != old.strides])
                yield partial(editor.set_container, graph, replace(old, strides=strides))


def _lifetimes(editor: Editor, rng: Random) -> Iterator[Nudge]:
    for graph in editor.program.all_graphs():
        for name, old in graph.containers.items():
            if old.transient and not old.view and (nodes := graph.accesses(name)):
                yield partial(editor.update_node, rng.choice(nodes), setzero=True)
                is_exposed = graph is editor.program and rng.random() < 0.5
                new = replace(old, transient=not is_exposed, lifetime="scope" if is_exposed else "graph")
                yield partial(editor.set_container, graph, new)


def _leaves(program: Graph) -> Iterator[Edge]:
    """The real accesses of tasklets and copies."""
    for state in program.all_states():
        for edge in state.edges():
            is_real = isinstance(edge.src, Tasklet) or isinstance(edge.dst, Tasklet) or state.copy_of(edge)
            if is_real and not edge.memlet.is_empty and not state.inner_edges(edge):
                yield edge


def _conflicts(editor: Editor, rng: Random) -> Iterator[Nudge]:
    def resolve(leaf: Edge, wcr: str | None) -> None:
        for edge in leaf.src.state.memlet_path(leaf):
            editor.update_memlet(edge, wcr=wcr)

    for leaf in _leaves(editor.program):
        if not isinstance(leaf.dst, Tasklet):
            yield partial(resolve, leaf, None if leaf.memlet.wcr else rng.choice(WCR_KINDS))


def _indices(editor: Editor, rng: Random) -> Iterator[Nudge]:
    def move(leaf: Edge, axis: int, whole: Subset) -> None:
        old, bounds = leaf.memlet.subset[axis], whole[axis]
        mirrored = simplify(bounds.start + bounds.last - old.start)
        start = rng.choice((bounds.start, bounds.last, mirrored, simplify(old.start + 1), simplify(old.start - 1)))
        spans = list(leaf.memlet.subset)
        spans[axis] = Range(start, simplify(start + old.stop - old.start), old.step)
        for edge in leaf.src.state.memlet_path(leaf):
            if edge is leaf:
                editor.update_memlet(edge, subset=Subset(spans))
            elif edge.memlet.data == leaf.memlet.data:
                editor.update_memlet(edge, subset=whole, dynamic=True, volume=None)

    for leaf in _leaves(editor.program):
        whole = leaf.src.state.graph.containers[leaf.memlet.data].whole
        yield from (
            partial(move, leaf, axis, whole) for axis, span in enumerate(whole) if span != leaf.memlet.subset[axis]
        )


def _ranges(editor: Editor, rng: Random) -> Iterator[Nudge]:
    def shorten(entry: MapEntry) -> None:
        first, *others = entry.ranges
        editor.update_node(
            entry, ranges=Subset([Range(simplify(first.start + first.step), first.stop, first.step), *others])
        )
        for edge in entry.state.out_edges(entry.exit):
            if not edge.memlet.is_empty:
                editor.update_memlet(edge, dynamic=True)

    return (partial(shorten, node) for node in editor.program.all_nodes() if isinstance(node, MapEntry))


def _rename_memlets(editor: Editor, edges: Iterable[Edge], old: str, new: str) -> None:
    """On these edges, and on those that carry their data through maps."""
    for edge in [each for outer in edges for each in outer.src.state.memlet_tree(outer)]:
        if edge.memlet.data == old:
            editor.update_memlet(edge, data=new)


def _aliases(editor: Editor, rng: Random) -> Iterator[Nudge]:
    def rename(node: Access, name: str) -> None:
        _rename_memlets(editor, node.state.all_edges(node), node.data, name)
        editor.update_node(node, data=name, setzero=False)

    for node in editor.program.all_nodes():
        if isinstance(node, Access) and not (old := node.state.graph.containers[node.data]).view:
            others = node.state.graph.containers.values()
            if alike := [new.name for new in others if new is not old and not new.view and new.whole.covers(old.whole)]:
                yield partial(rename, node, rng.choice(alike))


def _effects(editor: Editor, rng: Random) -> Iterator[Nudge]:
    for node in editor.program.all_nodes():
        if isinstance(node, Tasklet) and not node.side_effects and node.state.scope_of(node) is None:
            yield partial(editor.update_node, node, side_effects=True, label=f"effect{node.id}")


def _views(editor: Editor, rng: Random) -> Iterator[Nudge]:
    def write_through_view(edge: Edge, node: Access) -> None:
        state, graph = node.state, node.state.graph
        old = graph.containers[node.data]
        view = replace(old, name=editor.fresh_name(graph, "V"), transient=True, view=True, lifetime="scope")
        alias = editor.add_access(state, editor.set_container(graph, view).name)
        _rename_memlets(editor, [edge], old.name, view.name)
        editor.update_edge(edge, dst=alias)
        editor.add_edge(alias, VIEWS, node, None, Memlet(old.name, old.whole, wcr=edge.memlet.wcr, dynamic=True))

    for node in editor.program.all_nodes():
        if isinstance(node, Access) and not node.state.graph.containers[node.data].view:
            writes = (edge for edge in node.state.in_edges(node) if not edge.memlet.is_empty)
            yield from (partial(write_through_view, edge, node) for edge in writes)


def _bystanders(editor: Editor, rng: Random) -> Iterator[Nudge]:
    has_effect = rng.random() < 0.25
    return (partial(_add_bystander, editor, state, has_effect, rng) for state in editor.program.all_states())


def _prologues(editor: Editor, rng: Random) -> Iterator[Nudge]:
    def begin_earlier(graph: Graph) -> None:
        first = editor.add_state(graph)
        editor.add_transition(first, graph.start)
        editor.set_start(first)
        _add_bystander(editor, first, False, rng)

    return (partial(begin_earlier, graph) for graph in editor.program.all_graphs())


def _add_bystander(editor: Editor, state: State, has_effect: bool, rng: Random) -> None:
    """A tasklet that has a side effect, or else reads one element and writes one."""
    graph = state.graph
    names = [name for name, each in graph.containers.items() if not each.view]
    if has_effect or not names:
        editor.add_tasklet(state, [], [], (), label=f"effect{state.id}", side_effects=True)
        return

    def element(name: str, wcr: str | None = None) -> Memlet:
        spans = graph.containers[name].whole
        return Memlet(name, Subset(Range(rng.choice((span.start, span.last))) for span in spans), wcr=wcr)

    source, target = rng.choice(names), rng.choice(names)
    if graph is editor.program and rng.random() < 0.7:
        target = editor.set_container(graph, container(editor.fresh_name(graph, "seen"), shape=[1])).name
    present = [node for node in state.accesses(source) if state.scope_of(node) is None]
    reader = rng.choice(present) if present else editor.add_access(state, source, graph.containers[source].transient)
    tasklet = editor.add_tasklet(state, ["x"], ["y"], "y = x + 1")
    editor.add_edge(reader, None, tasklet, "x", element(source))
    written = element(target, rng.choice((None, "sum", "sum")))
    editor.add_edge(tasklet, "y", editor.add_access(state, target), None, written)


def _assignments(editor: Editor, rng: Random) -> Iterator[Nudge]:
    for graph in editor.program.all_graphs():
        names = [name for name, dtype in graph.symbols.items() if dtype == "int64"]
        for transition in graph.transitions() if names else ():
            name = rng.choice(names)
            added = (name, symbol(name) + rng.choice((-1, 1)))
            yield partial(editor.update_transition, transition, assignments=(*transition.assignments, added))


def _repetition(editor: Editor, rng: Random) -> Iterator[Nudge]:
    def run_twice(graph: Graph) -> None:
        ends = [state for state in graph.states() if not graph.out_edges(state)]
        start, first, last = graph.start, editor.add_state(graph), editor.add_state(graph)
        name = editor.fresh_name(graph, "again")
        again = editor.add_symbol(graph, name)
        editor.add_transition(first, start, assignments={name: 1})
        for end in ends:
            editor.add_transition(end, last)
        editor.add_transition(last, start, again, {name: 0})
        editor.set_start(first)

    yield partial(run_twice, editor.program)


_REPEATABLE = (_conflicts, _effects, _bystanders)
_ON_CONTAINERS = (_dtypes, _strides, _lifetimes, _aliases, _views)
_KINDS = (*_REPEATABLE, *_ON_CONTAINERS, _indices, _ranges, _bystanders, _prologues, _assignments, _repetition)
