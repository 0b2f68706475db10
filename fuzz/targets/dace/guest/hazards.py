"""Finds races by an SDFG's memlets, with DaCe alone. Scripts carry the source of these functions."""

from __future__ import annotations

import itertools
from typing import Any

import dace
import networkx as nx


def races(sdfg: Any, symbols: Any) -> Any:
    """For each container that has them, two accesses to one element that conflict and that nothing orders."""
    found = {}
    for state in (each for each, _ in sdfg.all_nodes_recursive() if isinstance(each, dace.SDFGState)):
        for a, b in itertools.combinations(accesses(state, symbols), 2):
            if a["data"] != b["data"] or a["mode"] == b["mode"] != "write":
                continue
            if not all(set(one) & set(other) for one, other in zip(a["indices"], b["indices"], strict=False)):
                continue
            in_turn = nx.has_path(state.nx, a["ends"], b["starts"]) or nx.has_path(state.nx, b["ends"], a["starts"])
            if any(b["maps"].get(entry, point) != point for entry, point in a["maps"].items()):
                found[a["data"]] = f"{a['text']} and {b['text']} are in different iterations of one map"
            elif not in_turn and a["edge"] is not b["edge"]:
                found[a["data"]] = f"no path orders {a['text']} and {b['text']}"
    return found


def accesses(state: Any, symbols: Any) -> Any:
    """Each read, write and WCR, once for each of the first and last few iterations of the maps around it."""
    views = [node for node in state.data_nodes() if isinstance(node.desc(state.parent), dace.data.View)]
    bindings = [dace.sdfg.utils.get_view_edge(state, view) for view in views]
    for edge in state.edges():
        is_outer = isinstance(edge.src, dace.nodes.ExitNode) or isinstance(edge.dst, dace.nodes.EntryNode)
        path = [] if edge.data.is_empty() or is_outer else state.memlet_path(edge)
        if not path or any(each in bindings for each in path):
            continue
        src, dst = path[0].src, path[-1].dst
        code = [end for end in (src, dst) if not isinstance(end, dace.nodes.AccessNode)]
        sides = [(src, "read", edge.data.get_src_subset), (dst, edge.data.wcr or "write", edge.data.get_dst_subset)]
        for node, mode, subset_of in (side for side in sides if side[0] not in code):
            subset = subset_of(edge, state) if node not in views else None
            memory = dace.sdfg.utils.get_last_view_node(state, node) if node in views else node
            scope = edge.src if isinstance(edge.src, dace.nodes.EntryNode) else state.entry_node(edge.src)
            private = {entry for maps, _ in iterations(state, state.entry_node(memory), symbols) for entry in maps}
            for maps, values in iterations(state, scope, symbols):
                # A transient inside a map is another one in each iteration.
                own = [maps[entry] for entry in maps if entry in private and memory.desc(state.parent).transient]
                doer = code[0].label if code else f"the copy from {src} to {dst}"
                at = "".join(f", {name}={value}" for point in maps.values() for name, value in point.items())
                yield {
                    "data": f"{memory.data}{own or ''}",
                    "mode": mode,
                    "indices": ranges(subset, values) if subset else [],
                    "maps": maps,
                    "edge": edge,
                    "starts": code[0] if code else src,
                    "ends": code[0] if code else dst,
                    "text": f"the {mode} of {node}[{subset or ':'}] ({doer}{at})",
                }


def iterations(state: Any, entry: Any, symbols: Any) -> Any:
    """Pairs of a point for each map from the outermost to this one, and all symbols there."""
    if entry is None:
        yield {}, symbols
        return
    for maps, values in iterations(state, state.entry_node(entry), symbols):
        for indices in itertools.product(*([*each[:3], *each[3:][-3:]] for each in ranges(entry.map.range, values))):
            point = dict(zip(entry.map.params, indices, strict=True))
            yield {**maps, entry: point}, {**values, **point}


def ranges(subset: Any, values: Any) -> Any:
    """A symbol that gets its value only as the SDFG runs counts as 2."""
    bounds = [[dace.symbolic.pystr_to_symbolic(str(each)) for each in part] for part in subset.ndrange()]
    known = [
        [int(each.subs({s: values.get(str(s), 2) for s in each.free_symbols})) for each in part] for part in bounds
    ]
    return [range(start, end + (1 if step > 0 else -1), step) for start, end, step in known]
