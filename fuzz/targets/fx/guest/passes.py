"""The passes by name, each with the graphs that it is meant for, as functions of a program."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch.fx import GraphModule

from anyorder_guest import Declined, paused

from .arguments import cse_arguments, has_random_operator, partitioner_arguments, pattern_arguments, split_arguments
from .effects import is_aten, writers_in
from .programs import Program, copy, from_output
from .running import annotate, fake_values, observe
from .tensors import draw_inputs
from .text import parse
from .torch_passes import (
    run_const_fold,
    run_cse,
    run_dce,
    run_inductor_joint,
    run_inductor_post_grad,
    run_min_cut,
    run_partitioner,
    run_reinplace,
    run_replace_pattern,
    run_split_module,
)

_WARM_UP = """\
x = placeholder(tensor(torch.float32, (2, 2)))
neg = aten.neg.default(x)
mul = aten.mul.Tensor(neg, x)
return (mul,)
"""


def _is_functional_aten(program: Program) -> bool:
    return is_aten(program.graph) and not writers_in(program.graph)


def _is_for_inductor(program: Program) -> bool:
    """As AOTAutograd leaves a graph: its only writes copy a result to an input or a buffer, and nothing waits for them.

    Inductor draws random numbers in its own way, so those cannot be compared.
    """
    writers = writers_in(program.graph)
    if not all(map(_is_copy_back, writers)) or len({node.args[0].target for node in writers}) < len(writers):
        return False
    is_waited_for = any(node.name in needed for node in writers for needed in program.needs.values())
    return is_aten(program.graph) and not is_waited_for and not has_random_operator(program)


def _is_copy_back(node: Any) -> bool:
    if node.target is not torch.ops.aten.copy_.default or node.users:
        return False
    written, source = node.args[:2]
    return written.op in ("placeholder", "get_attr") and getattr(source, "op", None) == "call_function"


def _is_differentiable(program: Program) -> bool:
    if not _is_functional_aten(program) or has_random_operator(program):
        return False
    if program.facts.has_gradients is None:
        try:
            seen = observe(copy(program).module, list(program.inputs.values()), [0], gradients=True)
        except Exception:  # Some operators have no derivative.
            seen = {}
        program.facts.has_gradients = any(key.role == "gradient" and value.any() for key, value in seen.items())
    return program.facts.has_gradients


class TorchPass(NamedTuple):
    """One of torch's own passes."""

    run: Callable[..., Any]
    accepts: Callable[[Program], bool] = lambda program: True
    made_up: Callable[[Program], dict[str, Any]] = lambda program: {}
    options: Sequence[str] = ()
    """The made-up arguments that `--option` may set."""
    reads_fake_values: bool = False
    stages: Sequence[str] = ()
    """The parts of it that can be turned off."""


_SPLIT_OPTIONS = ("keep_original_order", "keep_original_node_name", "keep_original_input_name", "tuple_return")
_PATTERNS = ("pass_pattern_0", "pass_pattern_1")
TORCH_PASSES = {
    "split_module": TorchPass(run_split_module, made_up=split_arguments, options=_SPLIT_OPTIONS),
    "partitioner": TorchPass(run_partitioner, made_up=partitioner_arguments, options=["allows_single_node_partition"]),
    "replace_pattern": TorchPass(run_replace_pattern, made_up=pattern_arguments),
    "const_fold": TorchPass(run_const_fold),
    "reinplace": TorchPass(run_reinplace, _is_functional_aten),
    "cse": TorchPass(run_cse, lambda program: is_aten(program.graph), cse_arguments, reads_fake_values=True),
    "dce": TorchPass(run_dce),
    "inductor_post_grad": TorchPass(
        run_inductor_post_grad,
        _is_for_inductor,
        reads_fake_values=True,
        stages=["reorder_for_locality", "remove_noop_ops", *_PATTERNS, "pass_pattern_2", "reinplace_inplaceable_ops"],
    ),
    "inductor_joint": TorchPass(
        run_inductor_joint,
        _is_for_inductor,
        reads_fake_values=True,
        stages=["remove_noop_ops", "constant_fold_uniform_value", *_PATTERNS],
    ),
    "min_cut": TorchPass(run_min_cut, _is_differentiable),
}


def check_options(options: Mapping[str, str]) -> None:
    for key in options:
        pass_name, _, name = key.rpartition(".")
        chosen = TORCH_PASSES.get(pass_name.partition(":")[0])
        if chosen is None and ":" not in pass_name:
            raise LookupError(f"--option {key}: there is no pass {pass_name}")
        if chosen is not None and name not in chosen.options:
            raise LookupError(f"--option {key}: the options of {pass_name} are {', '.join(chosen.options) or 'none'}")


class WarmPasses(Mapping[str, Callable[..., Program]]):
    """A pass runs once when it is first asked for, which is before the process is forked. Its imports take seconds."""

    def __iter__(self) -> Iterator[str]:
        return iter(TORCH_PASSES)

    def __len__(self) -> int:
        return len(TORCH_PASSES)

    def __contains__(self, name: object) -> bool:
        return name in TORCH_PASSES

    def __getitem__(self, name: str) -> Callable[..., Program]:
        return _warmed_up(name)


@functools.cache
def _warmed_up(name: str) -> Callable[..., Program]:
    function = as_function(TORCH_PASSES[name])
    with contextlib.suppress(Exception):  # If the pass is broken, the campaign will say so.
        function(parse(_WARM_UP))
    return function


def as_function(chosen: TorchPass, **fixed: Any) -> Callable[..., Program]:
    def apply(program: Program, /, **options: Any) -> Program:
        with paused():
            if not chosen.accepts(program):
                raise Declined
            arguments = {**chosen.made_up(program), **options, **fixed}
            module = _annotated_module(program) if chosen.reads_fake_values else program.module
            inputs = draw_inputs(program.inputs.values(), 0)
        result = chosen.run(module, inputs, **arguments)
        with paused():
            output = _as_program(result, program)
        output.made_by = (arguments["using"],) if "using" in arguments else ()
        return output

    return apply


def with_stages(name: str, stages: Sequence[str]) -> Callable[..., Program]:
    chosen = TORCH_PASSES[name]
    if unknown := [each for each in stages if each not in chosen.stages]:
        raise LookupError(f"{name} has no rule {unknown[0]}; it has {', '.join(chosen.stages) or 'none'}")
    _warmed_up(name)
    return as_function(chosen, disabled=[each for each in chosen.stages if each not in stages])


def as_pass(function: Callable[..., Any]) -> Callable[..., Program]:
    """For a user's `module:function`."""
    from torch._export.verifier import SpecViolationError

    from .users_passes import run_users_pass, takes_example_inputs

    def apply(program: Program, /, **options: Any) -> Program:
        with paused():
            untouched, inputs = [program, copy(program)], draw_inputs(program.inputs.values(), 0)
            can_be_exported = is_aten(program.graph)

        def prepare() -> Any:
            with paused():
                return _annotated_module(untouched.pop(0))

        try:
            result = run_users_pass(prepare, inputs, function, options)
        except SpecViolationError:
            if can_be_exported:
                raise
            raise Declined from None
        with paused():
            return _as_program(result, program)

    # With the function's own parameters, a misspelt `--option` is refused and not taken for a crash.
    parameters = list(inspect.signature(function).parameters.values())
    if takes_example_inputs(function):
        del parameters[1]
    vars(apply)["__signature__"] = inspect.Signature(parameters)
    return apply


def _annotated_module(program: Program) -> Any:
    facts = program.facts
    if facts.fake_values is None:
        try:
            facts.fake_values = fake_values(program.module, draw_inputs(program.inputs.values(), 0))
        except Exception:  # Tracing could not have made this graph.
            raise Declined from None
    return annotate(program.module, facts.fake_values)


def _as_program(result: Any, given: Program) -> Program:
    if isinstance(result, GraphModule):
        output = from_output(result, given)
        # Inductor's patterns leave calls that only its code generator can follow.
        output.is_runnable = not any(hasattr(node.target, "_inductor_lowering_function") for node in output.operations)
        return output
    if halves := getattr(result, "halves", None):
        forward, backward = (Program(half.graph) for half in halves)
        output = Program(forward.graph, attributes={"backward": backward}, compares_gradients=True)
    else:
        output = Program(given.graph, attributes={"wrapped in": type(result).__name__})
    output.module = result
    return output
