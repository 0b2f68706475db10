"""Operations that run their body at each point of a loop nest: those of `linalg`, and `memref_stream.generic`."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

from .control import leave_region
from .machine import Machine, semantics
from .values import Index, NdArray, NotRunnable

semantics("linalg.yield", "memref_stream.yield")(leave_region)


@semantics(*(f"linalg.{name}" for name in ("generic", "add", "sub", "mul", "min", "max", "select", "fill", "matmul")))
def run_linalg(machine: Machine, op: Any, operands: list[Any]) -> Any:
    inputs, outputs = operands[: len(op.inputs)], operands[len(op.inputs) :]
    if op.results:
        outputs = [each.copy() for each in outputs]
    shapes = [size for each in operands if isinstance(each, NdArray) for size in each.shape]
    sizes = op.get_shapes_to_loops_map().eval(shapes, ())
    run_nest(machine, op, inputs, outputs, sizes, op.get_indexing_maps(), op.get_iterator_types())
    return outputs if op.results else ()


@semantics("linalg.index")
def run_linalg_index(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return [machine.point[op.dim.value.data]]


@semantics("memref_stream.generic")
def run_stream_generic(machine: Machine, op: Any, operands: list[Any]) -> Any:
    inputs, outputs, inits = ([machine.values[each] for each in group] for group in (op.inputs, op.outputs, op.inits))
    first_values = {position.data: value for position, value in zip(op.init_indices, inits, strict=True)}
    sizes = [each.value.data for each in op.bounds]
    run_nest(machine, op, inputs, outputs, sizes, op.indexing_maps, op.iterator_types, first_values)
    return ()


@semantics("memref_stream.fill")
def run_stream_fill(machine: Machine, op: Any, operands: list[Any]) -> Any:
    operands[0].fill(lambda _: operands[1])
    return ()


def run_nest(
    machine: Machine,
    op: Any,
    inputs: Sequence[Any],
    outputs: Sequence[NdArray],
    sizes: Sequence[int],
    maps: Any,
    iterators: Any,
    first_values: dict[int, Any] | None = None,
) -> None:
    """`first_values` start the reduction into an output, by its position, in the place of what that holds."""
    kinds = [each.data.value for each in iterators]
    parallel, reduced, interleaved = (
        [size if kind == wanted else 1 for size, kind in zip(sizes, kinds, strict=True)]
        for wanted in ("parallel", "reduction", "interleaved")
    )
    if math.prod(reduced + interleaved) > machine.surroundings.steps_left:
        raise NotRunnable
    inner, operands, lanes = machine.fork(), [*inputs, *outputs], list(itertools.product(*map(range, interleaved)))
    starts = {len(inputs) + position: value for position, value in (first_values or {}).items()}

    def index_in(position: int, point: Index) -> Index:
        """The map of an output may leave out the reductions."""
        affine_map, operand = maps.data[position].data, operands[position]
        if affine_map.num_dims < len(point):
            point = tuple(count for count, kind in zip(point, kinds, strict=True) if kind != "reduction")
        index = tuple(affine_map.eval(point, ()))
        if not operand.holds(index):
            raise NotRunnable
        return index

    def element(position: int, point: Index, is_first: bool) -> Any:
        if is_first and position in starts:
            return starts[position]
        operand = operands[position]
        return operand[index_in(position, point)] if isinstance(operand, NdArray) else operand

    for outer in machine.parallel_points(parallel, outputs):
        for step in itertools.product(*map(range, reduced)):
            # The body of an interleaved nest does several points at once.
            points = [tuple(map(max, outer, step, lane)) for lane in lanes]
            inner.point = points[0]
            elements = [element(at, point, not any(step)) for at in range(len(operands)) for point in points]
            places = itertools.product(points, range(len(inputs), len(operands)))
            for (point, at), result in zip(places, inner.run_region(op.regions[0], elements), strict=True):
                operands[at].storage.write(operands[at].address(index_in(at, point)), result)
