"""Edits at a node of a state. Each raises `Unsuitable` where it does not fit."""

from __future__ import annotations

import ast
import copy
from random import Random
from typing import Any

import dace
import networkx
from dace import nodes
from dace.subsets import Range

from . import wiring
from .wiring import memlet, pick, require


def _require_container(state: Any, node: Any, *, outermost: bool = True) -> None:
    require(isinstance(node, nodes.AccessNode) and node.data in state.parent.arrays)
    require(wiring.is_plain(state.parent.arrays[node.data]) and not (outermost and state.entry_node(node)))


def _read(state: Any, access: Any, part: Any, rng: Random) -> None:
    """Hands that part to a new result: as a copy, through a map, or one element of it through a tasklet."""
    sdfg, style = state.parent, rng.choice(["copy", "map", "tasklet"])
    if style == "tasklet" or state.entry_node(access):
        tasklet = wiring.add_tasklet(state, "read", ["_from"], "_to = _from + 1")
        state.add_edge(access, None, tasklet, "_from", memlet(access.data, wiring.corner(part, rng)))
        wiring.report(state, tasklet, "_to", sdfg.arrays[access.data].dtype)
    elif style == "map":
        wiring.add_map(state, part, access, state.add_write(wiring.result_like(sdfg, access.data)), "_to = _from + 1")
    else:
        state.add_nedge(access, state.add_write(wiring.result_like(sdfg, access.data)), memlet(access.data, part, part))


def _write(state: Any, access: Any, part: Any, rng: Random) -> None:
    """Fills that part, or one element of it, with a constant."""
    code = f"_to = {rng.randint(1, 3)}"
    if rng.random() < 0.5 and part.num_elements() != 1:
        wiring.add_map(state, part, None, access, code)
    else:
        tasklet = wiring.add_tasklet(state, "write", [], code)
        state.add_edge(tasklet, "_to", access, None, memlet(access.data, wiring.corner(part, rng)))


def second_reader(state: Any, node: Any, rng: Random) -> None:
    _require_container(state, node, outermost=False)
    later = networkx.descendants(state.nx, node)
    require(not any(each.data == node.data and each in later for each in state.data_nodes()))  # It would race.
    _read(state, node, pick(rng, wiring.touched(state, node)), rng)


def later_reader(state: Any, node: Any, rng: Random) -> None:
    _require_container(state, node)
    after = state.parent_graph.add_state_after(state, wiring.fresh_label(state.parent, "later"))
    _read(after, after.add_read(node.data), pick(rng, wiring.touched(state, node)), rng)


def second_writer(state: Any, node: Any, rng: Random) -> None:
    _require_container(state, node)
    require(wiring.may_write(state.parent, node.data))
    part = wiring.whole(state.parent, node.data)
    if written := [edge.data.get_dst_subset(edge, state) for edge in state.in_edges(node) if edge.data.data]:
        part = wiring.corner(part, rng)
        require(not any(each is None or dace.subsets.intersects(each, part) for each in written))
    _write(state, node, part, rng)


def neighbouring_writer(state: Any, node: Any, rng: Random) -> None:
    """Writes the container in a new state just before or after."""
    _require_container(state, node)
    require(wiring.may_write(state.parent, node.data))
    region, label = state.parent_graph, wiring.fresh_label(state.parent, "beside")
    is_first = state is region.start_block
    other = (
        region.add_state_after(state, label) if rng.random() < 0.5 else region.add_state_before(state, label, is_first)
    )
    _write(other, other.add_write(node.data), wiring.whole(state.parent, node.data), rng)


def update(state: Any, node: Any, rng: Random) -> None:
    """From this node, writes an element of its own container or of one upstream: a second access node of that."""
    _require_container(state, node)
    sdfg = state.parent
    upstream = [each for each in state.data_nodes() if networkx.has_path(state.nx, each, node)]
    target = pick(rng, [each for each in upstream if wiring.may_write(sdfg, each.data) and not state.entry_node(each)])
    readers = state.out_edges(node) if target is node and rng.random() < 0.7 else []
    source, written = (wiring.corner(pick(rng, wiring.touched(state, each)), rng) for each in (node, target))
    tasklet, after = wiring.add_tasklet(state, "update", ["_from"], "_to = _from + 1"), state.add_write(target.data)
    state.add_edge(node, None, tasklet, "_from", memlet(node.data, source))
    state.add_edge(tasklet, "_to", after, None, memlet(target.data, written))
    for edge in readers:
        wiring.move_edge(state, edge, src=after)


def second_component(state: Any, _: Any, rng: Random) -> None:
    """A reader or a writer that no edge joins to the rest, of a container that some state uses."""
    sdfg = state.parent
    near = [each for each in state.parent_graph.nodes() if isinstance(each, dace.SDFGState)]
    home, model = pick(rng, [(each, node) for each in near for node in each.data_nodes() if not each.entry_node(node)])
    part, is_reader = pick(rng, wiring.touched(home, model)), rng.random() < 0.6
    require((wiring.may_read if is_reader else wiring.may_write)(sdfg, model.data))
    rivals = [node for node in state.data_nodes() if node.data == model.data]
    require(not any(state.in_degree(node) or not is_reader for node in rivals))
    (_read if is_reader else _write)(state, state.add_access(model.data), part, rng)


def second_access_node(state: Any, node: Any, rng: Random) -> None:
    """Gives one edge of a source or a sink an access node of its own."""
    _require_container(state, node)
    edges = list(state.all_edges(node))
    require(len(edges) > 1 and not (state.in_degree(node) and state.out_degree(node)))
    edge, other = rng.choice(edges), state.add_access(node.data)
    wiring.move_edge(state, edge, other if edge.src is node else None, other if edge.dst is node else None)


def intermediate(state: Any, node: Any, rng: Random) -> None:
    """Lets the readers or the writers of a node use a new transient, which is copied from or to it."""
    _require_container(state, node)
    name, sdfg = node.data, state.parent
    is_read = not state.in_degree(node) or (state.out_degree(node) and rng.random() < 0.5)
    edges = state.out_edges(node) if is_read else state.in_edges(node)
    require(edges and not any(edge.data.wcr or edge.data.dynamic or edge.data.is_empty() for edge in edges))
    edge = rng.choice(edges)
    part = edge.data.get_src_subset(edge, state) if is_read else edge.data.get_dst_subset(edge, state)
    require(isinstance(part, Range) and "views" not in (edge.src_conn, edge.dst_conn))
    between = state.add_access(name)
    wiring.move_edge(state, edge, between if is_read else None, None if is_read else between)
    wiring.rename(state, between, wiring.twin(sdfg, name))
    source, sink = (node, between) if is_read else (between, node)
    state.add_nedge(source, sink, memlet(source.data, part, part))


def alias(state: Any, node: Any, rng: Random) -> None:
    """Makes a node name another container of its shape, so that two accesses meet that did not."""
    _require_container(state, node)
    sdfg, desc = state.parent, state.parent.arrays[node.data]
    needs = [wiring.may_write] if state.in_degree(node) else []
    if state.out_degree(node):
        needs.append(wiring.may_read)
    like = [
        name
        for name, other in sdfg.arrays.items()
        if name != node.data and all(allows(sdfg, name) for allows in needs) and type(other) is type(desc)
        if (other.shape, other.strides, other.dtype) == (desc.shape, desc.strides, desc.dtype)
    ]
    wiring.rename(state, node, pick(rng, like))


def _halves(part: Any, dimension: int) -> list[Any]:
    first, last, step = part.ranges[dimension]
    require(step == 1 and first != last)
    return [
        Range([*part.ranges[:dimension], half, *part.ranges[dimension + 1 :]])
        for half in ((first, first, 1), (first + 1, last, 1))
    ]


def parallel_copy(state: Any, node: Any, rng: Random) -> None:
    """Splits a copy into two edges."""
    _require_container(state, node, outermost=False)
    edge = pick(rng, [e for e in state.all_edges(node) if not (e.src_conn or e.dst_conn or e.data.is_empty())])
    _require_container(state, edge.src, outermost=False)
    _require_container(state, edge.dst, outermost=False)
    source, sink = edge.data.get_src_subset(edge, state), edge.data.get_dst_subset(edge, state)
    require(source is not None and sink is not None and source.size() == sink.size() and not edge.data.wcr)
    dimension = rng.randrange(source.dims())
    state.remove_edge(edge)
    for read, written in zip(_halves(source, dimension), _halves(sink, dimension), strict=True):
        state.add_nedge(edge.src, edge.dst, memlet(edge.src.data, read, written))


def _computation_at(state: Any, node: Any, rng: Random, among: list[Any]) -> Any:
    """The node if it is a code node or a map, or else one of those given."""
    found = [state.entry_node(each) if isinstance(each, nodes.MapExit) else each for each in among]
    own = state.entry_node(node) if isinstance(node, nodes.MapExit) else node
    is_one = isinstance(own, (nodes.MapEntry, nodes.CodeNode))
    return own if is_one else pick(rng, [each for each in found if isinstance(each, (nodes.MapEntry, nodes.CodeNode))])


def split_map(state: Any, node: Any, rng: Random) -> None:
    """Gives a map's first iteration to a second map, which has the same sources and sinks."""
    entry = _computation_at(state, node, rng, list(state.predecessors(node)))
    require(isinstance(entry, nodes.MapEntry))
    halves = _halves(entry.map.range, rng.randrange(len(entry.map.params)))
    other, other_exit = wiring.clone(state, entry)
    for edge in state.out_edges(state.exit_node(entry)):
        state.add_edge(other_exit, edge.src_conn, edge.dst, edge.dst_conn, copy.deepcopy(edge.data))
    other.map.range, entry.map.range = halves


def second_consumer(state: Any, node: Any, rng: Random) -> None:
    """Repeats a tasklet, a nested SDFG or a map on the same inputs, and writes to new results."""
    successors = list(state.successors(node))
    is_within = isinstance(node, nodes.MapEntry) and rng.random() < 0.5
    first = _computation_at(state, rng.choice(successors) if is_within else node, rng, successors)
    last = state.exit_node(first) if isinstance(first, nodes.MapEntry) else first
    outputs = [edge for edge in state.out_edges(last) if not edge.data.is_empty()]
    require(outputs and len({edge.src_conn for edge in outputs}) == len(outputs))
    require(not isinstance(first, nodes.NestedSDFG) or not first.in_connectors.keys() & first.out_connectors.keys())
    _, other = wiring.clone(state, first)
    for edge in outputs:
        if isinstance(last, nodes.Tasklet) and edge.data.subset.num_elements() == 1 and not edge.data.wcr:
            wiring.report(state, other, edge.src_conn, state.parent.arrays[edge.data.data].dtype)
            continue
        sink = state.add_write(edge.data.data)
        path = [other, *(state.exit_node(entry) for entry in wiring.entries_round(state, first)), sink]
        if len(path) == 2:
            state.add_edge(other, edge.src_conn, sink, None, copy.deepcopy(edge.data))
        else:
            state.add_memlet_path(*path, src_conn=edge.src_conn, memlet=copy.deepcopy(edge.data))
        wiring.rename(state, sink, wiring.result_like(state.parent, edge.data.data))


def _tasklet_at(state: Any, node: Any, rng: Random) -> tuple[Any, ast.Assign]:
    """A Python tasklet at or beside a node, and its last statement, which sets an output."""
    near = [node] if isinstance(node, nodes.Tasklet) else [*state.successors(node), *state.predecessors(node)]
    tasklet = pick(rng, [each for each in near if isinstance(each, nodes.Tasklet)])
    require(tasklet.language == dace.Language.Python and tasklet.code.code)
    last = ast.parse(tasklet.code.as_string).body[-1]
    require(isinstance(last, ast.Assign) and ast.unparse(last.targets[0]) in tasklet.out_connectors)
    assert isinstance(last, ast.Assign)
    return tasklet, last


def second_input(state: Any, node: Any, rng: Random) -> None:
    """A tasklet reads a container a second time: over the same path, or over one of its own."""
    tasklet, last = _tasklet_at(state, node, rng)
    edge = pick(rng, [e for e in state.in_edges(tasklet) if e.data.data and e.data.subset.num_elements() == 1])
    connector, path = f"_also{len(tasklet.in_connectors)}", state.memlet_path(edge)
    source = path[0].src
    _require_container(state, source, outermost=False)
    part = edge.data.subset if rng.random() < 0.5 else wiring.corner(pick(rng, wiring.touched(state, source)), rng)
    tasklet.add_in_connector(connector)
    if rng.random() < 0.4:
        state.add_edge(edge.src, edge.src_conn, tasklet, connector, memlet(source.data, part))
    else:
        start = state.add_read(source.data) if not state.in_degree(source) and rng.random() < 0.5 else source
        state.add_memlet_path(start, *(each.dst for each in path), dst_conn=connector, memlet=memlet(source.data, part))
    body = ast.parse(tasklet.code.as_string).body[:-1]
    changed = f"{ast.unparse(last.targets[0])} = ({ast.unparse(last.value)}) + 2 * {connector}"
    tasklet.code = dace.properties.CodeBlock("\n".join([*map(ast.unparse, body), changed]))


def _add_output(tasklet: Any, last: ast.Assign) -> str:
    connector = f"_too{len(tasklet.out_connectors)}"
    tasklet.add_out_connector(connector)
    tasklet.code = dace.properties.CodeBlock(f"{tasklet.code.as_string}\n{connector} = ({ast.unparse(last.value)}) + 1")
    return connector


def second_output(state: Any, node: Any, rng: Random) -> None:
    tasklet, last = _tasklet_at(state, node, rng)
    edge = pick(rng, [each for each in state.out_edges(tasklet) if each.src_conn == ast.unparse(last.targets[0])])
    wiring.report(state, tasklet, _add_output(tasklet, last), state.parent.arrays[edge.data.data].dtype)


def dependency(state: Any, node: Any, rng: Random) -> None:
    """An empty memlet between two nodes of one scope that no path joins."""
    require(isinstance(node, nodes.AccessNode))
    peers = [each for each in state.scope_children()[state.entry_node(node)] if not isinstance(each, nodes.ExitNode)]
    joined = {node, *networkx.ancestors(state.nx, node), *networkx.descendants(state.nx, node)}
    state.add_nedge(
        node, pick(rng, [each for each in state.nodes() if each in peers and each not in joined]), dace.Memlet()
    )


def parallel_dependency(state: Any, node: Any, rng: Random) -> None:
    """An empty memlet beside an edge. It orders nothing that was not ordered."""
    edge = pick(rng, [each for each in state.all_edges(node) if not each.data.is_empty()])
    ends = [each for each in (edge.src, edge.dst) if isinstance(each, nodes.AccessNode)]
    require(not any(isinstance(each, nodes.LibraryNode) for each in (edge.src, edge.dst)))  # They count their edges.
    require(ends and all(wiring.is_plain(state.parent.arrays.get(each.data)) for each in ends))
    state.add_nedge(edge.src, edge.dst, dace.Memlet())


def parallel_output(state: Any, node: Any, rng: Random) -> None:
    """A tasklet outside any map writes a second element of the same access node."""
    tasklet, last = _tasklet_at(state, node, rng)
    edge = pick(rng, [each for each in state.out_edges(tasklet) if not each.data.is_empty()])
    _require_container(state, edge.dst)
    part, connector = wiring.corner(wiring.whole(state.parent, edge.dst.data), rng), _add_output(tasklet, last)
    state.add_edge(tasklet, connector, edge.dst, None, memlet(edge.dst.data, part))


def accumulate(state: Any, node: Any, rng: Random) -> None:
    """Turns a tasklet's write into a sum."""
    tasklet, _ = _tasklet_at(state, node, rng)
    edge = pick(rng, [each for each in state.out_edges(tasklet) if each.data.data and not each.data.wcr])
    require(edge.data.subset.num_elements() == 1 and wiring.may_read(state.parent, edge.data.data))
    for each in state.memlet_path(edge):
        each.data.wcr = "lambda a, b: a + b"
