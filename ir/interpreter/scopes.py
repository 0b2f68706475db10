"""Runs the dataflow of a state: its scopes, copies, maps and views."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from itertools import product

from anyorder.ir.errors import ExecutionError
from anyorder.ir.evaluate import Env
from anyorder.ir.graph import State
from anyorder.ir.interpreter.frame import Frame, PathEnd, check_kept
from anyorder.ir.interpreter.memory import READ, WRITE, Actor, Promise, Window, allocate, count, layout_of, spans_of
from anyorder.ir.interpreter.races import NO_PATH, find_conflict, race
from anyorder.ir.interpreter.tasklets import TaskletStep
from anyorder.ir.memory import Container
from anyorder.ir.nodes import VIEWS, Access, Edge, MapEntry, MapExit, Nested, Node, Tasklet
from anyorder.ir.symbols import range_inputs

Action = Callable[[Frame, Env], None]
#: One thing that a scope runs (a tasklet, a copy, a map or a call), paired with the actor that its errors name.
ScopeStep = tuple[Actor, Action]


def fresh(frame: Frame, container: Container, zeroed: bool, env: Env) -> Window:
    window = frame.windows[container.name] = allocate(frame.run, container, layout_of(container, env))
    if zeroed:
        window.memory.cells[:] = [window.memory.convert(0, env)] * len(window.memory.cells)
    return window


class Scope:
    """The top level of a state, or the body of a map."""

    def __init__(self, floats: Mapping[str, bool]) -> None:
        self.floats = floats
        #: Each with whether it starts zeroed.
        self.transients: list[tuple[Container, bool]] = []
        #: A view of a view comes after it.
        self.views: dict[Access, PathEnd] = {}
        self.steps: list[ScopeStep] = []
        #: For each step, a bit for every step that a path puts before it.
        self.before: list[int] = []
        self.is_chain = True

    def add(self, actor: Actor, action: Action, before: int) -> int:
        """Returns the bits of whatever has run once this step has."""
        bit = 1 << len(self.steps)
        self.is_chain = self.is_chain and before == bit - 1
        self.steps.append((actor, action))
        self.before.append(before)
        return before | bit

    def reorder(self, steps: list[ScopeStep]) -> None:
        """Run these steps instead, one after another, without looking for races among them."""
        self.steps, self.is_chain = steps, True

    def __call__(self, frame: Frame, env: Env) -> None:
        run = frame.run
        run.spend(len(self.steps))
        for container, zeroed in self.transients:
            fresh(frame, container, zeroed, env)
        for node, port in self.views.items():
            run.actor = node
            _bind_view(frame, node, port, env)
        if self.is_chain:
            for actor, action in self.steps:
                run.actor = actor
                action(frame, env)
            return
        marks = [len(run.log)]
        for actor, action in self.steps:
            run.actor = actor
            action(frame, env)
            marks.append(len(run.log))
        if conflict := find_conflict(run.log, marks, self.before):
            raise race(conflict, NO_PATH)


def _bind_view(frame: Frame, node: Access, port: PathEnd, env: Env) -> None:
    viewed, spans = port.window(frame), port.spans(env)
    promises = viewed.promises
    if frame.run.summaries:
        cells = viewed.covered(spans)
        promises += (Promise(port.edge, cells, cells, allows_wcr=True),)
    layout = layout_of(node.state.graph.containers[node.data], env)
    frame.windows[node] = Window(node.data, viewed.memory, viewed.origin(spans), layout, promises)


def _copy(edge: Edge, source: PathEnd, target: PathEnd, frame: Frame, env: Env) -> None:
    """Copies between two access nodes."""
    wcr = edge.memlet.wcr
    src, dst = source.window(frame), target.window(frame)
    reads, writes = src.positions(source.spans(env)), dst.positions(target.spans(env))
    if len(reads) != len(writes):
        raise ExecutionError("shape", f"a copy reads {len(reads)} elements but writes {len(writes)}")
    if src.memory is dst.memory and reads != writes:
        # Elements are copied in no set order, so only one that is copied onto itself may be on both sides.
        moved = [(read, write) for read, write in zip(reads, writes, strict=True) if read != write]
        if shared := {read for read, _ in moved}.intersection(writes):
            address = src.memory.base + min(shared)
            raise race((0, (address, READ, edge, src.memory), 1, (address, WRITE, edge, src.memory)), "overlap")
    values = [(src.read if wcr and not frame.run.poison else src.peek)(position, edge) for position in reads]
    derivations = [src.memory.derivations[position] for position in reads]
    if src.memory.dtype != dst.memory.dtype:  # Converting changes some values and not others.
        derivations = [hash((each, dst.memory.dtype)) for each in derivations]
    for position, value, derivation in zip(writes, values, derivations, strict=True):
        frame.run.derivation = derivation
        dst.write(position, value, wcr, edge)


class _MapStep:
    """Runs a map's body at each point, and looks for races between the points."""

    def __init__(self, entry: MapEntry, body: Scope) -> None:
        self.entry, self.body = entry, body
        self.spans = spans_of(entry.ranges)
        self.limits = [(edge.dst_conn or "", PathEnd(edge, True, edge.memlet.subset)) for edge in range_inputs(entry)]

    @cached_property
    def _summaries(self) -> list[PathEnd]:
        entry, state = self.entry, self.entry.state
        edges = state.in_edges(entry) + state.out_edges(entry.exit)
        return [PathEnd(edge, edge.dst is entry, edge.memlet.subset) for edge in edges if state.inner_edges(edge)]

    def __call__(self, frame: Frame, outer: Env) -> None:
        entry, run = self.entry, frame.run
        env = dict(outer)
        for name, port in self.limits:
            window = port.window(frame)
            env[name] = window.read_for_control(port.element(window, outer), entry)
        spans = self.spans(env)
        run.spend(count(spans))
        promised = self._promise(frame, outer) if run.summaries else []
        points = list(product(*spans)) if all(spans) else []
        if points:
            run.maps_run.add(entry.id)
        env = dict(outer) if self.limits else env
        marks = [len(run.log)]
        for point in points:
            env.update(zip(entry.params, point))  # noqa: B905 (a keyword is slow here)
            self.body(frame, env)
            marks.append(len(run.log))
        if len(points) > 1 and (conflict := find_conflict(run.log, marks)):
            where = lambda part: " at " + ", ".join(map("{}={}".format, entry.params, points[part]))  # noqa: E731
            raise race(conflict, f"belong to different iterations of {entry}", where)
        for port in promised:
            check_kept(frame.promises[port.edge], frame.windows[port.key])

    def _promise(self, frame: Frame, env: Env) -> list[PathEnd]:
        for port in self._summaries:
            edge, cells = port.edge, port.covered(frame, env)
            readable, writable = (cells, set[int]()) if edge.dst is self.entry else (set[int](), cells)
            frame.promises[edge] = Promise(edge, readable, writable, edge.memlet.wcr is not None)
        return self._summaries


def plan_state(
    state: State, floats: Mapping[str, bool], plan_call: Callable[[Nested, Mapping[str, bool]], Action]
) -> dict[MapEntry | None, Scope]:
    """The steps of each scope in one topological order, with the order that paths guarantee among them."""
    order = state.topological()
    if len(order) != state.node_count():
        raise ExecutionError("undefined", f"the state {state} has a cycle", (state.id,))
    scopes: dict[MapEntry | None, Scope] = {None: Scope(floats)}
    # The bits of the steps in a node's own scope that have run once the node has. In a map's body they start afresh.
    done: dict[Node, int] = {}
    for node in order:
        scope = scopes[node.entry if isinstance(node, MapExit) else state.scope_of(node)]
        before = _plan_copies(node, scope, done)
        if isinstance(node, Tasklet):
            before = scope.add(node, TaskletStep(node, scope.floats), before)
        elif isinstance(node, Nested):
            before = scope.add(node, plan_call(node, scope.floats), before)
        elif isinstance(node, MapEntry):
            scopes[node] = Scope({name: True for name in scope.floats if name not in node.params})
        elif isinstance(node, MapExit):
            before = scopes[state.scope_of(node)].add(node.entry, _MapStep(node.entry, scope), done[node.entry])
        elif isinstance(node, Access) and state.graph.containers[node.data].view:
            _plan_view(node, scopes, [])
        done[node] = before
    return scopes


def _plan_copies(node: Node, scope: Scope, done: dict[Node, int]) -> int:
    """Add the copies that end in a node. Returns the bits of all that precedes the node itself."""
    state = node.state
    edges = [(edge, 0 if isinstance(edge.src, MapEntry) else done[edge.src]) for edge in state.in_edges(node)]
    before = ordered = 0
    for edge, bits in edges:
        before |= bits
        if edge.memlet.is_empty and isinstance(node, Access):
            ordered |= bits
    if isinstance(node, (Access, MapExit)):
        for edge, bits in edges:
            if isinstance(edge.src, (Access, MapEntry)) and VIEWS not in (edge.src_conn, edge.dst_conn):
                copy = state.copy_of(edge)
                if copy is not None:
                    source, target = PathEnd(edge, True, copy.src_subset), PathEnd(edge, False, copy.dst_subset)
                    before |= scope.add(edge, partial(_copy, edge, source, target), bits | ordered)
    return before


def _plan_view(node: Access, scopes: dict[MapEntry | None, Scope], chain: list[Access]) -> None:
    state = node.state
    views = scopes[state.scope_of(node)].views
    if node in views:
        return
    edge = state.view_edge(node)
    copy = None if edge is None else state.copy_of(edge)
    if edge is None or copy is None or node in chain:
        raise ExecutionError("undefined", f"the view {node} is not bound", (node.id,))
    port = PathEnd(edge, edge.dst is node, copy.src_subset if edge.dst is node else copy.dst_subset)
    if port.container.view:
        _plan_view(port.node, scopes, [*chain, node])
    views[node] = port
