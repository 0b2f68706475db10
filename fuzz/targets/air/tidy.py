"""Mends what a removal leaves behind, so that most of the reducer's candidates are valid programs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from anyorder.ir import ONE, Editor, Expr, Graph, State
from anyorder.ir.code import Assign, Code, If, names_read, names_subscripted
from anyorder.ir.cutouts.extract import make_argument
from anyorder.ir.nodes import Access, Edge, MapEntry, MapExit, Nested, Node, Tasklet, data_edges
from anyorder.ir.symbols import assigned_symbols, read_by_transitions, symbols_in, unused_containers

Scopes = Mapping[Node, MapEntry | None]


def scopes_in(program: Graph) -> Scopes:
    """Taken before an edit, since a node that loses its edges no longer shows which map it was in."""
    return {node: node.state.scope_of(node) for node in program.all_nodes()}


def unit_of(node: Node) -> list[Node]:
    """What must go together with a node: for a map's entry, the whole map, with its exit last."""
    return [node, *node.state.body(node), node.exit] if isinstance(node, MapEntry) else [node]


def tidy(editor: Editor, scopes: Scopes) -> None:
    program = editor.program
    for graph in list(program.all_graphs()):
        _remove_unreachable_states(editor, graph)
    recorded = -1
    while recorded != len(editor.changes):
        recorded = len(editor.changes)
        for graph in list(program.all_graphs()):
            for state in graph.states():
                _tidy_state(editor, state, scopes)
            _remove_unused_containers(editor, graph)
    for graph in reversed(list(program.all_graphs())):
        _remove_unused_symbols(editor, graph)
    expose(editor, [name for name in program.containers if _is_never_written(program, name)])


def expose(editor: Editor, names: Iterable[str]) -> None:
    """Turns transients of the outermost graph into arguments, which are initialised and compared."""
    for name in names:
        container = editor.program.containers.get(name)
        if container is not None and container.transient and not container.view:
            make_argument(editor, name)


def _is_never_written(graph: Graph, name: str) -> bool:
    return not any(node.setzero or data_edges(node.state.in_edges(node)) for node in graph.accesses(name))


def _remove_unreachable_states(editor: Editor, graph: Graph) -> None:
    reachable = graph.descendants(graph.start)
    for state in graph.states():
        if state is not graph.start and state not in reachable:
            editor.remove_state(state)


def _tidy_state(editor: Editor, state: State, scopes: Scopes) -> None:
    for edge in state.edges():
        if _leads_nowhere(state, edge):
            editor.remove_edge(edge)
    for node in state.nodes():
        if isinstance(node, Tasklet):
            _drop_loose_connectors(editor, node)
        elif isinstance(node, Nested):
            _drop_loose_arguments(editor, node)
        elif isinstance(node, Access):
            _give_unbound_view_memory(editor, node)
    _remove_idle_nodes(editor, state, scopes)
    for node in state.nodes():
        if (entry := scopes.get(node)) is not None and entry in state:
            _tie_to_map(editor, node, entry)


def _leads_nowhere(state: State, edge: Edge) -> bool:
    enters = isinstance(edge.dst, MapEntry | MapExit) and (edge.dst_conn or "").startswith("IN_")
    leaves = isinstance(edge.src, MapEntry | MapExit) and (edge.src_conn or "").startswith("OUT_")
    return (enters and not state.edges_after(edge)) or (leaves and not state.edges_before(edge))


def _drop_loose_connectors(editor: Editor, node: Tasklet) -> None:
    fed = {edge.dst_conn for edge in node.state.in_edges(node)}
    drained = {edge.src_conn for edge in node.state.out_edges(node)}
    loose_inputs = [name for name in node.inputs if name not in fed]
    loose_outputs = [name for name in node.outputs if name not in drained]
    if not loose_inputs and not loose_outputs:
        return
    # A scalar output that the code reads again lives on as a local.
    arrays, read = names_subscripted(node.code), names_read(node.code)
    gone = loose_inputs + [name for name in loose_outputs if name in arrays or name not in read]
    editor.update_node(
        node,
        inputs=tuple(name for name in node.inputs if name in fed),
        outputs=tuple(name for name in node.outputs if name in drained),
        code=_code_without(node.code, gone),
    )


def _code_without(code: Code, names: list[str]) -> Code:
    kept: list[Assign | If] = []
    for statement in code:
        if isinstance(statement, If):
            then, otherwise = _code_without(statement.then, names), _code_without(statement.otherwise, names)
            if then or otherwise:
                kept.append(If(_expr_without(statement.condition, names), then, otherwise))
        elif statement.target.name not in names:
            kept.append(Assign(_expr_without(statement.target, names), _expr_without(statement.value, names)))
    return tuple(kept)


def _expr_without(expr: Expr, names: list[str]) -> Expr:
    if not any(name in names for name in expr.names):
        return expr
    if expr.op in ("name", "index") and expr.name in names:
        return ONE
    args = tuple(_expr_without(arg, names) for arg in expr.args)
    return -args[0] if expr.op == "neg" else Expr(expr.op, args, expr.name)


def _drop_loose_arguments(editor: Editor, node: Nested) -> None:
    state, inner = node.state, node.graph
    for edge in data_edges(state.all_edges(node)):
        if (edge.dst_conn if edge.dst is node else edge.src_conn) not in inner.containers:
            editor.remove_edge(edge)
    inputs = tuple(name for name in node.inputs if any(edge.dst_conn == name for edge in state.in_edges(node)))
    outputs = tuple(name for name in node.outputs if any(edge.src_conn == name for edge in state.out_edges(node)))
    if (inputs, outputs) != (node.inputs, node.outputs):
        editor.update_node(node, inputs=inputs, outputs=outputs)
    for argument in inner.arguments():
        if argument.name not in inputs + outputs:
            for access in inner.accesses(argument.name):
                editor.remove_node(access)
            editor.remove_container(inner, argument.name)


def _give_unbound_view_memory(editor: Editor, node: Access) -> None:
    graph = node.state.graph
    container = graph.containers[node.data]
    if container.view and node.state.view_edge(node) is None:
        editor.set_container(graph, replace(container, view=False, transient=graph.parent is not None))


def _remove_idle_nodes(editor: Editor, state: State, scopes: Scopes) -> None:
    peopled = {scopes.get(node) for node in state.nodes()}
    for node in state.nodes():
        if isinstance(node, MapEntry) and node not in peopled:
            editor.remove_node(node.exit)
            editor.remove_node(node)
        elif node in state and _is_idle(node):
            editor.remove_node(node)


def _is_idle(node: Node) -> bool:
    if isinstance(node, Access):
        edges = node.state.all_edges(node)
        return all(edge.memlet.is_empty and _touches_scope(edge) for edge in edges)
    return isinstance(node, Tasklet) and not node.code and not node.side_effects


def _touches_scope(edge: Edge) -> bool:
    return isinstance(edge.src, MapEntry) or isinstance(edge.dst, MapExit)


def _tie_to_map(editor: Editor, node: Node, entry: MapEntry) -> None:
    if not isinstance(node, MapExit) and not node.state.in_degree(node):
        editor.add_ordering(entry, node)
    if not isinstance(node, MapEntry) and not node.state.out_degree(node):
        editor.add_ordering(node, entry.exit)


def _remove_unused_containers(editor: Editor, graph: Graph) -> None:
    for name in unused_containers(graph):
        editor.remove_container(graph, name)
        if graph.parent is not None and graph.parent in graph.parent.state:
            _drop_loose_arguments(editor, graph.parent)


def _remove_unused_symbols(editor: Editor, graph: Graph) -> None:
    used = symbols_in(node for state in graph.states() for node in state.nodes())
    used.update(read_by_transitions(graph), assigned_symbols(graph))
    used.update(name for container in graph.containers.values() for name in container.names)
    for name in [name for name in graph.symbols if name not in used]:
        editor.remove_symbol(graph, name)
    if (parent := graph.parent) is not None:
        mapping = {name: value for name, value in parent.symbol_mapping.items() if name in graph.symbols}
        editor.update_node(parent, symbol_mapping=mapping)
