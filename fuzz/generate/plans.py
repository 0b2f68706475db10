"""Deciding what the next operation at the top level of a state reads and writes."""

from dataclasses import dataclass, field, replace

from anyorder.fuzz.generate.affine import (
    ONE,
    Shape,
    Span,
    Window,
    is_static,
    may_overlap,
    most_elements,
    shape_of,
    squeezed,
    variables_of,
    whole,
)
from anyorder.fuzz.generate.aliases import can_copy
from anyorder.fuzz.generate.features import Feature
from anyorder.fuzz.generate.layouts import new_array, reshaped, roomy, usual_shape
from anyorder.fuzz.generate.maps import MAX_DEPTH, MAX_RUNS
from anyorder.fuzz.generate.tasklets import can_write
from anyorder.fuzz.generate.windows import part_of, point_in, position_by, shaped_part
from anyorder.fuzz.generate.workspace import Array, Part, Workspace


@dataclass
class Plan:
    """No two targets overlap, and no source overlaps a target: an update in place is listed in `updated`."""

    kind: str
    sources: list[Part] = field(default_factory=list)
    targets: list[Part] = field(default_factory=list)
    updated: list[Part] = field(default_factory=list)
    #: New transients that start as zeros.
    zeroed: list[Array] = field(default_factory=list)
    effect: bool = False

    @property
    def reads(self) -> list[Part]:
        return self.sources + [Part(target.array, target.window) for target in self.updated]


def overlap(first: Part, second: Part) -> bool:
    return first.array is second.array and may_overlap(first.window, second.window)


def is_readable(space: Workspace, part: Part) -> bool:
    alive = all(variable.role == "size" or variable in space.live for variable in variables_of(part.window))
    return alive and space.holds_values(part.array, part.window)


def pick_source(space: Workspace, avoid: list[Part]) -> Part | None:
    """Something that holds values: often what was written last, and at the top level sometimes a new input."""
    chooser = space.chooser
    if space.unread and chooser.chance(space.style.follow):
        waiting = [Part(array, window) for array, window in reversed(space.unread.items())]
        waiting = [part for part in waiting[:4] if part not in avoid and is_readable(space, part)]
        if waiting:
            return chooser.pick(waiting) if chooser.chance(0.3) else waiting[0]
    arrays = [array for array, windows in space.known.items() if windows]
    if space.parent is None and (not arrays or chooser.chance(space.style.new_container / 3)):
        arrays = [new_array(space, usual_shape(space) or (ONE,), transient=False)]
        space.admit(arrays[0], initialised=True)
    if not arrays:
        return None
    array = chooser.pick(arrays)
    return Part(array, part_of(space, chooser.pick(space.known[array])))


class _Planner:
    def __init__(self, space: Workspace, kind: str, source: Part | None, to_result: bool) -> None:
        self.space, self.chooser, self.to_result = space, space.chooser, to_result
        self.plan = Plan(kind, [source] if source else [])

    def choose_sources(self) -> None:
        plan = self.plan
        wanted = 1 if plan.kind == "copy" else self.chooser.weighted([(1, 12), (2, 6), (3, 1), (0, 1)])
        for _ in range(wanted - len(plan.sources)):
            source = pick_source(self.space, plan.sources)
            if source is not None:
                plan.sources.append(source)
        if plan.kind == "copy" and not (plan.sources and is_static(shape_of(plan.sources[0].window))):
            plan.kind = "tasklet"
        if plan.kind == "tasklet":
            plan.sources = [self._narrowed(source) for source in plan.sources]

    def _narrowed(self, source: Part) -> Part:
        takes_arrays = self.space.has(Feature.ARRAY_CONNECTOR) or self.space.has(Feature.INDIRECT)
        if takes_arrays and self.chooser.chance(0.4):
            return source
        return Part(source.array, point_in(self.space, source.window))

    def choose_targets(self) -> None:
        space, plan = self.space, self.plan
        shape = self._shape()
        several = plan.kind != "copy" and space.wants(Feature.MULTIPLE_OUTPUTS, 0.4)
        for number in range(1 + several):
            if number and plan.kind != "map":
                shape = self._shape()
            self.add_target(self._existing_target(shape) or self._new_target(shape))

    def _shape(self) -> Shape:
        space, plan = self.space, self.plan
        if plan.kind == "tasklet":
            shape = usual_shape(space) if space.wants(Feature.ARRAY_CONNECTOR, 0.35) else ()
            return shape if can_write(space, Part(_ANY, whole(shape))) else ()
        model = shape_of(plan.sources[0].window) if plan.sources else ()
        if plan.kind == "copy":
            return reshaped(space, model) if squeezed(model) and space.wants(Feature.RESHAPE, 0.4) else model
        in_loop = space.repeats > 1 and not space.departs()
        if (squeezed(model) or in_loop) and is_static(model) and not self.chooser.chance(space.style.irregular / 2):
            return squeezed(model)
        shape = shape_of(part_of(space, whole(usual_shape(space))))
        return shape if self._can_fill(shape) and space.repeats * space.lanes <= MAX_RUNS else ()

    def _can_fill(self, shape: Shape) -> bool:
        return self.space.has(Feature.MAP) or can_write(self.space, Part(_ANY, whole(shape)))

    def _existing_target(self, shape: Shape) -> Part | None:
        space = self.space
        if self.to_result or self.chooser.chance(space.style.new_container):
            return None
        arrays = [array for array in space.known if array.writable]
        for _ in range(2 if arrays else 0):
            array = self.chooser.pick(arrays)
            wcr = self._wcr(array)
            # With a WCR the target need not be as large as the iteration space, and must hold values already.
            regions = space.known[array] if wcr and None in array.updates else (whole(array.shape),)
            if not regions:
                wcr, regions = None, (whole(array.shape),)
            region = self.chooser.pick(regions)
            loose = wcr is not None and self.plan.kind != "copy"
            window = part_of(space, region) if loose else shaped_part(space, region, shape)
            if window is not None and self._accepts(target := Part(array, window, wcr, self._dynamic(array, window))):
                return target
        return None

    def _wcr(self, array: Array) -> str | None:
        if len(array.updates) == 1:
            return array.updates[0]
        return self._any_wcr() if self.space.wants(Feature.WCR, 0.5 if self.plan.kind == "map" else 0.25) else None

    def _any_wcr(self) -> str:
        return self.chooser.weighted([("sum", 5), ("max", 1), ("min", 1), ("product", 1)])

    def _dynamic(self, array: Array, window: Window) -> bool:
        space = self.space
        return (
            self.plan.kind != "copy" and space.holds_values(array, window) and space.wants(Feature.DYNAMIC_WRITE, 0.3)
        )

    def _accepts(self, target: Part) -> bool:
        plan = self.plan
        if not is_static(shape_of(target.window)) or any(overlap(target, other) for other in plan.targets):
            return False
        if plan.kind != "copy":
            return True
        return not overlap(target, plan.sources[0]) and can_copy(self.space, plan.sources[0], target)

    def _new_target(self, shape: Shape) -> Part:
        space, plan = self.space, self.plan
        transient = space.parent is not None or (not self.to_result and self.chooser.chance(0.7))
        exact = plan.kind == "copy" and not space.wants(Feature.CONVERTING_COPY, 0.3)
        dtype = plan.sources[0].array.dtype if exact else None
        shape = shape if squeezed(shape) else ()
        counters = [variable for variable in space.live if variable.role == "counter" and space.owns(variable)]
        rows = counters[-1].high.shifted(1) if counters else ONE
        if (
            counters
            and is_static((rows,))
            and most_elements(shape) <= 12
            and self.chooser.chance(0.4 if transient else 0.9)
        ):
            # Each iteration of the loop keeps its own result.
            rows = rows if counters[-1].width.shifted(1).at_most(rows) else counters[-1].width.shifted(1)
            array = new_array(space, (rows, *shape), transient, dtype)
            window: Window | None = (Span(position_by(space, counters[-1], rows)), *whole(shape))
        else:
            array = new_array(space, roomy(space, shape), transient, dtype)
            window = whole(array.shape) if array.shape == shape else shaped_part(space, whole(array.shape), shape)
        assert window is not None, "a roomy shape has room"
        zeroed = transient and space.wants(Feature.SETZERO, 0.25)
        space.admit(array, initialised=zeroed or not transient)
        if zeroed:
            plan.zeroed.append(array)
        accumulates = (
            (zeroed or not transient) and plan.kind != "copy" and space.wants(Feature.WCR, 0.5 if zeroed else 0.2)
        )
        return Part(array, window, self._any_wcr() if accumulates else None, self._dynamic(array, window))

    def add_target(self, target: Part) -> None:
        plan = self.plan
        plan.targets.append(target)
        apart = [source for source in plan.sources if not overlap(source, target)]
        in_place = len(apart) < len(plan.sources) or (plan.kind != "copy" and self.chooser.chance(0.1))
        plan.sources = apart
        if in_place and not target.wcr and self.space.holds_values(target.array, target.window):
            plan.updated.append(target)


_ANY = Array("", "float64", (), (), (), transient=True)


def _kind(space: Workspace) -> str:
    style = space.style
    may_grow = space.depth < MAX_DEPTH and space.repeats * space.lanes <= MAX_RUNS
    options = [("tasklet", style.tasklets), ("copy", style.copies), ("map", style.maps), ("graph", style.graphs)]
    return space.chooser.weighted(options if may_grow else options[:2])


def plan_operation(space: Workspace, source: Part | None = None, to_result: bool = False) -> Plan:
    """Any operation. It reads `source` if one is given, and with `to_result` it writes new arguments."""
    planner = _Planner(space, _kind(space), source, to_result)
    planner.choose_sources()
    plan = planner.plan
    plan.effect = plan.kind in ("tasklet", "graph") and space.may_have_effects and space.wants(Feature.SIDE_EFFECT, 0.3)
    if not (plan.effect and plan.sources and space.chooser.chance(0.5)):
        planner.choose_targets()
    return plan


def plan_write(space: Workspace, target: Part) -> Plan:
    """An operation that writes the given target, as a nested graph owes its caller."""
    planner = _Planner(space, "map", None, to_result=False)
    planner.choose_sources()
    plan = planner.plan
    if len(plan.sources) == 1 and space.wants(Feature.COPY, 0.4) and not overlap(plan.sources[0], target):
        window = shaped_part(space, plan.sources[0].window, shape_of(target.window))
        if window is not None and can_copy(space, plan.sources[0], target):
            return Plan("copy", [replace(plan.sources[0], window=window)], [target])
    if can_write(space, target) and not (squeezed(shape_of(target.window)) and space.wants(Feature.MAP, 0.7)):
        plan.kind = "tasklet"
    planner.add_target(target)
    return plan
