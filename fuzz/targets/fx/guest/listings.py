"""Other listings of a graph's nodes, and of each node's users, that keep its meaning."""

from __future__ import annotations

import operator
from contextlib import AbstractContextManager

from torch.fx import Graph, Node
from torch.fx.graph import _node_list

from anyorder_guest import Arranger, View

from .programs import Program

_ACCESSORS = [(_node_list, "__iter__"), (_node_list, "__reversed__"), (Graph, "find_nodes"), (Node, "users")]
PLUMBING = ("torch.fx.graph", "torch.fx.node", "torch.fx.proxy", "torch.fx.interpreter", "torch.fx._lazy_graph_module")
_name_of = operator.attrgetter("name")


def present(program: Program, arrange: Arranger) -> None:
    """Placeholders stay first and in their order, and the output stays last."""
    graph, needs = program.graph, program.needs
    outputs = graph.find_nodes(op="output")
    if not outputs:  # It is still being built.
        return
    nodes = list(graph.nodes)
    movable = [node for node in nodes if node.name in needs]
    listed = list(arrange("nodes", movable, label=_name_of, needs=lambda node: needs[node.name]))
    if listed != movable:
        for node in listed:
            outputs[0].prepend(node)
            # `find_nodes` answers in the order in which nodes were added, so they are added again.
            graph._find_nodes_lookup_table.remove(node)
            graph._find_nodes_lookup_table.insert(node)
        if graph.owning_module is not None:
            graph.owning_module.recompile()
    for node in nodes:
        if len(node.users) > 1:
            node.users = dict.fromkeys(arrange("users", node.users, where=node.name, label=_name_of))


def viewing(view: View) -> AbstractContextManager[None]:
    return view.through(_ACCESSORS, library=PLUMBING)
