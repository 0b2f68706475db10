"""Calls a user's own pass, which takes either a `GraphModule` or an `ExportedProgram`."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._export.verifier import TrainingIRVerifier
from torch.export import ExportedProgram, ModuleCallEntry, ModuleCallSignature
from torch.export import graph_signature as signatures
from torch.fx import Graph, GraphModule, Node
from torch.utils._pytree import tree_flatten, tree_structure

_taking_exported = list[object]()


def run_users_pass(
    prepare: Callable[[], Any], inputs: Sequence[Any], function: Callable[..., Any], options: Mapping[str, Any]
) -> Any:
    """It gets an `ExportedProgram` if its annotation says so, or once it has asked a module for a member of one.

    `prepare` gives an untouched module each time, since the pass may have changed the first before it asked.
    """
    annotation = str(next(iter(inspect.signature(function).parameters.values())).annotation)
    if function not in _taking_exported and ("GraphModule" in annotation or "ExportedProgram" not in annotation):
        module = prepare()
        try:
            return _output(module, function(module, **options))
        except AttributeError as error:
            messages = [f"'GraphModule' object has no attribute '{name}'" for name in dir(ExportedProgram)]
            if str(error) not in messages or "GraphModule" in annotation:
                raise
        _taking_exported.append(function)
    exported = as_exported(prepare(), inputs)
    return _output(exported, function(exported, **options))


def _output(given: Any, returned: Any) -> Any:
    """A pass that works in place may return anything that is no module, such as a count or a list of matches."""
    if isinstance(returned, Graph):
        root = given.graph_module if isinstance(given, ExportedProgram) else given
        root.graph = returned
    parts = [getattr(returned, name, None) for name in ("exported_program", "graph_module")]
    candidates = [returned, *parts, *(returned if isinstance(returned, tuple) else ())]
    result = next((each for each in candidates if isinstance(each, (ExportedProgram, torch.nn.Module))), given)
    if isinstance(given, ExportedProgram) and result is given.graph_module:
        result = given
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
