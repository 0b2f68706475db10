"""Whether a pass's output computes what its input does. Eager execution of the input is the reference."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from random import Random
from typing import Any

import torch
from torch.fx._lazy_graph_module import _LazyGraphModule
from torch.utils._pytree import tree_leaves

from anyorder_guest import Declined

from .effects import is_aten
from .programs import Program, copy, copy_to_edit
from .running import Observed, failure_to_run, mismatches, node_values, observe
from .tensors import TensorSpec
from .text import definitions

_CALLS, _CALLS_IF_LARGE, _CALLS_WITH_BOOLEANS = 4, 2, 12
_LARGE_ELEMENTS = 100_000
_NOISY_RUNS = 12
"""Each has an even chance to tip a comparison of two values that differ only by rounding."""
_NOISE_ULPS, _NOISE_MARGIN = 4, 8
_MOST_DISTURBED_WEIGHTS = 4096


def validate(program: Program) -> None:
    try:
        program.graph.lint()
    except RuntimeError as error:
        raise RuntimeError(str(error).partition("\n")[0]) from None  # The rest is the whole graph.
    for attribute in program.attributes.values():
        if isinstance(attribute, Program):
            validate(attribute)


def is_large(program: Program) -> bool:
    specs = [each for each in (*program.inputs.values(), *program.attributes.values()) if isinstance(each, TensorSpec)]
    return sum(math.prod(each.shape) for each in specs) > _LARGE_ELEMENTS


def call_seeds(program: Program, rng: Random) -> tuple[int, ...]:
    count = _CALLS
    if is_large(program):
        count = _CALLS_IF_LARGE
    elif any(getattr(each, "dtype", None) is torch.bool for each in program.inputs.values()):
        count = _CALLS_WITH_BOOLEANS  # A wrong boolean is right by luck half the time.
    return tuple(rng.getrandbits(31) for _ in range(count))


def compare(before: Program, after: Program, rng: Random) -> dict[str, str] | None:
    seeds, gradients = call_seeds(before, rng), after.compares_gradients
    inputs, facts, key = list(before.inputs.values()), before.facts, (seeds[0], gradients)
    if key not in facts.expected:
        # A corpus program gets other inputs in each turn, so the results for earlier ones are let go.
        facts.expected = {each: seen for each, seen in facts.expected.items() if each[0] == seeds[0]}
        facts.noise, facts.correct_outputs = {}, set()
        facts.expected[key] = observe(copy(before).module, inputs, seeds, gradients)
    if after is before:
        return None
    if not after.is_runnable:
        raise Declined
    if after.is_damaged:  # A control only has to show that damage stands out from the usual noise, in one call.
        return _difference(before, after, seeds[:1], noisy_runs=1, call=functools.partial(_interpreted, after.module))
    if (meaning := _whatever_the_listing(after)) in facts.correct_outputs:
        return None
    difference = _difference(before, after, seeds, _NOISY_RUNS)
    if difference is None and meaning is not None:
        facts.correct_outputs.add(meaning)
    return difference


def _whatever_the_listing(output: Program) -> object:
    """Equal for two outputs only if one is another listing of the other. None if its text may not tell all it does."""
    module, graph = output.module, output.graph
    runs_its_graph = isinstance(module, _LazyGraphModule) and module._needs_recompile()
    if not (runs_its_graph and is_aten(graph) and all(type(each) is TensorSpec for each in output.attributes.values())):
        return None
    placeholders = tuple(node.name for node in graph.nodes if node.op == "placeholder")
    needs = frozenset((name, frozenset(needed)) for name, needed in output.needs.items())
    return placeholders, frozenset(definitions(output)), needs


def _difference(
    before: Program, after: Program, seeds: Sequence[int], noisy_runs: int, call: Any = None
) -> dict[str, str] | None:
    facts, gradients = before.facts, after.compares_gradients
    key = seeds[0], gradients
    try:
        actual = observe(after.module, list(before.inputs.values()), seeds, gradients, call)
    except Exception as error:
        return {"kind": "wrong", **failure_to_run(error)._asdict()}
    if not any(mismatches(facts.expected[key], actual, {})):
        return None
    # Most faults show in the first call, whose noise can be measured without making the others.
    for calls in dict.fromkeys((1, len(seeds))):
        expected = {each: value for each, value in facts.expected[key].items() if each.call < calls}
        if not any(mismatches(expected, actual, {})):
            continue
        if (key, calls, noisy_runs) not in facts.noise:
            noise = RoundingNoise(before).measure(seeds[:calls], gradients, expected, noisy_runs)
            facts.noise[key, calls, noisy_runs] = noise
        if found := next(mismatches(expected, actual, facts.noise[key, calls, noisy_runs]), None):
            return {"kind": "wrong", **found._asdict()}
    return None


def _interpreted(module: Any, *inputs: Any, adjust: Callable[[Any, Any], Any] = lambda node, value: value) -> Any:
    """What the module returns. For one call, this is quicker than generating its code."""
    *_, result = node_values(module, inputs, adjust).values()
    return result


class RoundingNoise:
    """How far a program's results move when each inexact value in it is rounded a little differently.

    A right pass may round differently, and a subtraction or a comparison further on can make much of that.
    """

    def __init__(self, program: Program) -> None:
        self._program = program
        self._generator = torch.Generator()
        self._has_met_inexact_value = False

    def measure(
        self, seeds: Sequence[int], gradients: bool, expected: Mapping[Observed, Any], runs: int
    ) -> dict[Observed, Any]:
        bounds: dict[Observed, Any] = {}
        module, inputs = copy(self._program).module, list(self._program.inputs.values())
        for run in range(runs):
            self._generator.manual_seed(run)  # So the noise of a call is the same however many calls follow it.
            if run and self._program.attributes:  # The last run has changed them.
                module = copy(self._program).module
            call = functools.partial(_interpreted, module, adjust=self._disturb)
            seen = observe(module, inputs, seeds, gradients, call)
            for key, new in seen.items():
                old = expected.get(key)
                if isinstance(old, torch.Tensor) and new.shape == old.shape and not old.equal(new):
                    wide = torch.complex128 if old.is_complex() else torch.float64
                    moved = (new.to(wide) - old.to(wide)).abs().nan_to_num(torch.inf, torch.inf) * _NOISE_MARGIN
                    bounds[key] = torch.maximum(bounds.get(key, moved), moved)
            if not self._has_met_inexact_value:
                break
        return bounds

    def _disturb(self, node: Any, value: Any) -> Any:
        """In place, so that views and writes keep their meaning. A model's weights would take too long."""
        is_given = node.op in ("get_attr", "placeholder")
        is_weight = is_given and isinstance(value, torch.Tensor) and value.numel() > _MOST_DISTURBED_WEIGHTS
        is_computed = node.op != "output" and not is_weight and not getattr(node.target, "is_view", False)
        for tensor in tree_leaves(value) if is_computed else ():
            if isinstance(tensor, torch.Tensor) and tensor.is_floating_point() and 0 not in tensor.stride():
                data, eps = tensor.data, torch.finfo(tensor.dtype).eps
                is_inexact = (data != data.round()) | (data.abs() * eps > 0.5)
                if is_inexact.any():
                    self._has_met_inexact_value = True
                    steps = torch.randint(-_NOISE_ULPS, _NOISE_ULPS + 1, data.shape, generator=self._generator)
                    data.mul_(1 + (steps * is_inexact).to(data.dtype) * eps)
        return value


def damaged(program: Program, rng: Random) -> Iterator[functools.partial[Program]]:
    """Copies with one output negated, and copies without one node that nothing uses, such as a write."""
    [output] = program.graph.find_nodes(op="output")
    yield from (functools.partial(_with_negated, program, node.name) for node in output.all_input_nodes)
    yield from (functools.partial(_without, program, node.name) for node in program.operations if not node.users)


def _negated(value: Any) -> Any:
    return ~value if value.dtype is torch.bool else -value


def _with_negated(program: Program, name: str) -> Program:
    edited = copy_to_edit(program)
    edited.is_damaged = True
    [output] = edited.graph.find_nodes(op="output")
    [node] = (each for each in output.all_input_nodes if each.name == name)
    with edited.graph.inserting_before(output):
        output.replace_input_with(node, edited.graph.call_function(_negated, (node,)))
    return edited


def _without(program: Program, name: str) -> Program:
    edited = copy_to_edit(program)
    edited.is_damaged = True
    edited.graph.erase_node(next(node for node in edited.graph.nodes if node.name == name))
    return edited
