"""Calls a user's own pass, which takes a `GraphModule`, an `ExportedProgram` or a `Graph`."""

from __future__ import annotations

import contextlib
import inspect
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, cast
from unittest import mock

import torch
from torch._export.verifier import TrainingIRVerifier
from torch.export import ExportedProgram, ModuleCallEntry, ModuleCallSignature
from torch.export import graph_signature as signatures
from torch.fx import Graph, GraphModule, Node
from torch.utils._pytree import tree_flatten, tree_structure

_KINDS = (GraphModule, ExportedProgram, Graph)
_kind_asked_for = dict[int, type]()


class _StateDict:
    """Stands for a module's method `state_dict`, to notice a pass that expects an `ExportedProgram`'s dictionary."""

    def __init__(self, module: Any) -> None:
        self._module = module

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return torch.nn.Module.state_dict(self._module, *arguments, **options)

    def _used_as_a_dictionary(self, *arguments: Any) -> NoReturn:
        raise AttributeError("the state_dict of a GraphModule is a method", name="state_dict", obj=self)

    __getattr__ = __getitem__ = __setitem__ = __delitem__ = __iter__ = __len__ = _used_as_a_dictionary


def run_users_pass(
    prepare: Callable[[], Any], inputs: Sequence[Any], function: Callable[..., Any], options: Mapping[str, Any]
) -> Any:
    """It gets what its annotation names. With none it gets a module, until it asks for a member of another kind.

    `prepare` gives an untouched module each time, since the pass may have changed the first before it asked.
    """
    annotation = str(next(iter(inspect.signature(function).parameters.values())).annotation)
    kind = next((each for each in _KINDS if each.__name__ in annotation), _kind_asked_for.get(id(function)))
    module = prepare()
    given = as_exported(module, inputs) if kind is ExportedProgram else module
    arguments = [module.graph if kind is Graph else given]
    if takes_example_inputs(function):
        arguments.append(list(inputs))
    watching = mock.patch.object(type(module), "state_dict", property(_StateDict))
    try:
        with watching if kind is None else contextlib.nullcontext():
            returned = function(*arguments, **options)
    except AttributeError as error:
        if kind is not None or (owner := _kind_expected(error)) is None:
            raise
        _kind_asked_for[id(function)] = owner
        return run_users_pass(prepare, inputs, function, options)
    return _as_module(_output(given, returned))


def _kind_expected(error: AttributeError) -> type | None:
    """The class that has the member which a pass sought in vain in a module."""
    if isinstance(error.obj, _StateDict):
        return cast(type, ExportedProgram)
    if isinstance(error.obj, GraphModule):
        return next((each for each in _KINDS if hasattr(each, error.name or "")), None)
    return None


def takes_example_inputs(function: Callable[..., Any]) -> bool:
    """As a backend of `torch.compile` does."""
    names = list(inspect.signature(function).parameters)
    return len(names) > 1 and names[1].endswith("inputs")


def _output(given: Any, returned: Any) -> Any:
    """A pass that works in place may return anything that cannot be called, such as a count or a list of matches."""
    own_module = given.graph_module if isinstance(given, ExportedProgram) else given
    if isinstance(returned, Graph):
        own_module.graph = returned
    parts = [getattr(returned, name, None) for name in ("exported_program", "graph_module", "__self__")]
    candidates = [returned, *parts, *(returned if isinstance(returned, tuple) else ())]
    result = next((each for each in candidates if isinstance(each, (ExportedProgram, torch.nn.Module))), None)
    if result is None and callable(returned):
        result = torch.nn.Module()
        result.forward, result.source = returned, own_module
    return given if result is None or result is own_module else result


def _as_module(result: Any) -> Any:
    # A pass may leave it to its caller to generate the code again, and the old code would hide what it did.
    for each in (result.graph_module if isinstance(result, ExportedProgram) else result).modules():
        if isinstance(each, GraphModule):
            each.recompile()
    if not isinstance(result, ExportedProgram):
        return result
    result.validate()
    return result.module(check_guards=False)


def as_exported(module: Any, inputs: Sequence[Any]) -> Any:
    """With the module's own nodes, in their order. `torch.export.export` would trace it anew."""
    graph, state, input_specs = module.graph, dict[str, Any](), []
    placeholders, lifted = graph.find_nodes(op="placeholder"), dict[str, Any]()
    start = next(iter(graph.nodes))
    for node in graph.find_nodes(op="get_attr"):
        if isinstance(tensor := operator.attrgetter(node.target)(module), torch.Tensor):
            if node.target not in lifted:
                with graph.inserting_before(start):
                    lifted[node.target] = placeholder = graph.placeholder(f"lifted_{node.name}")
                placeholder.meta, state[node.target] = node.meta, tensor
                is_parameter = isinstance(tensor, torch.nn.Parameter)
                kind = signatures.InputKind.PARAMETER if is_parameter else signatures.InputKind.BUFFER
                persistent = None if is_parameter else True
                input_specs.append(signatures.InputSpec(kind, _argument(placeholder), node.target, persistent))
            node.replace_all_uses_with(lifted[node.target])
    for node in graph.find_nodes(op="get_attr"):
        if node.target in lifted:
            graph.erase_node(node)
    input_specs += [
        signatures.InputSpec(signatures.InputKind.USER_INPUT, _argument(node), None) for node in placeholders
    ]
    [output] = graph.find_nodes(op="output")
    results, _ = tree_flatten(output.args[0])
    output.args = (tuple(results),)
    output_specs = [signatures.OutputSpec(signatures.OutputKind.USER_OUTPUT, _argument(each), None) for each in results]
    call = ModuleCallSignature([], [], tree_structure((tuple(inputs), {})), tree_structure(tuple(results)))
    return ExportedProgram(
        root=GraphModule(module, graph),
        graph=graph,
        graph_signature=signatures.ExportGraphSignature(input_specs, output_specs),
        state_dict=state,
        range_constraints={},
        module_call_graph=[ModuleCallEntry("", call)],
        example_inputs=(tuple(inputs), {}),
        verifiers=[TrainingIRVerifier],
    )


def _argument(value: Any) -> Any:
    if not isinstance(value, Node):
        return signatures.ConstantArgument("", value)
    if isinstance(value.meta["val"], torch.Tensor):
        return signatures.TensorArgument(value.name)
    return signatures.ConstantArgument(value.name, value.meta["val"])
