"""Copies, views and nested graphs: the nodes that move or rename memory without computing."""

from collections.abc import Sequence
from dataclasses import replace

from anyorder.fuzz.generate.affine import ONE, Linear, Shape, is_static, whole
from anyorder.fuzz.generate.features import Feature
from anyorder.fuzz.generate.layouts import reshaped, row_major
from anyorder.fuzz.generate.workspace import Array, Part, Port, Space, Strides
from anyorder.ir import VIEWS, Access, Graph, Nested, as_expr


def can_copy(space: Space, source: Part, target: Part) -> bool:
    """Whether the dtypes and the WCR allow a copy. Asking uses up the headroom that a sum needs."""
    if target.wcr == "product" or not (source.array.dtype == target.array.dtype or space.has(Feature.CONVERTING_COPY)):
        return False
    return target.wcr != "sum" or space.shared.headroom.multiply(1 + space.lanes, space.repeats)


def add_copy(space: Space, source: Port, target: Port) -> None:
    # A memlet that passes a map's border names the container beyond it; otherwise either end will do.
    names_target = not isinstance(target.node, Access) or (
        isinstance(source.node, Access) and source.array is not target.array and space.chooser.chance(0.3)
    )
    named, other = (target, source) if names_target else (source, target)
    memlet = replace(space.memlet(named), other_subset=space.subset(other), wcr=target.wcr, dynamic=False)
    space.editor.add_edge(source.node, source.connector, target.node, target.connector, memlet)


def _layout(space: Space, part: Part, rearranged: bool) -> tuple[Shape, Strides]:
    """The shape and strides under which a window is an array of its own, with or without its sizes of 1.

    A `rearranged` one has the same elements, reshaped if they are dense and else transposed.
    """
    array = part.array
    is_dense = part.window == whole(array.shape) and array.strides == row_major(array.shape)
    if rearranged and is_dense and not part.is_point and space.chooser.chance(0.6):
        shape = reshaped(space, array.shape)
        return shape, row_major(shape)
    keeps_ones = space.chooser.chance(0.3)
    axes = [
        (span.length, strides if span.step == 1 else (*strides, Linear(span.step)))
        for span, strides in zip(part.window, part.array.strides, strict=True)
        if keeps_ones or span.length != ONE
    ] or [(ONE, ())]
    if rearranged:
        axes.reverse()
    return tuple(size for size, _ in axes), tuple(strides for _, strides in axes)


def maybe_view(space: Space, port: Port, writes: bool, keep_shape: bool = False) -> Port:
    """Sometimes, a port that reaches the same elements through a view."""
    if port.wcr or port.old or not is_static(port.shape) or not space.wants(Feature.VIEW, 0.25):
        return port
    array = port.array
    shape, strides = _layout(space, port, rearranged=not keep_shape and space.departs())
    view = Array(space.container_name("V"), array.dtype, shape, strides, (0,) * len(shape), transient=True)
    node = space.editor.add_access(space.state, space.declare(view, view=True).name)
    if writes:
        space.editor.add_edge(node, VIEWS, port.node, port.connector, space.memlet(port))
    else:
        space.editor.add_edge(port.node, port.connector, node, VIEWS, space.memlet(port))
    return Port(view, whole(shape), dynamic=port.dynamic, node=node)


def _argument(inner: Space, port: Port, writable: bool) -> Array:
    shape, strides = _layout(inner, port, rearranged=inner.wants(Feature.NESTED_LAYOUT, 0.5))
    if port.is_point and inner.wants(Feature.SCALAR, 0.5):
        shape, strides = (), ()
    shifts = inner.wants(Feature.OFFSET, 0.2)
    offset = tuple(inner.chooser.pick((0, 1, -1)) if shifts else 0 for _ in shape)
    name = inner.container_name(inner.chooser.pick("AT"))
    array = inner.declare(Array(name, port.array.dtype, shape, strides, offset, False, writable, (port.wcr,)))
    inner.admit(array, initialised=not writable or port.old is not None)
    return array


def add_nested_graph(space: Space, sources: Sequence[Port], targets: Sequence[Port], effect: bool = False) -> Nested:
    editor = space.editor
    node = editor.add_nested(space.state, Graph(f"graph{space.spent}"), (), ())
    inner = Space(space.shared, node.graph, space)
    inner.depth += 1
    inner.may_have_effects = effect
    inputs = [(_argument(inner, port, writable=False), port) for port in sources]
    outputs = [(_argument(inner, port, writable=True), port) for port in targets]
    inputs += [(array, port.old) for array, port in outputs if port.old]
    inner.unread = {array: whole(array.shape) for array, _ in inputs}
    space.shared.fill_graph(inner, [Part(array, whole(array.shape), port.wcr, port.dynamic) for array, port in outputs])
    editor.update_node(
        node,
        inputs=tuple(array.name for array, _ in inputs),
        outputs=tuple(array.name for array, _ in outputs),
        symbol_mapping={name: as_expr(value) for name, value in inner.symbol_mapping.items()},
    )
    for array, port in inputs:
        editor.add_edge(port.node, port.connector, node, array.name, space.memlet(port))
    for array, port in outputs:
        editor.add_edge(node, array.name, port.node, port.connector, space.memlet(port))
    return node
