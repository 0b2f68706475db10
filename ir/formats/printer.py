"""Writes the text format: one declaration, node or edge a line, in the program's own order."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping

from anyorder.ir.code import Assign, code_lines
from anyorder.ir.expr import ZERO, Expr, is_name
from anyorder.ir.formats.data import FORMAT
from anyorder.ir.graph import Graph, State, Transition
from anyorder.ir.memory import Container, row_major
from anyorder.ir.nodes import Access, MapEntry, MapExit, Nested, Node, Tasklet


def to_text(program: Graph, notes: Mapping[int, str] | None = None) -> str:
    """`notes` become comments on the lines of the nodes and states with those ids."""
    body = _indented(_graph_lines(program, notes or {}))
    return "\n".join([f"format {FORMAT}", f"graph {_word(program.name)} {{", *body, "}", ""])


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())


def _word(text: str) -> str:
    return text if is_name(text) else _quoted(text)


def _label(text: str) -> str:
    return f" {_quoted(text)}" if text else ""


def _listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def _bindings(pairs: Iterable[tuple[str, Expr]]) -> str:
    return _listed(f"{name} = {value}" for name, value in pairs)


def _indented(lines: Iterable[str]) -> list[str]:
    return ["  " + line for line in lines]


def _noted(lines: list[str], note: str | None) -> list[str]:
    return [f"{lines[0]}  # {' '.join(note.split())}", *lines[1:]] if note else lines


def _graph_lines(graph: Graph, notes: Mapping[int, str]) -> Iterator[str]:
    for name, dtype in graph.symbols.items():
        line = f"symbol {name}" if dtype == "int64" else f"symbol {name}: {dtype}"
        yield f"{line} = {graph.defaults[name]}" if name in graph.defaults else line
    yield from map(container_line, graph.containers.values())
    states = graph.states()
    if states and graph.start is not states[0]:
        yield f"start s{graph.start.id}"
    for state in states:
        yield from _noted(_state_lines(state, notes), notes.get(state.id))
    yield from (f"{each}{transition_clauses(each)}" for each in graph.transitions())


def container_line(container: Container) -> str:
    role = "view" if container.view else "transient" if container.transient else "argument"
    line = f"{role} {container.name}: {container.dtype}"
    if not container.scalar:
        line += f"[{_listed(container.shape)}]"
    if container.strides != row_major(container.shape):
        line += f" strides [{_listed(container.strides)}]"
    if container.offset != (ZERO,) * len(container.shape):
        line += f" offset [{_listed(container.offset)}]"
    if container.lifetime != "scope":
        line += f" lifetime {container.lifetime}"
    return line if container.storage == "default" else f"{line} storage {_word(container.storage)}"


def transition_clauses(transition: Transition) -> str:
    condition = "" if transition.is_unconditional else f" if ({transition.condition})"
    return f"{condition} do ({_bindings(transition.assignments)})" if transition.assignments else condition


def _state_lines(state: State, notes: Mapping[int, str]) -> list[str]:
    body = []
    for node in state.nodes():
        first, *rest = _node_lines(node, notes)
        body += _noted([f"n{node.id} = {first}", *rest], notes.get(node.id))
    body += map(repr, state.edges())
    header = f"state s{state.id}{_label(state.label)}"
    return [f"{header} {{", *_indented(body), "}"] if body else [f"{header} {{}}"]


def _node_lines(node: Node, notes: Mapping[int, str]) -> list[str]:
    if isinstance(node, Access):
        return [f"access {node.data}{' setzero' if node.setzero else ''}"]
    if isinstance(node, MapEntry):
        schedule = "" if node.schedule == "parallel" else f" {node.schedule}"
        return [f"map{_label(node.label)} [{_listed(node.params)}] in [{node.ranges}]{schedule}"]
    if isinstance(node, MapExit):
        return [f"end n{node.entry.id}"]
    assert isinstance(node, Tasklet | Nested)
    ports = f"({_listed(node.inputs)}) -> ({_listed(node.outputs)})"
    if isinstance(node, Nested):
        mapping = f" with ({_bindings(node.symbol_mapping.items())})" if node.symbol_mapping else ""
        return [f"graph {_word(node.graph.name)} {ports}{mapping} {{", *_indented(_graph_lines(node.graph, notes)), "}"]
    header = f"tasklet{_label(node.label)} {ports}"
    if node.locals:
        header += f" locals ({_listed(f'{name}: {dtype}' for name, dtype in node.locals)})"
    if node.side_effects:
        header += " effects"
    lines = code_lines(node.code)
    if len(node.code) == 1 and isinstance(node.code[0], Assign):
        return [f"{header} {{ {lines[0]} }}"]
    return [f"{header} {{", *_indented(lines), "}"]
