"""Choosing the elements that an access touches. Each result lies within what it was chosen from."""

from anyorder.fuzz.generate.affine import ONE, ZERO, Linear, Shape, Span, Variable, Window, squeezed, value_of
from anyorder.fuzz.generate.features import Feature
from anyorder.fuzz.generate.workspace import Space


def fits(variable: Variable, count: Linear) -> bool:
    """Whether there is a position below `count` for each value of the variable."""
    return variable.width.shifted(1).at_most(count)


def position_by(space: Space, variable: Variable, count: Linear) -> Linear:
    """A position below `count` that differs for each value of a variable that `fits`."""
    value = value_of(variable)
    in_range = ZERO.at_most(variable.low) and variable.high.shifted(1).at_most(count)
    if not space.chooser.chance(space.style.irregular / 2):
        return value if in_range else value.plus(variable.low, -1)
    return _odd_position_by(space, variable, count)


def _odd_position_by(space: Space, variable: Variable, count: Linear) -> Linear:
    """Like `position_by`, but shifted if there is room, or else mirrored."""
    value, slack = value_of(variable), count.plus(variable.width, -1).least() - 1
    mirrored = not slack or space.chooser.chance(0.2)
    position = variable.high.plus(value, -1) if mirrored else value.plus(variable.low, -1)
    return position.shifted(space.chooser.between(0, min(slack, 2)))


def position(space: Space, count: Linear) -> Linear:
    """Any position below `count`: by the innermost variable that fits, by another, or a fixed one."""
    if count == ONE:
        return ZERO
    usable = [variable for variable in reversed(space.live) if fits(variable, count)]
    if usable and not space.chooser.chance(space.style.irregular / 2):
        return position_by(space, space.chooser.pick(usable) if space.departs() else usable[0], count)
    distance = Linear(space.chooser.between(0, min(count.least() - 1, 2)))
    return count.shifted(-1).plus(distance, -1) if space.chooser.chance(0.15) else distance


def point_of(space: Space, span: Span) -> Span:
    return Span(span.at(position(space, span.length)))


def point_by(space: Space, variable: Variable, span: Span) -> Span:
    return Span(span.at(position_by(space, variable, span.length)))


def point_in(space: Space, window: Window) -> Window:
    return tuple(point_of(space, span) for span in window)


def point_elsewhere(space: Space, window: Window, counters: list[Variable]) -> Window:
    """An element that mostly belongs to another iteration."""
    point = []
    for span in window:
        movers = [counter for counter in counters if fits(counter, span.length)]
        moves = movers and space.chooser.chance(0.75)
        point.append(Span(span.at(_odd_position_by(space, space.chooser.pick(movers), span.length) if moves else ZERO)))
    return tuple(point)


def stretch_of(space: Space, span: Span, count: Linear) -> Span:
    """`count` of a span's indices, which must have that many."""
    if count == ONE:
        return point_of(space, span)
    needed = count.plus(count).shifted(-1)
    step = 2 if needed.at_most(span.length) and space.wants(Feature.STEP, 0.5) else 1
    starts = span.length.plus(needed if step == 2 else count, -1).shifted(1)
    return Span(span.at(position(space, starts)), count, span.step * step)


def _shorter(space: Space, span: Span) -> Span:
    least = span.length.least()
    if least == 1:
        return span
    counts = [ONE, span.length.shifted(-1), span.length.shifted(-min(2, least - 1)), Linear(2), span.length]
    return stretch_of(space, span, space.chooser.pick(counts))


def part_of(space: Space, window: Window) -> Window:
    """Mostly the window itself. In a loop it is mostly the slice that belongs to the iteration."""
    counter = space.counter
    axes = [axis for axis, span in enumerate(window) if counter and fits(counter, span.length)]
    if counter and axes and not space.departs():
        axis = space.chooser.pick(axes)
        return (*window[:axis], point_by(space, counter, window[axis]), *window[axis + 1 :])
    if space.has(Feature.PARTIAL) and space.departs():
        return tuple(_shorter(space, span) for span in window)
    return window


def shaped_part(space: Space, window: Window, shape: Shape) -> Window | None:
    """A part with the given sizes in their order, apart from sizes of 1, if the window has room for one."""
    sizes = squeezed(shape)
    backwards = len(window) > len(sizes) > 0 and space.chooser.chance(0.6)
    direction = -1 if backwards else 1
    pending = list(sizes[::direction])
    counts = [pending.pop(0) if pending and pending[0].at_most(s.length) else ONE for s in window[::direction]]
    if pending:
        return None
    return tuple(stretch_of(space, span, count) for span, count in zip(window, counts[::direction], strict=True))
