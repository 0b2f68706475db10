"""A model as nodes and edges, for the HTML report."""

from __future__ import annotations

from onnx import ModelProto, helper

from .graphs import all_graphs, all_nodes
from .order import node_label

_MOST_NODES = 150


def picture(model: ModelProto) -> tuple[dict[str, str], list[tuple[str, str, str]]]:
    """Nodes have the names that a swap gives them. A subgraph's results lead to the node that holds it."""
    top, edges = model.graph, []
    nodes: dict[str, str] = {}
    if len(all_nodes(top)) > _MOST_NODES:
        raise ValueError("it is too large to draw")
    for graph in all_graphs(top):
        nodes |= {each.name: f"{each.name}: {helper.printable_type(each.type)}" for each in graph.input}
        nodes |= {each.name: f"{each.name}: constant {list(each.dims)}" for each in graph.initializer}
    makers = {name: node_label(node) for node in all_nodes(top) for name in node.output}
    for node in all_nodes(top):
        label = node_label(node)
        nodes[label] = label
        results = [value.name for each in node.attribute if each.type == each.GRAPH for value in each.g.output]
        edges += [(makers.get(name, name), label, "") for name in (*node.input, *results) if name]
    for value in top.output:
        nodes[f"output {value.name}"] = f"output {value.name}: {helper.printable_type(value.type)}"
        edges.append((makers.get(value.name, value.name), f"output {value.name}", ""))
    return nodes | {source: f"{source}: undefined" for source, _, _ in edges if source not in nodes}, edges
