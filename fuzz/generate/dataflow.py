"""Placing planned operations in a state, so that every pair of conflicting accesses is ordered by a path."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from anyorder.fuzz.generate.aliases import add_copy, add_nested_graph, maybe_view
from anyorder.fuzz.generate.features import Feature
from anyorder.fuzz.generate.maps import add_operation
from anyorder.fuzz.generate.plans import is_readable
from anyorder.fuzz.generate.targets import Plan, overlap
from anyorder.fuzz.generate.tasklets import add_tasklet
from anyorder.fuzz.generate.workspace import Array, Part, Port, Space
from anyorder.ir import Access, MapEntry, Node, State

# Side effects keep their order as if they all wrote this.
_WORLD = Part(Array("", "bool", (), (), (), transient=False), ())


@dataclass(eq=False)
class _Stop:
    """An access node. `after` has one bit for each operation that has finished when the node is reached."""

    node: Access
    after: int = 0


@dataclass(eq=False)
class _Operation:
    """A placed operation. `after` has its own `bit`, and those of the operations that surely precede it."""

    bit: int
    after: int
    last: Node | None  # a copy has no node of its own
    results: list[tuple[Part, _Stop]] = field(default_factory=list)


@dataclass
class _PartUse:
    """One read or write by an operation, and the access node that it goes through."""

    operation: _Operation
    part: Part
    writes: bool
    stop: _Stop | None


class Dataflow:
    """The accesses of the current state."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.enter(space.state)

    def enter(self, state: State) -> None:
        """Go on in an empty state."""
        self.space.state = state
        self._uses: dict[Array, list[_PartUse]] = {}
        self._count = 0

    def advance(self, condition: str = "1", assignments: tuple[tuple[str, str], ...] = ()) -> State:
        """Go on in a new state that follows the current one."""
        space = self.space
        state = space.editor.add_state(space.graph)
        space.editor.add_transition(space.state, state, condition, assignments)
        self.enter(state)
        return state

    def add(self, plan: Plan) -> None:
        """Order the operation after all that it conflicts with: by data, by empty edges or by a new state."""
        space = self.space
        for part in plan.prepared:
            self.add(Plan("tasklet" if part.is_point else "map", targets=[part]))
        stops = [self._stop_to_read(part) for part in plan.reads]
        hazards = self._hazards(plan, stops)
        if hazards and not space.wants(Feature.ORDERING_EDGE, 0.7):
            hazards = self._depend_by_data(plan, stops, hazards)
            if hazards:
                self.advance()
                stops, hazards = [None] * len(plan.reads), []
        self._place(plan, stops, hazards)

    def parts_read(self) -> list[Part]:
        return [use.part for uses in self._uses.values() for use in uses if not use.writes]

    def _stop_to_read(self, part: Part) -> _Stop | None:
        """The node that last wrote these elements, else perhaps another node of their container."""
        uses = self._uses.get(part.array, [])
        writer = next((use for use in reversed(uses) if use.writes and overlap(use.part, part)), None)
        if writer is not None:
            return writer.stop
        return uses[-1].stop if uses and self.space.chooser.chance(0.7) else None

    def _hazards(self, plan: Plan, stops: list[_Stop | None]) -> list[_Operation]:
        """The conflicting operations that nothing orders yet, without those that precede another of them."""
        conflicts = [use for part in plan.reads for use in self._overlapping(part) if use.writes]
        for part in [*plan.targets, _WORLD] if plan.effect else plan.targets:
            conflicts += [use for use in self._overlapping(part) if not (part.wcr and part.wcr == use.part.wcr)]
        ordered, hazards = _union(stops), []
        for operation in sorted((use.operation for use in conflicts), key=lambda operation: -operation.bit):
            if not operation.bit & ordered:
                hazards.append(operation)
                ordered |= operation.after
        return hazards

    def _overlapping(self, part: Part) -> list[_PartUse]:
        return [use for use in self._uses.get(part.array, ()) if overlap(use.part, part)]

    def _depend_by_data(self, plan: Plan, stops: list[_Stop | None], hazards: list[_Operation]) -> list[_Operation]:
        """Perhaps also read a result of each hazard, and return the hazards that are left."""
        space = self.space
        if plan.kind == "copy" or len(hazards) > 2 or (space.has(Feature.STATES) and space.chooser.chance(0.6)):
            return hazards
        for operation in hazards:
            for result, stop in operation.results:
                source = Part(result.array, result.window)
                if is_readable(space, source) and not any(overlap(source, target) for target in plan.targets):
                    stops.insert(len(plan.sources), stop)
                    plan.sources.append(source)
                    break
        return self._hazards(plan, stops)

    def _place(self, plan: Plan, found: list[_Stop | None], hazards: list[_Operation]) -> None:
        space = self.space
        if plan.kind == "copy" and hazards:
            # A copy waits through its source node, which must be new: edges into an old one could close a cycle.
            found = [None]
            hazards = self._hazards(plan, found)
        stops = [stop or self._new_stop(part.array) for part, stop in zip(plan.reads, found, strict=True)]
        waits = [self._end_of(operation) for operation in hazards]
        busy = [stop.node for stop in stops] + waits
        results = [(part, self._stop_to_write(part, busy, part.array in plan.zeroed)) for part in plan.targets]
        first = self._build(plan, stops, results)
        for node in waits:
            space.editor.add_ordering(node, first or stops[0].node)

        operation = _Operation(1 << self._count, _union(stops), first.exit if isinstance(first, MapEntry) else first)
        self._count += 1
        for hazard in hazards:
            operation.after |= hazard.after
        if first is None:
            stops[0].after = operation.after
        operation.after |= operation.bit
        operation.results = results
        self._record(plan, operation, stops)

    def _record(self, plan: Plan, operation: _Operation, stops: list[_Stop]) -> None:
        for part, stop in zip(plan.reads, stops, strict=True):
            self._uses.setdefault(part.array, []).append(_PartUse(operation, part, False, stop))
            self.space.unread.pop(part.array, None)
            self.space.last_read.append(part.array)
        for part, stop in operation.results:
            stop.after |= operation.after
            self._uses.setdefault(part.array, []).append(_PartUse(operation, part, True, stop))
            self.space.note_write(part)
        if plan.effect:
            self._uses.setdefault(_WORLD.array, []).append(_PartUse(operation, _WORLD, True, None))

    def _end_of(self, operation: _Operation) -> Node:
        if operation.last is not None and (not operation.results or self.space.chooser.chance(0.4)):
            return operation.last
        return operation.results[0][1].node

    def _new_stop(self, array: Array, setzero: bool = False) -> _Stop:
        return _Stop(self.space.editor.add_access(self.space.state, array.name, setzero))

    def _stop_to_write(self, part: Part, busy: list[Node], setzero: bool) -> _Stop:
        """A new node, or one that so far is only written. Nothing follows that one, so no cycle can arise."""
        uses = self._uses.get(part.array)
        stop = uses[-1].stop if uses else None
        is_open = stop is not None and stop.node not in busy and not self.space.state.out_degree(stop.node)
        return stop if stop and is_open and self.space.chooser.chance(0.5) else self._new_stop(part.array, setzero)

    def _build(self, plan: Plan, stops: list[_Stop], results: list[tuple[Part, _Stop]]) -> Node | None:
        space = self.space
        reads = [Port(part.array, part.window, node=stop.node) for part, stop in zip(plan.reads, stops, strict=True)]
        sources, olds = reads[: len(plan.sources)], iter(reads[len(plan.sources) :])
        targets = [Port(part.array, part.window, part.wcr, part.dynamic, node=stop.node) for part, stop in results]
        targets = [
            replace(port, old=next(olds)) if part in plan.updated else port
            for port, part in zip(targets, plan.targets, strict=True)
        ]
        if plan.kind == "copy":
            source = maybe_view(space, sources[0], writes=False, keep_shape=True)
            add_copy(space, source, maybe_view(space, targets[0], writes=True, keep_shape=True))
            return None
        if plan.effect:
            add = add_tasklet if plan.kind == "tasklet" else add_nested_graph
            return add(space, sources, targets, effect=True)
        return add_operation(space, plan.kind, sources, targets)


def _union(stops: list[_Stop] | list[_Stop | None]) -> int:
    after = 0
    for stop in filter(None, stops):
        after |= stop.after
    return after
