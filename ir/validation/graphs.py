"""Rules for a graph's declarations and its state machine."""

from __future__ import annotations

from collections.abc import Mapping

from anyorder.ir.dtypes import DTYPES
from anyorder.ir.expr import ONE, Expr
from anyorder.ir.graph import Graph, State, Transition
from anyorder.ir.limits import MAX_NESTING, MAX_RANK
from anyorder.ir.memory import LIFETIMES, Container
from anyorder.ir.nodes import MapEntry, Nested, Node
from anyorder.ir.symbols import lifetimes, parameters
from anyorder.ir.validation.common import broken, check_defined, check_indices, check_names, check_types
from anyorder.ir.validation.states import check_state


def validate(program: Graph) -> None:
    """Raise a ValidationError for the first broken rule."""
    ids: set[int] = set()
    pending = [(program, 0)]
    for graph, depth in pending:
        if depth > MAX_NESTING and graph.parent is not None:
            raise broken("too-deep", graph.parent, f"lies in more than {MAX_NESTING} maps and graphs")
        _check_graph(graph, depth)
        for state in graph.states():
            elements: list[Node | State] = [state, *state.nodes()]
            for element in elements:
                if element.id in ids:
                    raise broken("duplicate-id", element, "has the id of another node or state")
                ids.add(element.id)
                if isinstance(element, Nested):
                    pending.append((element.graph, depth + 1 + len(state.scopes_of(element))))


def _check_graph(graph: Graph, depth: int) -> None:
    where = f"graph {graph.name}"
    if not graph.states() or graph.start not in graph:
        raise broken("no-start-state", graph.parent or where, "has no start state")
    check_names(graph.parent or where, [*graph.symbols, *graph.containers])
    for name, dtype in graph.symbols.items():
        if dtype not in DTYPES:
            raise broken("bad-dtype", where, f"gives the symbol {name} the unknown dtype {dtype}")
    floats = {name: DTYPES[dtype].is_float for name, dtype in graph.symbols.items()}
    for name, container in graph.containers.items():
        _check_container(name, container)
    for state in graph.states():
        check_state(state, floats, depth)
    _check_layouts(graph, floats)
    if transitions := graph.transitions():
        readable = floats | {name: DTYPES[each.dtype].is_float for name, each in graph.containers.items()}
        for transition in transitions:
            _check_transition(transition, readable)


def _check_container(name: str, container: Container) -> None:
    rank = len(container.shape)
    if container.dtype not in DTYPES:
        raise broken("bad-dtype", container, f"has the unknown dtype {container.dtype}")
    if not 1 <= rank <= MAX_RANK or len(container.strides) != rank or len(container.offset) != rank:
        raise broken("bad-container", container, f"needs 1 to {MAX_RANK} dimensions, each with a stride and an offset")
    if any(size.integer is not None and size.integer < 1 for size in container.shape):
        raise broken("bad-container", container, "has a size below 1")
    if container.scalar and container.shape != (ONE,):
        raise broken("bad-container", container, "is a scalar with more than one element")
    if container.lifetime not in LIFETIMES:
        raise broken("bad-container", container, f"has a lifetime other than {', '.join(LIFETIMES)}")
    if name != container.name:
        raise broken("bad-container", container, f"is listed in the graph's containers under another name, {name}")
    if container.view and not container.transient:
        raise broken("bad-container", container, "is a view, so it must also be transient")


def _check_layouts(graph: Graph, floats: Mapping[str, bool]) -> None:
    """A layout may use the parameters of the maps that its container is private to."""
    homes = None
    for container in graph.containers.values():
        in_scope = floats
        if container.transient and (others := [name for name in container.names if name not in floats]):
            homes = homes or lifetimes(graph)
            home = homes[container.name]
            if container.view or not graph.access_count(container.name):
                params = others  # Each access node of a view is checked where it stands.
            else:
                params = parameters(home) if isinstance(home, MapEntry) else []
            in_scope = {**floats, **dict.fromkeys(params, False)}
        check_indices(container, container.shape + container.strides + container.offset, in_scope)


def _check_transition(transition: Transition, readable: Mapping[str, bool]) -> None:
    graph = transition.src.graph
    for name, _ in transition.assignments:
        if name not in graph.symbols:
            raise broken("undefined-symbol", transition, f"assigns {name}, which is not a declared symbol")
    for expr in (transition.condition, *(value for _, value in transition.assignments)):
        check_defined(transition, expr.names, readable)
        check_types(transition, expr, readable)
        if "[" in expr.text or any(name in graph.containers for name in expr.names):
            for part in expr.walk():
                _check_element_read(transition, part)


def _check_element_read(transition: Transition, part: Expr) -> None:
    container = transition.src.graph.containers.get(part.name) if part.op in ("name", "index") else None
    if container is None:
        if part.op == "index":
            raise broken("transition-read", transition, f"subscripts the symbol {part.name}")
    elif container.view:
        raise broken("transition-read", transition, f"reads the view {part.name}, which is bound only within a state")
    elif len(part.args) != len(container.shape) and not (container.scalar and part.op == "name"):
        raise broken("transition-read", transition, f"reads {part}, but that needs {len(container.shape)} indices")
