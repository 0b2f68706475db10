"""What an edge really accesses, worked out from the innermost edges that it stands for."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache, reduce

from anyorder.ir import ONE, Access, Edge, Expr, MapEntry, MapExit, Range, Subset, Tasklet
from anyorder.ir.algebra import linear, product, proves_le, simplify
from anyorder.passes.analysis.placement import index_counts
from anyorder.passes.analysis.touches import bound_view, destination, is_summary, origin, subset_at


@dataclass(frozen=True)
class Footprint:
    """The elements that an edge accesses in fact, whatever its own memlet says."""

    subset: Subset
    """No element outside it is accessed."""
    volume: Expr | None
    """How many accesses there are, or at most if `dynamic`. None if no bound is known."""
    dynamic: bool
    complete: bool
    """Whether every element of the subset is surely accessed. With a WCR, that says nothing of who else writes it."""


def footprint(edge: Edge, writes: bool) -> Footprint:
    """What an edge writes at its destination, or reads at its origin, in terms of the edge's own scope."""
    node = destination(edge) if writes else origin(edge)
    assert node is not None
    whole = node.state.graph.containers[node.data].whole
    if is_summary(edge):
        entry = edge.src.entry if writes and isinstance(edge.src, MapExit) else edge.dst
        assert isinstance(entry, MapEntry)
        parts = [_over_map(footprint(inner, writes), entry, whole) for inner in node.state.inner_edges(edge)]
        return reduce(_union, parts) if parts else Footprint(whole, None, True, False)
    subset = subset_at(edge, writes)
    if subset is None or bound_view(edge) is not None:
        return Footprint(subset or whole, None, True, False)
    stated = edge.memlet
    scatters = stated.wcr is not None and isinstance(edge.src, Tasklet) and bool(index_counts(edge))
    complete = not stated.dynamic and stated.volume is None and not scatters
    return Footprint(subset, stated.volume or subset.size, stated.dynamic, complete)


def is_filled(node: Access) -> bool:
    """Whether one of the edges into an access node surely overwrites its whole container."""
    whole = node.state.graph.containers[node.data].whole
    writes = (edge for edge in node.state.in_edges(node) if not edge.memlet.is_empty and not edge.memlet.wcr)
    return any(each.complete and each.subset.covers(whole) for each in (footprint(edge, True) for edge in writes))


def _union(first: Footprint, second: Footprint) -> Footprint:
    subset = first.subset.hull(second.subset)
    volume = None if first.volume is None or second.volume is None else simplify(first.volume + second.volume)
    complete = any(part.complete and part.subset == subset for part in (first, second))
    return Footprint(subset, volume, first.dynamic or second.dynamic, complete)


def _over_map(inner: Footprint, entry: MapEntry, whole: Subset) -> Footprint:
    """The footprint of all iterations together."""
    read_at_entry = [name for name in entry.ranges.names if entry.state.edges_at(entry, name, incoming=True)]
    if read_at_entry:
        unknown = {*read_at_entry, *entry.params}
        parts = (
            part if unknown.isdisjoint(part.names) else full for part, full in zip(inner.subset, whole, strict=True)
        )
        return Footprint(Subset(parts), None, True, False)
    return _over_ranges(inner, entry.params, entry.ranges, whole)


@lru_cache(maxsize=4096)  # Passes ask again after each rewrite, and for each listing of a program.
def _over_ranges(inner: Footprint, params: tuple[str, ...], ranges: Subset, whole: Subset) -> Footprint:
    spans = dict(zip(params, ranges, strict=True))
    exact = [_exact_sweep(part, spans) for part in inner.subset]
    swept = (
        tight or _loose_sweep(part, spans) or full for tight, part, full in zip(exact, inner.subset, whole, strict=True)
    )
    complete = inner.complete and None not in exact and _sweeps_a_box(inner.subset, spans)
    if inner.volume is None or any(name in spans for name in inner.volume.names):
        return Footprint(Subset(swept), None, True, complete)
    return Footprint(Subset(swept), product([inner.volume, ranges.size]), inner.dynamic, complete)


def _sweeps_a_box(subset: Subset, spans: dict[str, Range]) -> bool:
    """A parameter in two dimensions gives a diagonal, and one in none gives nothing if its range is empty."""
    uses = {param: sum(param in part.names for part in subset) for param in spans}
    return all(count == 1 or (not count and proves_le(ONE, spans[param].size)) for param, count in uses.items())


def _exact_sweep(part: Range, spans: dict[str, Range]) -> Range | None:
    """The very elements that a moving index, or tiles that abut, pass over."""
    moving = [name for name in part.names if name in spans]
    if not moving:
        return part
    line = linear(part.start, moving[0]) if len(moving) == 1 else None
    span = spans[moving[0]]
    if line is None or not line[0].integer or not span.step.integer:
        return None
    slope, shift = line
    start, stop, stride = slope * span.start + shift, slope * span.stop + shift, simplify(slope * span.step)
    if part.is_index and stride == ONE:
        return Range(start, stop)
    if part.is_index:
        # The end is just past the last element, so that it stays inside the container.
        return Range(start, slope * span.last + shift + (1 if (stride.integer or 0) > 0 else -1), stride)
    abut = part.step == ONE and part.size == stride and span.step == ONE
    return Range(start, stop) if abut else None


def _loose_sweep(part: Range, spans: dict[str, Range]) -> Range | None:
    low, high = part.bounds()
    lowest, highest = _extreme(low, spans, highest=False), _extreme(high, spans, highest=True)
    return None if lowest is None or highest is None else Range(lowest, highest + 1)


def _extreme(index: Expr, spans: dict[str, Range], highest: bool) -> Expr | None:
    """A bound of an index over all iterations, if it is linear in each parameter with a constant slope."""
    ends = {}
    for param in (name for name in index.names if name in spans):
        line = linear(index, param)
        if line is None or line[0].integer is None:
            return None
        ends[param] = spans[param].bounds()[(line[0].integer > 0) == highest]
    return simplify(index.substitute(ends))
