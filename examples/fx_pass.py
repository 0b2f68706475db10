"""A torch.fx pass with a bug that depends on the order of nodes. See docs/how-to/fx.md."""

import torch

NEG = torch.ops.aten.neg.default


def cancel_negations(module):
    """Replaces -(-x) with x. It takes for granted that the inner negation is the last one that it has met."""
    last = None
    for node in module.graph.nodes:
        if node.target is NEG:
            if node.args[0].target is NEG:
                node.replace_all_uses_with(last.args[0])
            last = node
