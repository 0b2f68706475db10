"""Shapes, dtypes and memory layouts of new containers."""

from anyorder.fuzz.generate.affine import ONE, ZERO, Linear, Shape, Variable, most_elements, squeezed, value_of
from anyorder.fuzz.generate.features import Feature
from anyorder.fuzz.generate.workspace import Array, Space, Strides
from anyorder.ir.inputs import SYMBOL_VALUES

_DTYPES = ("float64", "int64", "int32", "float32")  # Those that hold every whole value up to VALUE_BOUND.
_MAX_ELEMENTS = 40  # The interpreter's time goes by the element. This leaves room for 6x6, and for 3x3x4.


def draw_palette(space: Space) -> None:
    """A program uses few sizes and shapes, so that its containers fit together."""
    shared, chooser = space.shared, space.chooser
    shared.dtype = chooser.pick(_DTYPES) if space.has(Feature.DTYPES) else _DTYPES[0]
    for _ in range(chooser.between(1, 2)):
        if space.wants(Feature.SYMBOLIC_SHAPE, 0.6):
            symbol = Variable(next(shared.ages), "size", Linear(SYMBOL_VALUES[0]), Linear(SYMBOL_VALUES[-1]))
            shared.sizes.append(value_of(symbol).shifted(chooser.chance(0.25)))
        else:
            shared.sizes.append(Linear(chooser.weighted([(2, 2), (3, 2.5), (4, 5), (6, 2), (1, 0.4)])))
    shared.shapes += [_draw_shape(space) for _ in range(chooser.between(1, 2))]


def _draw_shape(space: Space) -> Shape:
    rank = space.chooser.weighted([(1, 4), (2, 6), (3, 1)]) if space.has(Feature.MULTIDIMENSIONAL) else 1
    shape = tuple(space.chooser.pick(space.shared.sizes) for _ in range(rank))
    while most_elements(shape) > _MAX_ELEMENTS:
        shape = shape[1:]
    return shape


def usual_shape(space: Space) -> Shape:
    if space.chooser.chance(space.style.single) or space.wants(Feature.SCALAR, 0.1):
        return ()
    return space.chooser.pick(space.shared.shapes)


def roomy(space: Space, shape: Shape) -> Shape:
    """A shape that holds the given one: mostly the same, else with a margin or one more dimension."""
    if not space.has(Feature.PARTIAL) or not space.departs():
        return shape
    sizes = [size.shifted(space.chooser.between(0, 2)) for size in shape]
    if len(sizes) < 2 and (not sizes or space.wants(Feature.MULTIDIMENSIONAL, 0.4)):
        sizes.insert(space.chooser.between(0, len(sizes)), space.chooser.pick(space.shared.sizes))
    return tuple(sizes)


def row_major(shape: Shape) -> Strides:
    return tuple(shape[axis + 1 :] for axis in range(len(shape)))


def _strides(space: Space, shape: Shape) -> Strides:
    if not shape or not space.wants(Feature.STRIDES, 0.4):
        return row_major(shape)
    match space.chooser.pick(("columns", "padded", "spread") if len(shape) > 1 else ("spread",)):
        case "columns":
            return row_major(shape[::-1])[::-1]
        case "padded":
            return row_major(tuple(size.shifted(1) for size in shape))
    return tuple((*factors, Linear(2)) for factors in row_major(shape))


def new_array(
    space: Space, shape: Shape, transient: bool, dtype: str | None = None, *, is_input: bool = False
) -> Array:
    """Declare a container. The shape () asks for a single element."""
    chooser = space.chooser
    if not shape and not ((transient or is_input) and space.wants(Feature.SCALAR, 0.7)):
        shape = (ONE,)
    if dtype is None:
        dtype = chooser.pick(_DTYPES) if space.wants(Feature.DTYPES, 0.3) else space.shared.dtype
    shifts = shape and space.wants(Feature.OFFSET, 0.3)
    offset = tuple(chooser.pick((0, 1, -1, 2)) if shifts else 0 for _ in shape)
    name = space.container_name("T" if transient else "A")
    array = Array(name, dtype, shape, _strides(space, shape), offset, transient)
    # Many languages pass a scalar argument by value, and a write to it would be lost.
    array.writable = transient or bool(shape)
    # The iterations of a map would share a transient that outlives them.
    outlives = transient and not space.in_map and space.wants(Feature.LIFETIME, 0.25)
    lifetime = chooser.pick(("graph", "persistent")) if outlives else "scope"
    storage = "heap" if transient and space.wants(Feature.STORAGE, 0.15) else "default"
    return space.declare(array, lifetime=lifetime, storage=storage)


def reshaped(space: Space, shape: Shape) -> Shape:
    """Another shape with as many elements."""
    sizes = squeezed(shape)
    place = space.chooser.between(0, len(sizes))
    options = [(*sizes[:place], ONE, *sizes[place:])]
    for axis, size in enumerate(sizes):
        before, after = sizes[:axis], sizes[axis + 1 :]
        for factor in (2, 3):
            if size.constant % factor == 0 and size.constant > factor and not size.terms:
                options += [(*before, Linear(factor), Linear(size.constant // factor), *after)] * 3
        if after and not (size.terms and after[0].terms):
            number, other = (after[0], size) if size.terms else (size, after[0])
            options += [(*before, ZERO.plus(other, number.constant), *after[1:])] * 3
        if after and space.has(Feature.REGROUP):
            options += [(*before, after[0], size, *after[1:])] * 2
    return space.chooser.pick(options)
