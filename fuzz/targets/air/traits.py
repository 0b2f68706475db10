"""What one rewrite of our IR did and met, read off the programs before and after it. `causes` compares these.

Parts are matched by what they say and not by id, because a lifted SDFG is numbered anew each time. No trait holds a
name or a number, and none asks the pass anything, so they serve a pass whose check was never written.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from typing import Any, TypeVar

from anyorder import ir
from anyorder.fuzz.model import Failure
from anyorder.fuzz.targets.air.oracle import RACE_WITH_READ, RACE_WITHOUT_PATH, parsed
from anyorder.ir.memory import row_major

T = TypeVar("T")
_Traits = Iterator[tuple[str, object]]
"""Each with whether it holds."""


def traits(before: str | None, after: str | dict[str, Any] | None, failure: Failure) -> frozenset[str]:
    """The hazards, from which any symptom may follow. Failing those, the race, or a wrong result's circumstances."""
    if before is None or after is None or failure.kind not in ("wrong", "race", "invalid"):
        return frozenset()
    try:
        change = _BeforeAndAfter(parsed(before), parsed(after) if isinstance(after, str) else ir.from_data(after))
        found = _holding(change.hazards()) or _holding(_race(parsed(before), failure))
    except (ir.IRError, KeyError):  # An invalid output may be unreadable, or name a container that it lacks.
        return frozenset()
    if found or failure.kind != "wrong":
        return found
    # Without a word of its own, the plainest wrong result would explain every other.
    return _holding(change.circumstances()) or frozenset({"nothing unusual"})


def _holding(candidates: _Traits) -> frozenset[str]:
    return frozenset(name for name, holds in candidates if holds)


class _BeforeAndAfter:
    """A program on both sides of one rewrite."""

    def __init__(self, before: ir.Graph, after: ir.Graph) -> None:
        self._before, self._after = before, after
        # DaCe leaves the declaration of a transient that it has removed.
        self._kept = {node.data for node in _accesses(after)}
        self._kept.update(each.name for graph in after.all_graphs() for each in graph.arguments())
        self._kept.update(name for each in _transitions(after) for name in each.names)

    def _lost(self, parts: Callable[[ir.Graph], Iterable[T]], key: Callable[[T], Hashable] = str) -> list[T]:
        """The parts of which there are fewer afterwards."""
        earlier = list(parts(self._before))
        fewer = Counter(map(key, earlier)) - Counter(map(key, parts(self._after)))
        return [part for part in earlier if key(part) in fewer]

    @cached_property
    def _rerouted(self) -> list[tuple[ir.Access, ir.Edge]]:
        """The reads and writes that are gone or lead elsewhere."""
        edges = self._lost(_edges, lambda edge: (_name(edge.src), _name(edge.dst)))
        return [(node, edge) for edge in edges for node in (edge.src, edge.dst) if isinstance(node, ir.Access)]

    def hazards(self) -> _Traits:
        """What no pass does or meets in its everyday work, so that each may name a cause whatever the symptom."""
        fewer = _excess(_written(self._before), _written(self._after))
        states = set(map(_place, self._after.all_states()))
        for node in _written(self._before):
            # The arguments of a graph that was inlined were only names for what its caller writes.
            is_real = node.state.graph is self._before or _container(node).transient or _place(node.state) in states
            if is_real and _spot(node) in fewer and node.data in self._kept:
                yield f"a lost write that {_reader_of(node)} reads", True
        yield "a lost side effect", self._lost(_effects)
        more = _excess(_outermost(self._after), _outermost(self._before))
        for node in _outermost(self._before):
            neighbours = {*node.state.predecessors(node), *node.state.successors(node)}
            yield "a shared access node that is multiplied", _spot(node) in more and len(neighbours) > 1
        for node, edge in self._rerouted:
            state, container = node.state, _container(node)
            yield "unusual strides", container.strides != row_major(container.shape)
            if node.data in self._kept:
                continue
            yield "a lost argument", state.graph is self._before and not container.transient
            yield "a lost container with earlier contents", node.setzero or container.lifetime != "scope"
            if container.transient:
                yield "a lost container with two readers", state.out_degree(node) > 1
                yield "a lost container used elsewhere", state.graph.access_count(node.data) > 1 or _steers(node)
            if node is edge.src and (copy := state.copy_of(edge)):
                yield "a lost copy of a part", container.transient and copy.src_subset != container.whole
                yield "a lost conversion", container.dtype != _container(copy.dst).dtype

    def circumstances(self) -> _Traits:
        """What some pass does or meets every time."""
        unassigned = self._lost(lambda program: [pair for each in _transitions(program) for pair in each.assignments])
        yield "a lost assignment", unassigned
        for each in self._lost(_transitions, lambda each: (_place(each.dst), each.condition)):
            graph = each.src.graph
            yield "a lost condition", not each.is_unconditional
            yield "a state with two ways in", graph.in_degree(each.dst) + (each.dst is graph.start) > 1
            for _, value in () if unassigned else each.assignments:
                reads_memory = any(name in graph.containers for name in value.names)
                yield f"a moved assignment from {'memory' if reads_memory else 'symbols'}", True
        yield "a lost range", self._lost(_ranges)
        yield "a lost WCR", self._lost(lambda program: {edge.memlet.wcr for edge in _edges(program)} - {None})
        for node, edge in self._rerouted:
            for write in node.state.in_edges(node) if node is edge.src else ():
                yield "a read of what a WCR wrote", write.memlet.wcr
                yield "a read of what may not be written", write.memlet.dynamic


def _race(before: ir.Graph, failure: Failure) -> _Traits:
    """The dependence that no longer holds."""
    if failure.kind != "race":
        return
    if RACE_WITH_READ not in failure.marks:
        yield "a race of two writes" if failure.container else "a race of side effects", True
        return
    yield "a race of a read and a write", True
    if RACE_WITHOUT_PATH not in failure.marks:
        return
    nodes = [node for graph in before.all_graphs() for node in graph.accesses(failure.container)]
    writers = {node.state for node in nodes if node.state.in_degree(node)}
    for reader in (node.state for node in nodes if node.state.out_degree(node)):
        yield "a read after a write", writers.intersection(reader.graph.predecessors(reader))
        yield "a write after a read", writers.intersection(reader.graph.successors(reader))


def _reader_of(node: ir.Access) -> str:
    state, graph = node.state, node.state.graph
    if not _container(node).transient:
        return "the caller"
    if _steers(node):
        return "a transition"
    if any(state.out_degree(each) and _name(each) == node.data for each in (node, *state.descendants(node))):
        return "its state"
    is_named_later = any(each.accesses(node.data) for each in graph.descendants(state) if each is not state)
    return "a later state" if is_named_later else "the next round"


def _steers(node: ir.Access) -> bool:
    return any(node.data in each.names for each in node.state.graph.transitions())


def _name(node: ir.Node) -> str:
    return node.title if isinstance(node, ir.Access | ir.Tasklet) else type(node).__name__


def _place(state: ir.State) -> str | int:
    return state.label or state.id


def _spot(node: ir.Access) -> tuple[str, str | int]:
    return node.data, _place(node.state)


def _excess(ours: list[ir.Access], theirs: list[ir.Access]) -> set[tuple[str, str | int]]:
    """Where we have more nodes of a container, unless they have merely moved between states."""
    in_all = Counter(map(_name, ours)) - Counter(map(_name, theirs))
    return {spot for spot in Counter(map(_spot, ours)) - Counter(map(_spot, theirs)) if spot[0] in in_all}


def _outermost(program: ir.Graph) -> list[ir.Access]:
    return [node for node in _accesses(program) if node.state.scope_of(node) is None]


def _accesses(program: ir.Graph) -> list[ir.Access]:
    return [node for state in program.all_states() for node in state.accesses()]


def _container(node: ir.Access) -> ir.Container:
    return node.state.graph.containers[node.data]


def _edges(program: ir.Graph) -> list[ir.Edge]:
    return [edge for state in program.all_states() for edge in state.edges() if not edge.memlet.is_empty]


def _transitions(program: ir.Graph) -> list[ir.Transition]:
    return [each for graph in program.all_graphs() for each in graph.transitions()]


def _ranges(program: ir.Graph) -> set[ir.Subset]:
    return {node.ranges for node in program.all_nodes() if isinstance(node, ir.MapEntry)}


def _effects(program: ir.Graph) -> list[bool]:
    return [True for node in program.all_nodes() if isinstance(node, ir.Tasklet) and node.side_effects]


def _written(program: ir.Graph) -> list[ir.Access]:
    """Each node once for each of its writers."""
    return [node for _, node in {(edge.src, edge.dst) for edge in _edges(program) if isinstance(edge.dst, ir.Access)}]
