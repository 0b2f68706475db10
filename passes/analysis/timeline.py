"""Which touches of a scope surely come before which. A set of touches is an integer, with one bit for each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from anyorder.ir import Access, Edge, MapEntry, MapExit, Node, State, Subset
from anyorder.ir.digraph import topological_order
from anyorder.passes.analysis.touches import MemoryModel, Touch


def _awaited(node: Node) -> list[Node]:
    """The nodes that are over before a node starts, or before any copy into it does."""
    if isinstance(node, Access):
        return [edge.src for edge in node.state.in_edges(node) if edge.memlet.is_empty]
    return [] if isinstance(node, MapExit) else node.state.predecessors(node)


def completion(actor: Node | Edge) -> Node:
    """The first node whose end shows that a node or a copy is over."""
    if isinstance(actor, Edge):
        return actor.dst
    return actor.exit if isinstance(actor, MapEntry) else actor


def _earlier(node: Node, scope: MapEntry | None) -> list[Node]:
    if isinstance(node, MapExit):
        return [node.entry]
    return [before for before in node.state.predecessors(node) if before is not scope]


def _later(node: Node) -> list[Node]:
    return [node.exit] if isinstance(node, MapEntry) else node.state.successors(node)


class _Index:
    """The touches of one memory, by constant index, so that many disjoint ones are never compared in pairs."""

    def __init__(self) -> None:
        self.reads = self.writes = 0
        self.constant: defaultdict[int, int] = defaultdict(int)
        self.at: defaultdict[tuple[int, int], int] = defaultdict(int)

    def add(self, touch: Touch, bit: int) -> None:
        if touch.writes:
            self.writes |= bit
        else:
            self.reads |= bit
        for place in _constant_indices(touch.subset):
            self.constant[place[0]] |= bit
            self.at[place] |= bit

    def near(self, subset: Subset | None, among: int) -> int:
        for place in _constant_indices(subset):
            among &= ~self.constant[place[0]] | self.at[place]
        return among


def _constant_indices(subset: Subset | None) -> Iterator[tuple[int, int]]:
    for dimension, part in enumerate(subset or ()):
        if part.is_index and part.start.integer is not None:
            yield dimension, part.start.integer


class Timeline:
    """The touches of a scope, and the order that its paths put them in.

    It describes the scope as it was when added. Edits that keep conflicting touches in order leave it right.
    """

    def __init__(self, memory: MemoryModel, state: State, scope: MapEntry | None = None) -> None:
        self.memory, self.scope = memory, scope
        self.touches: list[Touch] = []
        self.order: list[Node] = []
        self._positions: dict[tuple[Edge | None, bool], int] = {}
        self._indices: defaultdict[str, _Index] = defaultdict(_Index)
        self._past: dict[Node, int] = {}
        self._awaits: dict[Node, int] = {}
        self.extend(state, {})

    @property
    def everything(self) -> int:
        return (1 << len(self.touches)) - 1

    def extend(self, state: State, joins: Mapping[Node, Node]) -> list[Touch]:
        """Add a state, as if each of its nodes in `joins` were merged into a node already here."""
        added = self.memory.in_scope(state, self.scope)
        finished: defaultdict[Node, int] = defaultdict(int)
        for position, touch in enumerate(added, len(self.touches)):
            self._positions[touch.edge, touch.writes] = position
            self._indices[touch.memory].add(touch, 1 << position)
            finished[completion(touch.actor)] |= 1 << position
        self.touches += added
        waiting = {node: len(_earlier(node, self.scope)) for node in state.children(self.scope)}
        order = topological_order(waiting, _later)
        for node in order:
            earlier = [joins[node]] if node in joins else _earlier(node, self.scope)
            self._past[node] = self._through(earlier) | finished[node]
            self._awaits[node] = self._through(_awaited(node))
        self.order += order
        return added

    def find(self, edge: Edge, writes: bool) -> Touch | None:
        position = self._positions.get((edge, writes))
        return None if position is None else self.touches[position]

    def bit(self, touch: Touch) -> int:
        return 1 << self._positions[touch.edge, touch.writes]

    def reads(self, memory: str) -> int:
        return self._indices[memory].reads

    def writes(self, memory: str) -> int:
        return self._indices[memory].writes

    def is_used_by(self, memory: str, among: int) -> bool:
        return bool((self.reads(memory) | self.writes(memory)) & among)

    def before(self, actor: Node | Edge) -> int:
        """The touches that are over when a node or a copy starts."""
        if isinstance(actor, Node):
            return self._awaits[actor]
        return self._past.get(actor.src, 0) | self._awaits.get(actor.dst, 0)

    def after(self, node: Node) -> int:
        """The touches that start only when a node is over."""
        return self._future[node]

    def overlapping(self, touch: Touch, among: int) -> Iterator[Touch]:
        """Those of a set of touches of one memory that may share an element with the given one."""
        among = self._indices[touch.memory].near(touch.subset, among)
        while among:
            position = among.bit_length() - 1
            among ^= 1 << position
            if touch.may_overlap(self.touches[position]):
                yield self.touches[position]

    def _through(self, nodes: Iterable[Node]) -> int:
        touches = 0
        for node in nodes:
            touches |= self._past.get(node, 0)
        return touches

    def look_ahead(self) -> Timeline:
        """Prepare for `after`, which must be done before the scope is edited."""
        self._future: defaultdict[Node, int] = defaultdict(int)
        waiting: defaultdict[Node, int] = defaultdict(int)
        for position, touch in enumerate(self.touches):
            actor = touch.actor
            waiting[actor.dst if isinstance(actor, Edge) else actor] |= 1 << position
            if isinstance(actor, Edge):
                self._future[actor.src] |= 1 << position
        for node in reversed(self.order):
            for earlier in _awaited(node):
                self._future[earlier] |= waiting[node]
            for earlier in _earlier(node, self.scope):
                self._future[earlier] |= self._future[node]
        return self
