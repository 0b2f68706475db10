"""Passes on fx graphs that are wrong on purpose, and a harmless one."""

import copy
import functools
from types import SimpleNamespace

import torch

aten = torch.ops.aten
FRESH_INPUTS = 8


def _last(module, holds):
    return next((node for node in reversed(module.graph.nodes) if node.op == "call_function" and holds(node)), None)


def negate_output(module):
    [output] = module.graph.find_nodes(op="output")
    first, *rest = output.args[0]
    if isinstance(value := first.meta.get("val"), torch.Tensor):
        with module.graph.inserting_before(output):
            negation = aten.logical_not.default if value.dtype is torch.bool else aten.neg.default
            output.args = ((module.graph.call_function(negation, (first,)), *rest),)


def drop_store(module):
    def is_store(node):
        name = getattr(node.target, "__name__", "")
        return "_." in name or "scatter" in name

    if node := _last(module, is_store):
        node.replace_all_uses_with(node.args[0])
        module.graph.erase_node(node)


def swap_subtraction(module):
    if node := _last(module, lambda node: node.target is aten.sub.Tensor and len(node.all_input_nodes) == 2):
        node.args = node.args[::-1]


def harmless(module):
    """It rounds differently, too: a division by a number becomes a multiplication."""
    for node in list(module.graph.nodes):
        if node.target in (aten.maximum.default, aten.minimum.default, aten.eq.Tensor):
            node.args = node.args[::-1]
        elif node.target is aten.div.Tensor and isinstance(node.args[1], (int, float)) and node.args[1]:
            node.target, node.args = aten.mul.Tensor, (node.args[0], 1 / node.args[1])
    [output] = module.graph.find_nodes(op="output")
    with module.graph.inserting_before(output):
        module.graph.call_function(aten.ones.default, ([2],))


def _state_after_call(module, seed):
    torch.manual_seed(seed)
    examples = [node.meta["val"] for node in module.graph.find_nodes(op="placeholder")]
    inputs = [_like(each) if isinstance(each, torch.Tensor) else each for each in examples]
    with torch.no_grad():
        return [*module(*inputs), *inputs, *(each for _, each in sorted(module.named_buffers()))]


def _like(example):
    low, high = (0, 2) if example.dtype is torch.bool else (-4, 5)
    return torch.randint(low, high, tuple(example.shape)).to(example.dtype)


def _raise_if_changed(sabotage, module):
    before = copy.deepcopy(module)
    sabotage(module)
    module.recompile()
    for seed in range(FRESH_INPUTS):
        old, new = _state_after_call(before, seed), _state_after_call(module, seed)
        torch.testing.assert_close(new, old, rtol=0, atol=0, equal_nan=True)


_SABOTAGES = (negate_output, drop_store, swap_subtraction)
EXACTLY = SimpleNamespace(**{each.__name__: functools.partial(_raise_if_changed, each) for each in _SABOTAGES})
"""Each raises if its sabotage changes any result on fresh inputs. It shares nothing with anyorder's oracle."""
