# DaCe 2.0.0b2: WCRToAugAssign introduces a data race.
#
# the write of T2[0] (augassign, i=0) and the write of T2[0] (augassign, i=1) are in different iterations of one map
#
# Exit status: 1 if the bug is there, 0 if it is not, 2 if this script could not tell.

import contextlib
import itertools
import sys
import traceback

try:
    import dace
    import networkx as nx
    from dace.transformation.dataflow.wcr_conversion import WCRToAugAssign
    from dace.transformation.passes.pattern_matching import match_patterns
except Exception:
    traceback.print_exc()
    sys.exit(2)


def connect(state, src, src_conn, dst, dst_conn, memlet):
    """Adds an edge and the connectors that it names."""
    if src_conn:
        src.add_out_connector(src_conn, force=True)
    if dst_conn:
        dst.add_in_connector(dst_conn, force=True)
    state.add_edge(src, src_conn, dst, dst_conn, memlet)


def build():
    sdfg = dace.SDFG("program")
    sdfg.add_array("T2", [1], dace.float32)

    s0 = sdfg.add_state("s0", is_start_block=True)
    T2 = s0.add_access("T2")
    map10_entry, map10_exit = s0.add_map("map10", {"i": "0:2"})
    t12 = s0.add_tasklet("t12", {}, {"y0": None}, "y0 = 1")
    connect(s0, map10_exit, "OUT_T2", T2, None, dace.Memlet("T2[0]", wcr="lambda a, b: a + b", volume=2))
    connect(s0, t12, "y0", map10_exit, "IN_T2", dace.Memlet("T2[0]", wcr="lambda a, b: a + b"))
    connect(s0, map10_entry, None, t12, None, dace.Memlet())
    return sdfg


def transform(sdfg):
    for match in list(match_patterns(sdfg, [WCRToAugAssign]))[0:1]:
        match.apply_pattern(append=False)
    return sdfg


CONTAINER = "T2"
SYMBOLS = {}


def main():
    with not_the_bug():
        sdfg = build()
        sdfg.validate()
        assert CONTAINER not in races(sdfg, SYMBOLS), "the input has a race already"
        found = races(transform(sdfg), SYMBOLS)
    assert CONTAINER not in found, found[CONTAINER]


def races(sdfg, symbols):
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


def accesses(state, symbols):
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


def iterations(state, entry, symbols):
    """Pairs of a point for each map from the outermost to this one, and all symbols there."""
    if entry is None:
        yield {}, symbols
        return
    for maps, values in iterations(state, state.entry_node(entry), symbols):
        for indices in itertools.product(*([*each[:3], *each[3:][-3:]] for each in ranges(entry.map.range, values))):
            point = dict(zip(entry.map.params, indices, strict=True))
            yield {**maps, entry: point}, {**values, **point}


def ranges(subset, values):
    """A symbol that gets its value only as the SDFG runs counts as 2."""
    bounds = [[dace.symbolic.pystr_to_symbolic(str(each)) for each in part] for part in subset.ndrange()]
    known = [
        [int(each.subs({s: values.get(str(s), 2) for s in each.free_symbols})) for each in part] for part in bounds
    ]
    return [range(start, end + (1 if step > 0 else -1), step) for start, end, step in known]


@contextlib.contextmanager
def not_the_bug(unless=""):
    """An exception in here, unless its class has this name, says nothing of the bug."""
    try:
        yield
    except Exception as error:
        if type(error).__name__ == unless:
            raise
        traceback.print_exc()
        print("This script could not run as far as the bug.", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
