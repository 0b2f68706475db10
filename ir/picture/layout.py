"""Layered layout of a directed graph, after Sugiyama: ranks, then the order in each rank, then coordinates.

Boxes take the even ranks. An arc passes through a spot in each rank between its ends, and the first holds its label.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import pairwise
from math import inf
from statistics import median

from anyorder.ir.digraph import reverse_postorder

Point = tuple[float, float]

_GAP, _RANK_GAP = 14.0, 15.0  # In pixels: about one line of text, between neighbours and between rows.
_SWEEPS = 6  # Three each way. The number is fixed, so that the time stays in proportion to the graph.
#: Past this many spots, long arcs go straight to their targets, so that the work stays in proportion to the graph.
_MAX_SPOTS = 20_000


@dataclass(eq=False)
class Box:
    """A rectangle to place, or a spot through which an arc passes."""

    width: float
    height: float
    #: Of its centre, and of its top.
    x: float = 0.0
    y: float = 0.0
    #: A bar is stretched across the drawing afterwards, so it does not pull on its arcs, which meet it straight.
    is_bar: bool = False
    rank: int = 0
    #: Neighbours above and below, each with how far right of it this box would like to be.
    above: list[tuple[Box, float]] = field(default_factory=list)
    below: list[tuple[Box, float]] = field(default_factory=list)


@dataclass(eq=False)
class Arc:
    """A labelled arrow to route from one box to another."""

    src: Box
    dst: Box
    label_size: Point = (0.0, 0.0)
    #: Where it must meet its boxes, from their centres. Otherwise the arcs of a side are spread along it.
    src_port: float | None = None
    dst_port: float | None = None
    #: As it is laid out, from top to bottom: a box, its spots and the other box, and its ports on those two.
    chain: list[Box] = field(default_factory=list)
    ports: tuple[float | None, float | None] = (None, None)
    #: Results. The route runs from source to target, and is vertical at each of its points.
    route: list[Point] = field(default_factory=list)
    label_at: Point = (0.0, 0.0)


def lay_out(boxes: list[Box], arcs: list[Arc]) -> Point:
    """Place boxes and route arcs, from (0, 0). Returns the size. In a cycle, earlier boxes go higher."""
    if not boxes:
        return 0.0, 0.0
    _assign_ranks(boxes, [arc for arc in arcs if arc.src is not arc.dst])
    detailed = sum(abs(arc.dst.rank - arc.src.rank) for arc in arcs) <= _MAX_SPOTS
    for arc in arcs:
        _add_chain(arc, detailed)
    rows: list[list[Box]] = [[] for _ in range(max(box.rank for box in boxes) + 2)]
    for box in [*boxes, *(spot for arc in arcs for spot in arc.chain[1:-1])]:
        rows[box.rank].append(box)
    rows = [row for row in rows if row]
    _arrange(rows)
    _straighten(rows, arcs)
    bands = _stack(rows)
    solid = [box for row in rows for box in row if not box.is_bar] or boxes
    left = min(box.x - box.width / 2 for box in solid)
    width = max(box.x + box.width / 2 for box in solid) - left
    margin = max(0.0, *(box.width - width for box in boxes)) / 2
    for row in rows:
        for box in row:
            box.x = width / 2 + margin if box.is_bar else box.x - left + margin
    _route(arcs, bands)
    return width + 2 * margin, max(bottom for _, bottom in bands.values())


def _assign_ranks(boxes: list[Box], arcs: list[Arc]) -> None:
    successors: dict[Box, list[Box]] = {box: [] for box in boxes}
    for arc in arcs:
        successors[arc.src].append(arc.dst)
    order = reverse_postorder(boxes, lambda box: reversed(successors[box]))
    position = {box: index for index, box in enumerate(order)}
    forward = {box: [other for other in successors[box] if position[other] > position[box]] for box in boxes}
    for box in order:
        for other in forward[box]:
            other.rank = max(other.rank, box.rank + 2)
    fed = {arc.dst for arc in arcs}
    for box in reversed(order):
        if forward[box] and box not in fed:  # An input belongs just above its first use.
            box.rank = min(other.rank for other in forward[box]) - 2
    last = max(box.rank for box in boxes if not box.is_bar or box is not boxes[-1])
    if boxes[-1].is_bar and len(boxes) > 1:
        boxes[-1].rank = last + 2


def _add_chain(arc: Arc, detailed: bool) -> None:
    downwards = arc.src.rank <= arc.dst.rank
    top, bottom = (arc.src, arc.dst) if downwards else (arc.dst, arc.src)
    arc.ports = (arc.src_port, arc.dst_port) if downwards else (None, None)
    ranks = range(top.rank + 2, bottom.rank) if detailed else ()
    arc.chain = [top, Box(*arc.label_size, rank=top.rank + 1), *(Box(0, 0, rank=rank) for rank in ranks), bottom]
    for upper, lower in pairwise(arc.chain[:-1] if top is bottom else arc.chain):
        if not upper.is_bar and not lower.is_bar:
            shift = (arc.ports[0] or 0.0 if upper is top else 0.0) - (arc.ports[1] or 0.0 if lower is bottom else 0.0)
            lower.above.append((upper, shift))
            upper.below.append((lower, -shift))


def _wish(box: Box, neighbours: list[tuple[Box, float]]) -> float:
    return sum(other.x + shift for other, shift in neighbours) / len(neighbours) if neighbours else box.x


def _arrange(rows: list[list[Box]]) -> None:
    """Sweep down and up, sorting each row by where its neighbours are. Then only straighten."""
    for row in rows:
        _pack(row, [0.0] * len(row))
    for sweep in range(_SWEEPS):
        for row in rows[::-1] if sweep % 2 else rows:
            wishes = {box: _wish(box, box.below if sweep % 2 else box.above) for box in row}
            row.sort(key=wishes.__getitem__)
            _pack(row, [wishes[box] for box in row])
    for sweep in range(2 * _SWEEPS):
        for row in rows[::-1] if sweep % 2 else rows:
            _pack(row, [_wish(box, box.above + box.below) for box in row])


def _pack(row: list[Box], wishes: list[float]) -> None:
    """The positions closest to the wishes that keep the row's order and gaps, by pooling adjacent violators."""
    offsets = [0.0]
    for left, right in pairwise(row):
        offsets.append(offsets[-1] + (left.width + right.width) / 2 + _GAP)
    pools: list[tuple[float, int]] = []
    for wish, offset in zip(wishes, offsets, strict=True):
        total, size = wish - offset, 1
        while pools and pools[-1][0] / pools[-1][1] > total / size:
            earlier = pools.pop()
            total, size = total + earlier[0], size + earlier[1]
        pools.append((total, size))
    bases = [total / size for total, size in pools for _ in range(size)]
    for box, base, offset in zip(row, bases, offsets, strict=True):
        box.x = base + offset


def _straighten(rows: list[list[Box]], arcs: list[Arc]) -> None:
    """Line up the spots of each arc, in runs as long as their neighbours leave room for."""
    beside = {box: (row, slot) for row in rows for slot, box in enumerate(row)}

    def room(spot: Box) -> Point:
        row, slot = beside[spot]
        low = row[slot - 1].x + (row[slot - 1].width + spot.width) / 2 + _GAP if slot else -inf
        high = row[slot + 1].x - (row[slot + 1].width + spot.width) / 2 - _GAP if slot + 1 < len(row) else inf
        return low, high

    for arc in arcs:
        runs: list[tuple[list[Box], float, float]] = []
        for spot in arc.chain[1:-1]:
            low, high = room(spot)
            if runs and max(low, runs[-1][1]) <= min(high, runs[-1][2]):
                spots, run_low, run_high = runs.pop()
                spots.append(spot)
                runs.append((spots, max(low, run_low), min(high, run_high)))
            else:
                runs.append(([spot], low, high))
        for spots, low, high in runs:
            x = min(max(median(spot.x for spot in spots), low), high)
            for spot in spots:
                spot.x = x


def _stack(rows: list[list[Box]]) -> dict[int, Point]:
    """Put the rows below each other. Returns the top and bottom of each rank."""
    bands = {}
    top = 0.0
    for row in rows:
        # An arc that goes far sideways needs more height, or it would graze the row.
        reach = max((abs(other.x + shift - box.x) for box in row for other, shift in box.above), default=0.0)
        top += min(reach / 8, 2 * _RANK_GAP)
        height = max(box.height for box in row)
        for box in row:
            box.y = top + min((height - box.height) / 2, _RANK_GAP)
        bands[row[0].rank] = top, top + height
        top += height + _RANK_GAP
    return bands


def _ports(arcs: list[Arc], end: int) -> dict[Arc, float]:
    """Where each arc meets the box at its top (`end` 0) or at its bottom (`end` -1)."""
    sides: dict[Box, list[tuple[float, Arc]]] = {}
    for arc in arcs:
        sides.setdefault(arc.chain[end], []).append((arc.chain[-2 if end else 1].x, arc))
    places = {}
    for box, side in sides.items():
        side.sort(key=lambda pair: pair[0])
        reach = max(box.width / 2 - _GAP, 0.0)
        spacing = min(2 * reach / len(side), _GAP)
        for slot, (towards, arc) in enumerate(side):
            port = arc.ports[end]
            if port is None:  # As straight as may be, leaving room for the arcs on either side.
                port = min(max(towards - box.x, slot * spacing - reach), reach - (len(side) - 1 - slot) * spacing)
            places[arc] = towards if box.is_bar else box.x + port
    return places


def _route(arcs: list[Arc], bands: dict[int, Point]) -> None:
    tops, bottoms = _ports(arcs, 0), _ports([arc for arc in arcs if arc.src is not arc.dst], -1)
    for arc in arcs:
        top, label, *_, bottom = arc.chain
        start, floor = (tops[arc], top.y + top.height), (tops[arc], bands[top.rank][1])
        arc.label_at = label.x, label.y + label.height / 2
        if top is bottom:
            left, right = (start[0] - 7, start[1]), (start[0] + 7, start[1])
            arc.route = [left, (label.x - 7, arc.label_at[1]), (label.x + 7, arc.label_at[1]), right]
            continue
        middle = [(spot.x, y) for spot in arc.chain[1:-1] for y in bands[spot.rank]]
        route = [start, floor, *middle, (bottoms[arc], bands[bottom.rank][0]), (bottoms[arc], bottom.y)]
        arc.route = route if top is arc.src else route[::-1]
