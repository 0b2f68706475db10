"""What the edits are made of: new containers, paths through scopes, and copies of nodes."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from random import Random
from typing import Any, TypeVar

import dace
from dace import nodes
from dace.subsets import Range

from .. import releases

T = TypeVar("T")


class Unsuitable(Exception):
    """An edit does not fit the place that it was given."""


def require(condition: object) -> None:
    if not condition:
        raise Unsuitable


def pick(rng: Random, items: Iterable[T]) -> T:
    listed = list(items)
    require(listed)
    return rng.choice(listed)


def fresh_label(sdfg: Any, stem: str) -> str:
    """Matches and presentations go by labels, so a new node or block should not share one."""
    taken = {node.label for node, _ in sdfg.all_nodes_recursive()}
    return next(label for number in range(len(taken) + 1) if (label := f"{stem}_{number}") not in taken)


def is_plain(desc: Any) -> bool:
    return type(desc) in (dace.data.Array, dace.data.Scalar) and type(desc.dtype) is dace.typeclass


def may_read(sdfg: Any, name: str) -> bool:
    desc, node = sdfg.arrays[name], sdfg.parent_nsdfg_node
    return is_plain(desc) and (desc.transient or node is None or name in node.in_connectors)


def may_write(sdfg: Any, name: str) -> bool:
    desc, node = sdfg.arrays[name], sdfg.parent_nsdfg_node
    is_by_reference = isinstance(desc, dace.data.Array) if node is None else name in node.out_connectors
    return is_plain(desc) and name not in sdfg.constants_prop and (desc.transient or is_by_reference)


def entries_round(state: Any, node: Any) -> list[Any]:
    """Innermost first."""
    entry = state.entry_node(node)
    return [] if entry is None else [entry, *entries_round(state, entry)]


def touched(state: Any, access: Any) -> list[Any]:
    """The parts of its container that the edges of an access node move."""
    parts = [edge.data.get_dst_subset(edge, state) for edge in state.in_edges(access) if not edge.data.is_empty()]
    parts += [edge.data.get_src_subset(edge, state) for edge in state.out_edges(access) if not edge.data.is_empty()]
    return [part for part in parts if isinstance(part, Range)]


def whole(sdfg: Any, name: str) -> Any:
    return Range.from_array(sdfg.arrays[name])


def corner(part: Any, rng: Random) -> Any:
    """The first or the last element."""
    is_dense = all(step == 1 for _, _, step in part.ranges)
    indices = part.max_element() if is_dense and rng.random() < 0.5 else part.min_element()
    return Range([(index, index, 1) for index in indices])


def memlet(name: str, part: Any, other: Any = None) -> Any:
    return dace.Memlet(data=name, subset=copy.deepcopy(part), other_subset=copy.deepcopy(other))


def route_out(state: Any, node: Any, connector: str, moved: Any) -> None:
    """Leads a write out of every scope round the node, to an access node."""
    exits = [state.exit_node(entry) for entry in entries_round(state, node)]
    state.add_memlet_path(node, *exits, state.add_write(moved.data), src_conn=connector, memlet=moved)


def twin(sdfg: Any, name: str) -> str:
    """A second transient like this container."""
    desc = copy.deepcopy(sdfg.arrays[name])
    require(is_plain(desc))
    desc.transient = True
    return str(sdfg.add_datadesc(f"{name.strip('_')}_twin", desc, find_new_name=True))


def new_result(sdfg: Any, shape: Sequence[Any], dtype: Any) -> str:
    """A new argument to write to, so that what is written there is compared. A nested SDFG hands it outwards."""
    symbols = {str(symbol) for size in shape for symbol in dace.symbolic.symlist(size)}
    require(symbols <= set(sdfg.free_symbols))
    name, _ = sdfg.add_array("result", shape, dtype, find_new_name=True)
    if (node := sdfg.parent_nsdfg_node) is not None:
        require(all(str(node.symbol_mapping.get(each)) == each for each in symbols))
        outer = new_result(sdfg.parent_sdfg, shape, dtype)
        node.add_out_connector(name, force=True)
        route_out(sdfg.parent, node, name, memlet(outer, whole(sdfg.parent_sdfg, outer)))
    return str(name)


def result_like(sdfg: Any, name: str) -> str:
    return new_result(sdfg, sdfg.arrays[name].shape, sdfg.arrays[name].dtype)


def report(state: Any, tasklet: Any, connector: str, dtype: Any) -> None:
    """Writes a tasklet's output to a new argument, with an element for each iteration of the maps round it."""
    maps = [entry.map for entry in reversed(entries_round(state, tasklet))]
    shape = [last + 1 for each in maps for last in each.range.max_element()] or [1]
    index = ", ".join(parameter for each in maps for parameter in each.params) or "0"
    name = new_result(state.parent, shape, dtype)
    route_out(state, tasklet, connector, dace.Memlet(f"{name}[{index}]"))


def add_tasklet(state: Any, stem: str, inputs: Sequence[str], code: str) -> Any:
    return state.add_tasklet(fresh_label(state.parent, stem), dict.fromkeys(inputs), {"_to": None}, code)


def add_map(state: Any, part: Any, source: Any, sink: Any, code: str) -> None:
    """Computes that part of the sink from the same part of the source, if there is one."""
    ranges = {f"_m{dimension}": Range([bounds]) for dimension, bounds in enumerate(part.ranges)}
    entry, exit_ = state.add_map(fresh_label(state.parent, "each"), {name: str(r) for name, r in ranges.items()})
    tasklet, index = add_tasklet(state, "element", [] if source is None else ["_from"], code), ", ".join(ranges)
    if source is None:
        state.add_nedge(entry, tasklet, dace.Memlet())
    else:
        state.add_memlet_path(source, entry, tasklet, dst_conn="_from", memlet=dace.Memlet(f"{source.data}[{index}]"))
    state.add_memlet_path(tasklet, exit_, sink, src_conn="_to", memlet=dace.Memlet(f"{sink.data}[{index}]"))


def rename(state: Any, access: Any, name: str) -> None:
    """Makes one access node, and the memlets that lead to and from it, name another container."""
    for edge in state.all_edges(access):
        for each in state.memlet_tree(edge) if not edge.data.is_empty() else ():
            if each.data.data == access.data:
                each.data.data = name
    access.data = name


def move_edge(state: Any, edge: Any, src: Any = None, dst: Any = None) -> None:
    state.remove_edge(edge)
    state.add_edge(src or edge.src, edge.src_conn, dst or edge.dst, edge.dst_conn, edge.data)


def clone(state: Any, first: Any) -> tuple[Any, Any]:
    """Copies a code node or a whole map, which then reads what the original does. Gives the copy's two ends."""
    is_map = isinstance(first, nodes.MapEntry)
    originals = list(state.scope_subgraph(first).nodes()) if is_map else [first]
    require(not any(getattr(node, "side_effects", False) for node in originals))
    last = state.exit_node(first) if is_map else first
    copies = dict(zip(originals, copy.deepcopy(originals), strict=True))
    for node in copies.values():
        if isinstance(node, (nodes.MapEntry, nodes.CodeNode)):
            (node.map if isinstance(node, nodes.MapEntry) else node).label += "_again"
        state.add_node(node)
    for edge in [edge for node in originals for edge in state.in_edges(node)]:
        source = copies.get(edge.src, edge.src)
        state.add_edge(source, edge.src_conn, copies[edge.dst], edge.dst_conn, copy.deepcopy(edge.data))
    private = [node for node in copies.values() if isinstance(node, nodes.AccessNode)]
    names = [node.data for node in private if state.parent.arrays[node.data].transient]
    twins = {name: twin(state.parent, name) for name in dict.fromkeys(names)}
    for node in [node for node in private if node.data in twins]:
        rename(state, node, twins[node.data])
    return copies[first], copies[last]


def switch(sdfg: Any, rng: Random) -> str:
    """A condition on a symbol that the caller gives, so that no pass can tell its value."""
    name = "switch"
    inner = sdfg
    while inner is not None and name not in inner.symbols:
        inner.add_symbol(name, dace.int32)
        if inner.parent_nsdfg_node is not None:
            inner.parent_nsdfg_node.symbol_mapping[name] = dace.symbol(name)
        inner = inner.parent_sdfg
    return f"{name} {rng.choice(['> 0', '< 0', '== 2', '== 5'])}"


def is_state_machine(graph: Any) -> bool:
    return releases.is_a(graph, "ControlFlowRegion")
