"""Deciding what the next operation at the top level of a state is, and what it reads."""

from dataclasses import replace

from anyorder.fuzz.generate.affine import Linear, Shape, is_static, shape_of, squeezed, variables_of, whole
from anyorder.fuzz.generate.aliases import can_copy
from anyorder.fuzz.generate.features import Feature
from anyorder.fuzz.generate.layouts import new_array, reshaped, usual_shape
from anyorder.fuzz.generate.targets import Plan, add_target, choose_target, overlap
from anyorder.fuzz.generate.tasklets import can_unroll, can_write
from anyorder.fuzz.generate.windows import part_of, point_in, shaped_part
from anyorder.fuzz.generate.workspace import Part, Space


def is_readable(space: Space, part: Part) -> bool:
    alive = all(variable.role == "size" or variable in space.live for variable in variables_of(part.window))
    return alive and space.holds_values(part.array, part.window)


def pick_source(space: Space, avoid: list[Part]) -> Part | None:
    """Something that holds values: often what was written last, and at the top level sometimes a new input."""
    chooser = space.chooser
    if space.unread and chooser.chance(space.style.follow):
        waiting = [Part(array, window) for array, window in reversed(space.unread.items())]
        waiting = [part for part in waiting[:4] if part not in avoid and is_readable(space, part)]
        if waiting:
            part = chooser.pick(waiting) if chooser.chance(0.3) else waiting[0]
            return Part(part.array, part_of(space, part.window)) if chooser.chance(0.25) else part
    arrays = [array for array, windows in space.known.items() if windows]
    if space.parent is None and (not arrays or chooser.chance(space.style.new_container / 3)):
        arrays = [new_array(space, usual_shape(space), transient=False, is_input=True)]
        space.admit(arrays[0], initialised=True)
    if not arrays:
        return None
    array = chooser.pick(arrays)
    return Part(array, part_of(space, chooser.pick(space.known[array])))


def _add_sources(space: Space, plan: Plan) -> None:
    wanted = 1 if plan.kind == "copy" else space.chooser.weighted([(1, 12), (2, 6), (3, 1), (0, 1)])
    for _ in range(wanted - len(plan.sources)):
        source = pick_source(space, plan.sources)
        if source is not None and source.is_point and plan.kind == "copy" and space.chooser.chance(0.5):
            # Tasklets leave many single elements behind, and little can go wrong in copying one.
            source = pick_source(space, [source])
        if source is not None:
            plan.sources.append(source)


def _narrowed(space: Space, source: Part) -> Part:
    takes_arrays = space.has(Feature.ARRAY_CONNECTOR) or space.has(Feature.INDIRECT)
    if takes_arrays and space.chooser.chance(0.4):
        return source
    return Part(source.array, point_in(space, source.window))


def _output_shape(space: Space, plan: Plan) -> Shape:
    if plan.kind == "tasklet":
        if not space.wants(Feature.ARRAY_CONNECTOR, 0.4):
            return ()
        shape = usual_shape(space)
        return shape if can_unroll(space, shape) else (Linear(space.chooser.between(2, 3)),)
    models = [source.shape for source in plan.sources]
    if plan.kind == "copy":
        return reshaped(space, models[0]) if squeezed(models[0]) and space.wants(Feature.RESHAPE, 0.55) else models[0]
    model = next((squeezed(shape) for shape in models if squeezed(shape) and is_static(shape)), ())
    if squeezed(space.last_range) and is_static(space.last_range) and space.chooser.chance(0.25 if model else 0.7):
        shape = space.last_range
    elif model and not space.chooser.chance(space.style.irregular / 2):
        shape = model
    else:
        shape = shape_of(part_of(space, whole(usual_shape(space))))
    return shape if space.has(Feature.MAP) or can_unroll(space, shape) else ()


def _kind(space: Space) -> str:
    style = space.style
    options = [("tasklet", style.tasklets), ("copy", style.copies), ("map", style.maps), ("graph", style.graphs)]
    return space.chooser.weighted(options if space.may_grow else options[:2])


def plan_operation(space: Space, source: Part | None = None, to_result: bool = False) -> Plan:
    """Any operation. It reads `source` if one is given, and with `to_result` it writes new arguments."""
    plan = Plan(_kind(space), [source] if source else [])
    _add_sources(space, plan)
    if plan.kind == "copy" and not (plan.sources and is_static(plan.sources[0].shape)):
        plan.kind = "tasklet"
    shape = _output_shape(space, plan)
    if plan.kind == "map" and not squeezed(shape) and not space.chooser.chance(0.25):
        plan.kind = "tasklet"  # A map of one iteration is worth having, but not often.
    if plan.kind == "tasklet":
        plan.sources = [_narrowed(space, each) for each in plan.sources]
    may_log = plan.kind in ("tasklet", "graph") and space.may_have_effects
    plan.effect = may_log and space.wants(Feature.SIDE_EFFECT, 0.3)
    if plan.effect and plan.sources and space.chooser.chance(0.5):
        return plan
    add_target(space, plan, choose_target(space, plan, shape, to_result))
    if plan.kind != "copy" and space.wants(Feature.MULTIPLE_OUTPUTS, 0.45):
        # The outputs of a map have one shape, since each iteration takes its own slice of each.
        shape = shape if plan.kind == "map" else _output_shape(space, plan)
        add_target(space, plan, choose_target(space, plan, shape, to_result=False))
    return plan


def can_overwrite(space: Space, part: Part) -> bool:
    array = part.array
    can_fill = space.has(Feature.MAP) or can_write(space, part)
    return array in space.known and array.writable and can_fill and is_static(part.shape)


def plan_write(space: Space, target: Part) -> Plan:
    """An operation that writes the given target."""
    plan = Plan("map")
    _add_sources(space, plan)
    style = space.style
    copies = plan.sources and space.wants(Feature.COPY, style.copies / (style.copies + style.maps + 1))
    if copies and not overlap(plan.sources[0], target):
        window = shaped_part(space, plan.sources[0].window, target.shape)
        if window is not None and can_copy(space, plan.sources[0], target):
            return Plan("copy", [replace(plan.sources[0], window=window)], [target])
    if can_write(space, target) and not (squeezed(target.shape) and space.wants(Feature.MAP, 0.7)):
        plan.kind = "tasklet"
        plan.sources = [_narrowed(space, each) for each in plan.sources]
    add_target(space, plan, target)
    return plan
