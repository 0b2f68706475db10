"""Maps, and whatever stands in them.

Everything here is an *operation*: it reads each of its sources and writes each of its targets. A map gives each
iteration its own slice of a target without WCR, and then needs an operation on those slices, so the pieces nest freely
and no iteration races with another.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from anyorder.fuzz.generate import affine
from anyorder.fuzz.generate.affine import ONE, ZERO, Linear, Span, Variable, shape_of, value_of, whole
from anyorder.fuzz.generate.aliases import add_copy, add_nested_graph, can_copy, maybe_view
from anyorder.fuzz.generate.features import Feature
from anyorder.fuzz.generate.layouts import new_array
from anyorder.fuzz.generate.tasklets import add_tasklet, can_unroll, can_write, within
from anyorder.fuzz.generate.windows import fits, point_by, point_elsewhere, point_in, point_of, shaped_part
from anyorder.fuzz.generate.workspace import Port, Space
from anyorder.ir import DTYPES, Access, MapEntry, MapExit, Node, free_connector

_LIMIT = "extent"


class _Axis(NamedTuple):
    """A parameter that goes through `length` indices, `tile` of them at a time, and itself moves by `step`."""

    variable: Variable
    length: Linear
    tile: int = 1
    step: int = 1

    def slice_of(self, span: Span, backwards: bool = False) -> Span:
        value, low, high = value_of(self.variable), self.variable.low, self.variable.high
        travelled = high.plus(value, -1) if backwards else value.plus(low, -1)
        start = span.start.plus(travelled, span.step * self.tile // self.step)
        return Span(start, Linear(self.tile), span.step if self.tile > 1 else 1)

    def matches(self, span: Span) -> bool:
        return span.length == self.length and span.step % self.step == 0


def _shared_spans(targets: Sequence[Port]) -> list[Span]:
    """The spans of the first target without WCR for which each other such target has one as long."""
    first, *others = [target for target in targets if not target.wcr]
    spans, unmatched = [], [list(other.shape) for other in others]
    for span in first.window:
        if span.length != ONE and all(span.length in sizes for sizes in unmatched):
            spans.append(span)
            for sizes in unmatched:
                sizes.remove(span.length)
    return spans


def _reduced_spans(space: Space, ports: Sequence[Port]) -> list[Span]:
    """Where every write has a WCR, a map may run over anything."""
    wide = [port for port in ports if not port.is_point]
    if not wide:
        return [Span(ZERO, space.chooser.pick(space.shared.sizes))]
    port = space.chooser.pick(wide) if space.departs() else wide[0]
    return [span for span in port.window if span.length != ONE]


def _spans_to_cover(space: Space, sources: Sequence[Port], targets: Sequence[Port]) -> list[Span]:
    spans = _reduced_spans(space, [*sources, *targets]) if all(t.wcr for t in targets) else _shared_spans(targets)
    if len(spans) > 1 and space.departs():
        spans = space.chooser.shuffled(spans)
    if len(spans) > 1 and space.wants(Feature.NESTED_MAP, 0.45):
        spans = spans[: space.chooser.between(1, len(spans) - 1)]
    return spans or [Span(ZERO)]


def _new_axis(space: Space, span: Span, targets: Sequence[Port]) -> _Axis:
    count = span.length
    if count in (Linear(4), Linear(6)) and space.may_grow and space.wants(Feature.NESTED_MAP, 0.15):
        return _Axis(space.variable("counter", ZERO, Linear(count.constant // 2 - 1)), count, tile=2)
    low = span.start if space.chooser.chance(0.5) else ZERO
    rivals = [each for target in targets if not target.wcr for each in target.window if each.length == count]
    step = span.step if all(each.step % span.step == 0 for each in rivals) and space.chooser.chance(0.6) else 1
    return _Axis(space.variable("counter", low, Span(low, count, step).last), count, step=step)


def _range_text(space: Space, axis: _Axis) -> str:
    low, high = axis.variable.low, axis.variable.high
    if space.wants(Feature.BACKWARD_MAP, space.style.irregular / 3):
        return f"{space.text(high)}:{space.text(low.shifted(-1))}:{-axis.step}"
    return f"{space.text(low)}:{space.text(high.shifted(1))}:{axis.step}"


def _own_slice(space: Space, port: Port, axes: Sequence[_Axis]) -> Port:
    """A part of a target that no other iteration gets. Together the iterations get all of it."""
    window, free = list(port.window), list(range(len(port.window)))
    for axis in axes:
        places = [place for place in free if axis.matches(window[place])]
        if axis.length != ONE:
            place = space.chooser.pick(places) if len(places) > 1 and space.departs() else places[0]
            window[place] = axis.slice_of(window[place], space.chooser.chance(space.style.irregular / 4))
            free.remove(place)
    return replace(port, window=tuple(window))


def _any_slice(space: Space, port: Port, axes: Sequence[_Axis], reads: bool) -> Port:
    """A part of a source, or of a target with a WCR. Mostly each dimension follows one parameter."""
    unused = space.chooser.shuffled(axes) if len(axes) > 1 and space.departs() else list(axes)
    window = []
    for span in port.window:
        axis = next((axis for axis in unused if axis.matches(span) or fits(axis.variable, span.length)), None)
        if axis is None or span.length == ONE:
            window.append(span)
        elif space.chooser.chance(space.style.irregular / 2 if reads else 0.4):
            window.append(_loose_slice(space, span, axis, reads))
        else:
            unused.remove(axis)
            exact = axis.matches(span) and (axis.tile > 1 or axis.step > 1)
            window.append(axis.slice_of(span) if exact else point_by(space, axis.variable, span))
    return replace(port, window=tuple(window))


def _loose_slice(space: Space, span: Span, axis: _Axis, reads: bool) -> Span:
    """A slice that other iterations touch too: all of the span, one index, or the indices up to this iteration's."""
    variable = axis.variable
    match space.chooser.weighted([("all", 3), ("point", 1), ("prefix", reads and fits(variable, span.length))]):
        case "point":
            return point_of(space, span)
        case "prefix":
            return Span(span.start, value_of(variable).plus(variable.low, -1).shifted(1), span.step)
    return span


def _enter(space: Space, source: Port, entry: MapEntry) -> Port:
    stem = free_connector(entry, source.array.name)
    space.editor.add_edge(source.node, source.connector, entry, f"IN_{stem}", space.memlet(source))
    return replace(source, node=entry, connector=f"OUT_{stem}")


def _leave(space: Space, target: Port, end: MapExit) -> Port:
    stem = free_connector(end, target.array.name)
    space.editor.add_edge(end, f"OUT_{stem}", target.node, target.connector, space.memlet(target))
    return replace(target, node=end, connector=f"IN_{stem}")


def _range_input(space: Space, sources: Sequence[Port], targets: Sequence[Port]) -> Port | None:
    """Sometimes an integer that cuts the range short, which is possible if no target has to be written in full."""
    integers = [source for source in sources if not DTYPES[source.array.dtype].is_float]
    if not integers or any(target.must_fill for target in targets) or not space.wants(Feature.DYNAMIC_RANGE, 0.5):
        return None
    return replace(integers[0], window=point_in(space, integers[0].window))


def add_map(space: Space, sources: Sequence[Port], targets: Sequence[Port]) -> MapEntry:
    spans = _spans_to_cover(space, sources, targets)
    space.last_range = shape_of(tuple(spans)) if not space.in_map else space.last_range
    limit = _range_input(space, sources, targets)
    with space.region(lanes=affine.most_elements(shape_of(tuple(spans)))):
        space.in_map = True
        axes = [_new_axis(space, span, targets) for span in spans]
        ranges = [_range_text(space, axis) for axis in axes]
        if limit is not None:
            low, span = space.text(axes[0].variable.low), space.text(axes[0].variable.width.shifted(1))
            ranges[0] = f"{low}:{low} + 1 + {within(_LIMIT, f'({span})')}:{axes[0].step}"
        entry, end = space.editor.add_map(
            space.state,
            [space.name_of(axis.variable) for axis in axes],
            ", ".join(ranges),
            schedule="sequential" if space.wants(Feature.SEQUENTIAL_MAP, 0.3) else "parallel",
        )
        if limit is not None:
            space.editor.add_edge(limit.node, limit.connector, entry, _LIMIT, space.memlet(limit))
        entered = [_enter(space, source, entry) for source in sources]
        inner_sources = [_any_slice(space, source, axes, reads=True) for source in entered]
        for source in entered[:1] if space.chooser.chance(0.3) else ():
            # A second look at one source, at what belongs to other iterations: a stencil, in the widest sense.
            window = point_elsewhere(space, source.window, [axis.variable for axis in axes])
            inner_sources.append(replace(source, window=window))
        inner_targets = []
        for target in targets:
            inner = _leave(space, target, end)
            inner = _any_slice(space, inner, axes, reads=False) if target.wcr else _own_slice(space, inner, axes)
            old = target.old and replace(_enter(space, target.old, entry), window=inner.window)
            inner_targets.append(replace(inner, old=old))
        _fill(space, entry, inner_sources, inner_targets)
    return entry


def _fill(space: Space, entry: MapEntry, sources: Sequence[Port], targets: Sequence[Port]) -> None:
    """Put one or more operations into a map."""
    kind = space.chooser.weighted(_body_options(space, sources, targets))
    if kind == "apart":
        for target in targets:
            _fill(space, entry, sources, [target])
    elif kind == "staged":
        _stage(space, entry, sources, targets)
    elif kind != "copy" or not _try_copy(space, sources[0], targets[0]):
        if kind == "copy":
            kind = "tasklet" if can_write(space, targets[0]) else "map"
        node = add_operation(space, kind, sources, targets)
        if not space.state.in_degree(node):
            space.editor.add_ordering(entry, node)


def _body_options(space: Space, sources: Sequence[Port], targets: Sequence[Port]) -> list[tuple[str, float]]:
    may_grow = space.may_grow
    by_tasklet = all(can_write(space, target) for target in targets)
    reduces = all(target.wcr for target in targets)
    divides = not reduces and bool(_shared_spans(targets))
    optional_map = may_grow and space.has(Feature.NESTED_MAP)
    wide = any(not port.is_point for port in (*sources, *targets))
    one_to_one = len(sources) == len(targets) == 1 and not targets[0].old
    copies = one_to_one and any(isinstance(port.node, Access) for port in (*sources, *targets))
    if divides and (optional_map or not by_tasklet):
        map_weight = 6.0
    elif optional_map:
        map_weight = 6.0 if reduces and wide else 0.2
    else:
        map_weight = 0.0
    return [
        ("tasklet", 6 if by_tasklet else 0),
        ("map", map_weight),
        ("apart", 3 if len(targets) > 1 else 0),
        ("copy", 4 if copies and space.has(Feature.COPY) else 0),
        ("staged", 3 if may_grow and space.has(Feature.LOCAL_TRANSIENT) else 0),
        ("graph", 2 if may_grow and space.has(Feature.NESTED_GRAPH) else 0),
    ]


def _try_copy(space: Space, source: Port, target: Port) -> bool:
    window = shaped_part(space, source.window, target.shape)
    if window is None or not can_copy(space, source, target):
        return False
    add_copy(space, replace(source, window=window), target)
    return True


def _stage(space: Space, entry: MapEntry, sources: Sequence[Port], targets: Sequence[Port]) -> None:
    """Two operations, joined by a transient that each iteration has to itself."""
    model = space.chooser.pick([targets[0], *sources])
    shape = affine.squeezed(model.shape)
    can_fill = affine.is_static(shape) and (space.has(Feature.NESTED_MAP) or can_unroll(space, shape))
    array = new_array(space, shape if can_fill else (), transient=True, dtype=model.array.dtype)
    middle = Port(array, whole(array.shape), node=space.editor.add_access(space.state, array.name))
    early = space.chooser.between(min(1, len(sources)), len(sources))
    first_sources = list(sources[:early])
    if targets[0].old and space.chooser.chance(0.5):
        first_sources.append(targets[0].old)
        targets = [replace(targets[0], old=None), *targets[1:]]
    with space.region():
        _fill(space, entry, first_sources, [middle])
        _fill(space, entry, [middle, *sources[early:]], targets)


def add_operation(space: Space, kind: str, sources: Sequence[Port], targets: Sequence[Port]) -> Node:
    """Add a tasklet, a map or a nested graph, perhaps behind views. Returns the node at which it starts."""
    sources = [maybe_view(space, source, writes=False) for source in sources]
    targets = [maybe_view(space, target, writes=True, keep_shape=len(targets) > 1) for target in targets]
    if kind == "map":
        return add_map(space, sources, targets)
    return add_nested_graph(space, sources, targets) if kind == "graph" else add_tasklet(space, sources, targets)
