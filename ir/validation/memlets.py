"""Rules for edges: their connectors, and what their memlets name."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

from anyorder.ir.algebra import difference
from anyorder.ir.dtypes import DTYPES
from anyorder.ir.memory import WCR_KINDS
from anyorder.ir.nodes import VIEWS, Access, Edge, MapEntry, MapExit, Nested, Node, Tasklet
from anyorder.ir.subsets import Subset
from anyorder.ir.symbols import assigned_symbols, parameters
from anyorder.ir.validation.common import Culprit, broken, check_indices, check_names, is_symbolic_integer


def check_connectors(edge: Edge) -> None:
    if edge.memlet.is_empty:
        if edge.src_conn is not None or edge.dst_conn is not None:
            raise broken("bad-connector", edge, "has a connector but moves nothing")
        return
    if not _offers(edge.src, edge.src_conn, incoming=False):
        raise broken("bad-connector", edge, f"cannot leave {edge.src} by {edge.src_conn or 'no connector'}")
    if not _offers(edge.dst, edge.dst_conn, incoming=True):
        raise broken("bad-connector", edge, f"cannot enter {edge.dst} by {edge.dst_conn or 'no connector'}")
    if isinstance(edge.src, MapExit | Tasklet | Nested) and isinstance(edge.dst, MapEntry | Tasklet | Nested):
        raise broken("no-access-node", edge, "needs an access node between its producer and its consumer")
    if isinstance(edge.dst, MapEntry | MapExit):
        check_names(edge, [edge.dst_conn or ""])


def _offers(node: Node, connector: str | None, incoming: bool) -> bool:
    if isinstance(node, Access):
        return connector is None or (connector == VIEWS and node.state.graph.containers[node.data].view)
    if isinstance(node, Tasklet | Nested):
        return connector in (node.inputs if incoming else node.outputs)
    if connector is None:
        return False
    return (incoming and isinstance(node, MapEntry)) or connector.startswith("IN_" if incoming else "OUT_")


def check_subset(culprit: Culprit, subset: Subset, floats: Mapping[str, bool]) -> None:
    if _is_plain(subset) and not any(floats.get(name, True) for name in subset.names):
        return
    for part in subset:
        check_indices(culprit, (part.start, part.stop, part.step), floats)
    raise broken("zero-step", culprit, "has a range whose step is 0")


@lru_cache(maxsize=8192)
def _is_plain(subset: Subset) -> bool:
    """Whether a subset is well formed if its names are integers. Most are met many times, so this is worth keeping."""
    exprs = [expr for part in subset for expr in (part.start, part.stop, part.step)]
    return all(map(is_symbolic_integer, exprs)) and all(part.step.integer != 0 for part in subset)


def check_memlet(edge: Edge, floats: Mapping[str, bool]) -> None:
    state, memlet = edge.src.state, edge.memlet
    if memlet.data not in state.graph.containers:
        raise broken("unknown-container", edge, "names no container")
    if memlet.wcr is not None and memlet.wcr not in WCR_KINDS:
        raise broken("bad-wcr", edge, f"has a WCR other than {', '.join(WCR_KINDS)}")
    check_subset(edge, memlet.subset, floats)
    if memlet.other_subset is not None:
        check_subset(edge, memlet.other_subset, floats)
    if memlet.volume is not None:
        check_indices(edge, (memlet.volume,), floats)
    path = state.memlet_path(edge)
    src, dst = path[0].src, path[-1].dst
    enters = isinstance(edge.dst, MapEntry) and edge is not path[-1]
    if enters or isinstance(edge.src, MapExit):
        _check_side(edge, src if enters else dst, memlet.subset, summary=True)
    elif isinstance(src, Access) and isinstance(dst, Access):
        _check_copy(edge, src, dst, binds=VIEWS in (edge.src_conn, edge.dst_conn))
    elif memlet.other_subset is not None:
        raise broken("other-subset", edge, "has a second subset, but is not a copy")
    else:
        _check_side(edge, src if isinstance(src, Access) else dst, memlet.subset, summary=False)
        if isinstance(dst, MapEntry):
            _check_range_input(edge)


def _check_side(edge: Edge, end: Node, subset: Subset, summary: bool) -> None:
    if not isinstance(end, Access):
        raise broken("no-access-node", edge, "is on a path that has no access node outside the map")
    if end.data != edge.memlet.data:
        raise broken("wrong-container", edge, f"names {edge.memlet.data}, but its path leads to {end.data}")
    _check_fits(edge, end, subset, summary)


def _check_fits(edge: Edge, end: Access, subset: Subset, summary: bool = False) -> None:
    """A summary may reach past the container, as it only has to cover the real accesses."""
    whole = end.state.graph.containers[end.data].whole
    if len(subset) != len(whole):
        raise broken("rank-mismatch", edge, f"has {len(subset)} dimension(s) for {end.data}, which has {len(whole)}")
    if not summary and _surely_exceeds(subset, whole) and not _size_changed_meaning(edge, end):
        raise broken("out-of-bounds", edge, f"reaches outside {end.data}[{whole}]")


def _size_changed_meaning(edge: Edge, end: Access) -> bool:
    """Whether a symbol in a container's size is hidden by a map here, or was assigned since an argument got it."""
    state = end.state
    container = state.graph.containers[end.data]
    changed = {name for name in parameters(state.edge_scope(edge)) if name in state.graph.symbols}
    changed.update(() if container.transient else assigned_symbols(state.graph))
    return not changed.isdisjoint(container.whole.names)


@lru_cache(maxsize=8192)
def _surely_exceeds(subset: Subset, whole: Subset) -> bool:
    if any(size.integer is not None and size.integer < 1 for size in subset.shape):
        return False
    for part, valid in zip(subset, whole, strict=True):
        for index in (part.start, part.last):
            if (difference(index, valid.start) or 0) < 0 or (difference(index + 1, valid.stop) or 0) > 0:
                return True
    return False


def _check_copy(edge: Edge, src: Access, dst: Access, binds: bool) -> None:
    memlet = edge.memlet
    if memlet.data not in (src.data, dst.data):
        raise broken("wrong-container", edge, f"names {memlet.data}, but joins {src.data} and {dst.data}")
    named, other = (src, dst) if memlet.data == src.data else (dst, src)
    _check_fits(edge, named, memlet.subset)
    if memlet.other_subset is None:
        if not binds:
            raise broken("other-subset", edge, "is a copy, and needs a subset for each end")
        return
    _check_fits(edge, other, memlet.other_subset)
    if not binds and _sizes_differ(memlet.subset, memlet.other_subset):
        raise broken(
            "size-mismatch",
            edge,
            f"copies between subsets of different sizes, {memlet.subset.size} and {memlet.other_subset.size}",
        )


@lru_cache(maxsize=8192)
def _sizes_differ(first: Subset, second: Subset) -> bool:
    return bool(difference(first.size, second.size))


def _check_range_input(edge: Edge) -> None:
    container = edge.src.state.graph.containers[edge.memlet.data]
    if DTYPES[container.dtype].is_float or not edge.memlet.subset.is_element:
        raise broken("not-an-integer", edge, "feeds the map's range, so it must carry a single integer")
