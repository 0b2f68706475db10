"""Damages what a program wrote, to see whether comparing results would show a pass that does the same."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

import numpy as np

from anyorder import ir
from anyorder.fuzz.controls import Control
from anyorder.ir.results import Array


def program_controls(program: ir.Graph, inputs: ir.Inputs, expected: ir.Result, tolerance: float) -> list[Control]:
    """For every output that the program may have, whether or not it has that with these inputs."""
    controls = result_controls(inputs.arrays, expected, tolerance, _written_arguments(program))
    nodes = (node for state in program.all_states() for node in state.nodes())
    if any(isinstance(node, ir.Tasklet) and node.side_effects for node in nodes):
        is_noticed = ir.first_difference(expected, replace(expected, effects=[]), tolerance) is not None
        why = "the program has no side effects with the inputs that were tried"
        controls.append(Control("dropping the side effects", is_noticed, explanation=why))
    if any(each.is_noticed for each in controls):
        # No damage shows in a state that does not run. Saying so makes the campaign look for inputs that run it.
        states = (state for state in program.all_states() if state.node_count())
        controls += [Control(f"damage in state s{state.id}", state.id in expected.states_run) for state in states]
    return controls


def _written_arguments(program: ir.Graph) -> set[str]:
    names = {each.name for each in program.arguments()}
    edges = (edge for state in program.states() for edge in state.edges() if not edge.memlet.is_empty)
    writes = (edge for edge in edges if edge.dst_conn != ir.VIEWS)
    return {edge.dst.data for edge in writes if isinstance(edge.dst, ir.Access)} & names


def result_controls(
    inputs: Mapping[str, Array], expected: ir.Result, tolerance: float, written: Collection[str] = ()
) -> list[Control]:
    """Only the elements that the run changed are damaged, since a pass can spoil no others by miscomputing."""

    def is_noticed(damaged: ir.Result) -> bool:
        return ir.first_difference(expected, damaged, tolerance) is not None

    def damaged(names: Collection[str], damage: Callable[[Array], Array]) -> ir.Result:
        with np.errstate(all="ignore"):
            spoilt = {name: np.where(changed[name], damage(arrays[name]), arrays[name]) for name in names}
        return replace(expected, arrays=arrays | spoilt)

    arrays = expected.arrays
    changed = {name: _changed(inputs[name], array) for name, array in arrays.items()}
    outputs = [name for name in sorted(arrays) if name in written or changed[name].any()]
    controls = []
    for name in outputs:
        values = arrays[name][changed[name]]
        why = _why_hidden(name, values)
        dropped = replace(expected, arrays=arrays | {name: inputs[name]})
        controls.append(Control(f"dropping the writes to {name}", is_noticed(dropped), explanation=why))
        # Zeros stay what they are when negated, so the oracle is right to see no difference in them.
        is_required = values.dtype.kind == "f" and bool(values.any())
        controls.append(Control(f"negating {name}", is_noticed(damaged([name], _negated)), is_required, why))
    floats = [name for name in outputs if arrays[name].dtype.kind == "f" and arrays[name][changed[name]].any()]
    if floats:
        why = _why_hidden(floats[0], arrays[floats[0]][changed[floats[0]]])
        controls.append(Control("doubling the results", is_noticed(damaged(floats, lambda x: x + x)), True, why))
    return controls


def _changed(before: Array, after: Array) -> Array:
    both_nan = (before != before) & (after != after)
    return np.asarray((before != after) & ~both_nan)


def _negated(array: Array) -> Array:
    return ~array if array.dtype.kind == "b" else -array


def _why_hidden(name: str, values: Array) -> str:
    if not values.size:
        return f"the program leaves {name} as it is, with all the inputs that were tried"
    if not np.isfinite(values).any():
        return f"all that the program writes to {name} is NaN or infinite, with all the inputs that were tried"
    return f"what the program writes to {name} is smaller than the tolerance for rounding"
