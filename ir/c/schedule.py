"""The order in which a state's nodes are written out: any that follows its edges is a correct one."""

from random import Random

from anyorder.ir.errors import IRError
from anyorder.ir.graph import State
from anyorder.ir.nodes import MapEntry, MapExit, Node


def _random_order(state: State, rng: Random) -> list[Node]:
    waiting = {node: state.in_degree(node) for node in state.nodes()}
    ready, order = state.sources(), []
    while ready:
        place = rng.randrange(len(ready))
        ready[place], ready[-1] = ready[-1], ready[place]
        order.append(ready.pop())
        for edge in state.out_edges(order[-1]):
            waiting[edge.dst] -= 1
            if not waiting[edge.dst]:
                ready.append(edge.dst)
    return order


def scopes_in_order(state: State, rng: Random | None) -> dict[MapEntry | None, list[Node]]:
    """The nodes directly in each map, with its exit last, and under None those at the top level."""
    order = state.topological() if rng is None else _random_order(state, rng)
    if len(order) != state.node_count():
        raise IRError(f"the state {state} has a cycle")
    scopes: dict[MapEntry | None, list[Node]] = {None: []}
    for node in order:
        scopes.setdefault(node.entry if isinstance(node, MapExit) else state.scope_of(node), []).append(node)
    return scopes
