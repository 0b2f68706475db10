"""Renaming the parameters of a map."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count

from anyorder.ir import Access, Editor, Expr, MapEntry, symbol
from anyorder.ir.symbols import parameters_in, range_inputs, symbols_in
from anyorder.passes.surgery import retarget


def names_inside(entry: MapEntry) -> set[str]:
    """Every symbol and parameter that a map's body reads or binds."""
    body = entry.state.body(entry)
    return symbols_in([entry, *body]) | parameters_in(body)


def unused_parameters(entry: MapEntry, taken: Iterable[str]) -> tuple[str, ...]:
    """Names for a map's parameters that mean nothing yet in or round it, and are not taken."""
    graph = entry.state.graph
    used = {*taken, *names_inside(entry), *parameters_in([entry, *entry.state.scopes_of(entry)])}
    used.update(edge.dst_conn or "" for edge in range_inputs(entry))
    names: list[str] = []
    for param in entry.params:
        candidates = (f"{param}_{number}" for number in count(1))
        undeclared = (name for name in candidates if name not in graph.containers and name not in graph.symbols)
        names.append(next(name for name in undeclared if name not in used and name not in names))
    return tuple(names)


def rename_parameters(editor: Editor, entry: MapEntry, params: tuple[str, ...]) -> None:
    """The new names must mean nothing else inside the map."""
    values = {old: symbol(new) for old, new in zip(entry.params, params, strict=True) if old != new}
    if values:
        _substitute(editor, entry, values)
        editor.update_node(entry, params=params)


def _substitute(editor: Editor, entry: MapEntry, values: Mapping[str, Expr]) -> None:
    state = entry.state
    children = state.children(entry)
    starts = [entry, *(node for node in children if not isinstance(node, MapEntry))]
    editor.substitute(children, [edge for node in starts for edge in state.out_edges(node)], values)
    _substitute_in_layouts(editor, entry, values)
    for inner in children:
        if isinstance(inner, MapEntry):
            _substitute(editor, inner, {name: value for name, value in values.items() if name not in inner.params})


def _substitute_in_layouts(editor: Editor, entry: MapEntry, values: Mapping[str, Expr]) -> None:
    state, graph = entry.state, entry.state.graph
    inside = set(state.body(entry))
    for node in state.children(entry):
        if not isinstance(node, Access) or values.keys().isdisjoint(graph.containers[node.data].names):
            continue
        container = graph.containers[node.data].substitute(values)
        if all(other in inside for other in graph.accesses(node.data)):
            editor.set_container(graph, container)
        elif container.view:
            # Its other access nodes keep the old layout.
            name = editor.set_container(graph, replace(container, name=editor.fresh_name(graph, node.data))).name
            edges = [each for edge in state.all_edges(node) for each in state.memlet_tree(edge)]
            retarget(editor, edges, {node.data: (name, lambda same: same)})
            editor.update_node(node, data=name)
