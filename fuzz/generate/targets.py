"""Deciding what an operation at the top level of a state writes."""

from dataclasses import dataclass, field

from anyorder.fuzz.generate.affine import Shape, Span, Window, is_static, may_overlap, most_elements, squeezed, whole
from anyorder.fuzz.generate.aliases import can_copy
from anyorder.fuzz.generate.features import Feature
from anyorder.fuzz.generate.layouts import new_array, roomy
from anyorder.fuzz.generate.windows import part_of, position_by, shaped_part
from anyorder.fuzz.generate.workspace import Array, Part, Space

_MAX_ROW = 16  # An array with a row for each iteration must stay quick to interpret.


@dataclass
class Plan:
    """No two targets overlap, and an update in place is listed in `updated`.

    No source overlaps a target either, except a tasklet's single elements, which it reads before it writes.
    """

    kind: str
    sources: list[Part] = field(default_factory=list)
    targets: list[Part] = field(default_factory=list)
    updated: list[Part] = field(default_factory=list)
    #: New transients that start as zeros.
    zeroed: list[Array] = field(default_factory=list)
    #: New transients that another operation must fill first.
    prepared: list[Part] = field(default_factory=list)
    effect: bool = False

    @property
    def reads(self) -> list[Part]:
        return self.sources + [Part(target.array, target.window) for target in self.updated]


def overlap(first: Part, second: Part) -> bool:
    return first.array is second.array and may_overlap(first.window, second.window)


def _is_read_first(plan: Plan, source: Part) -> bool:
    return plan.kind == "tasklet" and source.is_point


def add_target(space: Space, plan: Plan, target: Part) -> None:
    plan.targets.append(target)
    apart = [source for source in plan.sources if not overlap(source, target) or _is_read_first(plan, source)]
    in_place = len(apart) < len(plan.sources) or (plan.kind != "copy" and space.chooser.chance(0.1))
    plan.sources = apart
    if in_place and not target.wcr and space.holds_values(target.array, target.window):
        plan.updated.append(target)


def choose_target(space: Space, plan: Plan, shape: Shape, to_result: bool) -> Part:
    """A part with the given shape, or with any shape if it has a WCR. With `to_result` it is a new argument."""
    if not to_result and not space.chooser.chance(space.style.new_container):
        for _ in range(2):
            target = _old_target(space, plan, shape)
            if target is not None and _suits(space, plan, target):
                return target
    return _new_target(space, plan, shape, to_result)


def _old_array(space: Space) -> Array | None:
    """Often one that was read or written a moment ago, since that is where order matters."""
    recent = [*space.last_read, *list(space.last_read)[-1:], *list(space.unread)[-1:]]
    arrays = [array for array in recent if array.writable and array in space.known]
    if not arrays or not space.chooser.chance(space.style.write_back):
        arrays = [array for array in space.known if array.writable]
    return space.chooser.pick(arrays) if arrays else None


def _old_target(space: Space, plan: Plan, shape: Shape) -> Part | None:
    array = _old_array(space)
    if array is None:
        return None
    wcr, region = array.updates[0], whole(array.shape)
    can_accumulate = len(array.updates) > 1 and space.known[array]
    if can_accumulate and space.wants(Feature.WCR, 0.5 if plan.kind == "map" else 0.3):
        wcr, region = _any_wcr(space), space.chooser.pick(space.known[array])
    window = part_of(space, region) if wcr and plan.kind != "copy" else shaped_part(space, region, shape)
    return None if window is None else Part(array, window, wcr, _is_dynamic(space, plan, array, window))


def _any_wcr(space: Space) -> str:
    return space.chooser.weighted([("sum", 5), ("max", 1), ("min", 1), ("product", 1)])


def _is_dynamic(space: Space, plan: Plan, array: Array, window: Window) -> bool:
    return plan.kind != "copy" and space.holds_values(array, window) and space.wants(Feature.DYNAMIC_WRITE, 0.5)


def _suits(space: Space, plan: Plan, target: Part) -> bool:
    if not is_static(target.shape) or any(overlap(target, other) for other in plan.targets):
        return False
    return plan.kind != "copy" or (not overlap(target, plan.sources[0]) and can_copy(space, plan.sources[0], target))


def _new_part(space: Space, shape: Shape, transient: bool, dtype: str | None) -> tuple[Array, Window]:
    """In a loop, the array mostly has a row for each iteration, so that all of their results are kept."""
    counter = space.counter
    if counter is not None and most_elements(shape) <= _MAX_ROW and space.chooser.chance(0.5 if transient else 0.9):
        rows = counter.high.shifted(1)
        if is_static((rows,)) and counter.width.shifted(1).at_most(rows):
            row = Span(position_by(space, counter, rows))
            return new_array(space, (rows, *shape), transient, dtype), (row, *whole(shape))
    array = new_array(space, roomy(space, shape), transient, dtype)
    window = whole(shape) if array.shape == shape else shaped_part(space, whole(array.shape), shape)
    assert window is not None, "a roomy shape has room"
    return array, window


def _new_target(space: Space, plan: Plan, shape: Shape, to_result: bool) -> Part:
    transient = space.parent is not None or (not to_result and space.chooser.chance(0.75))
    dtype = None
    if plan.kind == "copy":
        dtype = plan.sources[0].array.dtype
        if space.wants(Feature.CONVERTING_COPY, 0.35):
            dtype = "float64" if dtype.startswith("int") else "int32"
    zeroed = transient and space.wants(Feature.SETZERO, 0.35)
    updates = space.has(Feature.WCR) or space.has(Feature.DYNAMIC_WRITE)
    prepared = transient and not zeroed and updates and plan.kind == "map" and space.chooser.chance(0.35)
    initialised = zeroed or prepared or not transient
    wcr = _any_wcr(space) if initialised and space.wants(Feature.WCR, 0.65 if transient else 0.3) else None
    if wcr and plan.kind == "map" and space.chooser.chance(0.6):
        shape = shape[space.chooser.between(1, 2) :]  # A reduction over the dimensions that are left out.
    array, window = _new_part(space, shape if squeezed(shape) else (), transient, dtype)
    space.admit(array, initialised)
    if zeroed:
        plan.zeroed.append(array)
    if prepared:
        plan.prepared.append(Part(array, whole(array.shape)))
    target = Part(array, window, wcr, _is_dynamic(space, plan, array, window))
    return target if wcr is None or _suits(space, plan, target) else Part(array, window)
