"""How torch's own passes are called. Each function takes a module and example inputs, and returns the new module.

Imports are inside the functions, since some take seconds and a campaign may need only one pass.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch.fx import Graph, GraphModule


def run_split_module(module: Any, inputs: Sequence[Any], partitions: Mapping[str, int], **options: Any) -> Any:
    from torch.fx.passes.split_module import split_module

    return split_module(module, module, lambda node: partitions.get(node.name, 0), **options)


def run_partitioner(module: Any, inputs: Sequence[Any], supported: Sequence[str], **options: Any) -> Any:
    from torch.fx.passes.infra.partitioner import CapabilityBasedPartitioner
    from torch.fx.passes.operator_support import create_op_support

    support = create_op_support(lambda _, node: node.name in supported)
    fused = CapabilityBasedPartitioner(module, support, **options).partition_and_fuse()
    fused.recompile()
    return fused


def run_replace_pattern(module: Any, inputs: Sequence[Any], pattern: Sequence[str]) -> Any:
    """The replacement is the pattern itself, so every match may be replaced."""
    torch.fx.replace_pattern(module, _pattern_graph(module, pattern), _pattern_graph(module, pattern))
    return module


def _pattern_graph(module: Any, names: Sequence[str]) -> Any:
    """A copy of these nodes. It returns each that another node uses, or that none does."""
    by_name = {node.name: node for node in module.graph.nodes}
    nodes, graph = [by_name[name] for name in names], Graph()
    operands = dict.fromkeys(operand for node in nodes for operand in node.all_input_nodes if operand not in nodes)
    copies = {operand: graph.placeholder(operand.name) for operand in operands}
    for node in nodes:
        copies[node] = graph.node_copy(node, copies.__getitem__)
    results = [node for node in nodes if not node.users or not all(user in nodes for user in node.users)]
    graph.output(tuple(copies[node] for node in results))
    return graph


def run_const_fold(module: Any, inputs: Sequence[Any]) -> Any:
    from torch.fx.experimental.const_fold import split_const_subgraphs

    return split_const_subgraphs(module)


def run_reinplace(module: Any, inputs: Sequence[Any]) -> Any:
    from torch.fx.passes.reinplace import reinplace

    return reinplace(module, *inputs)


def run_cse(module: Any, inputs: Sequence[Any], using: str) -> Any:
    from torch._functorch.compile_utils import fx_graph_cse
    from torch.fx.passes.dialect.common.cse_pass import CSEPass, get_CSE_banned_ops

    if using == "fx_graph_cse":
        return GraphModule(module, fx_graph_cse(module.graph))
    return CSEPass(get_CSE_banned_ops())(module).graph_module


def run_dce(module: Any, inputs: Sequence[Any]) -> Any:
    module.graph.eliminate_dead_code()
    module.recompile()
    return module


@contextlib.contextmanager
def _inside_inductor(module: Any, disabled: Sequence[str]) -> Iterator[None]:
    """Inductor may change strides, and so reads every `view` as a `reshape`. Eager mode must then do the same."""
    from torch._guards import detect_fake_mode
    from torch._inductor import config
    from torch._inductor.fx_passes.post_grad import view_to_reshape
    from torch._inductor.virtualized import V

    [output] = module.graph.find_nodes(op="output")
    for write in module.graph.find_nodes(op="call_function", target=torch.ops.aten.copy_.default):
        output.prepend(write)  # AOTAutograd puts these after all else.
    mode = detect_fake_mode([node.meta.get("val") for node in module.graph.nodes])
    with V.set_fake_mode(mode), config.patch(disabled_passes=",".join(disabled)), torch.no_grad():
        yield
    view_to_reshape(module)
    module.recompile()


def run_inductor_post_grad(module: Any, inputs: Sequence[Any], disabled: Sequence[str] = ()) -> Any:
    from torch._inductor.fx_passes.post_grad import post_grad_passes, view_to_reshape

    with _inside_inductor(module, disabled):
        view_to_reshape(module)
        post_grad_passes(module, True)
    return module


def run_inductor_joint(module: Any, inputs: Sequence[Any], disabled: Sequence[str] = ()) -> Any:
    from torch._inductor.fx_passes.joint_graph import joint_graph_passes

    with _inside_inductor(module, disabled):
        return joint_graph_passes(module)


def run_min_cut(module: Any, inputs: Sequence[Any]) -> Any:
    """The result is no graph. Its `halves` are the forward and the backward graph that it runs."""
    from torch._functorch.aot_autograd import aot_module
    from torch._functorch.partitioners import min_cut_rematerialization_partition

    halves: list[Any] = []

    def partition(*arguments: Any, **options: Any) -> Any:
        halves.extend(min_cut_rematerialization_partition(*arguments, **options))
        return halves

    compiled = aot_module(module, fw_compiler=lambda half, _: half, partition_fn=partition)
    for each in inputs:
        if isinstance(each, torch.Tensor) and each.is_floating_point():
            each.requires_grad_()
    compiled(*inputs)  # It compiles at the first call.
    compiled.halves = halves
    return compiled
