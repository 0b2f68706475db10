"""Containers whose declared layout does not tell where their elements are."""

from __future__ import annotations

from functools import cached_property, lru_cache

from anyorder.ir import ONE, Container, Expr, Graph, MapEntry, const, product, proves_le
from anyorder.ir.symbols import assigned_symbols, lifetime_of, parameters, parameters_in


class Layouts:
    """Answers for the containers of one graph. The graph is searched once, and only if a layout has symbols."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._stale: dict[str, bool] = {}

    @cached_property
    def _assigned(self) -> dict[str, None]:
        return assigned_symbols(self.graph)

    @cached_property
    def _rebound(self) -> set[str]:
        """The parameters that hide a symbol, or the parameter of a map further out."""
        entries = (node for state in self.graph.states() for node in state.nodes() if isinstance(node, MapEntry))
        return {
            param
            for entry in entries
            for param in entry.params
            if param in self.graph.symbols or param in parameters(entry.state.scope_of(entry))
        }

    def is_stale(self, name: str) -> bool:
        """Whether a symbol of a layout may have another value at an access than when the memory was laid out."""
        if name not in self._stale:
            container = self.graph.containers[name]
            self._stale[name] = bool(container.names) and (self._is_reassigned(container) or self._is_hidden(container))
        return self._stale[name]

    def _is_reassigned(self, container: Container) -> bool:
        """Only an argument keeps its layout: a transient or a view is laid out again."""
        return not container.transient and any(each in self._assigned for each in container.names)

    def _is_hidden(self, container: Container) -> bool:
        """Whether a map may rebind a symbol of a layout, within the scope that lays the container out."""
        if self._rebound.isdisjoint(container.names):
            return False
        name = container.name
        nodes = self.graph.accesses(name)
        homes = [node.state.scope_of(node) for node in nodes] if container.view else [lifetime_of(self.graph, name)]
        return any(
            not isinstance(home, MapEntry) or not parameters_in(home.state.body(home)).isdisjoint(container.names)
            for home in homes
        )

    def may_fold(self, name: str) -> bool:
        """Whether two indices may name one element. A program whose own arguments do that does not run."""
        container, call = self.graph.containers[name], self.graph.parent
        if (call is None and not container.transient) or _dimensions_nest(container.shape, container.strides):
            return False
        if call is None or any(each in self._assigned for each in container.names):
            return True
        bound = container.substitute(call.symbol_mapping)
        return not _dimensions_nest(bound.shape, bound.strides)


@lru_cache(maxsize=4096)
def _dimensions_nest(shape: tuple[Expr, ...], strides: tuple[Expr, ...]) -> bool:
    """Whether, in some order of the dimensions, each stride is at least all that the one before it spans."""
    # With a size below 1 there are no elements.
    facts = {size.name: (ONE, None) for size in shape if size.op == "name"}
    steps = (stride if stride.integer is None else const(abs(stride.integer)) for stride in strides)
    pending = [(step, product([step, size])) for size, step in zip(shape, steps, strict=True) if size != ONE]
    reach = ONE
    while pending:
        for position, (step, span) in enumerate(pending):
            others = pending[:position] + pending[position + 1 :]
            if proves_le(reach, step, facts) and not any(proves_le(inner, step, facts) for _, inner in others):
                pending, reach = others, span
                break
        else:
            return False
    return True
